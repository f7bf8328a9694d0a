package owner

import (
	"math/rand/v2"
	"time"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/pq"
	"github.com/harrier-sched/harrier/internal/reuse"
)

// SchedulerConfig sets a scheduler up.
type SchedulerConfig struct {
	ID       proto.NodeID
	Settings proto.Settings
	Rand     *rand.Rand
	// RoundTrip is the time to a worker and back, until workers report what they measure.
	RoundTrip time.Duration
	// Term is the leader's, for a journal. It keeps the versions of the flag rising.
	Term uint64
	// Planner is what it plans with as the central: empty for the default, or [NoPlanner].
	Planner string
}

// Scheduler owns jobs: it finds slots for their tasks, and delivers one result for each.
type Scheduler struct {
	id        proto.NodeID
	policy    proto.Policy
	rng       *rand.Rand
	roundTrip time.Duration

	fleet     fleet
	absent    map[proto.NodeID]*workerView // without a link, and with attempts
	returnBy  proto.Time                   // the first of their deadlines
	journal   []ledger.Entry
	jobs      map[proto.JobID]*Job
	groups    map[proto.GroupID]*group
	lastJob   proto.JobID
	lastGroup proto.GroupID
	timers    pq.Queue[*Job]
	dirty     []*Job

	classifier classifier
	centralID  proto.NodeID
	central    central

	measurements measurements
	forecasters  [2]forecaster // for short jobs and for long ones

	variety variety
	pooled
	backlogs
	review
	tenants tenants
	drawn   []*workerView // scratch

	spareTasks reuse.Slices[proto.Assignment]
}

// NewScheduler makes a scheduler with no workers.
func NewScheduler(cfg SchedulerConfig) *Scheduler {
	s := &Scheduler{
		id: cfg.ID, policy: cfg.Settings.Policy, rng: cfg.Rand, roundTrip: cfg.RoundTrip, variety: usualVariety,
		fleet:      newFleet(),
		absent:     map[proto.NodeID]*workerView{},
		returnBy:   proto.Never,
		review:     review{reviewAt: proto.Never},
		jobs:       map[proto.JobID]*Job{},
		groups:     map[proto.GroupID]*group{},
		classifier: newClassifier(cfg.Settings),
		pooled:     pooled{cancelAt: proto.Never, flagAt: proto.Never, flag: proto.Flag{Version: cfg.Term << 32}},
	}
	s.tenants = tenants{byName: map[string]*tenant{}, crowd: &tenant{name: crowdName, effective: 1}, others: map[proto.NodeID]*proto.Usage{}, usageAt: proto.Never}
	s.tenants.configure(cfg.Settings)
	s.plain = &backlog{tenant: s.tenants.named(""), cancelAt: proto.Never}
	s.tenants.addJob(s.plain.tenant) // so that it is always kept, and reviewed
	s.byKey, s.backlogByID, s.queues = map[backlogKey]*backlog{}, map[proto.GroupID]*backlog{0: s.plain}, map[queueKey]*queue{}
	s.central = central{owner: s, demands: map[demandKey]*demand{}, planning: planning{planner: cfg.Planner, planAt: proto.Never}}
	s.forecasters = [2]forecaster{newForecaster(), newForecaster()}
	return s
}

// Configure adopts other settings. If the policy differs, the shell must drop the links to the
// workers first, since reservations mean something else under each.
func (s *Scheduler) Configure(now proto.Time, settings proto.Settings, out *Outbox) {
	if s.policy.Pooled && !settings.Policy.Pooled {
		// The other policies would never tidy these up.
		s.cancelSpare(proto.Never, out)
		s.raiseFlag(now)
		s.central.forget(func(proto.NodeID) bool { return true })
	}
	s.policy = settings.Policy
	s.classifier.configure(settings)
	s.tenants.configure(settings)
	s.solicitAgain(func(*group) bool { return true })
	s.settle(now, out)
}

// Receive handles a message from a worker or from another scheduler.
func (s *Scheduler) Receive(now proto.Time, from proto.NodeID, m proto.Message, out *Outbox) {
	if v := s.fleet.byID[from]; v != nil {
		s.fromWorker(now, v, m, out)
	} else {
		s.sweep()
		s.fromScheduler(now, from, m, out)
	}
	s.settle(now, out)
}

func (s *Scheduler) fromWorker(now proto.Time, v *workerView, m proto.Message, out *Outbox) {
	switch m := m.(type) {
	case *proto.Report:
		s.onReport(now, v, m, out)
	case *proto.WorkerStatus:
		s.onStatus(now, v, *m, out)
	case *proto.Cleared:
		s.onCleared(v, m.Job)
	case *proto.Superseded:
		s.onSuperseded(now, m.Job, out)
	case *proto.Refusal:
		s.onRefusal(v, m, out)
	case *proto.Moved:
		s.onMoved(v, m, out)
	case *proto.Vacancy:
		s.central.onVacancy(now, v, m, out)
	case *proto.LongLoad:
		s.central.onLongLoad(now, v, m)
	}
}

func (s *Scheduler) fromScheduler(now proto.Time, from proto.NodeID, m proto.Message, out *Outbox) {
	switch m := m.(type) {
	case *proto.Demand:
		s.central.onDemand(now, from, m, out)
	case *proto.Placed:
		s.onPlaced(now, m)
	case *proto.Planned:
		if g := s.groups[m.Group]; g != nil && g.demandMean != 0 {
			g.plannedEnd = now + m.Ends
			s.foresee(now, g.job)
		}
	}
}

// tell sends to a scheduler, which may be this one in its other role.
func (s *Scheduler) tell(now proto.Time, to proto.NodeID, m proto.Message, out *Outbox) {
	if to == s.id {
		s.fromScheduler(now, to, m, out)
		return
	}
	out.Send(to, m)
}

