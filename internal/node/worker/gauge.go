package worker

import (
	"fmt"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/harrier-sched/harrier/internal/core/proto"
	core "github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/proc"
)

// gauge is a meter for as long as it measures one attempt. A warm process, and so its meter, goes on to serve others.
type gauge struct {
	mu       sync.Mutex
	meter    *proc.Meter // nil once it has ended
	reading  proc.Reading
	shortage *shortage // for which the attempt was stopped, if any
}

// shortage is a machine's running out of memory.
type shortage struct {
	total    int64
	exhausts bool // the task is too much for it, and was not just crowded out
}

// Measure says that the task runs in the meter's process, until the function calls end or measures another.
// If the process is killed for memory meanwhile, that replaces the function's error.
func (t *Task) Measure(meter *proc.Meter) (end func()) {
	if t.ctx == nil {
		return func() {}
	}
	return t.ctx.measure(meter).end
}

func (c *taskContext) measure(meter *proc.Meter) *gauge {
	g := &gauge{meter: meter}
	meter.Begin()
	c.gauge.Store(g)
	return g
}

func (g *gauge) end() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.reading, g.meter = g.meter.End(), nil
}

func (g *gauge) hasEnded() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.meter == nil
}

func (g *gauge) holds() int64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.meter == nil {
		return 0
	}
	return g.meter.Holds()
}

// stop reports whether there was anything to stop.
func (g *gauge) stop(why shortage) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	stopped := g.meter != nil && g.meter.Kill()
	if stopped {
		g.shortage = &why
	}
	return stopped
}

// account completes the outcome of an attempt whose gauge has ended.
func (m *memoryWatch) account(t work, g *gauge, outcome *proto.Outcome) {
	read, short := g.reading, g.shortage
	if !read.Measured {
		return
	}
	outcome.Used = &job.Usage{PeakMemory: read.Peak, CPU: read.CPU}
	if outcome.State == job.Succeeded && t.Task.Command == nil { // its answer came before any kill
		return
	}
	declared := t.ctx.holds.memory()
	if read.Struck && t.ctx.Err() == nil {
		short = m.watcher.explainKill(core.Consumer{Holds: read.Peak, Attempt: t.ID.Number})
	}
	var fault job.Fault
	switch {
	case read.Exceeded, short != nil && declared > 0 && read.Peak > declared:
		fault = job.Fault{Code: job.FaultOverMemory, Message: fmt.Sprintf(
			"it declared %s of memory, and was stopped at a peak of %s; declare more, or use less", inBytes(declared), inBytes(read.Peak))}
	case short == nil:
		return
	case short.exhausts:
		fault = job.Fault{Code: job.FaultOutOfMemory, Message: fmt.Sprintf(
			"it used up the memory of its worker, which has %s, and was stopped at a peak of %s; use less, or declare its memory so that it goes to a larger worker",
			inBytes(short.total), inBytes(read.Peak))}
	default:
		outcome.Crowded = true
		fault = job.Fault{Code: job.FaultOutOfMemory, Message: fmt.Sprintf(
			"it was stopped at a peak of %s, since the %s of its worker ran short; declare the memory of tasks, so that only those start that fit",
			inBytes(read.Peak), inBytes(short.total))}
	}
	outcome.State, outcome.Fault = job.Failed, &fault
	if fault.Code == job.FaultOutOfMemory {
		m.warnOfStop(t, fault.Message)
	}
}

func inBytes(n int64) string { return humanize.IBytes(uint64(n)) }
