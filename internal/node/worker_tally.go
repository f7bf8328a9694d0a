package node

import (
	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/job"
)

// workerTally is guarded by the driver's lock, so that a task costs it only plain additions.
type workerTally struct {
	attempts   [job.TimedOut + 1]uint64 // that have ended, by state
	busyMicros int64                    // of all slots
	probes     uint64
	log        attemptLog
}

// countAttempt must come before the core hears of the end, which frees the attempt for reuse.
func (w *Worker) countAttempt(now proto.Time, a *worker.Attempt, outcome *proto.Outcome) {
	state := a.Ending(outcome.State)
	w.tally.attempts[state]++
	w.tally.busyMicros += outcome.Ran.Microseconds() * int64(a.Slots())
	switch fault := outcome.Fault; {
	case fault != nil && fault.Code == job.FaultPanic:
		w.tally.log.warn(w.log, now, "a function panicked", attemptFields(a.Owner, a.ID, zap.String("func", a.Task.Func), zap.String("error", fault.Message))...)
	case debugging(w.log):
		w.log.Debug("an attempt ended", attemptFields(a.Owner, a.ID, zap.Stringer("state", state), zap.Duration("ran", outcome.Ran))...)
	}
}
