package worker

import (
	"cmp"
	"math"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/probe"
)

// lease is the part of a job's lease that is on this worker, or is wanted from it.
type lease struct {
	owner   *owner
	job     proto.JobID
	terms   proto.HoldTerms
	version int // of its owner's last word
	want    int
	granted bool
	hosts   []string
	slots   []*Attempt

	allotted, reach, sure int    // as in proto.Held
	told                  [4]int // what it has and those three, as its owner knows them
}

// tenancy makes an attempt a slot of a lease. Such an attempt outlasts its tasks.
type tenancy struct {
	lease  *lease
	number int
	ended  bool           // the slot is freed once its task has stopped
	last   *proto.Outcome // of its last task, to be sent again if the link closes
}

// compareLeases is one order for the whole cluster.
func compareLeases(a, b *lease) int {
	return cmp.Or(cmp.Compare(b.terms.Rank, a.terms.Rank), cmp.Compare(a.terms.Since, b.terms.Since),
		cmp.Compare(a.owner.id, b.owner.id), cmp.Compare(a.job, b.job))
}

// leases holds slots for jobs that must have several at once, or the same ones for long. A held slot counts as a long task.
//
// Every worker allots itself to the leases that gather in the same order, and an owner gives back what its lease has beyond its
// allotment. So the first lease never waits for a later one, and no two can deadlock, whichever schedulers they belong to.
type leases struct {
	gathering []*lease // in order
	granted   map[proto.JobRef]*lease

	capacity *capacity
	slots    *slots
	queue    *queue
}

func (l *lease) ref() proto.JobRef { return proto.JobRef{Owner: l.owner.id, Job: l.job} }

func (ls *leases) find(o *owner, id proto.JobID) *lease {
	if i := slices.IndexFunc(ls.gathering, func(l *lease) bool { return l.owner == o && l.job == id }); i >= 0 {
		return ls.gathering[i]
	}
	return ls.granted[proto.JobRef{Owner: o.id, Job: id}]
}

// all keeps map order out of every decision.
func (ls *leases) all() []*lease {
	all := slices.Clone(ls.gathering)
	for _, l := range ls.granted {
		all = append(all, l)
	}
	slices.SortFunc(all, compareLeases)
	return all
}

func (ls *leases) onHold(o *owner, m *proto.Hold, out *Outbox) {
	l := ls.find(o, m.Job)
	switch {
	case len(m.Slots) > 0 && l == nil:
		out.Send(o.id, &proto.Held{Job: m.Job, Version: m.Version})
	case len(m.Slots) > 0:
		ls.keepOnly(l, m, out)
	case m.Want > 0 && l != nil && !l.granted:
		l.version, l.want, l.told = m.Version, m.Want, untold
		ls.shrink(l, m.Keep, out)
	default:
		if l != nil {
			ls.drop(l, out)
		}
		if m.Want > 0 && !ls.capacity.draining {
			l = &lease{owner: o, job: m.Job, terms: m.Terms, version: m.Version, want: m.Want, told: untold}
			at, _ := slices.BinarySearchFunc(ls.gathering, l, compareLeases)
			ls.gathering = slices.Insert(ls.gathering, at, l)
		}
	}
}

var untold = [4]int{-1}

// keepOnly numbers the slots of a lease that has just been granted, and frees those that it does not name.
func (ls *leases) keepOnly(l *lease, m *proto.Hold, out *Outbox) {
	if !l.granted {
		ls.shrink(l, len(m.Slots), out)
		ls.forget(l)
		l.granted, l.hosts, ls.granted[l.ref()] = true, m.Hosts, l
		for i, a := range l.slots {
			a.tenancy.number = m.Slots[i]
			ls.capacity.reclass(a, a.rest)
		}
	}
	l.version = m.Version
	ls.free(l, func(a *Attempt) bool { return !slices.Contains(m.Slots, a.tenancy.number) }, out)
	l.tellSlots(l.version, "", out)
}

func (l *lease) tellSlots(version int, why string, out *Outbox) {
	held := &proto.Held{Job: l.job, Version: version, Why: why}
	for _, a := range l.slots {
		held.Slots = append(held.Slots, a.tenancy.number)
	}
	out.Send(l.owner.id, held)
}

func (ls *leases) shrink(l *lease, keep int, out *Outbox) {
	beyond := slices.Clone(l.slots[min(max(0, keep), len(l.slots)):])
	ls.free(l, func(a *Attempt) bool { return slices.Contains(beyond, a) }, out)
}

// free ends the tenancy of the slots that match, and forgets a granted lease that is left with none.
func (ls *leases) free(l *lease, match func(*Attempt) bool, out *Outbox) (some bool) {
	l.slots = slices.DeleteFunc(l.slots, func(a *Attempt) bool {
		if !match(a) {
			return false
		}
		some = true
		ls.slots.vacate(a, out)
		return true
	})
	if l.granted && len(l.slots) == 0 {
		ls.forget(l)
	}
	return some
}

