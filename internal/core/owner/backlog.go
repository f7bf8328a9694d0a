package owner

import (
	"maps"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/pq"
	"github.com/harrier-sched/harrier/probe"
)

// backlog is the waiting tasks that one pooled reservation stands for: those that are alike to a
// worker. They have one tenant and one size; a job that spreads has backlogs of its own.
type backlog struct {
	id          proto.GroupID // zero for the plain one: the default tenant's tasks of one slot
	tenant      *tenant
	kind        *proto.Kind
	spread      *Job
	queues      []*queue // those with waiting tasks
	users       int      // queues, with or without, or assorted groups
	open        bool     // in Scheduler.open
	*assortment          // in place of queues, if it is assorted

	told     map[*workerView]*telling
	holders  []*workerView // may hold a reservation
	cancelAt proto.Time
	flagLead *group // whose rank the flag gives
}

type backlogKey struct {
	tenant    *tenant
	size      string
	seclusion time.Duration
	spread    *Job
	assorted  bool
}

// telling is the reservation that a worker holds for a backlog.
type telling struct {
	want   proto.Want
	rank   probe.Rank
	count  uint16 // of the messages that have replaced it
	listed bool   // in backlog.holders
	// A worker that was refused by an assorted backlog asks again only when it has more room, or is probed.
	refused bool
	version uint64 // the assortment's, when the worker last had reason to ask
}

// queue is the part of a backlog that waits for one pool.
type queue struct {
	backlog *backlog
	pool    *pool
	users   int // groups
	lanes   [len(proto.Want{})]pq.Queue[*group]
	waiting proto.Want // in lanes, without the long tasks that are left to the central

	servedAt proto.Time
	starving *group // for which workers withhold
}

type queueKey struct {
	backlog *backlog
	pool    *pool
}

// backlogs is a scheduler's backlogs and their queues.
type backlogs struct {
	plain         *backlog
	byKey         map[backlogKey]*backlog
	backlogByID   map[proto.GroupID]*backlog
	queues        map[queueKey]*queue
	open          []*backlog // with waiting tasks, or reservations or a flag to withdraw
	waitingQueues int
	sweepAt       int
}

func (b *backlog) at(v *workerView) *telling {
	if b.id == 0 {
		return &v.told
	}
	t := b.told[v]
	if t == nil {
		if t = (&telling{}); b.told == nil {
			b.told = map[*workerView]*telling{}
		}
		b.told[v] = t
	}
	return t
}

// stamp names the message that made a telling's count what it is. A group may become assorted while
// its task is out, so the stamps of such backlogs are odd and those of others even.
func (b *backlog) stamp(count uint16) uint16 {
	if b.assortment != nil {
		return 2*count + 1
	}
	return 2 * count
}

// waits reports whether it has tasks to grant.
func (b *backlog) waits() bool {
	return len(b.queues) > 0 || b.assortment != nil && b.waiting.Total() > 0
}

// knows reports whether a worker's reservation would already bring it to claim a group's tasks in their turn.
func (b *backlog) knows(told *telling, g *group) bool {
	current := !g.rank.Before(told.rank)
	if b.assortment != nil {
		current = told.version == b.version || current && !told.refused
	}
	return told.want[g.lane] > 0 && current
}

// describe is the backlog's tasks as a worker must know them, with the tenant's present weight.
func (b *backlog) describe() *proto.Kind {
	if weight := b.tenant.effective; b.kind == nil && weight != 1 || b.kind != nil && b.kind.Weight != weight {
		kind := proto.Kind{}
		if b.kind != nil {
			kind = *b.kind
		}
		kind.Weight, b.kind = weight, &kind
	}
	return b.kind
}

// allows reports whether the worker's label has a value at which the job runs nothing.
func (b *backlog) allows(v *workerView) bool { return b.spread == nil || b.spread.allows(v) }

func (b *backlog) outranks(other *group) bool {
	for _, q := range b.queues {
		for lane := range q.lanes {
			if g := q.lanes[lane].First(); g != nil && g.rank.Before(other.rank) {
				return true
			}
		}
	}
	return false
}

