package node

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/stats"
	"github.com/harrier-sched/harrier/internal/wire"
)

// The events that a scheduler counts, besides what ends.
const (
	probesSent = iota
	probesRefused
	tasksHandedBack
	attemptsRetried
	attemptsLost
	workersLost
	schedulerEvents
)

// refusalCodes are the reasons for which a scheduler refuses a job.
var refusalCodes = [...]job.Code{job.Invalid, job.TooLarge, job.Unschedulable, job.Overloaded, job.Unavailable}

// eventCounts only ever rise.
type eventCounts struct {
	events   [schedulerEvents]uint64
	refusals [len(refusalCodes)]uint64
}

func (c *eventCounts) add(other *eventCounts) {
	for i, n := range other.events {
		c.events[i] += n
	}
	for i, n := range other.refusals {
		c.refusals[i] += n
	}
}

// schedulerTally is guarded by the driver's lock, so that a task costs it only plain additions.
type schedulerTally struct {
	eventCounts
	ended stats.Recorder
	log   attemptLog
}

// countEffects counts what is in the outbox.
func (s *Scheduler) countEffects(now proto.Time) {
	for i := range s.out.Sends {
		if _, ok := s.out.Sends[i].Message.(*proto.Probe); ok {
			s.tally.events[probesSent]++
		}
	}
	for i := range s.out.Mishaps {
		s.countMishap(now, &s.out.Mishaps[i])
	}
	if len(s.out.Results)+len(s.out.Ended) == 0 {
		return
	}
	if debugging(s.log) {
		s.logEnds()
	}
	counts := s.tally.ended.At(now)
	for i := range s.out.Results {
		d := &s.out.Results[i]
		c, r := &counts[d.Job.Class], &d.Result
		if c.Tasks[r.State]++; r.Boot != 0 {
			c.Queued.Observe(r.Queued)
			c.Ran.Observe(r.Ran)
		}
	}
	for _, j := range s.out.Ended {
		c := &counts[j.Class]
		if c.Jobs[j.State]++; j.State != job.Cancelled {
			c.Elapsed.Observe(max(0, now-j.Tag.(*record).submitted))
		}
	}
}

func (s *Scheduler) countMishap(now proto.Time, b *owner.Mishap) {
	if b.Lost {
		s.tally.events[attemptsLost]++
		s.tally.log.warn(s.log, now, "lost an attempt with its worker", attemptFields(s.id, b.Attempt, zap.String("worker", b.Worker))...)
		return
	}
	s.tally.events[attemptsRetried]++
	if debugging(s.log) {
		s.log.Debug("an attempt failed, and is retried", attemptFields(s.id, b.Attempt, zap.String("worker", b.Worker), faultFields(b.Fault))...)
	}
}

// logEnds uses the debug level even for a task that fails, which is its owner's business and not the cluster's.
func (s *Scheduler) logEnds() {
	for _, d := range s.out.Results {
		r := &d.Result
		s.log.Debug("a task ended", attemptFields(s.id, proto.AttemptID{Job: d.Job.ID, Index: r.Index, Number: r.Attempt},
			zap.Stringer("state", r.State), zap.String("worker", r.Worker), faultFields(r.Fault))...)
	}
	for _, j := range s.out.Ended {
		s.log.Debug("a job ended", zap.String("job", s.store.prefix.ID(j.ID)), zap.String("name", j.Spec.Name), zap.Stringer("state", j.State))
	}
}

// countMessage counts what another daemon says.
func (t *schedulerTally) countMessage(m wire.Message) {
	switch m := m.(type) {
	case *proto.Report:
		t.events[tasksHandedBack] += uint64(len(m.Returned))
	case *proto.Refusal:
		t.events[probesRefused]++
	}
}

func (t *schedulerTally) countRefusal(err *job.Error) {
	for i, code := range refusalCodes {
		if code == err.Code {
			t.refusals[i]++
		}
	}
}

// dropLeader keeps the counts of the durable jobs' owner, which would otherwise fall at the end of its term.
func (s *Scheduler) dropLeader(proto.Time) {
	if leader := s.leader; leader != nil {
		leader.step(func(proto.Time) {
			s.tally.add(&leader.tally.eventCounts)
			s.tally.ended.Absorb(&leader.tally.ended)
		})
	}
	s.leader = nil
}

// eachOwner visits this scheduler, whose lock is held, and then under its own the owner of the durable jobs.
func (s *Scheduler) eachOwner(now proto.Time, visit func(proto.Time, *Scheduler)) {
	visit(now, s)
	if leader := s.leader; leader != nil {
		leader.step(func(now proto.Time) { visit(now, leader) })
	}
}

// load is the unfinished jobs and their tasks, by class.
type load [hybrid.Long + 1]struct{ jobs, pending, running int }

func (l *load) add(owner *Scheduler) {
	for j := range owner.core.Unfinished() {
		c := &l[j.Class]
		c.jobs, c.pending, c.running = c.jobs+1, c.pending+j.Counts.Pending, c.running+j.Counts.Running
	}
}

// reportStats answers with this daemon's load and its last seconds.
func (s *Scheduler) reportStats(now proto.Time, seconds int) *wire.Reply {
	report, wall := &stats.Report{Schedulers: 1}, time.Now()
	var all load
	s.eachOwner(now, func(now proto.Time, owner *Scheduler) {
		all.add(owner)
		report.Samples = append(report.Samples, owner.tally.ended.Since(now, wall, time.Duration(seconds)*time.Second)...)
	})
	for _, c := range all {
		report.Jobs, report.Pending, report.Running = report.Jobs+c.jobs, report.Pending+c.pending, report.Running+c.running
	}
	// A scheduler that has restarted may still be listed at its address, and must be counted once.
	others := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(s.others))), func(addr string) bool { return addr == s.addr })
	return &wire.Reply{Ask: others, Stats: report}
}