func (ls *leases) forget(l *lease) {
	delete(ls.granted, l.ref())
	ls.gathering = slices.DeleteFunc(ls.gathering, func(other *lease) bool { return other == l })
	if len(ls.gathering) == 0 {
		ls.queue.withholdForLease(nil)
	}
}

func (ls *leases) drop(l *lease, out *Outbox) {
	ls.shrink(l, 0, out)
	ls.forget(l)
}

// dropAll is for leases whose owners need not be told.
func (ls *leases) dropAll(match func(*lease) bool, out *Outbox) {
	for _, l := range ls.all() {
		if match(l) {
			ls.drop(l, out)
		}
	}
}

// evict takes the slots that match from the leases that have been granted.
func (ls *leases) evict(match func(*Attempt) bool, why string, out *Outbox) {
	for _, l := range ls.all() {
		if l.granted && ls.free(l, match, out) && !l.owner.absent() {
			l.tellSlots(l.version, why, out)
		}
	}
}

// slotFor is the idle slot in which a task is to run, or nil.
func (ls *leases) slotFor(o *owner, m *proto.Run) *Attempt {
	if l := ls.granted[proto.JobRef{Owner: o.id, Job: m.Task.ID.Job}]; l != nil {
		for _, a := range l.slots {
			if a.tenancy.number == m.Slot && a.state == holding {
				return a
			}
		}
	}
	return nil
}

// awaitLink keeps the last outcome of each slot for an owner whose link has closed. A task that the owner
// then finds no trace of has never started. It reports whether the owner has slots here.
func (ls *leases) awaitLink(o *owner) (some bool) {
	for _, l := range ls.all() {
		for i := 0; l.owner == o && i < len(l.slots); i++ {
			some = true
			if last := l.slots[i].tenancy.last; last != nil {
				o.keepOnce(*last)
			}
		}
	}
	return some
}

// retell names an owner's slots over its new link, since it may have given them up meanwhile.
func (ls *leases) retell(id proto.NodeID, out *Outbox) {
	for _, l := range ls.all() {
		if l.owner.id == id {
			l.tellSlots(0, "", out)
		}
	}
}

// gather gives the free slots to the leases that want them, before anything is claimed, and tells their owners.
func (ls *leases) gather(now proto.Time, out *Outbox) {
	allot(ls.gathering, ls.capacity, ls.slots.attempts)
	var withheldFor *lease
	for _, l := range ls.gathering {
		for len(l.slots) < l.allotted {
			rides := !ls.fits(l)
			if rides && !ls.rides(l) || ls.outranked(now, l) {
				break
			}
			ls.queue.noteTenant(l.terms.Kind)
			l.slots = append(l.slots, ls.slots.hold(now, l, rides, out))
		}
		if withheldFor == nil && len(l.slots) < l.allotted && l.terms.Kind.Sized() {
			withheldFor = l
		}
		if news := [4]int{len(l.slots), l.allotted, l.reach, l.sure}; news != l.told {
			l.told = news
			out.Send(l.owner.id, &proto.Held{Job: l.job, Version: l.version, Has: len(l.slots), Allotted: l.allotted, Reach: l.reach, Sure: l.sure})
		}
	}
	ls.queue.withholdForLease(withheldFor.asReservation())
}

func (ls *leases) fits(l *lease) bool {
	c, offer := ls.capacity, ls.capacity.offer()
	if l.terms.Borrows {
		offer.Room.General = max(0, min(offer.Room.Stated, c.general()+c.share.Reserved))
	}
	return offer.Per(l.terms.Kind).General > 0
}

// rides reports whether the lease fits in what waiting tasks lend. The slots of deeper leases count as lent to those,
// so that it does not matter which lease took the free ones.
func (ls *leases) rides(l *lease) bool {
	var waiting, lent demand
	for _, a := range ls.slots.attempts {
		if a.waiting {
			waiting.add(a, 1)
		}
		if a.lendsTo(l) || a.tenancy != nil && a.tenancy.lease.terms.Depth > l.terms.Depth {
			lent.add(a, 1)
		}
	}
	c := ls.capacity
	lent = demand{min(lent.slots, waiting.slots), min(lent.cpu, waiting.cpu)}
	general := c.general()
	if l.terms.Borrows {
		general += c.share.Reserved
	}
	slots := max(0, min(general, c.total-c.running-c.claimed)+lent.slots)
	free := c.usable(c.resources.With(job.CPU, c.resources.Of(job.CPU)+lent.cpu).Plus(c.taken, -1), c.gpus)
	return lent.slots > 0 && !c.closed() && l.terms.Kind.Fits(slots, free) > 0
}

