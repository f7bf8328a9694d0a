package owner

import (
	"github.com/harrier-sched/harrier/internal/core/central"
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

// Mishap is an attempt that was lost or restarted, or that failed and is retried. No result tells of those.
type Mishap struct {
	Attempt   proto.AttemptID
	Worker    string
	Lost      bool
	Restarted bool
	Roomless  bool // it was lost since its worker's store is full
	Fault     *job.Fault
}

// Leftover is an attempt whose outcome has brought output that no result carries.
type Leftover struct {
	Attempt proto.AttemptID
	Process *job.Process
}

func (o *Outbox) leaveOver(outcome *proto.Outcome) {
	if p := outcome.Process; p != nil && !p.Truncated && len(p.Stdout)+len(p.Stderr) > 0 {
		o.Leftovers = append(o.Leftovers, Leftover{outcome.ID, p})
	}
}

// Outbox collects the effects of events, for the shell to carry out.
type Outbox struct {
	proto.Mail
	Results        []Delivery
	Ended          []*Job // their last results are in Results or came before
	Followers      []*Job // wait for other jobs, whose ends the shell must tell with Preceded
	Leases         []*Job // whose LeaseState has changed
	Mishaps        []Mishap
	Leftovers      []Leftover
	Entries        []ledger.Entry
	FlagChanged    bool
	ProfileChanged bool
	UsageChanged   bool
	Plan           *central.PlanRequest
}

// Reset empties the outbox, and keeps its memory.
func (o *Outbox) Reset() {
	reuse.Empty(&o.Sends)
	reuse.Empty(&o.Results)
	reuse.Empty(&o.Ended)
	reuse.Empty(&o.Leases)
	reuse.Empty(&o.Mishaps)
	reuse.Empty(&o.Leftovers)
	reuse.Empty(&o.Entries)
	if o.Followers != nil {
		o.Followers = nil
	}
	if o.Plan != nil {
		o.Plan = nil
	}
	o.FlagChanged, o.ProfileChanged, o.UsageChanged = false, false, false
}
