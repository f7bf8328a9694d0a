package backlog

import (
	"cmp"
	"math/rand/v2"
	"time"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/probe"
)

// A worker looks at each of its reservations when a slot frees, and an owner at each queue of a
// backlog. So only a few kinds of work have those to themselves. All the rest waits in assorted
// backlogs: a claim for one says what the worker has free, and the owner looks up what fits.
// Once there are many backlogs, further tenants share one, the crowd's, in which they take turns.

// leastTurn is what a task of unknown or tiny length costs a tenant of the crowd.
const leastTurn = time.Millisecond

// assortment is the groups that wait in an assorted backlog.
type assortment struct {
	lanes   [len(proto.Want{})]fleet.Catalog[*listing]
	waiting proto.Want
	// version rises whenever there may be something new for a worker that was refused.
	version uint64
	// hasRoom says that a cap or a max_running has room again, which concerns no group in particular.
	hasRoom bool
	turn    time.Duration // in the crowd, that of the group that was served last
}

// listing is a group's place in an assorted backlog. It copies what it is ordered by.
type listing struct {
	entry   fleet.Entry[*listing]
	group   *Group
	backlog *Backlog
	rank    probe.Rank
	path    time.Duration
	turn    time.Duration // zero outside the crowd
}

func (l *listing) Before(other *listing) bool {
	return cmp.Or(
		cmp.Compare(other.rank.Priority, l.rank.Priority), cmp.Compare(l.turn, other.turn), cmp.Compare(l.rank.Due, other.rank.Due),
		cmp.Compare(other.path, l.path), cmp.Compare(l.group.ID, other.group.ID),
	) < 0
}

func (l *listing) Bounds() fleet.Bounds { return l.group.Pool().Bounds(l.group.job) }

func (b *Backlog) isCrowd() bool { return b.Tenant == b.set.tenants.Crowd() }

// NeedsAssorting reports whether a group that is about to offer tasks gets no queue to wait in, because there
// are too many or its job has very many groups. Secluded tasks always get one, since only their own reservation
// has a worker keep quiet for them.
func (g *Group) NeedsAssorting(oneOfMany bool) bool {
	b := g.Own()
	if g.listing != nil || g.offered > 0 || b.kind.SecludedFor() > 0 {
		return false
	}
	s := b.set
	full := s.waitingQueues >= s.limits.Queues || !b.open && b != s.plain && len(s.open) >= s.limits.Backlogs
	return oneOfMany || full && g.queue.waiting.Total() == 0
}

// Assort puts the group in an assorted backlog, for the rest of its life.
func (g *Group) Assort() {
	s, t := g.Own().set, g.Own().Tenant
	depth := g.Own().depth
	own := s.byKey[key{tenant: t, depth: depth, assorted: true}]
	if (own == nil || !own.open) && len(s.open) >= s.limits.Backlogs && !s.tenants.Configured(t) {
		t = s.tenants.Crowd()
	}
	b := s.backlogFor(key{tenant: t, depth: depth, assorted: true}, &proto.Need{})
	b.users++
	g.listing = &listing{group: g, backlog: b}
}

// relist is Offer, for a group that is assorted.
func (g *Group) relist(lane proto.Lane, tasks int) {
	l, b := g.listing, g.listing.backlog
	a := b.assorted
	if tasks > g.offered || lane != g.lane {
		a.version++
	}
	if lane != g.lane || tasks == 0 || l.rank != g.rank || l.path != g.path {
		a.lanes[g.lane].Remove(&l.entry)
	}
	if joins := min(1, tasks) - min(1, g.offered); joins != 0 && b.isCrowd() {
		b.set.tenants.CountInCrowd(g.Own().Tenant, joins)
		if joins > 0 {
			g.bookTurn(1)
		}
	}
	a.waiting[g.lane] -= g.offered
	a.waiting[lane] += tasks
	g.lane, g.offered = lane, tasks
	if tasks > 0 && !l.entry.Listed() {
		l.rank, l.path = g.rank, g.path
		a.lanes[lane].Add(&l.entry, l)
		b.keepOpen()
	}
}

