package node

import (
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

func (w *Worker) collect(m scrape) {
	var self job.Worker
	var tally workerTally
	var reservations int
	w.step(func(proto.Time) { self, tally, reservations = w.describe().Workers[0], w.tally, w.core.Reservations() })

	const slotsHelp, busyHelp = "The worker's slots. Reserved ones are kept from long tasks.", "The slots in use."
	m.gauge("worker_slots", slotsHelp, float64(self.Slots-self.Reserved), "kind", "general")
	m.gauge("worker_slots", slotsHelp, float64(self.Reserved), "kind", "reserved")
	m.gauge("worker_slots_busy", busyHelp, float64(self.Running-self.Long), "class", "short")
	m.gauge("worker_slots_busy", busyHelp, float64(self.Long), "class", "long")
	m.counter("worker_busy_seconds_total", "The slot time of the attempts that have ended.", float64(tally.busyMicros)/1e6)
	m.gauge("worker_reservations", "The reservations that wait for a slot.", float64(reservations))
	m.counter("worker_probes_total", "Probes received.", float64(tally.probes))
	for state := job.Succeeded; state <= job.TimedOut; state++ {
		m.counter("worker_attempts_total", "Attempts that have ended.", float64(tally.attempts[state]), "state", state.String())
	}
	held := self.Held.Values()
	for name, amount := range self.Resources.Values() {
		m.gauge("worker_resources", "What the worker has for tasks to hold. Memory is in bytes.", amount, "resource", name)
		m.gauge("worker_resources_held", "What its tasks hold. Memory is in bytes.", held[name], "resource", name)
	}
}
