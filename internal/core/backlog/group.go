package backlog

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/pq"
	"github.com/harrier-sched/harrier/probe"
)

// Job is what a backlog must ask of the job of a group.
type Job interface {
	// Headroom is how many more of its tasks may start.
	Headroom() int
	// Allows is false for a worker from which the job must spread away.
	Allows(*fleet.Worker) bool
	// RankedMean is the time of a task.
	RankedMean() time.Duration
}

// Group is the standing of those tasks of a job that have the same need. The owner embeds it in its own record.
type Group struct {
	ID  proto.GroupID
	Tag any // that record

	job     Job
	queue   *queue   // nil once it has left
	listing *listing // nil unless it is assorted, which it then stays
	lane    proto.Lane
	offered int // its tasks that count as waiting in the backlog
	rank    probe.Rank
	path    time.Duration // of its next task, in a graph
	place   pq.Place
	bids    bool
}

// Place implements pq.Item.
func (g *Group) Place() *pq.Place { return &g.place }

// Before orders groups by rank.
func (g *Group) Before(other *Group) bool {
	if g.rank != other.rank {
		return g.rank.Before(other.rank)
	}
	return g.path > other.path || g.path == other.path && g.ID < other.ID
}

// Compare is Before, for sorting. No two groups are equal.
func Compare(g, other *Group) int {
	if g.Before(other) {
		return -1
	}
	return 1
}

// Lane says which slots its tasks may take.
func (g *Group) Lane() proto.Lane { return g.lane }

// Bids reports whether its tasks may take the room of others.
func (g *Group) Bids() bool { return g.bids }

// SetBids changes that.
func (g *Group) SetBids(bids bool) { g.bids = bids }

// Rank is as of the last time that it had tasks ready.
func (g *Group) Rank() probe.Rank { return g.rank }

// Path is the time from the start of its next task to the end of the graph, as of the same moment.
func (g *Group) Path() time.Duration { return g.path }

// Offered is how many of its tasks a claim could get.
func (g *Group) Offered() int { return g.offered }

// Pool is the workers that its tasks may go to at present.
func (g *Group) Pool() *fleet.Pool { return g.queue.pool }

// Own is the backlog of its own tenant and size.
func (g *Group) Own() *Backlog { return g.queue.backlog }

// Kind is the tenant and the size of its tasks.
func (g *Group) Kind() *proto.Kind { return g.queue.backlog.kind }

// Assorted reports whether it waits in an assorted backlog instead of its own.
func (g *Group) Assorted() bool { return g.listing != nil }

// OfferedIn is the backlog whose reservations stand for it.
func (g *Group) OfferedIn() *Backlog {
	if g.listing != nil {
		return g.listing.backlog
	}
	return g.queue.backlog
}

// Beside reports whether another group waits for the same workers, in the same lane.
func (g *Group) Beside(other *Group) bool { return g.queue == other.queue && g.lane == other.lane }

// SetRank must be followed by Offer.
func (g *Group) SetRank(rank probe.Rank, path time.Duration) { g.rank, g.path = rank, path }

// Offer sets its lane, and how many of its tasks a claim could get.
func (g *Group) Offer(lane proto.Lane, tasks int) {
	if g.listing != nil {
		g.relist(lane, tasks)
		return
	}
	q, b := g.queue, g.queue.backlog
	if lane != g.lane || tasks == 0 {
		q.lanes[g.lane].Remove(g)
	}
	before := q.waiting.Total()
	q.waiting[g.lane] -= g.offered
	q.waiting[lane] += tasks
	g.lane, g.offered = lane, tasks
	if tasks > 0 {
		q.lanes[lane].Set(g)
	}
	switch after := q.waiting.Total(); {
	case before == 0 && after > 0:
		b.queues = append(b.queues, q)
		b.set.waitingQueues++
		b.keepOpen()
	case before > 0 && after == 0:
		b.queues = slices.DeleteFunc(b.queues, func(other *queue) bool { return other == q })
		b.set.waitingQueues--
	}
}

// Served notes that some of its tasks were granted from a backlog, and whether it has more.
func (g *Group) Served(now proto.Time, from *Backlog, tasks int, more bool) {
	g.queue.servedAt = now
	if g.listing != nil && g.listing.backlog == from && from.isCrowd() {
		g.spendTurn(tasks, more)
	}
}

// MayHaveWithheld reports whether workers may be asked to withhold for it. Of the groups that are alike
// only one may, and only once none of them has been served for a while.
func (g *Group) MayHaveWithheld(now proto.Time, unserved time.Duration) bool {
	return g.queue.withheldFor == g || g.queue.withheldFor == nil && now-g.queue.servedAt >= unserved
}

// SetWithheld notes that workers withhold for it, or no longer do.
func (g *Group) SetWithheld(withheld bool) {
	if withheld {
		g.queue.withheldFor = g
	} else if g.queue.withheldFor == g {
		g.queue.withheldFor = nil
	}
}

// Move has it wait for other workers. It offers nothing until the next Offer.
func (g *Group) Move(to *fleet.Pool) {
	b := g.queue.backlog
	g.dequeue()
	g.enqueue(b, to)
}

// Leave takes it out for good.
func (g *Group) Leave() {
	g.dequeue()
	if g.listing != nil {
		g.listing.backlog.users--
	}
}

func (g *Group) enqueue(b *Backlog, p *fleet.Pool) {
	key := queueKey{b, p}
	g.queue = b.set.queues[key]
	if g.queue == nil {
		g.queue = &queue{backlog: b, pool: p}
		b.set.queues[key] = g.queue
		b.users++
		p.Use(1)
	}
	g.queue.users++
}

func (g *Group) dequeue() {
	g.Offer(g.lane, 0)
	g.queue.users--
	g.queue = nil
}
