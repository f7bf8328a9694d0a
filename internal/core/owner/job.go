package owner

import (
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/forecast"
	"github.com/harrier-sched/harrier/internal/core/product"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
	"github.com/harrier-sched/harrier/internal/core/tenant"
	"github.com/harrier-sched/harrier/internal/core/timing"
	"github.com/harrier-sched/harrier/internal/job"
)

// What the unfinished tasks of a job end as, once it has stopped.
var (
	cancelled    = &job.Result{State: job.Cancelled, Fault: &job.Fault{Code: job.FaultCancelled, Message: "the job was cancelled"}}
	halted       = &job.Result{State: job.Cancelled, Fault: &job.Fault{Code: job.FaultHalted, Message: "the job halted after other tasks failed"}}
	pastDeadline = &job.Result{State: job.TimedOut, Fault: &job.Fault{Code: job.FaultDeadline, Message: "the job's deadline passed"}}
	// stopCauses is in the order of the ledger, which stores a cause by its place.
	stopCauses = []*job.Result{cancelled, halted, pastDeadline}
)

// Job is a job at its owner. The shell may read the exported fields, and owns Tag.
type Job struct {
	ID   proto.JobID
	Spec job.Spec
	task.Summary
	State  job.State
	Class  hybrid.Class
	Paused bool
	Tag    any

	roster      *roster
	arrival     proto.Time
	heldFor     time.Duration // after its arrival; it is ranked from then
	streamed    bool          // a client takes all of its output
	sealed      bool          // it takes no more tasks
	countedHeld bool          // by its roster
	urgent      bool          // its deadline is near
	lane        proto.Lane    // which slots its next task may take
	tasks       task.Table
	groups      groups
	held        holdings
	times       timing.Times
	affinity    affinity
	products    *product.Set // nil until a task makes something, or asks for a large file
	footprint   *footprint   // nil unless its tasks use much memory without declaring it
	fence       *fence       // nil unless it has just moved here
	lease       *lease       // nil unless its spec has one
	progress    forecast.Progress
	alarm       alarm
}

// holdings is what a job's attempts hold, those that are stopping too.
type holdings struct {
	tenant      *tenant.Tenant
	bySite      map[string]int // by the value of the label to spread over; nil unless it spreads
	stopping    int
	most        int                   // that the policy lets it run, or zero
	overdue     int                   // granted attempts that have turned long
	overstaying int                   // those of them that did so on top of other tasks
	restarts    int                   // how often one was ended to make room
	paused      [job.Awaiting + 1]int // granted attempts, by their pause
	// For a job with a budget:
	spent float64
	rate  float64 // the cost of its running tasks, for each second of their estimate
}

func (j *Job) over() bool { return j.sealed && j.Counts.Pending+j.Counts.Running == 0 }

// SetRetain changes for how long the job is kept after its end, which only the shell heeds.
func (j *Job) SetRetain(retain time.Duration) { j.Spec.Retain = retain }

func (j *Job) budgeted() bool { return j.Spec.QoS != nil && j.Spec.QoS.Budget > 0 }

func (j *Job) spreads() bool { return j.held.bySite != nil }

// deadline is Never once it would change nothing.
func (j *Job) deadline() proto.Time {
	if j.Spec.Deadline == 0 || j.tasks.Stopped() != nil && j.Counts.Running == 0 {
		return proto.Never
	}
	return j.arrival + j.Spec.Deadline
}

// nearDeadline is the deadline that the job is ranked by, from readySince, or zero.
func (j *Job) nearDeadline() time.Duration {
	if j.urgent {
		return max(1, j.Spec.Deadline-j.heldFor)
	}
	return 0
}

// readySince is when the job could first have started.
func (j *Job) readySince() proto.Time { return j.arrival + j.heldFor }

// heldBack reports whether none of its tasks may start for now.
func (j *Job) heldBack() bool { return j.Paused || j.fence != nil || j.tasks.Held() }

// headroom is how many more of its tasks may start.
func (j *Job) headroom() int {
	switch {
	case j.heldBack():
		return 0
	case j.runningLimit() > 0:
		return max(0, j.runningLimit()-j.Counts.Running-j.tasks.Race().Running()-j.held.stopping)
	}
	return job.MaxTasks
}

// runningLimit is zero if there is none.
func (j *Job) runningLimit() int {
	if j.held.most > 0 && j.Spec.MaxRunning > 0 {
		return min(j.held.most, j.Spec.MaxRunning)
	}
	return max(j.held.most, j.Spec.MaxRunning)
}

