package sim

import (
	"bytes"
	"fmt"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/job"
)

// The promises about attempts.
const (
	keptFrom   = time.Second // the run time from which an outcome survives its link
	lossBudget = 3
)

// tenure is a job at one owner, as far as that owner's messages and results show it.
type tenure struct {
	order *order
	tasks []custody
}

// custody is where an owner last sent a task.
type custody struct {
	index   int // in the order
	worker  proto.NodeID
	attempt int
	serial  int
	ended   bool
}

func (f *faults) nextSerial() int {
	f.serial++
	return f.serial
}

func (f *faults) noteGrants(d *daemon, e proto.Envelope) {
	var granted []proto.Assignment
	switch m := e.Message.(type) {
	case *proto.Probe:
		granted = m.Tasks
	case *proto.Grant:
		granted = m.Tasks
	}
	for i := range granted {
		id := granted[i].ID
		c := &d.tenures[id.Job].tasks[id.Index]
		c.worker, c.attempt, c.serial = e.To, id.Number, f.nextSerial()
	}
}

// tag is the output of an attempt.
func tag(o *order, index int, worker proto.NodeID, attempt int) []byte {
	return fmt.Appendf(nil, "attempt %d of %d/%d on %d", attempt, o.number, index, worker)
}

// execute runs an attempt until its time is up, or a moment after it is killed.
func (f *faults) execute(d *daemon, a *worker.Attempt) {
	f.book(&d.node, a)
	o, index := f.taskOf(&a.Task)
	f.note("%s starts task %d of job %d", d.name, index, o.number)
	if f.admit(o, index); f.meter != nil {
		f.meterStart(&d.node, o.number, index)
	}
	p, length, stopped := &o.tasks[index], f.charge(&d.node, f.jobs[o.number].Tasks[index]), false
	outcome := proto.Outcome{State: job.Succeeded, Ran: length, Output: tag(o, index, d.id, a.ID.Number)}
	if p.starts <= p.toFail {
		outcome.State, outcome.Fault = job.Failed, &job.Fault{Code: job.FaultError}
	}
	stop := func() {
		if stopped {
			return
		}
		if outcome.Fault != nil && outcome.Output != nil {
			p.failures++
			p.protected = false
		} else if length < keptFrom && !o.spec.Durable && outcome.Output != nil {
			p.protected = false
		}
		stopped, f.progress = true, f.now
		if f.executions--; f.meter != nil {
			f.meterStop(&d.node, o.number, index, outcome.State == job.Succeeded)
		}
		d.occupy(a, -1)
		delete(d.kills, a)
		d.worker.Finished(f.now, a, outcome, &f.workerOut)
		f.carryOut(d)
	}
	f.executions++
	f.later(d, length, func() {
		if !p.kills || outcome.Output == nil {
			stop()
			return
		}
		f.note("task %d of job %d kills %s", index, o.number, d.name)
		f.total, f.progress = f.total+1, f.now
		f.crash(d)
	})
	d.kills[a] = func() {
		outcome = proto.Outcome{State: job.Failed}
		f.later(d, f.upTo(100*time.Millisecond), stop)
	}
}

// admit checks that a task may start once more.
func (f *faults) admit(o *order, index int) {
	p := &o.tasks[index]
	if p.starts++; p.starts > 1 {
		f.repeated++
	}
	switch {
	case o.spec.AtMostOnce && p.starts > 1+min(p.failures, o.spec.Retries):
		f.fail("task %d of job %d may run at most once a try, and has started %d times", index, o.number, p.starts)
	case f.gentle && p.protected:
		f.fail("task %d of job %d was restarted, though it could have been adopted", index, o.number)
	case p.starts > (1+o.spec.Retries)*(1+2*f.total):
		f.fail("task %d of job %d has started %d times, after %d faults", index, o.number, p.starts, f.total)
	}
	p.protected = true
}

// audit checks a result as its owner makes it.
func (f *faults) audit(d *daemon, t *tenure, r *job.Result) {
	o, c := t.order, &t.tasks[r.Index]
	ran, problem := r.State == job.Succeeded || r.State == job.Failed, ""
	switch {
	case c.ended:
		problem = "is a second result"
	case ran && !bytes.Equal(r.Output, tag(o, c.index, c.worker, c.attempt)):
		problem = fmt.Sprintf("is from %q, while attempt %d on %d was granted last", r.Output, c.attempt, c.worker)
	case ran && c.serial <= d.writtenOff[c.worker]:
		problem = "is from an attempt that was written off"
	case r.State == job.Lost && f.gentle && o.tasks[c.index].protected && (d.term == 0 || d == f.journal.leader):
		problem = "is lost, though the task could have been adopted"
	case r.State == job.Lost && !o.spec.AtMostOnce && !o.tasks[c.index].kills && f.seemingDeaths() == 0:
		problem = "is lost, though the task is innocent"
	case r.State == job.Lost && !o.spec.AtMostOnce && r.Attempt < lossBudget,
		r.State == job.Cancelled && !o.cancelled && o.spec.HaltAfter == 0,
		r.State == job.Skipped && len(f.jobs[o.number].Parents(c.index)) == 0,
		r.State == job.TimedOut && o.spec.Deadline == 0:
		problem = fmt.Sprintf("is %v for no reason", r.State)
	}
	if c.ended = true; problem != "" {
		f.fail("the result of task %d of job %d at %s %s", c.index, o.number, d.name, problem)
	}
}
