package sim

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/job"
)

// execution is an attempt in a slot.
type execution struct {
	worker  *workerDaemon
	attempt *worker.Attempt
	job     proto.JobRef
	dossier *dossier
	state   executionState
	outcome proto.Outcome
	ends    proto.Time    // while it executes
	left    time.Duration // while it is suspended
	parked  bool          // it has given up its slot
}

type executionState uint8

const (
	gathering executionState = iota // its inputs
	executing
	suspended
	dying // it was killed, and ends in a moment
	over
)

// execute runs an attempt until its time is up, or a moment after it is killed.
func execute(w *workerDaemon, a *worker.Attempt) *execution {
	d, index := w.f.referee.dossierOf(&a.Task), a.ID.Index
	x := &execution{worker: w, attempt: a, job: proto.JobRef{Owner: a.Owner, Job: a.ID.Job}, dossier: d}
	w.net.note("%s starts task %d of job %d", w.name, index, d.number)
	outcome := proto.Outcome{State: job.Succeeded, Ran: w.f.monitor.start(&w.machine, a, d.number), Output: d.output(index, w.peer.ID, a.ID.Number)}
	d.noteStart(x)
	if d.fails(index) {
		outcome.State, outcome.Fault = job.Failed, &job.Fault{Code: job.FaultError}
	}
	x.outcome, x.left = outcome, outcome.Ran
	if !d.quirks.data {
		x.begin()
		return x
	}
	if outcome.State == job.Succeeded {
		x.outcome.Made = &job.Made{Values: []job.Value{{Name: valueName, Blob: d.makeValue(index)}}}
	}
	x.gather(x.begin)
	return x
}

func (x *execution) begin() {
	x.state, x.ends = suspended, x.worker.f.now
	if !x.parked {
		x.resume()
	}
}

// failToGather ends an attempt that cannot get one of its inputs.
func (x *execution) failToGather() {
	x.worker.finish(x, proto.Outcome{State: job.Failed, Fault: &job.Fault{Code: job.FaultFiles}, Output: x.outcome.Output})
}

func (x *execution) giveBack() {
	x.dossier.noteGivenBack(x)
	x.worker.core.GiveBack(x.attempt, false, &x.worker.out)
	x.worker.carryOut()
}

func (x *execution) runFor(left time.Duration) {
	w, d, index, ends := x.worker, x.dossier, x.attempt.ID.Index, x.worker.f.now+left
	x.ends = ends
	w.later(left, func() {
		switch {
		case x.state != executing || x.ends != ends:
		case d.kills(index):
			w.net.note("task %d of job %d kills %s", index, d.number, w.name)
			w.f.referee.noteKill()
			w.crash()
		default:
			w.finish(x, x.outcome)
		}
	})
}

func (x *execution) suspend() {
	if x.state == executing {
		x.state, x.left, x.ends = suspended, max(0, x.ends-x.worker.f.now), x.worker.f.now
	}
	if x.state < dying {
		x.dossier.noteYield(x, job.YieldSuspend)
		x.setParked(true)
	}
}

func (x *execution) resume() {
	if x.state == gathering {
		x.setParked(false)
	}
	if x.state == suspended {
		x.state = executing
		x.outcome.Ran += x.worker.f.now - x.ends // a shell measures the whole time
		x.setParked(false)
		x.runFor(x.left)
	}
}

func (x *execution) setParked(parked bool) {
	switch {
	case parked && !x.parked:
		x.worker.machine.park(x.attempt, 1)
	case x.parked && !parked:
		x.worker.machine.park(x.attempt, -1)
	}
	x.parked = parked
}

func (x *execution) kill() {
	if w := x.worker; x.state < dying {
		if x.attempt.Restarted() {
			x.dossier.noteYield(x, job.YieldRestart)
			x.setParked(true)
		}
		x.dossier.noteKill(x)
		x.state = dying
		w.later(w.net.upTo(100*time.Millisecond), func() { w.finish(x, proto.Outcome{State: job.Failed}) })
	}
}

func (x *execution) end(outcome proto.Outcome) {
	x.state = over
	x.setParked(false)
	x.worker.f.monitor.stop(&x.worker.machine, x.attempt, x.dossier.number, outcome.State == job.Succeeded)
	x.dossier.noteEnd(x, outcome)
}
