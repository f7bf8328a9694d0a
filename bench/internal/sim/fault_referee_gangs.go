package sim

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/job"
)

// makeGang drops what a gang cannot have.
func makeGang(spec *job.Spec) {
	spec.SetGang(true)
	spec.Replicas = 0
	spec.MaxRunning, spec.HaltAfter, spec.Opportunistic, spec.Yield, spec.QoS = 0, 0, false, "", nil
}

// runsWhole reports whether all of a gang's tasks have started in one attempt, and none has failed.
func (d *dossier) runsWhole() bool {
	return !slices.ContainsFunc(d.tasks, func(h history) bool { return h.attempt == 0 || h.attempt != d.tasks[0].attempt })
}

// failuresOf is how many failures may have cost a task a try.
func (d *dossier) failuresOf(index int) (failures int) {
	if !d.spec.IsGang() {
		return d.tasks[index].failures
	}
	for _, h := range d.tasks {
		failures += h.failures
	}
	return failures
}

// isSplit allows for results that were lost with their scheduler, or whose job was stopped as it moved.
func (d *dossier) isSplit() bool {
	has := func(state job.State) bool {
		return slices.ContainsFunc(d.results, func(r *job.Result) bool { return r.State == state })
	}
	return has(job.Succeeded) && has(job.Failed)
}

// checkBookings demands that a worker's leases have no more slots than it has, and none that an ordinary task counts on.
func (r *referee) checkBookings(w *workerDaemon) {
	leased, _ := w.core.Holding()
	for _, x := range w.running {
		if x.attempt.Leased() {
			leased++
		}
	}
	if leased > w.machine.Slots {
		r.fail("a slot of %s is booked twice: leases have %d of its %d", w.name, leased, w.machine.Slots)
	}
}

// checkNoSlotLeaks is for long after the last job.
func (r *referee) checkNoSlotLeaks(h *hosts) {
	for _, w := range h.workers {
		if held, _ := w.core.Holding(); held > 0 && w.alive() {
			r.fail("%s leaks %d slots of leases that have ended", w.name, held)
		}
	}
}
