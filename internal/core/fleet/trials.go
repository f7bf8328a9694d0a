package fleet

import (
	"math"
	"time"

	"github.com/harrier-sched/harrier/internal/core/moving"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/reuse"
)

const (
	// trialMemory is over about how many tasks a worker is judged, and minTrials from how many on.
	trialMemory = 32
	minTrials   = 8
	// A worker counts as slower or faster once it is off by the factor leastOff and by so many standard errors,
	// so that equal workers with uneven tasks stay equal. No one task counts as off by more than mostOff.
	leastOff, mostOff = 1.25, 4
	standardErrors    = 6
	// leastFailure is the least share of failed tasks that counts, and the least change that is passed on.
	leastFailure = 0.15
)

// Trials tells workers apart by how an owner's long tasks turn out on them. The zero value knows nothing.
type Trials struct {
	slowness, failure moving.Average // of all workers
	noise             moving.Average // the square of a task's slowness beyond its worker's
	news              []*Worker      // whose records the central has yet to hear
}

type workerTrials struct {
	slowness moving.Average // the logarithm of a task's time over that of its job's other tasks
	failure  moving.Average
	found    proto.Record
	inNews   bool
}

// Trial is one attempt of a long task.
type Trial struct {
	Succeeded bool
	Ran       time.Duration
	Estimate  time.Duration // zero unless the job's tasks have their own
	// Others is the logarithms of the times of the job's tasks. Tasks are compared within their job,
	// so that a wrong estimate or a broken program says nothing of any worker.
	Others *moving.Average
}

// Judge takes a trial of a worker, and gives the worker's record if that has changed much.
func (t *Trials) Judge(f *Fleet, v *Worker, trial Trial) (found proto.Record, changed bool) {
	if v.trials == nil {
		v.trials = &workerTrials{}
	}
	own, failed := v.trials, 1.0
	if trial.Succeeded {
		failed = 0
		t.timeTrial(v, trial)
	}
	if trial.Others.Samples > 0 {
		own.failure.Add(failed, trialMemory)
		t.failure.Add(failed, trialMemory*trialMemory)
	}
	found = proto.Record{Slower: t.slowerBy(own), Failure: own.failureBeside(f.workers)}
	if math.Abs(found.Slower-own.found.Slower) < 0.1*(1+found.Slower) && math.Abs(found.Failure-own.found.Failure) < leastFailure {
		return proto.Record{}, false
	}
	own.found = found
	return found, true
}

func (t *Trials) timeTrial(v *Worker, trial Trial) {
	took := math.Log(float64(max(1, trial.Ran)) * v.DeclaredSpeed())
	if trial.Estimate > 0 {
		took -= math.Log(float64(trial.Estimate))
	}
	if trial.Others.Samples > 0 {
		slowness := max(-math.Log(mostOff), min(math.Log(mostOff), took-trial.Others.Mean))
		v.trials.slowness.Add(slowness, trialMemory)
		t.slowness.Add(slowness, trialMemory*trialMemory)
		off := slowness - v.trials.slowness.Mean
		t.noise.Add(off*off, trialMemory*trialMemory)
	}
	trial.Others.Add(took, job.MaxTasks)
}

func (t *Trials) slowerBy(own *workerTrials) float64 {
	off, variance := own.slowness.Mean-t.slowness.Mean, max(own.slowness.Variance, t.noise.Mean)
	sure := own.found.Slower != 0 || off*off*own.slowness.Samples > standardErrors*standardErrors*variance
	if own.slowness.Samples >= minTrials && math.Abs(off) > math.Log(leastOff) && sure {
		return math.Exp(off) - 1
	}
	return 0
}

// failureBeside is zero for a worker that fails no more than chance and the others explain, so that a
// flaky program leaves equal workers equal.
func (w *workerTrials) failureBeside(workers []*Worker) float64 {
	const compared, errors = 64, 4
	own := w.failure
	if own.Samples < minTrials || own.Mean < leastFailure {
		return 0
	}
	var failed, samples float64
	for _, v := range workers[:min(compared, len(workers))] {
		if other := v.trials; other != w && other != nil && other.found.Failure == 0 {
			failed, samples = failed+other.failure.Mean*other.failure.Samples, samples+other.failure.Samples
		}
	}
	both := (failed + own.Mean*own.Samples) / (samples + own.Samples)
	variance := both * (1 - both) * (1/own.Samples + 1/samples)
	if samples > 0 && (w.found.Failure > 0 || own.Mean-failed/samples > errors*math.Sqrt(variance)) {
		return own.Mean
	}
	return 0
}

// Failure is the share of all trials that fail.
func (t *Trials) Failure() float64 { return t.failure.Mean }

// Report puts a worker that has been judged in the news.
func (t *Trials) Report(v *Worker) {
	if !v.trials.inNews {
		v.trials.inNews = true
		t.news = append(t.news, v)
	}
}

// ReportAll puts every worker that differs in the news, for a new central.
func (t *Trials) ReportAll(f *Fleet) {
	for _, v := range f.workers {
		if v.trials != nil && v.trials.found != (proto.Record{}) {
			t.Report(v)
		}
	}
}

// TakeNews empties the news.
func (t *Trials) TakeNews() (news []proto.Finding) {
	for _, v := range t.news {
		v.trials.inNews = false
		news = append(news, proto.Finding{Worker: v.ID, Record: v.trials.found})
	}
	t.news = reuse.Emptied(t.news)
	return news
}
