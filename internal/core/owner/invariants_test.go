package owner

import (
	"fmt"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// must panics, so that a broken promise and a crash of a core are reported alike, with the seed.
func must(ok bool, format string, args ...any) {
	if !ok {
		panic(fmt.Sprintf(format, args...))
	}
}

type jobKey struct {
	owner proto.NodeID
	id    proto.JobID
}

// trackedJob is what a client knows of its job.
type trackedJob struct {
	job     *Job
	tasks   []*plannedTask
	ended   bool
	former  *trackedJob // before it moved
	lease   *trackedLease
	resumed bool    // by another leader
	site    *string // where a task has ended, if it must keep together
}

type plannedTask struct {
	task      job.Task
	require   []job.Constraint
	size      map[string]int64
	parents   []int
	takes     time.Duration
	kills     bool // its worker, in place of ending
	nests     bool // it submits a job, and waits for that
	victims   int
	restarts  int
	crowded   bool       // some attempt has been, out of memory
	failures  int        // of its first attempts
	pauseEnds proto.Time // after its last failure
	reported  int        // attempts whose outcome has reached the owner in time
	state     job.State  // of its result
}

// noteOutcomes counts what reaches an owner, and repeats some of it later, when it must be refused.
func (w *world) noteOutcomes(to, from *node, m proto.Message) {
	if r, ok := m.(*proto.Report); ok {
		for _, o := range r.Outcomes {
			if to.scheduler.Awaits(from.id, o.ID) != nil && !o.Crowded {
				w.jobs[jobKey{to.id, o.ID.Job}].tasks[o.ID.Index].reported++
			}
			if w.stalls && w.oneIn(4) {
				w.after(w.moment(), func() {
					w.step(to, func(out *effects) {
						to.scheduler.Receive(w.now, from.id, &proto.Report{Outcomes: []proto.Outcome{o}}, &out.Outbox)
					})
				})
			}
		}
	}
}

func (t *trackedJob) onResult(r job.Result) {
	task, spec := t.tasks[r.Index], &t.job.Spec
	must(!t.ended && !task.state.Ended(), "j%d/%d has a second result", t.job.ID, r.Index)
	task.state = r.State
	if r.Fault == nil || r.Fault.Code != job.FaultTaskCancelled && (r.Fault.Code != job.FaultAfterJobs || spec.Timing.Broken == "") {
		t.checkParents(r)
	}
	must(r.State.Ended(), "j%d/%d has a result in state %v", t.job.ID, r.Index, r.State)
	must(len(r.Output) == 0 || string(r.Output) == fmt.Sprint(r.Attempt), "attempt %d has the output of attempt %s", r.Attempt, r.Output)
	if spec.IsGang() { // one that has succeeded runs again with the others
		return
	}
	allowed := (spec.Retries+1)*max(1, spec.Replicas) + task.restarts*max(0, spec.Replicas-1) // a task that starts over has all its replicas again
	if spec.Speculate {
		allowed++
	}
	must(task.reported <= allowed, "j%d/%d ran %d times with %d retries", t.job.ID, r.Index, task.reported, spec.Retries)
	if r.State == job.Failed && t.job.tasks.Stopped() == nil {
		must(task.reported > spec.Retries, "j%d/%d failed with retries left", t.job.ID, r.Index)
	}
}

func (t *trackedJob) onEnd() {
	must(!t.ended, "j%d ended twice", t.job.ID)
	t.ended = true
	t.checkGangEnd()
	for index, task := range t.tasks {
		must(task.state.Ended(), "j%d ended with no result for task %d", t.job.ID, index)
	}
}

// checkReserve is for the moment when a task starts: a share that shrinks later stops nothing.
func checkReserve(n *node, started *execution) {
	lane := started.lane
	restricted, unseen, status := 0, 0, n.worker.Status()
	for _, e := range n.slots {
		if e.waited || e.suspended != proto.Never || !e.attempt.OutcomeDue() {
			continue
		}
		if e.lane > proto.StatedLane {
			restricted += e.plan.slots()
		}
		if e.lane > proto.ShortLane {
			unseen += e.plan.slots()
		}
	}
	leased, _ := n.worker.Holding()
	for _, e := range n.slots {
		if e.attempt.Leased() {
			leased += e.plan.slots()
		}
	}
	allowed := n.info.Slots - status.Reserved + min(leased, status.Reserved) // a lease may borrow the reserve
	if lane == proto.PilotLane {
		allowed += status.Pilots
	}
	for _, e := range n.slots {
		if e.attempt.Priority < started.attempt.Priority || started.attempt.Depth > 0 && e.waited { // it may be a guest of those
			allowed += e.plan.slots()
		}
	}
	must(lane <= proto.StatedLane || restricted <= allowed, "%d tasks are in the %d slots outside the reserve", restricted, allowed)
	must(lane == proto.ShortLane || unseen <= n.info.Slots+status.Stated, "%d tasks that were not seen to be short are in %d slots", unseen, n.info.Slots+status.Stated)
}

func (w *world) checkAtRest() {
	for _, n := range w.schedulers() {
		s := n.scheduler
		for _, j := range s.jobs.inOrder() {
			must(false, "%s j%d (%v) waits for ever: %+v %+v", nodeName(n.id), j.ID, j.Class, j.Counts, s.Explain(j))
		}
		must(s.central.own.Demands() == 0, "%s keeps %d demands", nodeName(n.id), s.central.own.Demands())
		must(s.jobs.alarms.Len()+len(s.backlogs.Open())+len(s.presence.absent) == 0, "%s keeps timers or workers", nodeName(n.id))
		checkNothingKept(s)
		must(len(s.Flag().Backlogs) == 0, "%s leaves its flag raised", nodeName(n.id))
	}
	for _, n := range w.workers() {
		err := n.worker.AuditAtRest(w.now)
		must(err == nil, "%s: %v", nodeName(n.id), err)
	}
	for key, tracked := range w.jobs {
		must(tracked.ended || w.node(key.owner).dead, "%s forgot j%d", nodeName(key.owner), key.id)
	}
}

func checkForecasts(now proto.Time, s *Scheduler) {
	for _, j := range s.jobs.byID {
		if f := s.Forecast(now, j); f != nil {
			must(f.Remaining >= 0 && f.Margin >= 0 && f.Chance >= 0 && f.Chance <= 1, "j%d has the forecast %+v", j.ID, *f)
		}
	}
}
