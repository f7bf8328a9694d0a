package scheduler

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/access"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/results"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/wire"
)

// serveClient answers a client's hello, and serves its link. That has no timeout, so a client that
// is suspended keeps its jobs.
func (o *owner) serveClient(p *daemon.Peer) {
	greeting := o.links.greeting(0)
	life, end := context.WithCancel(o.node.Life)
	defer end()
	if p.Pass != nil {
		greeting = wire.Hello{Role: greeting.Role, ID: greeting.ID, MaxOutput: greeting.MaxOutput} // the settings name other tenants
		life = store.AsTenant(life, p.Pass.Tenant)                                                 // its jobs' blobs are gathered with that
	}
	p.SendHello(greeting)
	c := &clientLink{node: o.node, peer: p, life: life, reader: results.NewReader(p, p.Hello.Host == o.node.ID)}
	o.node.Step(func(proto.Time) { o.clients.add(c) })
	defer o.node.Step(func(now proto.Time) {
		o.clients.remove(c)
		o.feed.ReleaseAll(now, c.reader)
		o.roster.releaseAll(c)
		o.keys.releaseAll(c)
		o.values.releaseAll(c)
		o.leases.release(func(watcher call) bool { return watcher.client == c })
		o.endings.releaseAll(c)
		clear(c.recalling)
		for ref := range c.loads {
			call{c, ref}.dropLoad()
		}
	})
	cause := p.Serve(link.Watch{}, func(messages []wire.Message) {
		o.node.Step(func(now proto.Time) {
			for _, m := range messages {
				if p.Pass == nil {
					o.fromClient(now, c, m)
				} else {
					o.fromTenant(now, c, m)
				}
			}
		})
	})
	if !errors.Is(cause, io.EOF) && !errors.Is(cause, net.ErrClosed) {
		o.node.Log.Info("closed a client's link", zap.Error(cause))
	}
}

func (o *owner) fromClient(now proto.Time, c *clientLink, m wire.Message) {
	switch m := m.(type) {
	case *wire.Submit:
		o.intake.submit(now, submission{Submit: m, call: call{c, m.Ref}})
	case *wire.Move:
		o.intake.submit(now, submission{Submit: &m.Submit, past: &m.Past, call: call{c, m.Ref}})
	case *wire.Part:
		c.parts.add(m)
	case *wire.Seal:
		if rec, _ := o.find(m.Job); rec != nil {
			o.core.Seal(now, rec.Job(), &o.out)
		}
	case *wire.Credit:
		o.feed.OnCredit(c.reader, m)
	case *wire.Received:
		o.passage.onReceived(m)
	case *wire.Release:
		o.feed.Release(now, c.reader, m.Ref)
		o.roster.release(call{c, m.Ref})
		o.keys.release(call{c, m.Ref})
		o.values.release(call{c, m.Ref})
		o.leases.release(func(watcher call) bool { return watcher == call{c, m.Ref} })
		o.endings.release(call{c, m.Ref})
		call{c, m.Ref}.dropLoad()
		delete(c.recalling, m.Ref)
	case *wire.ChunkAck:
		// A client that has been sent away drops the last chunks, so the worker must send them to the heir.
		if worker := o.node.Links.To(m.Worker); worker != nil && o.cluster.phase != leaving {
			o.node.Send(worker, m)
		}
	case wire.Request:
		asked := call{c, m.Number()}
		asked.answer(o.onRequest(now, asked, m))
	}
}

// onRequest returns nil if the reply comes later.
func (o *owner) onRequest(now proto.Time, c call, request wire.Request) wire.Reply {
	if o.cluster.phase == leaving && o.isAsked(request) {
		if o.cluster.heir != "" {
			return &wire.Referral{Addr: o.cluster.heir}
		}
		o.clients.park(c)
		return nil
	}
	if q, needed := o.archivedFor(request); needed {
		c.awaitRecall(now, o.recaller, q, func(now proto.Time) wire.Reply { return o.onRequest(now, c, request) })
		return nil
	}
	switch m := request.(type) {
	case *wire.ListJobs:
		o.listJobs(now, c, m)
		return nil
	case *wire.ClaimKey:
		return o.keys.onClaim(now, m)
	case *wire.WatchWorkers:
		return o.roster.watch(c, m.Cursor)
	case *wire.ListWorkers:
		return o.census.list(c)
	case *wire.Drain:
		return o.census.drain(c, m.Name)
	case *wire.Enquire:
		return o.census.enquire(c, m)
	case *wire.Follow: // the tasks that an open job's caller adds next need workers
		if rec, _ := o.findFor(c.client, m.Job()); rec != nil && rec.AwaitsCaller() && o.wakesFor(c, request) {
			return nil
		}
	case *wire.Retry:
		if o.wakesFor(c, request) {
			return nil
		}
		if refusal := o.turnToLatest(m); refusal != nil {
			return failed(refusal)
		}
	case *wire.Add:
		tasks, err := c.client.parts.join(c.ref, m.Tasks)
		if err != nil {
			return failed(err)
		}
		m.Tasks = tasks
	}
	about, ok := request.(wire.JobRequest)
	if !ok {
		return o.host.daemonRequest(now, c, request)
	}
	rec, elsewhere := o.findFor(c.client, about.Job())
	if rec == nil {
		return elsewhere
	}
	return o.onJobRequest(now, c, rec, about)
}

