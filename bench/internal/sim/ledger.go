package sim

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/internal/core"
	"github.com/harrier-sched/harrier/internal/job"
)

const taskFunc = "sleep"

// stage is how far a task has come. Nothing fails here, so it takes each step exactly once.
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

// submit gives the next job to the next scheduler. Jobs have no name, so none teaches a scheduler
// the task time of another.
func (s *simulation) submit() {
	number := s.submitted
	n, tasks := s.schedulers[number%s.Schedulers], len(s.jobs[number].Tasks)
	s.submitted++
	s.progress, s.stages[number], n.owned = s.now, make([]stage, tasks), append(n.owned, number)
	_, refusal := n.scheduler.Submit(s.now, core.Submission{
		Spec:  job.Spec{Estimate: s.estimates[number]},
		Tasks: slices.Repeat([]job.Task{{Func: taskFunc}}, tasks),
		Tag:   number,
	}, &s.out)
	if refusal != nil {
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
		s.responses[number] = s.now - s.origin - s.jobs[number].Due
		s.ended++
	}
}
