package sim

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

var (
	errLinkLost    = job.Errorf(job.Unavailable, "the link was lost")
	errUnreachable = job.Errorf(job.Unavailable, "it is out of reach")
)

// client submits one job and reads its results. It carries out package session's decisions as
// package client does, except that it never tires of looking for a scheduler.
type client struct {
	process
	f       *faulty
	dossier *dossier
	spec    job.Spec
	tie     session.Tie
	reading session.Reading
	backup  *session.Backup // nil for a job that cannot move

	addrs     []string // the schedulers' places, in the order in which to try them
	call      *call    // the last that was accepted
	id        proto.JobID
	cancelled bool
}

// call is a request over a link of its own, and the results that follow it.
type call struct {
	client   *client
	to       *ownerDaemon
	link     *end
	onAccept func()
	onError  func(error)
}

func startClient(f *faulty, number int) {
	q := quirks{vary: func(*job.Spec) {}}
	if f.scenario.quirks != nil {
		q = f.scenario.quirks[number]
	}
	sub := f.arrivals.submission(number)
	sub.Spec.WaitForWorkers = true
	q.vary(&sub.Spec)
	if q.gang {
		makeGang(&sub.Spec)
	}
	if q.data {
		sub.Spec.Send = []job.Blob{blobOf("the file of job %d", number)}
	}
	c := &client{process: process{net: f.net, name: fmt.Sprint("client-", number)}, f: f}
	c.dossier = f.referee.open(&f.arrivals.jobs[number], &sub, q)
	c.spec, c.tie = sub.Spec, session.Tie{Remote: true, Submitter: true, Attached: q.attached && !sub.Spec.Durable}
	c.reading = session.NewReading(c.tie, &c.spec, 0)
	for i := range f.cores.Schedulers {
		c.addrs = append(c.addrs, strconv.Itoa((f.arrivals.homes[number]+i)%f.cores.Schedulers))
	}
	if c.tie.CanMove(&c.spec) {
		c.backup = &session.Backup{}
		c.backup.Keep(session.NewBatch(sub.Tasks))
	}
	if q.cancel > 0 {
		c.later(q.cancel, c.cancel)
	}
	c.submit(&session.Parcel{Spec: c.spec, Tasks: sub.Tasks})
}

func (c *client) submit(p *session.Parcel) {
	accepted := func() { c.withBackup(func(b *session.Backup) { b.Accepted(c.f.now) }) }
	if c.spec.Durable {
		c.askLeader(func(k *call) { k.to.desk.submit(k, p) }, accepted)
		return
	}
	c.sign(p)
	c.persist(func(failed func(error)) { c.offer(p, accepted, failed) })
}

func (c *client) sign(p *session.Parcel) {
	if c.tie.NeedsNonce(&p.Spec, p.Tasks) {
		p.Spec.Nonce = fmt.Sprint(c.name, " at ", c.f.now)
	}
}

// offer sends a job to the next home. It goes straight to a scheduler in reach that has its nonce,
// which stands in for the schedulers' asking each other.
func (c *client) offer(p *session.Parcel, accepted func(), failed func(error)) {
	to, err := c.findHome()
	if err != nil {
		failed(err)
		return
	}
	for _, o := range c.f.hosts.schedulers() {
		if c.hears(o) && o.desk.byKey[p.Spec.Nonce] != nil {
			to = o
		}
	}
	c.ask(to, func(k *call) { to.desk.submit(k, p) }, accepted, func(err error) {
		if errors.Is(err, errLinkLost) {
			err = session.Unanswered(&p.Spec, err)
		}
		failed(err)
	})
}

// findHome carries out a search in which every dial ends at once.
func (c *client) findHome() (*ownerDaemon, error) {
	search := session.NewSearch[*ownerDaemon](c.addrs)
	for !search.Exhausted() {
		addr, _ := search.Next()
		place, _ := strconv.Atoi(addr)
		switch o := c.f.hosts.owners[place]; {
		case !c.hears(o):
			search.Failed(errUnreachable)
		case o.draining:
			search.Leaving(o)
		default:
			c.addrs = new(session.Contact).Alternatives(addr, c.addrs) // for when this one has failed
			return o, nil
		}
	}
	leaving, err := search.LastResort()
	if err != nil {
		return nil, err
	}
	return leaving[0], nil
}

