package sim

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/internal/core"
	"github.com/harrier-sched/harrier/internal/job"
)

const taskFunc = "sleep"

var taskFuncs = []string{taskFunc}

// stage is how far a task has come. Without faults, it takes each step exactly once.
type stage uint8

const (
	waiting stage = iota
	started
	delivered
)

// ledger is the clients' side: what they submit, and what they get back.
type ledger struct {
	jobs      []workload.Job
	estimates []time.Duration
	origin    core.Time // when the first job is due
	progress  core.Time // when a task last ended or a job came

	submitted int
	ended     int
	stages    [][]stage
	responses []time.Duration
}

func newLedger(jobs []workload.Job, estimates []time.Duration) ledger {
	return ledger{jobs: jobs, estimates: estimates, stages: make([][]stage, len(jobs)), responses: make([]time.Duration, len(jobs))}
}

func (l *ledger) nextArrival() core.Time {
	if l.submitted == len(l.jobs) {
		return core.Never
	}
	return l.origin + l.jobs[l.submitted].Due
}

// idealEnd is a time before which no policy could finish the workload.
func (s *simulation) idealEnd() (end time.Duration) {
	work := 0.0
	for i := range s.jobs {
		end, work = max(end, s.jobs[i].Due+s.jobs[i].Ideal()), work+s.jobs[i].Work()
	}
	return max(end, time.Duration(min(work/float64(s.Workers*s.Slots), Horizon.Seconds())*float64(time.Second)))
}

// submission is a job of the workload. It has no name, so it teaches a scheduler nothing of another.
func (l *ledger) submission(number int) core.Submission {
	return core.Submission{
		Spec:  job.Spec{Estimate: l.estimates[number]},
		Tasks: slices.Repeat([]job.Task{{Func: taskFunc}}, len(l.jobs[number].Tasks)),
		Tag:   number,
	}
}

// submit gives the next job to the next scheduler.
func (s *simulation) submit() {
	number := s.submitted
	s.submitted++
	if s.progress = s.now; s.faults != nil {
		s.faults.order(number)
		return
	}
	n := s.schedulers[number%s.Schedulers]
	s.stages[number], n.owned = make([]stage, len(s.jobs[number].Tasks)), append(n.owned, number)
	if _, refusal := n.scheduler.Submit(s.now, s.submission(number), &s.out); refusal != nil {
		s.fail("job %d was refused: %v", number, refusal)
	}
	s.carryOut(n)
}

// noteStart returns how long the task will run.
func (s *simulation) noteStart(number, index int) time.Duration {
	if !s.advance(number, index, started) {
		s.fail("task %d of job %d started twice", index, number)
	}
	return s.jobs[number].Tasks[index]
}

func (l *ledger) advance(number, index int, to stage) (inOrder bool) {
	from := l.stages[number][index]
	l.stages[number][index] = to
	return from+1 == to
}

// account takes the results and the ended jobs from the outbox.
func (s *simulation) account() {
	for i := range s.out.Results {
		number, result := s.out.Results[i].Job.Tag.(int), &s.out.Results[i].Result
		if !s.advance(number, result.Index, delivered) {
			s.fail("task %d of job %d has a second result, or one without a start", result.Index, number)
		}
		if length := s.jobs[number].Tasks[result.Index]; result.State != job.Succeeded || result.Ran != length {
			s.fail("task %d of job %d takes %v, but %v after %v", result.Index, number, length, result.State, result.Ran)
		}
	}
	for _, j := range s.out.Ended {
		number := j.Tag.(int)
		if index := slices.IndexFunc(s.stages[number], func(at stage) bool { return at != delivered }); index >= 0 {
			s.fail("job %d ended without a result for task %d", number, index)
		}
		s.noteEnd(number)
	}
}

func (s *simulation) noteEnd(number int) {
	s.responses[number] = s.now - s.origin - s.jobs[number].Due
	s.ended++
}
