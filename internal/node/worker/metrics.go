package worker

import (
	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core/proto"
	core "github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/wire"
)

// tally needs the lock, so that a task costs it only plain additions.
type tally struct {
	logger     *zap.Logger
	attempts   [job.TimedOut + 1]uint64 // that have ended, by state
	busyMicros int64                    // of all slots
	probes     uint64
	log        daemon.AttemptLog
}

func (t *tally) countMessage(m wire.Message) {
	if _, ok := m.(*proto.Probe); ok {
		t.probes++
	}
}

// countAttempt must come before the core hears of the end, which frees the attempt for reuse.
func (t *tally) countAttempt(now proto.Time, a *core.Attempt, outcome *proto.Outcome) {
	state := a.Ending(outcome.State)
	t.attempts[state]++
	t.busyMicros += outcome.Ran.Microseconds() * int64(a.Slots())
	switch fault := outcome.Fault; {
	case fault != nil && fault.Code == job.FaultPanic:
		t.log.Warn(t.logger, now, "a function panicked", daemon.AttemptFields(a.Owner, a.ID, zap.String("func", a.Task.Func), zap.String("error", fault.Message))...)
	case daemon.Debugging(t.logger):
		t.logger.Debug("an attempt ended", daemon.AttemptFields(a.Owner, a.ID, zap.Stringer("state", state), zap.Duration("ran", outcome.Ran))...)
	}
}

func (w *Worker) collect(m daemon.Scrape) {
	var self job.Worker
	var tally tally
	var reservations int
	w.Node.Read(func() { self, tally, reservations = w.describe(), w.tally, w.core.Reservations() })

	const slotsHelp, busyHelp = "The worker's slots. Reserved ones are kept from long tasks.", "The slots in use. A lent one counts once."
	m.Gauge("worker_slots", slotsHelp, float64(self.Slots-self.Reserved), "kind", "general")
	m.Gauge("worker_slots", slotsHelp, float64(self.Reserved), "kind", "reserved")
	short := min(self.Short(), self.Running) // a slot that is lent to a short task counts as short
	m.Gauge("worker_slots_busy", busyHelp, float64(short), "class", "short")
	m.Gauge("worker_slots_busy", busyHelp, float64(self.Running-short), "class", "long")
	m.Gauge("worker_slots_lent", "The slots that two tasks share.", float64(self.Lent))
	m.Gauge("worker_lends", "1 if the worker lends the slots of long tasks to short ones.", daemon.OneIf(self.Lends))
	m.Counter("worker_busy_seconds_total", "The slot time of the attempts that have ended. Both tasks in a lent slot count.", float64(tally.busyMicros)/1e6)
	m.Gauge("worker_reservations", "The reservations that wait for a slot.", float64(reservations))
	m.Counter("worker_probes_total", "Probes received.", float64(tally.probes))
	for state := job.Succeeded; state <= job.TimedOut; state++ {
		m.Counter("worker_attempts_total", "Attempts that have ended.", float64(tally.attempts[state]), "state", state.String())
	}
	w.supplies.collectMetrics(m)
	held := self.Held.Values()
	for name, amount := range self.Resources.Values() {
		m.Gauge("worker_resources", "What the worker has for tasks to hold. Memory is in bytes.", amount, "resource", name)
		m.Gauge("worker_resources_held", "What its tasks hold. Memory is in bytes.", held[name], "resource", name)
	}
}

func (s *supplies) collectMetrics(m daemon.Scrape) {
	var pinned int64
	var waiting int
	var givenBack uint64
	s.member.Node.Read(func() { pinned, waiting, givenBack = s.values.pinned, s.room.waiting, s.room.givenBack })

	const fetchedHelp = "The bytes of files, values and shared data that the worker has fetched, by the role of their source."
	m.Counter("worker_fetched_bytes_total", fetchedHelp, float64(s.courier.fromOwners.Load()), "from", "scheduler")
	m.Counter("worker_fetched_bytes_total", fetchedHelp, float64(s.courier.fromWorkers.Load()), "from", "worker")
	m.Counter("worker_returned_bytes_total", "The bytes of returned files that it has sent to schedulers.", float64(s.returns.bytes.Load()))
	m.Gauge("worker_value_bytes", "The bytes of the values that were made here, and are pinned for their jobs.", float64(pinned))
	m.Gauge("worker_waiting_for_room", "The attempts that wait because the store or its disk is full.", float64(waiting))
	m.Counter("worker_given_back_total", "The attempts that went back to their schedulers for that reason.", float64(givenBack))
}
