package executor

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/harrier-sched/harrier/internal/node/worker"
	"github.com/harrier-sched/harrier/internal/proc"
)

// resident is the one process that serves a session in a slot of a lease, as it does an actor. Its tasks count on what the
// earlier ones have left in it, so it is never replaced, and the slot is lost with it. Nor is it lowered, since that would be for the rest of its life.
type resident struct {
	slot  *worker.LeasedSlot
	warm  *process
	leave func() // returns once the process is gone

	mu    sync.Mutex // is held by whoever uses the process
	death error      // is the answer to every later task
}

// askResident is ask for such a task.
func (p *pool) askResident(ctx context.Context, task *worker.Task, b binding, request []byte, id uint64) (answer, error) {
	r, _ := task.Slot.Value(p).(*resident)
	if r == nil {
		p.set.vacate(task.GPUs)
		warm, err := p.newProcess(ctx, b, task.GPUs)
		for proc.IsShortage(err) && p.set.dismissOne() {
			warm, err = p.newProcess(ctx, b, task.GPUs)
		}
		if err != nil {
			return answer{}, err
		}
		r = p.set.settle(task.Slot, warm)
		task.Slot.Keep(p, r, r.leave)
	}
	if r.warm.binding.session != b.session {
		return answer{}, worker.Permanent(errors.New("its process in this slot belongs to another session; use one session in each slot of a lease"))
	}
	return r.ask(ctx, task, request, id)
}

func (r *resident) ask(ctx context.Context, task *worker.Task, request []byte, id uint64) (answer, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.death == nil {
		r.bury(r.endIdling())
	}
	if r.death != nil {
		return answer{}, r.death
	}
	a, _, err := attend(ctx, task, r.warm, request, id)
	if r.bury(err); err == nil && r.warm.meter.Limit > 0 {
		r.warm.meter.Begin() // its threads may allocate between tasks
	}
	return a, r.death
}

// watch gives up the slot once the process has ended, since no task may come to find that out.
func (r *resident) watch() {
	<-r.warm.gone
	if r.slot.Gone() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.death == nil {
		r.bury(r.endIdling())
	}
	r.slot.Forfeit(r.death.Error())
}

// endIdling says what has gone wrong since the last task, if anything.
func (r *resident) endIdling() error {
	warm := r.warm
	switch {
	case warm.answered && warm.meter.Limit > 0 && warm.meter.End().Exceeded:
		return errors.New("passed the memory that it declared, between two calls")
	case warm.fit():
		return nil
	case warm.exitsWithin(exitTimeout):
		return fmt.Errorf("%w while it had no call", warm.exitError())
	}
	return errors.New("wrote on descriptor 4 while it had no call")
}

// bury does nothing without a cause.
func (r *resident) bury(cause error) {
	if cause != nil {
		r.warm.end()
		r.death = r.warm.blame(cause)
	}
}

// settle makes a process the resident of a slot.
func (s *Set) settle(slot *worker.LeasedSlot, warm *process) *resident {
	r := &resident{slot: slot, warm: warm}
	r.leave = sync.OnceFunc(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		dismissAndEnd(warm)
		s.residents.Delete(r)
	})
	s.residents.Store(r, nil)
	go r.watch()
	return r
}

// awaitLeavers returns once no process of a slot that has gone is left on one of the GPUs.
func (s *Set) awaitLeavers(gpus []string) {
	for key := range s.residents.Range {
		if r := key.(*resident); r.warm.binding.seesAny(gpus) && r.slot.Gone() {
			r.leave()
		}
	}
}