// noteGranting is called before some of its tasks are granted.
func (j *Job) noteGranting(now proto.Time) {
	if j.Counts.Running == 0 {
		j.times.NoteBusy(now)
	}
	if j.State != job.Running {
		j.State = job.Running
		j.progress.Start(now)
	}
}

// charge counts the time of an attempt against the job's budget.
func (j *Job) charge(v *fleet.Worker, kind *proto.Kind, ran time.Duration) {
	if j.budgeted() {
		j.held.spent += v.Info.Cost * float64(kind.Width()) * ran.Seconds()
	}
}

// burden is what its tenant is charged for, beyond the room that it holds.
func (j *Job) burden() tenant.Burden {
	width := int(max(1, j.Spec.Resources.Of(job.Slots)))
	b := tenant.Burden{Repeating: width * (j.tasks.Race().Running() + min(j.held.restarts, j.Counts.Running)), Overstaying: width * j.held.overstaying}
	if j.Spec.Yields() == job.YieldNever {
		b.Unyielding = width * j.held.overdue
		if j.Class == hybrid.Long || j.times.Slow() {
			b.Unyielding = width * j.Counts.Running
		}
	}
	return b
}

// countPlace counts an attempt against the job's spread, and notes when it leaves room under max_running.
func (j *Job) countPlace(v *fleet.Worker, by int) {
	if j.spreads() {
		site, _ := v.Info.Label(j.Spec.Spread.Label)
		j.held.bySite[site] += by
		if j.held.bySite[site] == 0 {
			delete(j.held.bySite, site)
			for _, g := range j.groups.all {
				g.cover.spend(1) // the workers there were told that it has nothing for them
			}
		}
	}
	if by < 0 && j.runningLimit() > 0 {
		j.groups.noteRoom()
	}
}

// end gives the job its last state, and frees all that only an unfinished job needs.
func (j *Job) end() {
	j.State = j.Counts.Outcome(j.tasks.Stopped() == cancelled)
	j.times.End(j.Class)
	j.held.tenant.RemoveJob()
	j.tasks.Close()
	j.groups, j.affinity.aside, j.fence, j.products, j.footprint, j.Paused = groups{}, nil, nil, nil, nil, false
}

// hooks is a job as the packages task and backlog see it. It keeps their calls out of the Job that shells see.
type hooks Job

func (h *hooks) ChangeLine(group int) *task.Line {
	g := h.groups.all[group]
	g.noteChanged()
	return &g.line
}

func (h *hooks) Hold(a *task.Attempt, by int) {
	j, v := (*Job)(h), a.Worker()
	if j.lease != nil { // which counts against the tenant in its tasks' place
		j.lease.wake(a.Index())
		if a.Terms().Pause == job.Awaiting { // the job that it waits for may need that room under the cap
			j.held.tenant.Hold(j.leaseKind(), -by)
			j.held.tenant.HoldWaiting(j.leaseKind(), by)
		}
	} else if !a.Terms().Ahead {
		kind := j.groups.of(a).Kind()
		if a.Terms().Pause == job.Awaiting {
			j.held.tenant.HoldWaiting(kind, by)
		} else {
			j.held.tenant.Hold(kind, by)
		}
		if j.budgeted() {
			j.held.rate += float64(by*kind.Width()) * v.Info.Cost / v.DeclaredSpeed()
		}
	}
	if j.footprint != nil && j.groups.of(a).need.Learned {
		j.footprint.sizing.running += by
	}
	j.held.paused[a.Terms().Pause] += by
	if terms := a.Terms(); terms.Overrun != task.InTime {
		j.held.overdue += by
		if terms.Overrun == task.Overstaying {
			j.held.overstaying += by
		}
		if terms.Lane == proto.StatedLane || terms.Lane != proto.ShortLane && j.Spec.Estimate > 0 {
			j.held.tenant.CountMisstated(by)
		}
	}
	j.countPlace(v, by)
}

func (h *hooks) WriteOff(a *task.Attempt) { h.roster.stopping.await((*Job)(h), a) }

func (h *hooks) NewResult() *job.Result {
	results := &h.roster.results
	*results = append(*results, Delivery{Job: (*Job)(h)})
	return &(*results)[len(*results)-1].Result
}

func (h *hooks) Headroom() int { return (*Job)(h).headroom() }

func (h *hooks) RankedMean() time.Duration { return h.times.RankedMean(h.Class) }

func (h *hooks) Allows(v *fleet.Worker) bool {
	if h.held.bySite == nil {
		return true
	}
	site, _ := v.Info.Label(h.Spec.Spread.Label)
	return h.held.bySite[site] == 0 || h.affinity.relaxed && h.Spec.Spread.Soft
}