// bookTurn is for a group that is out of its catalog.
func (g *Group) bookTurn(tasks int) {
	each := min(max(g.job.RankedMean(), leastTurn), time.Hour)
	g.listing.turn = g.Own().Tenant.BookTurn(g.listing.backlog.assorted.turn, time.Duration(tasks*g.Kind().Width())*each)
}

// spendTurn sends a group that still has tasks to the back. The next Offer lists it there.
func (g *Group) spendTurn(tasks int, more bool) {
	l, a := g.listing, g.listing.backlog.assorted
	a.turn = max(a.turn, l.turn)
	if more {
		a.lanes[g.lane].Remove(&l.entry)
		g.bookTurn(tasks)
	}
}

func (b *Backlog) bestListed(v *fleet.Worker, room proto.Room, offer proto.Offer, long bool) (best *Group) {
	for lane := proto.ShortLane; lane <= proto.LongLane; lane++ {
		if long != (lane == proto.LongLane) || room.ForLane(lane) == 0 {
			continue
		}
		if g := b.firstListed(lane, v, &offer); g != nil && (best == nil || g.listing.Before(best.listing)) {
			best = g
		}
	}
	return best
}

// firstListed is the first group in a lane that may start on a worker, or with nil on any. With an
// offer, its tasks must fit that too.
func (b *Backlog) firstListed(lane proto.Lane, v *fleet.Worker, offer *proto.Offer) *Group {
	if b.assorted.waiting[lane] == 0 {
		return nil
	}
	search := func(kept *proto.Kind) *Group {
		mayStart := func(tasks fleet.Bounds) bool {
			j, _ := tasks.Job.(Job)
			return (v == nil || tasks.Admit(v) && v.SlotsFor(lane) >= tasks.Size.Width()) &&
				(offer == nil || offer.Per(&tasks.Size).ForLane(lane) > 0) &&
				(j == nil || j.Headroom() > 0 && (v == nil || j.Allows(v))) &&
				b.Tenant.Allowance(b.set.fleet, &tasks.Size, kept) > 0
		}
		for l := range b.assorted.lanes[lane].Matching(b.set.fleet, mayStart) {
			return l.group
		}
		return nil
	}
	g := search(nil)
	if g != nil && g.yieldsTo() != nil {
		return search(g.yieldsTo())
	}
	return g
}

// NoteNews gives the workers that an assorted backlog has refused a reason to ask again. Other backlogs refuse none.
func (b *Backlog) NoteNews() {
	if b.assorted != nil {
		b.assorted.version++
	}
}

// NoteRoom is for an assorted backlog whose tasks have room again under a cap or a max_running.
func (b *Backlog) NoteRoom() { b.assorted.hasRoom = b.Waits() }

// InviteToRoom probes, for each backlog that has noted room, workers that seem idle and do not know that it
// has tasks for them. Those that it misses are left to the groups' own rounds.
func (s *Set) InviteToRoom(now proto.Time, rng *rand.Rand, out *proto.Mail) {
	for _, b := range s.open {
		if b.assorted != nil && b.assorted.hasRoom {
			b.assorted.hasRoom = false
			b.NoteNews()
			b.inviteIdle(now, rng, out)
		}
	}
}

func (b *Backlog) inviteIdle(now proto.Time, rng *rand.Rand, out *proto.Mail) {
	draws, probes := fleet.SmallPool, fleet.ProbesPerTask
	if b.set.fleet.Slots() <= fleet.SmallPool {
		probes = fleet.SmallPool
	}
	for v, place := range b.set.fleet.Sampler().Draw(rng) {
		if draws == 0 || probes == 0 {
			return
		}
		draws--
		if place < v.Attempts() || !v.Usable() || b.Reserved(v) && !b.mirror(v).refused {
			continue
		}
		invited := b.Invite(now, v, out)
		if invited {
			probes--
		}
	}
}
