package harrier

import (
	"context"
	"iter"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// LeaseSpec asks for slots. Only Slots is required.
type LeaseSpec struct {
	// Slots is how many are taken, all at once.
	Slots int
	// Func is a function that their workers must have. Without it, they must run commands.
	Func string
	// Grace is how long a slot that is recalled stays with the lease. The default is 30 seconds.
	Grace time.Duration

	// The rest are as in [JobSpec]. Resources is what each slot holds, and Yield is [YieldShare] or [YieldNever].
	Name, Tenant     string
	Priority         int
	Require          map[string]string
	Where            []string
	Resources        map[string]float64
	Spread, Together string
	Timeout          time.Duration
	Yield            Yield
	WaitForWorkers   bool
}

// Lease is slots on which its holder places tasks. It is safe for concurrent use, and must be closed. Its slots also
// come back if the program dies. It ends with its scheduler, and none of its tasks is ever moved or run again.
type Lease struct{ job *OpenJob }

// Slot is one slot of a [Lease].
type Slot struct {
	// Number counts from 0, and never changes.
	Number int
	State  SlotState
	// Worker is the name of its worker, and Host that one's address.
	Worker, Host string
	// Due is when a recalled slot is lost, unless it has been given back.
	Due time.Time
	// Reason says why it was recalled or lost.
	Reason string
}

// SlotState says where a [Slot] stands.
type SlotState string

const (
	// SlotHeld takes tasks.
	SlotHeld SlotState = "held"
	// SlotRecalled still does, but should be given back before it is due.
	SlotRecalled SlotState = "recalled"
	// SlotReturned has been given back. Its tasks end [Cancelled].
	SlotReturned SlotState = "returned"
	// SlotLost has gone with its worker, or was not given back in time. Its tasks end [Lost].
	SlotLost SlotState = "lost"
)

// Lease returns once it has all the slots. If ctx ends first, it has none.
func (c *Client) Lease(ctx context.Context, spec LeaseSpec) (*Lease, error) {
	asJob := JobSpec{
		Name: spec.Name, Tenant: spec.Tenant, Priority: spec.Priority, Require: spec.Require, Where: spec.Where, Resources: spec.Resources,
		Spread: spec.Spread, Together: spec.Together, Timeout: spec.Timeout, Yield: spec.Yield, WaitForWorkers: spec.WaitForWorkers, OnLost: FailLost,
	}
	settings, files, err := asJob.settings(ctx, true)
	if err != nil {
		return nil, err
	}
	settings.Lease = &job.Lease{Slots: spec.Slots, Func: spec.Func, Grace: spec.Grace}
	open, err := c.open(ctx, settings, files)
	if err != nil {
		return nil, err
	}
	defer c.link.LendSlot(ctx)()
	l := &Lease{open}
	for state := (job.LeaseState{}); !state.Granted; {
		if state, err = l.next(ctx, state.Version); err != nil {
			open.open.Close()
			return nil, err
		}
	}
	return l, nil
}

// next waits for a state after a version. The end of the lease is an error.
func (l *Lease) next(ctx context.Context, after int) (job.LeaseState, error) {
	state, err := l.job.handle.link.WatchLease(ctx, l.ID(), after)
	if err == nil && state.Ended != "" {
		err = job.Errorf(job.NotFound, "lease %s has ended: %s", l.ID(), state.Ended)
	}
	return state, err
}

// ID names the lease, which is also a job: [Client.Job] gives its status and its tasks' output.
func (l *Lease) ID() string { return l.job.ID() }

// Watch yields all the slots, at once and then whenever one has changed. It ends with an error, which is [ErrNotFound] once the lease has ended.
func (l *Lease) Watch(ctx context.Context) iter.Seq2[[]Slot, error] {
	return func(yield func([]Slot, error) bool) {
		for version := 0; ; {
			state, err := l.next(ctx, version)
			if err != nil {
				yield(nil, err)
				return
			}
			if version = state.Version; !yield(slotsOf(state), nil) {
				return
			}
		}
	}
}

func slotsOf(state job.LeaseState) []Slot {
	slots, now := make([]Slot, len(state.Slots)), time.Now()
	for number, s := range state.Slots {
		slots[number] = Slot{Number: number, State: SlotState(s.State.String()), Worker: s.Worker, Host: s.Host, Reason: s.Why}
		if s.State == job.SlotRecalled {
			slots[number].Due = now.Add(s.Due)
		}
	}
	return slots
}

// Run places tasks on a slot, and returns the index of the first. They run one at a time, after those that the slot has already.
// A task cannot have After, Retries or a placement of its own.
func (l *Lease) Run(ctx context.Context, slot int, tasks ...TaskSpec) (first int, err error) {
	converted, err := (&batch{firstID: l.job.handle.id, files: l.job.files}).convert(ctx, tasks)
	if err != nil {
		return 0, err
	}
	for i := 0; slot != 0 && i < len(converted); i++ {
		if converted[i].Overrides == nil {
			converted[i].Overrides = &job.Overrides{}
		}
		converted[i].Overrides.Slot = slot
	}
	return l.job.open.Add(ctx, converted)
}

// Results yields each task's result once, in order of completion. An error is the last thing yielded. Leaving the loop loses no result.
func (l *Lease) Results(ctx context.Context) iter.Seq2[Result, error] { return l.job.Results(ctx) }

// CancelTask is as [Job.CancelTask]. The slot's next task starts once this one has stopped.
func (l *Lease) CancelTask(ctx context.Context, index int) error { return l.job.CancelTask(ctx, index) }

// GiveBack frees some slots for good, and cancels their tasks.
func (l *Lease) GiveBack(ctx context.Context, slots ...int) error {
	_, err := l.job.handle.link.RenewLease(ctx, l.ID(), slots...)
	return err
}

// Close gives back every slot, and cancels the tasks that have not ended.
func (l *Lease) Close() error { return l.job.Close() }