func (c *client) hears(o *ownerDaemon) bool { return o.life == awake && c.reaches(&o.process) }

func (c *client) askLeader(request func(*call), accepted func()) {
	c.persist(func(failed func(error)) {
		if leader := c.f.journal.leader; leader != nil && c.hears(leader) {
			c.ask(leader, request, accepted, failed)
		} else {
			failed(errUnreachable)
		}
	})
}

func (c *client) persist(try func(failed func(error))) {
	persistence := session.Persist(job.MaxDuration, false)
	var failed func(error)
	failed = func(err error) {
		pause, again := persistence.Failed(c.f.now, err, false)
		if again {
			c.later(pause, func() { try(failed) })
		} else {
			c.end(err)
		}
	}
	try(failed)
}

func (c *client) ask(to *ownerDaemon, request func(*call), accepted func(), failed func(error)) {
	k := &call{client: c, to: to, link: c.connect(&to.process), onAccept: accepted, onError: failed}
	timeout := session.HomeTimeout
	if c.spec.Durable {
		timeout = session.LeaderTimeout
	}
	k.link.serve(handler{timeout: timeout, onClose: func(bool) {
		c.dossier.noteLinkLoss(k == c.call)
		k.fail(errLinkLost)
	}})
	k.link.far.serve(handler{onClose: func(bool) {
		if c.tie.Attached {
			to.desk.release(k)
		}
	}})
	k.link.send(func() { request(k) })
}

// accept is the answer that the job is at the owner, under an id. From then on an error calls for a recovery.
func (k *call) accept(id proto.JobID) {
	k.onError = k.client.recover
	k.onAccept()
	k.client.readFrom(k, id)
}

func (k *call) fail(err error) {
	k.link.hangUp()
	k.onError(err)
}

func (c *client) readFrom(k *call, id proto.JobID) {
	c.call, c.id = k, id
	c.dossier.noteAcceptance(proto.JobRef{Owner: k.to.peer.ID, Job: id})
	if c.cancelled {
		c.cancel()
	}
}

func (c *client) recover(cause error) { c.carryOut(c.reading.Recover(c.f.now, cause, false), cause) }

func (c *client) carryOut(recovery session.Recovery, cause error) {
	id, read := c.id, c.reading.Read()
	follow := func(k *call) { k.to.desk.follow(k, id, read) }
	switch recovery {
	case session.GiveUp:
		c.end(cause)
	case session.AwaitLeader:
		c.askLeader(follow, c.reading.Resumed)
	case session.Resume:
		c.ask(c.call.to, follow, c.reading.Resumed, func(err error) { c.carryOut(c.reading.NotResumed(), err) })
	case session.Move:
		c.move()
	}
}

func (c *client) move() {
	if _, ended := c.backup.Outcome(); ended {
		c.onEnd()
		return
	}
	p := c.backup.Pack(wire.PrefixOf(c.call.to.peer.ID).ID(c.id), c.spec, false)
	c.net.note("%s moves its job, with the past %+v", c.name, *p.Past)
	c.sign(p)
	c.persist(func(failed func(error)) {
		if err := c.backup.Dispatch(c.f.now, p); err != nil {
			failed(err)
			return
		}
		c.offer(p, func() { c.reading.Moved(p.Past) }, failed)
	})
}

func (c *client) cancel() {
	c.cancelled = true
	c.dossier.noteCancel()
	c.withBackup((*session.Backup).Abandon)
	if k, id := c.call, c.id; k != nil {
		k.link.send(func() { k.to.desk.cancel(id) })
	}
}

func (c *client) onResult(r *job.Result) {
	c.reading.Advance()
	c.withBackup(func(b *session.Backup) { b.NoteResult(r) })
	c.dossier.noteResult(r)
}

func (c *client) onMemo(m *job.Memo) {
	c.withBackup(func(b *session.Backup) { b.NoteMemo(c.f.now, m) })
}

func (c *client) onEnd() {
	c.call.link.hangUp()
	c.end(nil)
}

func (c *client) end(err error) {
	c.dossier.close(err)
	c.f.arrivals.end(c.dossier.number)
}

func (c *client) withBackup(use func(*session.Backup)) {
	if c.backup != nil {
		use(c.backup)
	}
}