// outranked reports whether tasks of a higher priority have a use for what is free.
func (ls *leases) outranked(now proto.Time, l *lease) bool {
	s := ls.queue.space(now)
	return ls.queue.entries.First(func(r *reservation) bool {
		return r.precedence().Outranks(proto.Precedence{Tenant: l.terms.Kind.TenantName(), Priority: l.terms.Priority}) && s.fit(r, false)+s.fit(r, true) > 0
	}) != nil
}

// asReservation is the next slot of a lease as a large task, for which room is withheld. It is nil for no lease.
func (l *lease) asReservation() *reservation {
	if l == nil {
		return nil
	}
	lane := proto.LongLane
	if l.terms.Borrows {
		lane = proto.StatedLane
	}
	return &reservation{owner: l.owner, kind: l.terms.Kind, want: proto.WantOf(lane, 1), rank: probe.Rank{Priority: l.terms.Priority, Due: math.MinInt64}}
}

// idleTerms is how a slot stands while it has no task. Until the grant it is lent whatever the job's yield, since that may take hours.
func (l *lease) idleTerms() proto.Terms {
	terms := proto.Terms{Lane: proto.LongLane, Yield: proto.ShareYield, Priority: l.terms.Priority, JobTasks: l.terms.Size}
	if l.granted {
		terms.Yield = l.terms.Yield
	}
	return terms
}

// Leased reports whether the attempt runs in a slot of a lease. That is the attempt's Slot until it is in [Outbox.Vacated].
func (a *Attempt) Leased() bool { return a.tenancy != nil }

// GangHosts is the host of each task of the attempt's gang, or nil.
func (a *Attempt) GangHosts() []string {
	if a.tenancy == nil {
		return nil
	}
	return a.tenancy.lease.hosts
}

// Forfeit takes a slot from its lease, since what the lease had kept in it is gone. A gang's stays, for the gang would fail without it.
func (w *Worker) Forfeit(now proto.Time, slot int, why string, out *Outbox) {
	w.leases.evict(func(a *Attempt) bool { return a.Slot == slot && a.GangHosts() == nil }, why, out)
	w.central.noteLoadFell()
	w.protocol.seekWork()
	w.endEvent(now, out)
}

// Leases reports whether a scheduler holds slots here.
func (w *Worker) Leases(id proto.NodeID) bool {
	return slices.ContainsFunc(w.slots.attempts, func(a *Attempt) bool { return a.tenancy != nil && a.Owner == id })
}

// Holds reports whether a job's lease has a slot here.
func (w *Worker) Holds(ref proto.JobRef) bool {
	return slices.ContainsFunc(w.slots.attempts, func(a *Attempt) bool { return a.tenancy != nil && a.tenancy.lease.ref() == ref })
}

// Holding is the slots that leases hold and run nothing in, and the resources that go with them.
func (w *Worker) Holding() (slots int, resources job.Resources) {
	for _, a := range w.slots.attempts {
		if a.state == holding {
			slots, resources = slots+a.Slots(), resources.Plus(a.Resources(), 1)
		}
	}
	return slots, resources
}

// hold takes a slot for a lease. The caller has made sure that it fits.
func (s *slots) hold(now proto.Time, l *lease, rides bool, out *Outbox) *Attempt {
	var gpus []int
	if amount := l.terms.Kind.Amounts().Of(job.GPU); amount > 0 {
		gpus = s.capacity.gpus.choose(amount)
	}
	a := s.admit(now, &proto.Assignment{Terms: l.idleTerms()}, &source{owner: l.owner, kind: l.terms.Kind}, gpus, out)
	s.capacity.reclass(a, func() {
		a.tenancy, a.rider = &tenancy{lease: l}, rides
		a.rest()
	})
	return a
}

// runHeld starts a task in an idle slot of its lease.
func (s *slots) runHeld(now proto.Time, a *Attempt, t *proto.Assignment, out *Outbox) {
	s.capacity.reclass(a, func() { a.receive(t) })
	s.start(now, a, out)
}

// vacate ends a slot's tenancy, and stops its task if it has one.
func (s *slots) vacate(a *Attempt, out *Outbox) {
	a.tenancy.ended = true
	switch {
	case a.state == holding:
		s.release(a, out)
	case a.OutcomeDue():
		s.stop(a, out)
	}
}

// rest leaves a slot with its lease, and without a task.
func (a *Attempt) rest() {
	must(a.inSlot() && a.tenancy != nil)
	a.Assignment, a.state = proto.Assignment{Terms: a.tenancy.lease.idleTerms()}, holding
	a.lowered, a.waiting, a.exited, a.excused, a.lostAt = false, false, false, 0, 0
	if last := a.tenancy.last; last != nil {
		last.Lingers = false
	}
}

// receive gives an idle slot its next task, which is then ready to start.
func (a *Attempt) receive(t *proto.Assignment) {
	must(a.state == holding)
	a.Assignment, a.state = *t, deferred
}