func (s *Scheduler) backlogOf(j *Job, need *proto.Need) *backlog {
	key := backlogKey{tenant: j.tenant, size: need.Size.String(), seclusion: need.Seclusion}
	if j.Spec.Spread.Label != "" {
		key.spread = j
	}
	if key == (backlogKey{tenant: s.plain.tenant}) {
		return s.plain
	}
	return s.backlogFor(key, need)
}

func (s *Scheduler) backlogFor(key backlogKey, need *proto.Need) *backlog {
	b := s.byKey[key]
	if b == nil {
		kind := need.Kind()
		kind.Tenant = key.tenant.name
		s.lastGroup++
		b = &backlog{id: s.lastGroup | proto.BacklogBit, tenant: key.tenant, kind: &kind, spread: key.spread, cancelAt: proto.Never}
		if key.assorted {
			b.id, b.assortment = b.id|proto.AssortedBit, &assortment{}
		}
		s.byKey[key], s.backlogByID[b.id] = b, b
		key.tenant.users++
	}
	return b
}

// enqueue moves a group to the queue of a backlog and a pool or, with no pool, out of its queue.
func (s *Scheduler) enqueue(g *group, b *backlog, p *pool) {
	if old := g.queue; old != nil {
		s.count(g, g.lane, 0)
		old.users--
	}
	if g.queue, g.covered = nil, 0; p == nil {
		return
	}
	if g.queue = s.queues[queueKey{b, p}]; g.queue == nil {
		g.queue = &queue{backlog: b, pool: p}
		s.queues[queueKey{b, p}] = g.queue
		b.users++
		p.users++
	}
	g.users++
}

// count sets a group's lane, and its part of what waits in its queue.
func (s *Scheduler) count(g *group, lane proto.Lane, tasks int) {
	if g.listing != nil {
		s.relist(g, lane, tasks)
		return
	}
	q, b := g.queue, g.backlog
	if lane != g.lane || tasks == 0 {
		q.lanes[g.lane].Remove(g)
	}
	before := q.waiting.Total()
	q.waiting[g.lane] -= g.counted
	q.waiting[lane] += tasks
	if g.lane, g.counted = lane, tasks; tasks > 0 {
		q.lanes[lane].Set(g)
	}
	switch after := q.waiting.Total(); {
	case before == 0 && after > 0:
		b.queues = append(b.queues, q)
		s.waitingQueues++
		s.watch(b)
	case before > 0 && after == 0:
		b.queues = slices.DeleteFunc(b.queues, func(other *queue) bool { return other == q })
		s.waitingQueues--
	}
}

func (s *Scheduler) watch(b *backlog) {
	if !b.open {
		b.open = true
		s.open = append(s.open, b)
	}
}

// keptIdle is about how many pools, queues and backlogs are kept in case their need comes again.
const keptIdle = 128

// sweep drops what no job or demand uses, once there is much of it. It runs before an event
// looks anything up.
func (s *Scheduler) sweep() {
	size := func() int { return len(s.fleet.pools) + len(s.queues) + len(s.tenants.byName) }
	mostUsed := 3*len(s.groups) + len(s.central.demands) + len(s.open)
	if size() < min(s.sweepAt, 2*mostUsed)+keptIdle {
		return
	}
	maps.DeleteFunc(s.queues, func(_ queueKey, q *queue) bool {
		if q.users == 0 {
			q.pool.users--
			q.backlog.users--
		}
		return q.users == 0
	})
	maps.DeleteFunc(s.byKey, func(_ backlogKey, b *backlog) bool {
		idle := b.users == 0 && !b.open
		if idle {
			delete(s.backlogByID, b.id)
			b.tenant.users--
		}
		return idle
	})
	s.tenants.sweep()
	s.fleet.pools = slices.DeleteFunc(s.fleet.pools, func(p *pool) bool { return p.users == 0 })
	maps.DeleteFunc(s.fleet.byNeed, func(_ proto.NeedKey, p *pool) bool { return p.users == 0 })
	clear(s.fleet.paces)
	for _, p := range s.fleet.pools {
		s.fleet.paces[p.need.Func] = p.pace
	}
	s.sweepAt = size() * 3 / 2
}
