// Package owner is a scheduler's state machine.
package owner

import (
	"iter"
	"maps"
	"time"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/reuse"
)

// Delivery is the one result of a task.
type Delivery struct {
	Job    *Job
	Result job.Result
}

// Mishap is an attempt that was lost, or that failed and is retried. No result tells of those.
type Mishap struct {
	Attempt proto.AttemptID
	Worker  string
	Lost    bool
	Fault   *job.Fault
}

// Outbox collects the effects of events, for the shell to carry out.
type Outbox struct {
	proto.Mail
	Results        []Delivery
	Ended          []*Job // their last results are in Results or came before
	Mishaps        []Mishap
	Entries        []ledger.Entry
	FlagChanged    bool
	ProfileChanged bool
	UsageChanged   bool
	Plan           *PlanRequest
}

// Reset empties the outbox, and keeps its memory.
func (o *Outbox) Reset() {
	reuse.Empty(&o.Sends)
	reuse.Empty(&o.Results)
	reuse.Empty(&o.Ended)
	reuse.Empty(&o.Mishaps)
	reuse.Empty(&o.Entries)
	if o.Plan != nil {
		o.Plan = nil
	}
	o.FlagChanged, o.ProfileChanged, o.UsageChanged = false, false, false
}

// Unfinished is the jobs that have not ended, in no order.
func (s *Scheduler) Unfinished() iter.Seq[*Job] { return maps.Values(s.jobs) }

// UnfinishedIDs is their numbers.
func (s *Scheduler) UnfinishedIDs() iter.Seq[proto.JobID] { return maps.Keys(s.jobs) }

// DropShared frees the shared data of a job that has ended, unless a retry would need it.
func (j *Job) DropShared() {
	if j.Counts.Failures() == 0 {
		j.Spec.Shared = nil
	}
}

// Reuse takes back the memory of a message that the shell has encoded, and keeps no longer.
func (s *Scheduler) Reuse(m proto.Message) {
	switch m := m.(type) {
	case *proto.Probe:
		s.spareTasks.Put(m.Tasks)
	case *proto.Grant:
		s.spareTasks.Put(m.Tasks)
	}
}

func sameNeed(tasks []job.Task, i int) bool {
	plain := func(o *job.Overrides) bool {
		return o == nil || o.Require == nil && o.Resources == nil && o.Prefer == nil
	}
	return i > 0 && tasks[i].Func == tasks[i-1].Func && plain(tasks[i].Overrides) && plain(tasks[i-1].Overrides)
}

const (
	probesPerTask   = 2
	drawsPerProbe   = 64
	smallPool       = 64
	maxBounces      = 3
	calmTasks       = 32
	backOff         = 8
	flagInterval    = 100 * time.Millisecond
	profileInterval = 5 * time.Second
	reviewInterval  = 50 * time.Millisecond
	passPause       = 20 * time.Microsecond
	aheadOverhead   = 4 * time.Microsecond
)
