package sim

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/job"
)

// stage is how far a task has come. Without faults, it takes each step exactly once, unless its job has Choices.
type stage uint8

const (
	waiting stage = iota
	started
	delivered
)

// receipts is what the clients of a perfect cluster get back, and checks it.
type receipts struct {
	world
	numbers   [][]int   // the workload's jobs, by scheduler's id and then in the order of its ids
	stages    [][]stage // by job and task
	forecasts []job.Forecast
	ends      [][]time.Duration // by job and task, for the jobs that have Choices
	rests     map[int][]int     // for a job that was sent again, the index that each of its tasks first had
}

func newReceipts(w world) *receipts {
	jobs := len(w.arrivals.jobs)
	r := &receipts{world: w, numbers: make([][]int, 1+w.cores.Schedulers), stages: make([][]stage, jobs), forecasts: make([]job.Forecast, jobs)}
	r.ends, r.rests = make([][]time.Duration, jobs), map[int][]int{}
	for number := range jobs {
		if j := &w.arrivals.jobs[number]; j.Choices != nil {
			r.ends[number] = make([]time.Duration, len(j.Tasks))
		}
	}
	return r
}

// accepted also keeps the forecast that a client would first read in the job's status: once there
// has been time for a plan and a few messages, but within a tenth of a task's estimate.
func (r *receipts) accepted(n *node, number int, j *owner.Job) {
	r.numbers[n.id], r.stages[number] = append(r.numbers[n.id], number), make([]stage, len(r.arrivals.jobs[number].Tasks))
	r.after(min(8*r.cores.Delay+3*planDelay, r.arrivals.estimates[number]/10), func() {
		if f := n.scheduler.Forecast(r.now, j); f != nil {
			f.Remaining += r.elapsed() - r.arrivals.jobs[number].Due
			r.forecasts[number] = *f
		}
	})
}

func (r *receipts) jobOf(a *worker.Attempt) int { return r.numbers[a.Owner][a.ID.Job-1] }

func (r *receipts) started(number, index int) {
	if r.ends[number] != nil {
		return
	}
	if r.stages[number][index] != waiting {
		r.fail("task %d of job %d started twice", index, number)
	}
	r.stages[number][index] = started
}

// collect takes the results and the ended jobs from an outbox. It returns the jobs that are to be sent again.
func (r *receipts) collect(out *owner.Outbox, nodes []node) (late []int) {
	for i := range out.Results {
		number, result := out.Results[i].Job.Tag.(int), &out.Results[i].Result
		if r.ends[number] != nil {
			r.noteEnd(number, result)
			continue
		}
		if r.stages[number][result.Index] != started {
			r.fail("task %d of job %d has a second result, or one without a start", result.Index, number)
		}
		r.stages[number][result.Index] = delivered
		on := &nodes[result.Boot].machine
		length := on.takes(r.arrivals.jobs[number].Tasks[result.Index])
		if result.State != job.Succeeded || result.Ran < length || result.Ran > length && !on.lends && r.cores.Racks == 0 {
			r.fail("task %d of job %d takes %v, but %v after %v", result.Index, number, length, result.State, result.Ran)
		}
	}
	for _, j := range out.Ended {
		number := j.Tag.(int)
		if index := slices.IndexFunc(r.stages[number], func(at stage) bool { return at != delivered }); index >= 0 {
			if r.ends[number] != nil && j.Spec.Deadline > 0 {
				late = append(late, number)
				continue
			}
			r.fail("job %d ended without a result for task %d", number, index)
		}
		r.arrivals.end(number)
	}
	return late
}

func (r *receipts) noteEnd(number int, result *job.Result) {
	if result.State != job.Succeeded {
		return
	}
	index := result.Index
	r.stages[number][index] = delivered
	if rest := r.rests[number]; rest != nil {
		index = rest[index]
	}
	r.ends[number][index] = r.elapsed()
}

// keepRest leaves of a job that has missed its deadline the tasks that have no result.
func (r *receipts) keepRest(number int) {
	j := &r.arrivals.jobs[number]
	var tasks []time.Duration
	for index, at := range r.stages[number] {
		if at != delivered {
			tasks, r.rests[number] = append(tasks, j.Tasks[index]), append(r.rests[number], index)
		}
	}
	j.Tasks, j.Deadline = tasks, 0
}
