package sim

import (
	"slices"
	"strconv"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// This file is the referee's checks of files and values.

// makeValue gives other bytes each time for half of the tasks.
func (d *dossier) makeValue(index int) job.Blob {
	h := &d.tasks[index]
	blob := blobOf("value %d of %d/%d", h.starts*(index%2), d.number, index)
	h.values = append(h.values, blob)
	return blob
}

func (d *dossier) checkValue(id string, blob job.Blob) {
	if index, _ := strconv.Atoi(id); !slices.Contains(d.tasks[index].values, blob) {
		d.referee.fail("a task of job %d has read a value that task %d never made", d.number, index)
	}
}

func (d *dossier) noteLocated(x *execution, answer *proto.Located) {
	if answer.Problem != "" {
		x.worker.net.note("task %d of job %d cannot have a value: %s", x.attempt.ID.Index, d.number, answer.Problem)
	}
}

// noteKill excuses an attempt that was stopped before it had its inputs.
func (d *dossier) noteKill(x *execution) {
	if x.state == gathering && !x.attempt.Restarted() {
		d.tasks[x.attempt.ID.Index].excused++
	}
}

func (d *dossier) noteGivenBack(*execution) { d.referee.roomless++ }

// mayLackInputs reports whether the job has forbidden making a value again, or that may have failed.
func (d *dossier) mayLackInputs() bool {
	return d.spec.AtMostOnce || d.spec.HaltAfter > 0 || d.quirks.failures != nil || d.quirks.killers != nil || d.referee.injected["corrupt_transfers"] > 0
}

// checkShelves is for when every job has ended, and all that was on its way has arrived.
func (r *referee) checkShelves(h *hosts) {
	for _, w := range h.workers {
		for p := range w.shelf.pins {
			for _, o := range h.owners {
				if w.alive() && o.alive() && o.peer.ID == p.job.Owner && !slices.Contains(slices.Collect(o.core.UnfinishedIDs()), p.job.Job) {
					r.fail("%s still pins a value of task %d of job %v", w.name, p.index, p.job)
				}
			}
		}
	}
}
