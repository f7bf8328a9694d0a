package backlog

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/tenant"
)

// Limits is how many kinds of work are kept apart. The rest is assorted.
type Limits struct {
	Queues   int // with waiting tasks, before further groups are assorted
	Backlogs int // that are open, before further tenants share one assorted backlog
}

// Set is the backlogs of one owner.
type Set struct {
	fleet   *fleet.Fleet
	tenants *tenant.Registry
	limits  Limits
	lastID  proto.GroupID // of a group or a backlog

	plain         *Backlog
	byKey         map[key]*Backlog
	byID          map[proto.GroupID]*Backlog
	queues        map[queueKey]*queue
	waitingQueues int
	open          []*Backlog // with waiting tasks, or with reservations or a flag to withdraw
	cancelAt      proto.Time // the earliest of theirs

	capKeptFor map[*tenant.Tenant]*Group
	flag       flag
}

type key struct {
	tenant    *tenant.Tenant
	size      string
	seclusion time.Duration
	spread    Job
	depth     int
	assorted  bool
}

type queueKey struct {
	backlog *Backlog
	pool    *fleet.Pool
}

// NewSet has only the plain backlog. The versions of its flag rise from the given one.
func NewSet(f *fleet.Fleet, tenants *tenant.Registry, limits Limits, flagVersion uint64) *Set {
	s := &Set{
		fleet: f, tenants: tenants, limits: limits, cancelAt: proto.Never, flag: flag{gossiped: proto.Flag{Version: flagVersion}, publishAt: proto.Never},
		byKey: map[key]*Backlog{}, queues: map[queueKey]*queue{}, capKeptFor: map[*tenant.Tenant]*Group{},
	}
	s.plain = &Backlog{Tenant: tenants.Default(), set: s, holders: holders{cancelAt: proto.Never}}
	s.byID = map[proto.GroupID]*Backlog{0: s.plain}
	return s
}

// Enter gives a new group its id and its backlog.
func (s *Set) Enter(g *Group, tag any, j Job, t *tenant.Tenant, need *proto.Need, spreads bool, depth int, p *fleet.Pool) {
	s.lastID++
	*g = Group{ID: s.lastID, Tag: tag, job: j}
	k := key{tenant: t, size: need.Size.String(), seclusion: need.Seclusion, depth: depth}
	if spreads {
		k.spread = j
	}
	if k == (key{tenant: s.plain.Tenant}) {
		g.enqueue(s.plain, p)
	} else {
		g.enqueue(s.backlogFor(k, need), p)
	}
}

func (s *Set) backlogFor(k key, need *proto.Need) *Backlog {
	if b := s.byKey[k]; b != nil {
		return b
	}
	kind := need.Kind()
	kind.Tenant = k.tenant.Name
	s.lastID++
	b := &Backlog{ID: s.lastID | proto.BacklogBit, Tenant: k.tenant, set: s, kind: &kind, spread: k.spread, depth: k.depth, holders: holders{cancelAt: proto.Never}}
	if k.assorted {
		b.ID, b.assorted = b.ID|proto.AssortedBit, &assortment{}
	}
	s.byKey[k], s.byID[b.ID] = b, b
	k.tenant.Use(1)
	return b
}

// Backlog is nil for an id that names none.
func (s *Set) Backlog(id proto.GroupID) *Backlog { return s.byID[id] }

// Open is the backlogs that have tasks, or lately had some.
func (s *Set) Open() []*Backlog { return s.open }

func (b *Backlog) keepOpen() {
	if !b.open {
		b.open = true
		b.set.open = append(b.set.open, b)
	}
}

// Tidy is called at the end of each event. It sets the time to withdraw the reservations of a backlog
// in which nothing waits; they linger for a moment, since carried tasks may come back. And it has a raised flag
// renewed once that gives the rank of a group that has left the lead, which would draw slots away from better work.
func (s *Set) Tidy(now proto.Time) {
	s.cancelAt = proto.Never
	quiet, kept := true, 0
	for _, b := range s.open {
		wants := b.Waits() && b.Allowance() > 0
		b.holders.linger(wants, now+s.fleet.RoundTrip())
		s.cancelAt = min(s.cancelAt, b.holders.cancelAt)
		if b.flagLead != nil {
			if _, lead := b.ReservationFor(now, nil); lead != b.flagLead {
				s.RaiseFlag(now)
			}
		}
		quiet = quiet && !wants && b.flagLead == nil
		b.open = b.Waits() || len(b.holders.listed) > 0 || b.flagLead != nil
		if b.open {
			s.open[kept] = b
			kept++
		}
	}
	s.open = slices.Delete(s.open, kept, len(s.open))
	if quiet {
		s.flag.publishAt = proto.Never
	}
}

// NextWake is when Tick is due.
func (s *Set) NextWake() proto.Time { return min(s.cancelAt, s.flag.publishAt) }

// Tick withdraws reservations and renews the flag, as far as those are due.
func (s *Set) Tick(now proto.Time, out *proto.Mail) (flagChanged bool) {
	if s.cancelAt <= now {
		s.CancelReservations(now, out)
	}
	flagChanged = s.flag.publishAt <= now
	if flagChanged {
		s.publishFlag(now)
	}
	s.Tidy(now)
	return flagChanged
}

// CancelReservations withdraws those that are due by a time.
func (s *Set) CancelReservations(by proto.Time, out *proto.Mail) {
	s.cancelAt = proto.Never
	for _, b := range s.open {
		if b.holders.cancelAt <= by {
			b.cancelReservations(out)
		}
		s.cancelAt = min(s.cancelAt, b.holders.cancelAt)
	}
}

// ForgetReservations is for a worker that has dropped its queue, or is gone.
func (s *Set) ForgetReservations(v *fleet.Worker) {
	for _, b := range s.byID {
		b.forgetReservation(v)
	}
}

// Queues is how many are kept, with or without tasks.
func (s *Set) Queues() int { return len(s.queues) }

// Sweep drops the queues and the backlogs that no group uses.
func (s *Set) Sweep() {
	for k, q := range s.queues {
		if q.users == 0 {
			delete(s.queues, k)
			q.pool.Use(-1)
			q.backlog.users--
		}
	}
	for k, b := range s.byKey {
		if b.users == 0 && !b.open {
			delete(s.byKey, k)
			delete(s.byID, b.ID)
			b.Tenant.Use(-1)
		}
	}
}
