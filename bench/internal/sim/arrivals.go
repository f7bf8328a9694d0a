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

// arrivals is the workload: when each job is due and where it goes, and how long it took.
type arrivals struct {
	*clock
	jobs      []workload.Job
	estimates []time.Duration
	homes     []int // by job, its scheduler
	submitted int
	ended     int
	responses []time.Duration
}

func newArrivals(c *clock, jobs []workload.Job, estimates []time.Duration, schedulers int) *arrivals {
	return &arrivals{clock: c, jobs: jobs, estimates: estimates, homes: chooseHomes(jobs, schedulers), responses: make([]time.Duration, len(jobs))}
}

// next is when the next job is due.
func (a *arrivals) next() proto.Time {
	if a.submitted == len(a.jobs) {
		return proto.Never
	}
	return a.origin + a.jobs[a.submitted].Due
}

func (a *arrivals) take() (number int) {
	a.submitted++
	return a.submitted - 1
}

func (a *arrivals) end(number int) {
	a.responses[number] = a.elapsed() - a.jobs[number].Due
	a.ended++
}

func (a *arrivals) unfinished() int { return a.submitted - a.ended }

func (a *arrivals) allEnded() bool { return a.ended == len(a.jobs) }

// chooseHomes gives each tenant schedulers of its own, as far as there are enough. They take its jobs in turn.
func chooseHomes(jobs []workload.Job, schedulers int) []int {
	sent := map[string]int{}
	for i := range jobs {
		sent[jobs[i].Tenant] = 0
	}
	tenants := slices.Sorted(maps.Keys(sent))
	homes := make([]int, len(jobs))
	for i := range jobs {
		name := jobs[i].Tenant
		first, _ := slices.BinarySearch(tenants, name)
		own := max(1, (schedulers-first+len(tenants)-1)/len(tenants))
		homes[i] = (first + sent[name]%own*len(tenants)) % schedulers
		sent[name]++
		if c := jobs[i].Choices; c != nil {
			homes[i] = c.Scheduler % schedulers
		}
	}
	return homes
}

// submission is a job of the workload. Unless its Choices name it, it teaches a scheduler nothing of another.
// The estimates of a graph's tasks are all off by the same factor as the job's.
func (a *arrivals) submission(number int) owner.Submission {
	j, estimate := &a.jobs[number], a.estimates[number]
	sub := owner.Submission{
		Spec:  job.Spec{Estimate: estimate, Tenant: j.Tenant, Require: j.Require, Resources: j.Resources, QoS: j.QoS, Deadline: j.Deadline},
		Tasks: slices.Repeat([]job.Task{{Func: taskFunc, Input: strconv.AppendInt(nil, int64(number), 10)}}, len(j.Tasks)), // a trace does not say which jobs are alike
		Tag:   number,
	}
	if j.Choices != nil {
		applyChoices(&sub, j.Choices)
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
		var after []string
		for _, parent := range parents {
			after = append(after, strconv.Itoa(parent))
		}
		sub.Tasks[index].ID, sub.Tasks[index].Overrides, sub.Tasks[index].Order = strconv.Itoa(index), o, job.After(after...)
	}
	return sub
}

func applyChoices(sub *owner.Submission, c *workload.Choices) {
	s := &sub.Spec
	s.Name, s.Priority, s.Yield, s.Speculate, s.Opportunistic = c.Name, c.Priority, c.Yield, c.Speculate, c.Opportunistic
	if c.Slots > 1 {
		s.Resources = s.Resources.With(job.Slots, int64(c.Slots))
	}
	if c.Name != "" {
		sub.Tasks[0].Input = nil
	}
}
