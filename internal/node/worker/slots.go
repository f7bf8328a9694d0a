package worker

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	core "github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/socket"
)

// slots runs the attempts that the core starts.
type slots struct {
	node      *daemon.Node
	core      *core.Worker
	out       *core.Outbox
	runner    *runner
	inventory *inventory
	supplies  *supplies
	memory    *memoryWatch
	tally     *tally
	state     any // what the worker's set-up returned

	// These need the lock.
	all      []*slot
	instants instants
	reader   *link.Link // whose handler made the step readStep
	readStep uint64

	releasing sync.WaitGroup // what the slots of leases have kept
}

// slot is a goroutine that runs one attempt at a time. When an attempt's end starts the next, that
// is left to whoever ran it, so a run of tiny tasks uses neither another goroutine nor the channel.
type slot struct {
	slots *slots
	work  chan work
	// An attempt that starts in the step freed, in which the last one ended, is put in heir.
	freed uint64
	heir  *work
	ctx   *taskContext // of its last attempt
	done  chan struct{}

	attempt     *core.Attempt // nil while the slot is idle
	waits       int           // of that attempt, for jobs and for transfers that last
	stalls      int           // of that attempt, for transfers and for room
	stalledAt   proto.Time    // when the first of those began
	leased      *LeasedSlot   // nil until a lease has run a task here
	suspensions int           // of that attempt, less its resumptions

	// contexts are made several at a time.
	contexts []taskContext
}

// work is an attempt with what it takes to run it.
type work struct {
	ctx     *taskContext
	crowded bool // it is a function, and may take the last free processor
	*core.Attempt
}

var processors = runtime.GOMAXPROCS(0)

// noteReader says that the present step handles what a link has brought, so its reader may run an instant.
func (ss *slots) noteReader(l *link.Link) { ss.reader, ss.readStep = l, ss.node.Steps() }

// kill ends an attempt's context.
func (ss *slots) kill(a *core.Attempt) { ss.all[a.Slot].ctx.end() }

// lower gives an attempt's processes the lowest CPU priority for good. It must follow the attempt's start.
// A Go function shares the worker's threads, so it goes on as before.
func (ss *slots) lower(a *core.Attempt) { ss.all[a.Slot].ctx.control.Lower() }

// countSuspensions stops an attempt's processes, or lets them go on. It must follow the attempt's start.
// It counts, since an outbox may hold both for one attempt, and does not say which came last.
func (ss *slots) countSuspensions(a *core.Attempt, change int) {
	s := ss.all[a.Slot]
	s.suspensions += change
	if s.suspensions > 0 {
		s.ctx.control.Suspend()
	} else {
		s.ctx.control.Resume()
	}
}

func (ss *slots) start(a *core.Attempt) {
	for len(ss.all) <= a.Slot {
		s := &slot{slots: ss, work: make(chan work, 1), done: make(chan struct{})}
		ss.all = append(ss.all, s)
		go ss.runSlot(s)
	}
	s := ss.all[a.Slot]
	s.ctx, s.attempt, s.waits, s.stalls, s.suspensions = s.newContext(a), a, 0, 0, 0
	holds := ss.holdingFor(s, a)
	if holds != nil || s.leased != nil || a.Shared != nil || a.Files != nil || a.Tenant() != job.DefaultTenant || a.Opportunistic() || a.Depth > 0 || a.FirstID != "" || a.Audit != nil {
		s.ctx.extras = &extras{tenant: a.Tenant(), opportunistic: a.Opportunistic(), depth: a.Depth, holds: holds, leased: s.leased, firstID: a.FirstID, audit: a.Audit}
		if a.Shared != nil {
			s.ctx.shared = ss.supplies.shared.use(a)
		}
	}
	next := work{ctx: s.ctx, Attempt: a, crowded: !a.Tiny() && a.Task.Command == nil && ss.core.Running() >= processors}
	switch {
	case s.freed == ss.node.Steps():
		*s.heir = next
	case ss.readStep == ss.node.Steps() && ss.instants.trusts(a):
		errand := work{ctx: s.ctx, Attempt: a}
		ss.reader.Errand(func() { ss.runChain(s, &errand) })
	default:
		s.work <- next
	}
}

