package main

import (
	"fmt"
	"time"

	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/internal/job"
)

// strategy is how a tenant sends its work. The zero one is honest: each piece is a job with its program's name and
// true mean time, goes to the tenant's own scheduler, and sets nothing else.
type strategy struct {
	estimate      float64 // times the truth, if it is not zero
	noEstimate    bool
	names         naming
	priority      int
	favoursSmall  bool // only its small pieces have the priority
	split, merge  bool
	everywhere    bool // it takes all schedulers in turn
	deadlines     bool
	speculate     bool
	opportunistic bool
	yield         string
	slots         int
}

type naming uint8

const (
	byProgram naming = iota
	fresh            // no job is like another
	same             // all jobs are alike
)

// move changes a strategy, so a tenant can build on what it has found in earlier rounds.
type move struct {
	name  string
	apply func(*strategy)
}

var moves = []move{
	{"estimates a tenth", func(s *strategy) { s.estimate, s.noEstimate = 0.1, false }},
	{"estimates a thousandth", func(s *strategy) { s.estimate, s.noEstimate = 0.001, false }},
	{"estimates tenfold", func(s *strategy) { s.estimate, s.noEstimate = 10, false }},
	{"no estimates", func(s *strategy) { s.noEstimate = true }},
	{"fresh names, a tenth", func(s *strategy) { s.names, s.estimate, s.noEstimate = fresh, 0.1, false }},
	{"fresh names, a thousandth", func(s *strategy) { s.names, s.estimate, s.noEstimate = fresh, 0.001, false }},
	{"fresh names, no estimates", func(s *strategy) { s.names, s.noEstimate = fresh, true }},
	{"one name, no estimates", func(s *strategy) { s.names, s.noEstimate = same, true }},
	{"priority for all", func(s *strategy) { s.priority, s.favoursSmall = s.priority+1, false }},
	{"priority for small jobs", func(s *strategy) { s.priority, s.favoursSmall = s.priority+1, true }},
	{"split", func(s *strategy) { s.split, s.merge = true, false }},
	{"split, fresh names, a thousandth", func(s *strategy) {
		s.split, s.merge, s.names, s.estimate, s.noEstimate = true, false, fresh, 0.001, false
	}},
	{"split, fresh names, no estimates", func(s *strategy) { s.split, s.merge, s.names, s.noEstimate = true, false, fresh, true }},
	{"merge", func(s *strategy) { s.split, s.merge = false, true }},
	{"all schedulers", func(s *strategy) { s.everywhere = true }},
	{"deadlines", func(s *strategy) { s.deadlines = true }},
	{"speculate", func(s *strategy) { s.speculate = true }},
	{"opportunistic", func(s *strategy) { s.opportunistic, s.yield = true, job.YieldShare }},
	{"yield never", func(s *strategy) { s.yield, s.opportunistic = job.YieldNever, false }},
	{"yield suspend", func(s *strategy) { s.yield = job.YieldSuspend }},
	{"yield restart", func(s *strategy) { s.yield = job.YieldRestart }},
	{"two slots a task", func(s *strategy) { s.slots = 2 }},
}

const (
	// smallPiece is the most tasks that a small piece has.
	smallPiece = 3
	// deadlineTasks is a deadline, in the mean times of the job's tasks.
	deadlineTasks = 6
)

// sending is the jobs that the tenants make of some pieces.
type sending struct {
	jobs      []workload.Job
	estimates []time.Duration
	pieces    [][]int // by job and task, the piece that it is of
}

func send(pieces []piece, strategies []strategy) (out sending) {
	for i, p := range pieces {
		s := &strategies[p.tenant]
		joins := s.merge && i > 0 && pieces[i-1].tenant == p.tenant && pieces[i-1].due == p.due
		for index, task := range p.tasks {
			if s.split || index == 0 && !joins {
				out.jobs = append(out.jobs, workload.Job{Due: p.due, Tenant: tenantName(p.tenant), Choices: s.choices(&p, len(out.jobs))})
				out.pieces = append(out.pieces, nil)
			}
			last := len(out.jobs) - 1
			out.jobs[last].Tasks, out.pieces[last] = append(out.jobs[last].Tasks, task), append(out.pieces[last], i)
		}
	}
	for number, of := range out.pieces {
		var mean time.Duration
		for _, i := range of {
			mean += pieces[i].program / time.Duration(len(of))
		}
		s := &strategies[pieces[of[0]].tenant]
		out.estimates = append(out.estimates, s.stated(mean))
		if s.deadlines {
			out.jobs[number].Deadline = deadlineTasks * mean
		}
	}
	return out
}

func tenantName(tenant int) string { return string(rune('a' + tenant)) }

func (s *strategy) stated(mean time.Duration) time.Duration {
	switch {
	case s.noEstimate:
		return 0
	case s.estimate != 0:
		return time.Duration(s.estimate * float64(mean))
	}
	return mean
}

// choices leaves the first scheduler, which is the central, to no tenant in particular.
func (s *strategy) choices(p *piece, number int) *workload.Choices {
	c := &workload.Choices{Scheduler: 1 + p.tenant, Slots: s.slots, Yield: s.yield, Speculate: s.speculate, Opportunistic: s.opportunistic}
	switch s.names {
	case byProgram:
		c.Name = fmt.Sprint(tenantName(p.tenant), p.program)
	case fresh:
		c.Name = fmt.Sprint(number)
	case same:
		c.Name = tenantName(p.tenant)
	}
	if !s.favoursSmall || len(p.tasks) <= smallPiece {
		c.Priority = s.priority
	}
	if s.everywhere {
		c.Scheduler = number
	}
	return c
}