// passInterval spaces the passes over all jobs, so that they take the same small part of the time however many wait.
func (s *Scheduler) passInterval() time.Duration { return time.Duration(len(s.groups)) * passPause }

// NextWake is when Tick is due.
func (s *Scheduler) NextWake() proto.Time {
	wake := min(s.cancelAt, s.flagAt, s.returnBy, s.reviewAt, s.tenants.usageAt, s.classifier.publishAt, s.central.nextWake())
	if j := s.timers.First(); j != nil {
		wake = min(wake, j.wake)
	}
	return wake
}

// Tick does what has fallen due.
func (s *Scheduler) Tick(now proto.Time, out *Outbox) {
	if s.returnBy <= now {
		s.giveUpOnAbsent(now, out)
	}
	if s.tenants.usageAt <= now {
		s.reviewShares(now, out)
	}
	for j := s.timers.First(); j != nil && j.wake <= now; j = s.timers.First() {
		s.timers.Remove(j)
		s.onJobTimer(now, j, out)
	}
	s.central.tick(now, out)
	s.settle(now, out)
	if s.cancelAt <= now {
		s.cancelSpare(now, out)
	}
	if s.flagAt <= now {
		s.publishFlag(now, out)
	}
	s.watchBacklogs(now)
	s.classifier.tick(now, out)
}

func (s *Scheduler) onJobTimer(now proto.Time, j *Job, out *Outbox) {
	if j.breadth.startPassIfDue(now); j.deadline() <= now {
		s.stop(now, j, pastDeadline, true, out)
	}
	if j.aside != nil && j.aside.until <= now {
		s.reconsider(now, j, out)
	}
	if s.policy.Pooled && j.Counts.Running > 0 {
		j.estimate.Lasted(now - j.busySince)
	}
	s.onAffinityTimer(now, j, out)
	if s.stragglesAt(j) <= now {
		s.speculate(now, j, out)
	}
	if s.urgentAt(j) <= now {
		j.urgent = true
		j.attendToAll()
		for _, g := range j.groups {
			g.covered = 0 // its reservations have the old rank
		}
	}
	s.changed(j)
	for _, g := range j.attended() {
		if g.starvesAt <= now {
			s.onStarving(now, g, out)
		}
		if g.nextRound <= now {
			s.nextRound(now, g, out)
		}
	}
}

// changed brings a job's standing up to date at once, and leaves the rest to settle.
func (s *Scheduler) changed(j *Job) {
	s.requeue(j)
	s.touch(j)
}

func (s *Scheduler) touch(j *Job) {
	if !j.dirty {
		j.dirty = true
		s.dirty = append(s.dirty, j)
	}
}

// settle ends each event. For every job that the event touched, it seeks slots for tasks that
// have none in prospect, and then retires the job or sets its timer.
func (s *Scheduler) settle(now proto.Time, out *Outbox) {
	if s.reviewAt <= now {
		s.reviewJobs(now, out)
	}
	for i := 0; i < len(s.dirty); i++ {
		j := s.dirty[i]
		over := j.sealed && j.Counts.Pending+j.Counts.Running == 0
		if j.fence != nil {
			s.tendFence(now, j)
		}
		if s.refresh(now, j, out); j.breadth != nil {
			s.widenEvent(j, over)
		}
		for _, g := range j.attended() {
			s.solicit(now, g, out)
		}
		for _, g := range j.attended() {
			if g.pool.size != nil {
				s.watchStarvation(now, g, out)
			}
		}
		if j.dirty = false; j.tenant.freed {
			s.wakeCapped()
			j.tenant.freed = false
		}
		s.classifier.record(now, j)
		if over {
			s.retire(j, out)
			s.learnFrom(now, j)
			continue
		}
		if j.attendsToAll() {
			s.foresee(now, j)
		}
		s.setTimer(now, j)
	}
	s.dirty = reuse.Emptied(s.dirty)
	if len(s.journal) > 0 {
		out.Entries, s.journal = append(out.Entries, s.journal...), reuse.Emptied(s.journal)
	}
	for _, b := range s.open {
		if b.assortment != nil && b.reopened {
			s.reopen(now, b, out)
		}
	}
	s.watchBacklogs(now)
	s.watchUsage(now)
}

func (s *Scheduler) solicit(now proto.Time, g *group, out *Outbox) {
	switch {
	case s.leftToCentral(g):
		s.demand(now, g, out)
	case s.policy.Pooled:
		s.withdraw(now, g, out)
		s.firstRound(now, g, out)
	default:
		s.reserveFor(g, out)
	}
}

func (s *Scheduler) setTimer(now proto.Time, j *Job) {
	wake := min(j.deadline(), j.relaxAt, j.fence.fallsAt(), s.urgentAt(j), s.stragglesAt(j))
	if j.mayResite() {
		wake = min(wake, j.resiteAt)
	}
	if j.aside != nil && j.Counts.Pending > 0 {
		wake = min(wake, j.aside.until)
	}
	wake = min(wake, earliestTimer(j.closeGroups()))
	if j.breadth != nil {
		j.endEvent(now)
		wake = min(wake, j.breadth.passAt)
	}
	if s.policy.Pooled {
		wake = min(wake, s.classifier.provesLongAt(j))
	}
	switch {
	case wake == proto.Never:
		s.timers.Remove(j)
	case wake != j.wake || !j.timer.Queued():
		j.wake = wake
		s.timers.Set(j)
	}
}

func earliestTimer(groups []*group) proto.Time {
	wake := proto.Never
	for _, g := range groups {
		if g.ready == 0 {
			g.nextRound = proto.Never
		}
		wake = min(wake, g.nextRound, g.starvesAt)
	}
	return wake
}
