package worker

import (
	"errors"
	"fmt"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// Audit counts afresh what the worker keeps count of. Tests call it after every event.
func (w *Worker) Audit() error {
	running, held, long, batched, free := 0, 0, 0, 0, w.capacity
	slots := map[string]int{}
	for _, c := range w.claims {
		held += c.holds * c.kind.Width()
		slots[c.kind.TenantName()] += c.holds * c.kind.Width()
		free = free.Plus(c.kind.Amounts(), -c.holds)
	}
	for _, a := range w.attempts {
		if !a.running {
			continue
		}
		running += a.Slots()
		if a.Lane == proto.LongLane {
			long += a.Slots()
		}
		if a.batched {
			batched++
		}
		slots[a.kind.TenantName()] += a.Slots()
		free = free.Plus(a.Resources(), -1)
	}
	for _, b := range w.batches {
		batched += len(b.tasks)
	}
	switch {
	case w.running != running || w.held != held || w.occupancy.Long != long || w.batched != batched:
		return errors.New("it miscounts its slots")
	case running+held > w.total:
		return fmt.Errorf("it is overbooked: it runs %d and holds %d of %d slots", running, held, w.total)
	case !slices.Equal(free, w.free):
		return fmt.Errorf("it has %v free, and counts %v", free, w.free)
	}
	for _, a := range w.accounts {
		if a.slots != slots[a.tenant] || a.slots == 0 && len(a.resources) > 0 {
			return fmt.Errorf("it miscounts the tenant %q", a.tenant)
		}
	}
	return nil
}

// AuditAtRest says what the worker still keeps, once every job has ended and no message is on its way.
func (w *Worker) AuditAtRest(now proto.Time) error {
	switch {
	case w.running+w.restricted+w.held+w.heldLong+w.batched > 0:
		return errors.New("it keeps slots")
	case len(w.claims)+len(w.reporting) > 0:
		return errors.New("it keeps claims or reports")
	case !w.Drained():
		return errors.New("it keeps outcomes")
	}
	for _, r := range w.queue.All() {
		// A reservation that no slot here may ever serve costs only its entry.
		if r.withholds || w.fit(&r, new(w.space(now)), r.long()) > 0 {
			return fmt.Errorf("it keeps a reservation: %+v", r)
		}
	}
	return nil
}

// FreeRoom is the slots that are neither in use nor claimed, and whether some are withheld for a large task.
func (w *Worker) FreeRoom() (_ proto.Room, withholds bool) { return w.room(), w.withholder() != nil }