func (o *owner) onJobRequest(now proto.Time, c call, rec *results.Record, request wire.JobRequest) wire.Reply {
	o.feed.Renew(now, rec)
	status := func() job.Status { return o.store.Status(now, rec) }
	switch m := request.(type) {
	case *wire.Add:
		return o.intake.add(now, c, rec, m.Tasks, func(now proto.Time) wire.Reply { return o.onRequest(now, c, m) })
	case *wire.Keep:
		return o.intake.keep(c, rec, m, func(now proto.Time) wire.Reply { return o.onRequest(now, c, m) })
	case *wire.FindValue:
		return o.values.find(now, c, wantedValue{rec.Job().ID, m.Value})
	case *wire.ReleaseValues:
		o.core.ReleaseValues(now, rec.Job(), m.Tasks, &o.out)
		return &wire.Done{}
	case *wire.Follow:
		if rec.AwaitsCaller() && m.Movable {
			o.passage.onFollowed(rec.Job().ID, m.After)
		}
		if err := o.feed.Follow(c.client.reader, results.Terms{Ref: c.ref, Movable: m.Movable, Looking: m.Looking}, rec, m.After); err != nil {
			return failed(err)
		}
		return &wire.Following{Tasks: rec.Job().Counts.Total}
	case *wire.GetStatus:
		return &wire.JobStatus{Status: status()}
	case *wire.AwaitEnd:
		return o.endings.await(now, c, rec)
	case *wire.Cancel:
		o.feed.TellMovers(rec, job.Memo{Cancelled: true})
		o.core.CancelFor(now, rec.Job(), c.client.peer.Pass.By(), &o.out)
		return &wire.JobStatus{Status: status()}
	case *wire.CancelTask:
		o.feed.TellMovers(rec, job.Memo{CancelledTasks: []int{m.Index}})
		if err := o.core.CancelTaskFor(now, rec.Job(), m.Index, c.client.peer.Pass.By(), &o.out); err != nil {
			return failed(err)
		}
		return &wire.JobStatus{Status: status()}
	case *wire.WatchLease:
		return o.leases.watch(now, c, rec.Job(), m)
	case *wire.RenewLease:
		return o.renewLease(now, rec.Job(), m)
	case *wire.Explain:
		return &wire.Explanation{Status: status(), Waiting: o.core.Explain(rec.Job()), Learned: rec.Job().Learned()}
	case *wire.Peek:
		return o.peek(c, status(), o.store.History(rec), m.After)
	case *wire.ListTasks:
		return o.listTasks(c, rec, m)
	case *wire.GetTask:
		return o.getTask(c, rec, m.Index)
	case *wire.Retry:
		return o.retry(now, c, rec, m)
	}
	return unknownRequest(now, c, request)
}

// isAsked reports whether a request is about one of this owner's jobs.
func (o *owner) isAsked(request wire.Request) bool {
	about, isAboutJob := request.(wire.JobRequest)
	return isAboutJob && wire.OwnerOfHolder(about.Job()) == o.node.ID
}

// find returns a job of this owner, or else a reply that says where it is or why it is not.
func (o *owner) find(id string) (*results.Record, wire.Reply) { return o.findAs(nil, id) }

// findFor is find for a client, to which the jobs of other tenants than its token's do not exist.
func (o *owner) findFor(c *clientLink, id string) (*results.Record, wire.Reply) {
	return o.findAs(c.peer.Pass, id)
}

func (o *owner) findAs(pass *access.Pass, id string) (*results.Record, wire.Reply) {
	ownerID, number, ok := wire.ParseJobID(id)
	switch rec, mine := o.store.Get(number), ownerID == o.node.ID; {
	case !ok:
		return nil, failed(job.Errorf(job.NotFound, "%.100q is not a job's id; use the id that submitting returned", id))
	case mine && (rec == nil || !pass.Reaches(&rec.Job().Spec)), !mine && o.cluster.notices.hasExpired(ownerID):
		return nil, failed(job.Errorf(job.NotFound, "there is no job %s; one that has ended is kept for at most %s, unless it sets retain", id, inDays(o.store.Retain())))
	case mine && rec.Lost() != nil:
		return nil, failed(rec.Lost())
	case mine:
		return rec, nil
	}
	return nil, o.whereElse(ownerID, id)
}

func (o *owner) whereElse(ownerID proto.NodeID, id string) wire.Reply {
	member, alive := o.cluster.members[ownerID]
	switch kept := o.cluster.notices.refuseJob(ownerID, id); {
	case o.node.Life.Err() != nil: // those that it has inherited stop with it, and may yet be found again
		return failed(job.Errorf(job.Unavailable, "this scheduler has stopped; ask another"))
	case kept != nil: // gossip may still list the scheduler that has stopped
		return failed(kept)
	case o.cluster.inherited[ownerID] != "":
		return &wire.Referral{Addr: o.cluster.inherited[ownerID]}
	case alive && member.Role == gossip.Scheduler:
		return &wire.Referral{Addr: member.Addr}
	case !o.cluster.joined():
		return failed(errNotJoined)
	}
	return failed(job.GoneWith(id, "which has gone"))
}

func inDays(d time.Duration) string {
	const day = 24 * time.Hour
	if d > day && d%day == 0 {
		return fmt.Sprint(int(d/day), " days")
	}
	return d.String()
}

func unknownRequest(proto.Time, call, wire.Request) wire.Reply {
	return failed(job.Errorf(job.Invalid, "this scheduler does not know that request; upgrade it"))
}

func failed(err *job.Error) wire.Reply { return &wire.Failed{Error: *err} }

func doneUnless(err *job.Error) wire.Reply {
	if err != nil {
		return failed(err)
	}
	return &wire.Done{}
}