func (s *slot) newContext(a *core.Attempt) (c *taskContext) {
	if len(s.contexts) == 0 && a.Tiny() {
		s.contexts = make([]taskContext, 32)
	}
	if len(s.contexts) == 0 || a.Files != nil { // its neighbours would keep the list of files alive
		c = new(taskContext)
	} else {
		c, s.contexts = &s.contexts[0], s.contexts[1:]
	}
	c.slot, c.owner, c.id, c.open, c.listened, c.extras = s, a.Owner, a.ID, a.Open, a.Streamed, noExtras
	return c
}

func (ss *slots) runSlot(s *slot) {
	retired := false
	defer func() {
		if !retired { // a function has called runtime.Goexit
			go ss.runSlot(s)
		}
	}()
	next := new(work)
	for *next = range s.work {
		ss.runChain(s, next)
	}
	retired = true
	close(s.done)
}

// runChain runs an attempt, and then each that the end of the last has put in its place.
func (ss *slots) runChain(s *slot, next *work) {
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
		heir, outcome := new(work), proto.Outcome{State: job.Failed, Fault: fault}
		ss.supplies.conclude(current, &outcome)
		ss.finish(0, s, heir, current.Attempt, outcome)
		go ss.runChain(s, heir)
	}()
	for clock := time.Duration(0); next.Attempt != nil; {
		t := *next
		*next = work{}
		if ss.supplies.lacksInputs(t) {
			clock = 0
			if err := ss.supplies.prepare(t); err != nil {
				ss.finish(0, s, next, t.Attempt, failure(job.FaultFiles, err.Error()))
				continue
			}
		}
		if t.crowded {
			socket.WakeMonitor()
		}
		t.ctx.holds.clearGPUs()
		// Timed here, since waiting for this goroutine would make tiny tasks look slow under load.
		if clock == 0 || !t.Ahead {
			clock = ss.node.Clock()
		}
		began := clock
		current = t
		outcome, shortage := ss.runner.run(t)
		if shortage != nil {
			outcome, began = ss.runner.runInTurn(t, shortage)
		}
		current, clock = work{}, ss.node.Clock()
		outcome.Ran = clock - began
		if g := t.ctx.gauge.Load(); g != nil {
			ss.memory.account(t, g, &outcome)
		}
		if tookTime := ss.supplies.conclude(t, &outcome); tookTime {
			clock = ss.node.Clock()
		}
		ss.finish(clock, s, next, t.Attempt, outcome)
	}
}

func (ss *slots) finish(at proto.Time, s *slot, heir *work, a *core.Attempt, outcome proto.Outcome) {
	ss.node.StepAt(at, func(now proto.Time) {
		s.ctx.end()
		s.attempt, s.freed, s.heir = nil, ss.node.Steps(), heir
		ss.instants.note(a.Task.Func, outcome.Ran)
		if !a.Tiny() {
			ss.runner.line.noteRoom()
		}
		if s.leased == nil {
			ss.inventory.release(s.ctx.holds)
		}
		if sh := s.ctx.shared; sh != nil {
			sh.leave()
		}
		if v := s.ctx.used.Load(); v != nil && v != noValues {
			ss.supplies.values.keep(s.ctx, v.pins, outcome.Made != nil && a.OutcomeDue() && a.Ending(outcome.State) == job.Succeeded)
		}
		if outcome.Process != nil && !a.OutcomeDue() {
			ss.runner.sendLeftover(a, outcome.Process)
		}
		ss.tally.countAttempt(now, a, &outcome)
		ss.core.Finished(now, a, outcome, ss.out)
		s.honourForfeit(now)
	})
}

// retire ends the slots' goroutines. One whose function ignores its context ends with that.
func (ss *slots) retire() {
	var idle []*slot
	ss.node.Step(func(proto.Time) {
		for _, s := range ss.all {
			close(s.work)
			if s.attempt == nil {
				idle = append(idle, s)
			}
		}
	})
	for _, s := range idle {
		<-s.done
	}
	ss.releasing.Wait()
}
