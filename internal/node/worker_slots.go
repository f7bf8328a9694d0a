package node

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/proc"
	"github.com/harrier-sched/harrier/internal/socket"
)

// slot is a goroutine that runs one attempt at a time. When an attempt's end starts the next, that
// is left to whoever ran it, so a run of tiny tasks uses neither another goroutine nor the channel.
type slot struct {
	work chan work
	// freed is the step in which its last attempt ended, and heir is where the next then goes.
	freed uint64
	heir  *work
	ctx   *taskContext // of its last attempt
	done  chan struct{}
	busy  bool
	// contexts are made several at a time.
	contexts []taskContext
}

type work struct {
	ctx       *taskContext
	maxOutput int
	crowded   bool // it may take the last free processor
	*worker.Attempt
}

var processors = runtime.GOMAXPROCS(0)

func (w *Worker) start(a *worker.Attempt) {
	for len(w.slots) <= a.Slot {
		s := &slot{work: make(chan work, 1), done: make(chan struct{})}
		w.slots = append(w.slots, s)
		go w.runSlot(s)
	}
	s := w.slots[a.Slot]
	s.ctx, s.busy = s.newContext(a), true
	s.ctx.worker = w
	if holds := w.inventory.hold(a); holds != nil || a.Shares || a.Tenant() != job.DefaultTenant {
		if s.ctx.extras = (&extras{tenant: a.Tenant(), holds: holds}); a.Shares {
			s.ctx.shared = w.useShared(a)
		}
	}
	next := work{ctx: s.ctx, Attempt: a, crowded: !a.Tiny() && w.core.Running() >= processors}
	if a.Task.Command != nil && w.peers.To(a.Owner) != nil {
		next.maxOutput = w.peers.To(a.Owner).hello.MaxOutput
	}
	switch {
	case s.freed == w.steps:
		*s.heir = next
	case w.readIn == w.steps && w.instants.trusts(a):
		errand := work{ctx: s.ctx, Attempt: a}
		w.reading.Errand(func() { w.runChain(s, &errand) })
	default:
		s.work <- next
	}
}

func (s *slot) newContext(a *worker.Attempt) (c *taskContext) {
	if len(s.contexts) == 0 && a.Tiny() && !a.Shares {
		s.contexts = make([]taskContext, 32)
	}
	if len(s.contexts) == 0 || a.Shares { // its neighbours would keep the shared data alive
		c = new(taskContext)
	} else {
		c, s.contexts = &s.contexts[0], s.contexts[1:]
	}
	c.owner, c.id, c.extras = a.Owner, a.ID, noExtras
	return c
}

func (w *Worker) runSlot(s *slot) {
	retired := false
	defer func() {
		if !retired { // a function has called runtime.Goexit
			go w.runSlot(s)
		}
	}()
	next := new(work)
	for *next = range s.work {
		w.runChain(s, next)
	}
	retired = true
	close(s.done)
}

// runChain runs an attempt, and then each that the end of the last has put in its place.
func (w *Worker) runChain(s *slot, next *work) {
	var current work
	defer func() {
		if current.Attempt == nil {
			return
		}
		// The function has panicked or called runtime.Goexit.
		fault := &job.Fault{Code: job.FaultPanic, Message: "the function ended its goroutine"}
		if cause := recover(); cause != nil {
			fault.Message = clip(fmt.Sprintf("panic: %v\n\n%s", cause, debug.Stack()))
		}
		heir := new(work)
		w.finish(0, s, heir, current.Attempt, proto.Outcome{State: job.Failed, Fault: fault})
		go w.runChain(s, heir)
	}()
	for clock := time.Duration(0); next.Attempt != nil; {
		t := *next
		*next = work{}
		if sh := t.ctx.shared; sh != nil && !sh.await(t.ctx) {
			w.finish(0, s, next, t.Attempt, failure(job.FaultStart, "it was stopped before its job's shared data came"))
			clock = 0
			continue
		}
		if t.crowded {
			socket.WakeMonitor()
		}
		t.ctx.holds.clearGPUs()
		// Timed here, since waiting for this goroutine would make tiny tasks look slow under load.
		if clock == 0 || !t.Ahead || t.Shares {
			clock = time.Since(w.epoch)
		}
		began := clock
		current = t
		outcome, shortage := w.run(t)
		if shortage != nil {
			outcome, began = w.runInTurn(t, shortage)
		}
		current, clock = work{}, time.Since(w.epoch)
		outcome.Ran = clock - began
		w.finish(clock, s, next, t.Attempt, outcome)
	}
}

func (w *Worker) finish(at proto.Time, s *slot, heir *work, a *worker.Attempt, outcome proto.Outcome) {
	w.stepAt(at, func(now proto.Time) {
		s.ctx.end()
		s.busy, s.freed, s.heir = false, w.steps, heir
		w.instants.note(a.Task.Func, outcome.Ran)
		if !a.Tiny() {
			w.line.noteRoom()
		}
		w.inventory.release(s.ctx.holds)
		if sh := s.ctx.shared; sh != nil {
			w.leaveShared(sh)
		}
		w.countAttempt(now, a, &outcome)
		w.core.Finished(now, a, outcome, &w.out)
	})
}

// retireSlots ends the slots' goroutines. One whose function ignores its context ends with that.
func (w *Worker) retireSlots() {
	var idle []*slot
	w.step(func(proto.Time) {
		for _, s := range w.slots {
			if close(s.work); !s.busy {
				idle = append(idle, s)
			}
		}
	})
	for _, s := range idle {
		<-s.done
	}
}

// run returns an error, and no outcome, if the attempt has not begun because the worker lacks something.
func (w *Worker) run(t work) (proto.Outcome, error) {
	if t.Task.Command != nil && w.info.Commands {
		if shortage := w.line.reason.Load(); shortage != nil {
			return proto.Outcome{}, shortage // those that wait already go first
		}
		return w.runCommand(t, nil)
	}
	f := w.funcs[t.Task.Func]
	if f == nil {
		return failure(job.FaultStart, "this worker cannot run such a task"), nil
	}
	output, err := f(t.ctx, slices.Clip(t.Task.Input)) // the bytes after it are another task's
	switch {
	case err == nil && len(output) == 0:
		return proto.Outcome{State: job.Succeeded}, nil
	case proc.IsShortage(err): // an executor's
		return proto.Outcome{}, err
	}
	return outcomeOf(output, err), nil
}

func outcomeOf(output []byte, err error) proto.Outcome {
	switch {
	case err != nil && errors.As(err, new(permanentError)):
		return failure(job.FaultPermanent, err.Error())
	case err != nil:
		return failure(job.FaultError, err.Error())
	case len(output) > job.MaxTaskSize:
		return failure(job.FaultTooLarge, fmt.Sprintf("its output of %d bytes is over the limit of 16 MiB; store it, and return where", len(output)))
	}
	output = slices.Clone(output) // it may wait to be sent, while the function reuses its buffer
	return proto.Outcome{State: job.Succeeded, Output: output}
}

func failure(code, message string) proto.Outcome {
	return proto.Outcome{State: job.Failed, Fault: &job.Fault{Code: code, Message: clip(message)}}
}

func clip(message string) string {
	const maxMessage = 16 << 10
	if len(message) > maxMessage {
		return message[:maxMessage] + "..."
	}
	return message
}
