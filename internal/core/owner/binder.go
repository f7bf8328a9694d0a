package owner

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/backlog"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/reuse"
)

// binder is late binding: it chooses tasks only once slots are free, so a slow worker never holds back a task
// that another could run.
type binder struct {
	fleet    *fleet.Fleet
	backlogs *backlog.Set
	jobs     *roster
	queuer   *queuer
	policy   *policy
	slices   reuse.Slices[proto.Assignment]
}

// onClaim answers with a grant, which also settles some attempts.
func (b *binder) onClaim(now proto.Time, v *fleet.Worker, c proto.Claim, settled []proto.AttemptID, out *Outbox) {
	if c.RoundTrip > 0 {
		b.fleet.MeasureRoundTrip(c.RoundTrip)
	}
	grant := &proto.Grant{Reservation: proto.Reservation{Group: c.Group}, Settled: settled}
	if g := b.jobs.groups[c.Group]; g != nil {
		b.grantFromGroup(now, g, v, c, grant)
		g.Own().SkipStamp(v)
	} else if from := b.backlogs.Backlog(c.Group); from != nil {
		b.grantFromBacklog(now, from, v, c, grant)
	}
	out.Send(v.ID, grant)
}

func (b *binder) grantFromBacklog(now proto.Time, from *backlog.Backlog, v *fleet.Worker, c proto.Claim, grant *proto.Grant) {
	var offer proto.Offer
	if c.Offer != nil {
		offer = *c.Offer
	}
	tasks, left := b.bind(now, from, v, c.Room, offer, c.Long, c.Bid)
	r, _ := from.ReservationFor(now, v)
	if from.Assorted() && !c.Long {
		// A task that does not fit must not lend its rank to those that do.
		if next := from.Best(v, c.Room, offer, false); next != nil {
			r.Priority, r.Due = next.Rank().Priority, next.Rank().Due-now
		}
	}
	if len(tasks) > 0 {
		from.Told(now, v, &r)
	} else {
		from.Refused(now, v, &r)
	}
	grant.Tasks, grant.Reservation = tasks, r
	if c.Bid == nil {
		b.policy.onBacklogGrant(now, v, left)
	}
}

func (b *binder) grantFromGroup(now proto.Time, g *group, v *fleet.Worker, c proto.Claim, grant *proto.Grant) {
	b.queuer.catchUp(g)
	if !g.Pool().Admits(v) {
		return
	}
	grant.Reservation.Kind = g.Own().Describe()
	m := message{to: v, from: g.Own()}
	mayGrant := func() bool { return g.ready > 0 && g.Own().Allows(v) && g.job.headroom() > 0 && g.Allowance() > 0 }
	for room := c.Room; room.ForLane(g.Lane()) > 0 && m.bytes < proto.MessageBytes && mayGrant(); room = room.Take(g.Lane()) {
		if c.Task == 0 {
			g.bringForward(c.Size)
		} else if !g.leadWith(c.Task - 1) {
			break
		}
		b.assign(now, &m, g, 1, false)
	}
	grant.Tasks = m.tasks
	b.policy.onGroupGrant(g, v, c, grant)
}

// message is the tasks for one probe or grant.
type message struct {
	to    *fleet.Worker
	from  *backlog.Backlog
	tasks []proto.Assignment
	bytes int
}

// bind fills the room with the best-ranked tasks of a backlog that the worker can run. If they are
// all tiny, and their jobs too small to keep a slot busy, those of further jobs are granted ahead.
// The room counts tasks. Those of an assorted backlog must also fit the offer. Room that was claimed for a bid
// goes only to tasks of its priority, one for each slot.
func (b *binder) bind(now proto.Time, from *backlog.Backlog, v *fleet.Worker, room proto.Room, offer proto.Offer, long bool, bid *proto.Bid) (_ []proto.Assignment, left proto.Room) {
	m, batch := message{to: v, from: from}, job.MaxTasks
	left, unused := room, offer
	for m.bytes < proto.MessageBytes && from.Allows(v) && from.Allowance() > 0 {
		ahead := left.Slots == 0
		if ahead && (len(m.tasks) == 0 || len(m.tasks) >= batch) {
			break
		}
		within, free := left, unused
		if ahead {
			within, free = room, offer
		}
		best := from.Best(v, within, free, long)
		if best == nil || bid != nil && best.Rank().Priority < bid.Priority {
			break
		}
		g := groupOf(best)
		stays := b.queuer.catchUp(g)
		if !stays {
			continue
		}
		limit := b.perSlot(g)
		if bid != nil {
			limit = 1
		}
		batch = min(batch, limit)
		if ahead {
			limit = batch - len(m.tasks)
			if limit < g.ready {
				break
			}
		} else {
			left = left.Take(g.Lane())
			if from.Assorted() {
				unused = unused.Without(g.Kind(), g.Lane())
			}
		}
		b.assign(now, &m, nearest(g, v), limit, ahead)
	}
	return m.tasks, left
}

