package owner

import (
	"cmp"
	"math"

	"github.com/harrier-sched/harrier/internal/core/backlog"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/probe"
)

// secondsPriority lets a straggler's second attempt have only a slot that nothing else wants.
const secondsPriority = math.MinInt32

// queuer puts each group of a job where its class, its rank and its ready tasks say.
type queuer struct {
	fleet    *fleet.Fleet
	backlogs *backlog.Set
	jobs     *roster
	policy   *policy
}

// changed brings a job's standing up to date at once, and leaves the search for slots to the end of the event.
func (q *queuer) changed(j *Job) {
	q.requeue(j)
	q.jobs.touch(j)
}

func (q *queuer) requeue(j *Job) {
	if !j.State.Ended() {
		j.Class = q.policy.classOf(j)
	}
	if j.groups.lazy != nil {
		j.groups.requeueLazy(j.Counts.Pending, j.times.RankedMean(j.Class), q.requeueGroup)
	}
	for _, g := range j.groups.eager() {
		q.requeueGroup(g)
	}
}

func (q *queuer) requeueGroup(g *group) {
	j := g.job
	if g.misplaced && g.line.Len() > 0 {
		g.move(poolFor(q.fleet, j, g.need))
	}
	j.lane = q.policy.laneOf(j)
	j.held.most = q.policy.mostRunning(j)
	lane, room := j.lane, j.headroom()
	offered := q.policy.offers(g, lane)
	if g.lazy() && offered && !j.heldBack() && (g.Assorted() || g.NeedsAssorting(true)) {
		room = cmp.Or(j.runningLimit(), room) // a search of an assorted backlog passes over a job that is at its limit
	}
	ready := min(g.line.Len(), room)
	if lane > proto.StatedLane && g.Pool().General() == 0 {
		// It fits only reserved slots, and may borrow one.
		lane, ready = proto.ShortLane, min(ready, max(0, 1-j.Counts.Running))
		offered = q.policy.offers(g, lane)
		if g.ready > 1 {
			g.cover.drop() // or the one that is left would seem covered, though its site has just come free
		}
	}
	if lane < g.Lane() || lane == proto.LongLane && g.Lane() != proto.LongLane {
		g.cover.drop() // what is out for it does not reach the slots that it may take now
	}
	g.setReady(ready)
	if ready > 0 {
		g.SetRank(q.rankOf(g), g.line.LongestPath())
	}
	if !offered {
		ready = 0
	}
	if ready > 0 && g.NeedsAssorting(g.lazy()) {
		g.Assort()
		j.groups.noteAssorted(g)
	}
	g.Offer(lane, ready)
}

func (q *queuer) rankOf(g *group) probe.Rank {
	j := g.job
	work := fleet.Work{Priority: proto.PriorityOf(&j.Spec), Arrival: j.readySince(), Class: j.Class, Deadline: j.nearDeadline(), Pool: g.Pool()}
	if g.seconds && j.Spec.Speculate {
		work.Priority = secondsPriority
	}
	if l := j.groups.lazy; l != nil {
		work.Mean = l.mean
		return q.fleet.Rank(work, l.pending)
	}
	work.Mean = j.times.RankedMean(j.Class)
	return q.fleet.Rank(work, j.Counts.Pending)
}

// catchUp brings a lazy group that is about to be granted up to date, and reports whether that left it where it was.
func (q *queuer) catchUp(g *group) (stays bool) {
	if !g.lazy() {
		return true
	}
	lane := g.Lane()
	g.attend()
	q.requeueGroup(g)
	q.jobs.touch(g.job)
	return g.Lane() == lane && g.Offered() > 0
}

// catchUpJob requeues the lazy groups that an event has changed, before slots are sought for them.
func (q *queuer) catchUpJob(j *Job) {
	if j.groups.lazy != nil {
		q.requeue(j)
		j.groups.lazy.announceRoom(j.headroom())
	}
}

// seekAgain goes over all jobs, and forgets the probes and demands that are out for some groups, since they may be lost.
func (q *queuer) seekAgain(lost func(*group) bool) {
	for _, j := range q.jobs.inOrder() {
		for _, g := range j.groups.all {
			if lost(g) {
				g.cover.drop()
			}
		}
		j.groups.attendToAll()
		q.changed(j)
	}
}

// wakeCapped has slots sought again for the first tasks of the tenants whose caps may have room.
func (q *queuer) wakeCapped() {
	q.backlogs.WakeCapped(func(first *backlog.Group) {
		g := groupOf(first)
		g.cover.drop()
		g.attend()
		q.jobs.touch(g.job)
	})
}
