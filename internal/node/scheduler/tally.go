package scheduler

import (
	"go.uber.org/zap"

	core "github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/results"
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
	attemptsRestarted
	workersLost
	eventKinds
)

// refusalCodes are the reasons for which a scheduler refuses a job.
var refusalCodes = [...]job.Code{job.Invalid, job.TooLarge, job.Unschedulable, job.Overloaded, job.Unavailable}

// eventCounts only ever rise.
type eventCounts struct {
	events   [eventKinds]uint64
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

// tally needs the lock, so that a task costs it only plain additions.
type tally struct {
	node *daemon.Node
	eventCounts
	ended stats.Recorder
	log   daemon.AttemptLog
}

// countEffects counts what is in the outbox.
func (t *tally) countEffects(now proto.Time, out *core.Outbox) {
	for i := range out.Sends {
		if _, ok := out.Sends[i].Message.(*proto.Probe); ok {
			t.events[probesSent]++
		}
	}
	for i := range out.Mishaps {
		t.countMishap(now, &out.Mishaps[i])
	}
	if len(out.Results)+len(out.Ended) == 0 {
		return
	}
	if daemon.Debugging(t.node.Log) {
		t.logEnds(out)
	}
	counts := t.ended.At(now)
	for i := range out.Results {
		d := &out.Results[i]
		counts[d.Job.Class].CountTask(&d.Result)
	}
	for _, j := range out.Ended {
		counts[j.Class].CountJob(j.State, max(0, now-results.Of(j).Submitted()))
	}
}

func (t *tally) countMishap(now proto.Time, m *core.Mishap) {
	if m.Lost {
		t.events[attemptsLost]++
		message := "lost an attempt with its worker"
		if m.Roomless {
			message = "an attempt is given up, since its worker's store is full"
		}
		t.log.Warn(t.node.Log, now, message, daemon.AttemptFields(t.node.ID, m.Attempt, zap.String("worker", m.Worker))...)
		return
	}
	if m.Restarted {
		t.events[attemptsRestarted]++
		return
	}
	t.events[attemptsRetried]++
	if daemon.Debugging(t.node.Log) {
		t.node.Log.Debug("an attempt failed, and is retried", daemon.AttemptFields(t.node.ID, m.Attempt, zap.String("worker", m.Worker), faultFields(m.Fault))...)
	}
}

// logEnds uses the debug level even for a task that fails, which is its owner's business and not the cluster's.
func (t *tally) logEnds(out *core.Outbox) {
	for _, d := range out.Results {
		r := &d.Result
		t.node.Log.Debug("a task ended", daemon.AttemptFields(t.node.ID, proto.AttemptID{Job: d.Job.ID, Index: r.Index, Number: r.Attempt},
			zap.Stringer("state", r.State), zap.String("worker", r.Worker), faultFields(r.Fault))...)
	}
	for _, j := range out.Ended {
		t.node.Log.Debug("a job ended", zap.String("job", wire.PrefixOf(t.node.ID).ID(j.ID)), zap.String("name", j.Spec.Name), zap.Stringer("state", j.State))
	}
}

// countMessage counts what another daemon says.
func (t *tally) countMessage(m wire.Message) {
	switch m := m.(type) {
	case *proto.Report:
		t.events[tasksHandedBack] += uint64(len(m.Returned))
	case *proto.Refusal:
		t.events[probesRefused]++
	}
}

func (t *tally) countRefusal(err *job.Error) {
	for i, code := range refusalCodes {
		if code == err.Code {
			t.refusals[i]++
		}
	}
}

// absorb keeps the counts of the durable jobs' owner, which would otherwise fall at the end of its term.
func (t *tally) absorb(other *tally) {
	t.add(&other.eventCounts)
	t.ended.Absorb(&other.ended)
}

func (t *tally) countLostWorker() { t.events[workersLost]++ }

func faultFields(fault *job.Fault) zap.Field {
	if fault == nil {
		return zap.Skip()
	}
	return zap.Inline(zap.DictObject(zap.String("code", fault.Code), zap.String("error", fault.Message)))
}
