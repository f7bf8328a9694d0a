package sim

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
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

// books is the clients' side: what they submit, and what they get back.
type books struct {
	jobs      []workload.Job
	estimates []time.Duration
	homes     []int      // by job, its scheduler
	origin    proto.Time // when the first job is due
	progress  proto.Time // when a task last ended or a job came

	submitted int
	ended     int
	stages    [][]stage
	responses []time.Duration
	forecasts []job.Forecast
}

func newLedger(jobs []workload.Job, estimates []time.Duration) books {
	return books{
		jobs: jobs, estimates: estimates,
		stages: make([][]stage, len(jobs)), responses: make([]time.Duration, len(jobs)), forecasts: make([]job.Forecast, len(jobs)),
	}
}

func (l *books) nextArrival() proto.Time {
	if l.submitted == len(l.jobs) {
		return proto.Never
	}
	return l.origin + l.jobs[l.submitted].Due
}

// idealEnd is a time before which no policy could finish the workload.
func (s *simulation) idealEnd() (end time.Duration) {
	work, fastest := 0.0, node{speed: 1}
	if len(s.Speeds) > 0 {
		fastest.speed = slices.Max(s.Speeds)
	}
	for i := range s.jobs {
		end, work = max(end, s.jobs[i].Due+fastest.takes(s.jobs[i].Ideal())), work+s.jobs[i].Work()/fastest.speed
	}
	return max(end, time.Duration(min(work/float64(s.Capacity().Of(job.Slots)), Horizon.Seconds())*float64(time.Second)))
}

// chooseHomes gives each tenant schedulers of its own, as far as there are enough. They take its jobs in turn.
func (l *books) chooseHomes(schedulers int) {
	sent := map[string]int{}
	for i := range l.jobs {
		sent[l.jobs[i].Tenant] = 0
	}
	tenants := slices.Sorted(maps.Keys(sent))
	l.homes = make([]int, len(l.jobs))
	for i := range l.jobs {
		name := l.jobs[i].Tenant
		first, _ := slices.BinarySearch(tenants, name)
		own := max(1, (schedulers-first+len(tenants)-1)/len(tenants))
		l.homes[i] = (first + sent[name]%own*len(tenants)) % schedulers
		sent[name]++
	}
}

// submission is a job of the workload. It has no name, so it teaches a scheduler nothing of another.
// The estimates of a graph's tasks are all off by the same factor as the job's.
func (l *books) submission(number int) owner.Submission {
	j, estimate := &l.jobs[number], l.estimates[number]
	sub := owner.Submission{
		Spec:  job.Spec{Estimate: estimate, Tenant: j.Tenant, Require: j.Require, Resources: j.Resources, QoS: j.QoS, Deadline: j.Deadline},
		Tasks: slices.Repeat([]job.Task{{Func: taskFunc}}, len(j.Tasks)),
		Tag:   number,
	}
	for index, own := range j.Estimates {
		sub.Tasks[index].Overrides = &job.Overrides{Estimate: own}
	}
	if j.After == nil {
		return sub
	}
	factor := float64(estimate) / float64(max(1, j.Mean()))
	for index, parents := range j.After {
		o := &job.Overrides{}
		if j.Estimates != nil {
			o.Estimate = j.Estimates[index]
		} else if estimate > 0 {
			o.Estimate = time.Duration(max(1, min(factor*float64(j.Tasks[index]), float64(job.MaxDuration))))
		}
		for _, parent := range parents {
			o.After = append(o.After, strconv.Itoa(parent))
		}
		sub.Tasks[index].ID, sub.Tasks[index].Overrides = strconv.Itoa(index), o
	}
	return sub
}

// submit gives the next job to its scheduler.
func (s *simulation) submit() {
	number := s.submitted
	if s.submitted++; s.meter != nil {
		s.metered().byName[s.jobs[number].Tenant].waiting += len(s.jobs[number].Tasks)
	}
	if s.progress = s.now; s.faults != nil {
		s.faults.order(number)
		return
	}
	n := s.schedulers[s.homes[number]]
	s.stages[number], n.owned = make([]stage, len(s.jobs[number].Tasks)), append(n.owned, number)
	j, refusal := n.scheduler.Submit(s.now, s.submission(number), &s.out)
	if refusal != nil {
		s.fail("job %d was refused: %v", number, refusal)
		return
	}
	s.noteForecast(n, number, j)
	s.carryOut(n)
}

func (s *simulation) noteStart(number, index int) {
	if !s.advance(number, index, started) {
		s.fail("task %d of job %d started twice", index, number)
	}
}

func (l *books) advance(number, index int, to stage) (inOrder bool) {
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
		if length := s.nodes[result.Boot].takes(s.jobs[number].Tasks[result.Index]); result.State != job.Succeeded || result.Ran != length {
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