func taskTime(g *group) time.Duration { return max(g.Pool().Pace(), g.job.times.Mean()) }

// tiny reports whether a group's tasks have been measured to be shorter than a round trip.
func (b *binder) tiny(g *group) bool {
	return taskTime(g) < min(b.fleet.RoundTrip(), proto.AheadWork) && g.Lane() != proto.LongLane
}

func (b *binder) allTiny(j *Job) bool {
	return !slices.ContainsFunc(j.groups.all, func(g *group) bool { return !b.tiny(g) })
}

// batchOf is how many of a job's tasks a slot gets at once, if they are all alike.
func (b *binder) batchOf(j *Job) int {
	if len(j.groups.all) != 1 {
		return 0
	}
	return b.perSlot(j.groups.all[0])
}

// perSlot is how many tasks a slot gets at once.
func (b *binder) perSlot(g *group) int {
	switch j := g.job; {
	case !b.tiny(g),
		j.Spec.HaltAfter > 0, // the others would start after the failure
		j.Spec.AtMostOnce,    // a loss would end them all
		g.Pool().Size != nil || j.spreads() || j.held.tenant.Cap() > 0, // their number matters
		j.tasks.Race() != nil, // one that only waits would seem to straggle, or hold its replica back
		j.tasks.HasSuspects(): // so that the next death of a worker makes few suspects
		return 1
	}
	return max(1, int(proto.AheadWork/(taskTime(g)+fleet.TaskOverhead)))
}

// commonTerms is what a worker is told with each of a job's tasks.
func (j *Job) commonTerms(lane proto.Lane) proto.Terms {
	return proto.Terms{Lane: lane, Streamed: j.streamed, Depth: j.Spec.Depth, Shared: j.Spec.SharedBlob, Open: !j.sealed, FirstID: j.Spec.FirstID, Audit: j.Spec.Audit}
}

// assign grants up to limit tasks of a group, for one slot.
func (b *binder) assign(now proto.Time, m *message, g *group, limit int, ahead bool) {
	j, terms := g.job, task.Terms{Lane: g.Lane(), Ahead: ahead, Stamp: m.from.NextStamp(m.to)}
	j.noteGranting(now)
	limit = min(limit, g.ready, j.headroom())
	common := j.commonTerms(terms.Lane)
	common.LearnedMemory = g.need.Learned
	if m.from.Assorted() {
		common.Kind = g.Kind()
	}
	if m.tasks == nil {
		m.tasks = b.slices.Get(limit)
	}
	m.tasks = slices.Grow(m.tasks, limit)
	granted := 0
	for ; granted < limit && (granted == 0 || m.bytes < proto.MessageBytes); granted++ {
		a := j.tasks.Grant(now, g.number, m.to, terms)
		t := j.tasks.Task(a.Index())
		if granted == 0 && !g.seconds {
			j.progress.ExpectEnd(now, proto.Scaled(j.times.Expected(t), 1/m.to.Speed()))
		}
		g.cover.spend(1)
		if j.products != nil {
			g.noteRead(t, m.to.ID)
		}
		m.bytes += t.Size()
		m.tasks = m.tasks[:len(m.tasks)+1] // what lies beyond has been cleared
		given := &m.tasks[len(m.tasks)-1]
		given.ID, given.Ahead, given.Task, given.Terms = j.tasks.ID(a), terms.Ahead, *t, common
		given.Timeout = j.Spec.TimeoutOf(t)
		if t.Overrides != nil || t.Order != nil || len(j.Spec.Send)+len(j.Spec.Return) > 0 {
			given.Files = filesOf(j, t)
			if given.Files != nil {
				m.bytes += given.Files.Msgsize()
			}
		}
		if granted == 0 || a.Number() > 1 {
			given.Yield = proto.ShareYield
			b.policy.describe(j, a, given)
		}
		if granted == 0 {
			common.LongAfter, common.Yield, common.Priority, common.JobTasks = given.LongAfter, given.Yield, given.Priority, given.JobTasks
		}
		terms.Ahead = true
	}
	g.starvation.noteServed()
	g.Served(now, m.from, granted, g.line.Len() > 0)
	b.queuer.changed(j)
}
