package owner

import (
	"cmp"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/probe"
)

// A worker looks at each of its reservations when a slot frees, and an owner at each queue of a
// backlog. So only a few kinds of work have those to themselves. All the rest waits in assorted
// backlogs: a claim for one says what the worker has free, and the owner looks up what fits.
const (
	// maxCrowdWeight bounds the weight of those tenants together, so that they never shut out the others.
	maxCrowdWeight = 256
	// crowdName is their name at the workers. No real tenant can have it.
	crowdName = "*"
	// leastTurn is what a task of unknown or tiny length costs one of them.
	leastTurn = time.Millisecond
)

// variety is how many kinds of work are kept apart. Tests lower it, so that small clusters exceed it.
type variety struct {
	queues   int // with waiting tasks, before further groups are assorted
	backlogs int // that are open, before further tenants share an assorted one
	groups   int // of a job, before they are distant: see breadth
}

var usualVariety = variety{queues: 32, backlogs: 64, groups: 16}

// assortment is the groups that wait in an assorted backlog.
type assortment struct {
	lanes   [len(proto.Want{})]catalog[*listing]
	waiting proto.Want
	// version rises whenever there may be something new for a worker that was refused.
	version uint64
	// reopened says that a cap or a max_running has room again, which concerns no group in particular.
	reopened bool

	// The crowd's tenants take turns, by self-clocked fair queueing.
	tenants int
	turn    time.Duration // of the group that was served last
}

// listing is a group's place in an assorted backlog. It copies what it is ordered by.
type listing struct {
	entry[*listing]
	group   *group
	backlog *backlog
	rank    probe.Rank
	path    time.Duration
	turn    time.Duration // zero outside the crowd
}

func (l *listing) Before(other *listing) bool {
	return cmp.Or(
		cmp.Compare(other.rank.Priority, l.rank.Priority), cmp.Compare(l.turn, other.turn), cmp.Compare(l.rank.Due, other.rank.Due),
		cmp.Compare(other.path, l.path), cmp.Compare(l.group.id, other.group.id),
	) < 0
}

func (l *listing) bounds() bounds {
	b := l.group.pool.bounds()
	b.job = l.group.job
	return b
}

// offeredIn is the backlog whose reservations stand for the group.
func (g *group) offeredIn() *backlog {
	if g.listing != nil {
		return g.listing.backlog
	}
	return g.backlog
}

// needsAssorting reports whether a group that is about to wait has no queue to wait in. Secluded
// tasks always get one, since only their own reservation has a worker keep quiet for them.
func (s *Scheduler) needsAssorting(g *group) bool {
	if g.listing != nil || g.counted > 0 || g.need.Seclusion > 0 {
		return false
	}
	full := s.waitingQueues >= s.variety.queues || !g.backlog.open && g.backlog != s.plain && len(s.open) >= s.variety.backlogs
	return g.distant || full && g.waiting.Total() == 0
}

// assort puts a group in an assorted backlog, for the rest of its life.
func (s *Scheduler) assort(g *group) {
	t := g.job.tenant
	own := s.byKey[backlogKey{tenant: t, assorted: true}]
	if (own == nil || !own.open) && len(s.open) >= s.variety.backlogs && !s.tenants.configured(t) {
		t = s.tenants.crowd
	}
	b := s.backlogFor(backlogKey{tenant: t, assorted: true}, &proto.Need{})
	b.users++
	g.listing = &listing{group: g, backlog: b}
	if g.distant {
		g.job.breadth.noteAssorted(g)
	}
}

// relist is count, for a group that is assorted.
func (s *Scheduler) relist(g *group, lane proto.Lane, tasks int) {
	l, a := g.listing, g.listing.backlog.assortment
	if tasks > g.counted || lane != g.lane {
		a.version++
	}
	if lane != g.lane || tasks == 0 || l.rank != g.rank || l.path != g.path {
		a.lanes[g.lane].remove(&l.entry)
	}
	if l.backlog.tenant == s.tenants.crowd && (tasks > 0) != (g.counted > 0) {
		s.countInCrowd(g, tasks > 0)
	}
	a.waiting[g.lane] -= g.counted
	a.waiting[lane] += tasks
	g.lane, g.counted = lane, tasks
	if tasks > 0 && !l.listed {
		l.rank, l.path = g.rank, g.path
		a.lanes[lane].add(&l.entry, l)
		s.watch(l.backlog)
	}
}

