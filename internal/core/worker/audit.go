package worker

import (
	"errors"
	"fmt"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// Audit checks the attempts' states, and counts afresh what the worker keeps count of. Tests call it after every event.
func (w *Worker) Audit() error {
	c := &w.capacity
	running, claimed, long, tiny := 0, 0, 0, 0
	var taken job.Resources
	counted := capacity{}
	byTenant := map[string]int{}
	for _, cl := range w.claims.open {
		claimed += cl.holds * cl.kind.Width()
		byTenant[cl.kind.TenantName()] += cl.holds * cl.kind.Width()
		taken = taken.Plus(cl.kind.Amounts(), cl.holds)
	}
	for _, a := range w.slots.attempts {
		if err := w.slots.audit(a); err != nil {
			return fmt.Errorf("the attempt %v in slot %d %w", a.ID, a.Slot, err)
		}
		if !a.inSlot() {
			continue
		}
		running += a.Slots()
		if a.long {
			long += a.Slots()
		}
		if a.tiny {
			tiny++
		}
		byTenant[a.kind.TenantName()] += a.Slots()
		taken = taken.Plus(a.Resources(), 1)
		counted.addClassed(a, a.Slots())
	}
	for _, b := range w.batches.waiting {
		tiny += len(b.tasks)
	}
	switch {
	case c.running != running || c.claimed != claimed || w.occupancy.longSlots() != long || w.batches.tasks != tiny:
		return errors.New("it miscounts its slots")
	case c.classes() != counted.classes():
		return fmt.Errorf("it counts the classes %v, and has %v", c.classes(), counted.classes())
	case !slices.Equal(taken, c.taken):
		return fmt.Errorf("%v is taken, and it counts %v", taken, c.taken)
	}
	return errors.Join(w.slots.auditGPUs(), w.tenants.Audit(byTenant))
}

// auditGPUs checks that each attempt has the GPUs that it asked for, and that those which run fit on them.
func (s *slots) auditGPUs() error {
	left := newGPUs(s.capacity.resources.Of(job.GPU))
	for _, a := range s.attempts {
		if int64(len(a.gpus)) != (a.Resources().Of(job.GPU)+job.Whole-1)/job.Whole {
			return fmt.Errorf("the attempt %v holds %v, and has the GPUs %v", a.ID, a.Resources(), a.gpus)
		}
		left.add(a, 1)
	}
	running := left.without(s.attempts, func(a *Attempt) bool { return a.state == deferred })
	if !slices.Equal(left, s.capacity.gpus) || slices.ContainsFunc(s.attempts, func(a *Attempt) bool { return a.state != deferred && running.overbooked(a) }) {
		return fmt.Errorf("it counts %v as left of its GPUs, and those that run leave %v", s.capacity.gpus, running)
	}
	return nil
}

func (c *capacity) classes() [8]int {
	l := &c.lending
	return [...]int{c.restricted, c.stated, l.long, l.slow, l.lowered, l.parked.slots, l.riders.slots, int(l.cpu + l.parked.cpu + l.riders.cpu)}
}

// audit checks what must hold in an attempt's state.
func (s *slots) audit(a *Attempt) error {
	switch {
	case a.inSlot() == slices.Contains(s.unused, a):
		return errors.New("must be either in its slot or ready for reuse")
	case a.OutcomeDue() && a.owner != s.owners.findLinked(a.Owner) && a.owner != s.owners.findAbsent(a.Owner):
		return errors.New("owes an outcome to an owner that is forgotten")
	case a.deadline() < s.nextTimeout:
		return errors.New("would time out unnoticed")
	case a.turnsLongAt() < s.nextOverdue:
		return errors.New("would turn long unnoticed")
	case a.overran() && a.Timeout <= 0:
		return errors.New("has timed out without a timeout")
	case a.state == timedOut && a.Task.Command == nil:
		return errors.New("is a function whose timeout was not reported at once")
	case a.tenancy != nil && a.tenancy.ended == slices.Contains(a.tenancy.lease.slots, a), a.state == holding && (a.tenancy == nil || a.tenancy.ended):
		return errors.New("is held for no lease")
	case !a.inSlot() && s.seclusion.attempt == a:
		return errors.New("has stopped, and is still secluded")
	}
	return nil
}

// AuditAtRest says what the worker still keeps, once every job has ended and no message is on its way.
func (w *Worker) AuditAtRest(now proto.Time) error {
	switch c := &w.capacity; {
	case c.running+c.claimed+c.claimedLong+c.secluded+w.batches.tasks > 0:
		return errors.New("it keeps slots")
	case len(w.claims.open)+len(w.owners.reporting) > 0:
		return errors.New("it keeps claims or reports")
	case len(w.leases.all()) > 0:
		return errors.New("it keeps leases")
	case !w.Drained():
		return errors.New("it keeps outcomes")
	}
	s := w.queue.space(now)
	for _, r := range w.queue.all() {
		// A reservation that no slot here may ever serve costs only its entry.
		if r.withholds || s.fit(&r, r.long()) > 0 {
			return fmt.Errorf("it keeps a reservation: %+v", r)
		}
	}
	return nil
}

// FreeRoom is the slots that are neither in use nor claimed, and whether some are withheld for a large task.
func (w *Worker) FreeRoom() (_ proto.Room, withholds bool) {
	return w.capacity.room(), w.queue.withholder() != nil
}