// countInCrowd notes that a group starts or ceases to wait there. Each tenant that waits adds to the crowd's weight.
func (s *Scheduler) countInCrowd(g *group, waits bool) {
	t, a := g.job.tenant, g.listing.backlog.assortment
	before := min(1, t.inCrowd)
	if waits {
		t.inCrowd++
		s.bookTurn(g, 1)
	} else {
		t.inCrowd--
	}
	a.tenants += min(1, t.inCrowd) - before
	s.tenants.crowd.effective = float64(max(1, min(a.tenants, maxCrowdWeight)))
}

// bookTurn puts a group that is out of its catalog behind all that its tenant has booked so far.
func (s *Scheduler) bookTurn(g *group, tasks int) {
	t, cost := g.job.tenant, min(max(s.classifier.rankedMean(g.job), leastTurn), time.Hour)
	t.turn = max(t.turn, g.listing.backlog.turn) + time.Duration(tasks*g.backlog.kind.Width())*cost
	g.listing.turn = t.turn
}

// spendTurn is called when a group of the crowd has been granted some tasks.
func (s *Scheduler) spendTurn(g *group, tasks int) {
	l, a := g.listing, g.listing.backlog.assortment
	if a.turn = max(a.turn, l.turn); g.unbound.Len() > 0 {
		a.lanes[g.lane].remove(&l.entry)
		s.bookTurn(g, tasks)
	}
}

// firstListed is the first group in a lane that may start on a worker, or with nil on any. With an
// offer, its tasks must fit that too.
func (s *Scheduler) firstListed(b *backlog, lane proto.Lane, v *workerView, offer *proto.Offer) *group {
	if b.waiting[lane] == 0 {
		return nil
	}
	search := func(kept *proto.Kind) *group {
		for l := range b.lanes[lane].matching(s.fleet.version, func(tasks bounds) bool {
			j := tasks.job
			return (v == nil || !v.gone && tasks.workers.has(v.number) && v.slotsFor(lane) >= tasks.size.Width()) &&
				(offer == nil || offer.Per(&tasks.size).ForLane(lane) > 0) &&
				(j == nil || j.headroom() > 0 && (v == nil || j.running == nil || j.allows(v))) &&
				s.allowanceBeside(b.tenant, &tasks.size, kept) > 0
		}) {
			return l.group
		}
		return nil
	}
	g := search(nil)
	if g != nil && g.yieldsToStarving() {
		return search(b.tenant.starving.backlog.kind)
	}
	return g
}

// reopen probes workers that seem to have room, and do not know that the backlog has tasks for them.
// Those that it misses are left to the groups' own rounds.
func (s *Scheduler) reopen(now proto.Time, b *backlog, out *Outbox) {
	b.reopened = false
	b.version++
	draws, probes := smallPool, probesPerTask
	if s.fleet.slots <= smallPool {
		probes = smallPool
	}
	for v, place := range s.fleet.sampler.Draw(s.rng) {
		if draws--; draws < 0 || probes == 0 {
			return
		}
		if told := b.at(v); place < v.attempts || !v.usable() || told.want.Total() > 0 && !told.refused {
			continue
		}
		invited := s.invite(now, b, v, out)
		if invited {
			probes--
		}
	}
}

// bestListed is best, for an assorted backlog.
func (s *Scheduler) bestListed(b *backlog, v *workerView, room proto.Room, offer *proto.Offer, long bool) (best *group) {
	for lane := proto.ShortLane; lane <= proto.LongLane; lane++ {
		if long != (lane == proto.LongLane) || room.ForLane(lane) == 0 {
			continue
		}
		if g := s.firstListed(b, lane, v, offer); g != nil && (best == nil || g.listing.Before(best.listing)) {
			best = g
		}
	}
	return best
}
