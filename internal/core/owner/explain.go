package owner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
	"github.com/harrier-sched/harrier/internal/job"
)

// explain says why each of a job's waiting tasks waits.
func explain(f *fleet.Fleet, j *Job) (all []job.Waiting) {
	const maxReasons = 100
	blocked, resting := len(j.groups.all), len(j.groups.all)+1 // their places, after those of the groups
	byGroup := make([]job.Waiting, resting+1)
	for index, a := range j.tasks.Attempts() {
		w := &byGroup[a.Group()]
		switch a.State() {
		case task.Blocked:
			w = &byGroup[blocked]
		case task.Resting:
			w = &byGroup[resting]
		case task.Waiting:
		default:
			continue
		}
		w.Tasks++
		if len(w.Indexes) < job.MaxShown {
			w.Indexes = append(w.Indexes, index)
		}
	}
	for i, w := range byGroup {
		if w.Tasks == 0 {
			continue
		}
		w.Reason, w.Message = job.WaitAfter, "tasks that they come after have not ended"
		if j.tasks.Remakes() > 0 {
			w.Message += ", or are making lost values again"
		}
		switch {
		case j.lease != nil && i == blocked:
			j.explainLease(&w)
		case i < len(j.groups.all):
			w.Reason, w.Message, w.Workers = whyWaits(f, j.groups.all[i])
		case i == resting:
			w.Reason, w.Message = whyRests(j)
		}
		// Past a limit, groups that wait for one reason are counted with the first such.
		at := slices.IndexFunc(all, func(other job.Waiting) bool {
			return other.Reason == w.Reason && (len(all) >= maxReasons || slices.Equal(other.Workers, w.Workers))
		})
		if at < 0 {
			all = append(all, w)
			continue
		}
		indexes := slices.Sorted(slices.Values(append(all[at].Indexes, w.Indexes...)))
		all[at].Tasks, all[at].Indexes = all[at].Tasks+w.Tasks, indexes[:min(len(indexes), job.MaxShown)]
	}
	if l := j.lease; l != nil && l.phase < granted && len(all) == 0 {
		all = []job.Waiting{{Tasks: l.size}}
		j.explainLease(&all[0])
	}
	if j.lease != nil && len(all) > 0 && all[0].Reason == job.WaitNoWorker {
		explainTooFew(f, j, &all[0])
	}
	for i := range all {
		for _, index := range all[i].Indexes {
			all[i].IDs = append(all[i].IDs, j.tasks.Task(index).ID)
		}
	}
	return all
}

func whyWaits(f *fleet.Fleet, g *group) (reason, message string, workers []job.Tally) {
	j := g.job
	switch {
	case j.Paused:
		return job.WaitPaused, "too many of the job's results are unread, so read them; or it is being handed over to another scheduler", nil
	case j.fence != nil:
		return job.WaitPaused, "the job has moved here, and the attempts that it left behind have yet to stop", nil
	case j.headroom() == 0 && j.runningLimit() != j.Spec.MaxRunning:
		return job.WaitBusy, fmt.Sprintf("the job runs %d tasks beside long ones, and the last slots that are lent are kept for other jobs", j.Counts.Running), nil
	case j.headroom() == 0 && j.held.stopping > 0:
		return job.WaitMaxRunning, fmt.Sprintf("the job is at its max_running of %d, with %d that were cancelled or timed out and have not stopped", j.Spec.MaxRunning, j.held.stopping), nil
	case j.headroom() == 0:
		return job.WaitMaxRunning, fmt.Sprintf("the job runs its max_running of %d tasks", j.Spec.MaxRunning), nil
	case g.Allowance() == 0:
		return job.WaitTenantCap, fmt.Sprintf("the tenant holds its cap of %g of the cluster", j.held.tenant.Cap()), nil
	}
	need := g.Pool().Need
	if j.Spec.Together.Label != "" && !j.affinity.sited {
		need = hardNeed(&j.Spec, g.need)
	}
	workers = tally(f, func(v *fleet.Worker) (string, string) { return whyNot(f, g, v, &need) })
	lends := slices.ContainsFunc(f.Workers(), (*fleet.Worker).HasHosts)
	unlent := g.Kind().Amounts().With(job.CPU, 0)
	has := func(reason string) bool {
		return slices.ContainsFunc(workers, func(t job.Tally) bool { return t.Reason == reason })
	}
	switch {
	case has(job.WorkerNotPreferred), j.Spec.Together.Soft && !j.affinity.relaxed && g.Pool().Workers() > 0:
		return job.WaitPrefer, "the workers that they prefer are busy, and prefer_wait has not passed", workers
	case g.Pool().Workers() == 0 && has(job.WorkerBusy):
		return job.WaitNoWorker, fmt.Sprintf("no one value of %q has workers for all of the job's tasks", j.Spec.Together.Label), workers
	case has(job.WorkerBusy) && g.need.Seclusion > 0:
		return job.WaitBusy, fmt.Sprintf("workers have died under them, so each waits for a worker that is empty or has started nothing for %v", g.need.Seclusion), workers
	case has(job.WorkerBusy) && j.Spec.Opportunistic:
		return job.WaitBusy, "the job is opportunistic, and other work leaves no room", workers
	case has(job.WorkerBusy) && j.Spec.Depth > 0:
		return job.WaitBusy, "the workers are busy, and the tasks that wait for a job have lent their slots already, or hold resources that these need", workers
	case has(job.WorkerBusy) && len(unlent) > 0:
		return job.WaitBusy, fmt.Sprintf("no worker has both a slot and %s free; other tasks, leases and actors keep theirs until they end", unlent.InWords()), workers
	case has(job.WorkerBusy) && g.Bids():
		return job.WaitBusy, "work of a lower priority has given up all that its yield allows, and the last slots that are lent are kept for quick jobs", workers
	case has(job.WorkerBusy) && g.demand.reading.listed:
		return job.WaitBusy, "the workers near their data are busy, and the central expects no other to end them sooner", nil
	case has(job.WorkerBusy) && g.demand.plannedEnd != 0:
		return job.WaitBusy, "the workers that the central has planned them for are busy; others may be too slow or too dear", workers
	case has(job.WorkerBusy) && lends && j.lane == proto.PilotLane:
		return job.WaitBusy, "nothing like the job has been seen to be short, and the slots that are lent for a trial are taken, or too few for its tasks", workers
	case has(job.WorkerBusy) && lends && j.lane == proto.UnprovenLane:
		return job.WaitBusy, "no slot is lent to the job until one of its tasks, or of a job like it, has been seen to be short", workers
	case has(job.WorkerBusy) && lends && j.lane == proto.StatedLane:
		return job.WaitBusy, "the workers are busy, and the last slots that they could lend are kept for jobs that have been seen to be quick", workers
	case has(job.WorkerBusy) && !lends && j.lane != proto.LongLane && f.LendingSlots() > 0 && f.LongSlots() == f.Slots():
		return job.WaitBusy, "long tasks hold every slot, and lend none: their jobs have yield never, their workers do not lend, or memory is short", workers
	case has(job.WorkerBusy):
		return job.WaitBusy, "the workers that could run them are busy with work that came first or ranks higher", workers
	case has(job.WorkerSpread):
		return job.WaitSpread, fmt.Sprintf("the job already runs a task at each value of %q", j.Spec.Spread.Label), workers
	case has(job.WorkerReserved):
		return job.WaitBusy, "they fit only slots that are kept for short tasks, and may borrow one at a time", workers
	}
	reason, message = whyNoneTakes(f, g, has(job.WorkerLeavesSoon))
	return reason, message, workers
}

func whyNot(f *fleet.Fleet, g *group, v *fleet.Worker, need *proto.Need) (reason, detail string) {
	reason, detail = v.Info.Refuses(need)
	switch {
	case reason != "":
		return reason, detail
	case !f.InTime(v, need):
		return job.WorkerLeavesSoon, need.Lasts.String()
	case v.Draining():
		return job.WorkerDraining, ""
	case v.Overdue():
		return job.WorkerSilent, ""
	case !g.Own().Allows(v):
		return job.WorkerSpread, g.job.Spec.Spread.Label
	case v.SlotsFor(g.job.lane) < g.Kind().Width():
		return job.WorkerReserved, ""
	}
	return job.WorkerBusy, ""
}

// tally counts the workers by reason, the commonest first.
func tally(f *fleet.Fleet, why func(*fleet.Worker) (reason, detail string)) (all []job.Tally) {
	for _, v := range f.Workers() {
		reason, detail := why(v)
		at := slices.IndexFunc(all, func(t job.Tally) bool { return t.Reason == reason && t.Detail == detail })
		if at < 0 {
			at, all = len(all), append(all, job.Tally{Reason: reason, Detail: detail})
		}
		all[at].Workers++
	}
	slices.SortFunc(all, func(a, b job.Tally) int {
		return cmp.Or(b.Workers-a.Workers, cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Detail, b.Detail))
	})
	return all
}

// noWorkerFor explains why no worker meets the need of a task.
func noWorkerFor(f *fleet.Fleet, index int, need proto.Need) *job.Error {
	return job.Errorf(job.Unschedulable, "job: tasks[%d]: %s, or set wait_for_workers", index, whyNoWorker(f, need))
}

func whyNoWorker(f *fleet.Fleet, need proto.Need) string {
	var whys []string
	for _, t := range tally(f, func(v *fleet.Worker) (string, string) { return v.Info.Refuses(&need) }) {
		whys = append(whys, fmt.Sprintf("%d %s", t.Workers, t.Phrase()))
	}
	why := "the cluster has no workers; start one"
	if len(whys) > 0 {
		why = fmt.Sprintf("no worker could run it (%s); correct the job, start a worker that can", strings.Join(whys, ", "))
	}
	for _, p := range f.Providers() {
		reason, detail := p.Workers[0].Refuses(&need)
		about := "no worker for an opportunistic job"
		if reason != "" {
			about = "workers " + job.Tally{Reason: reason, Detail: detail}.Phrase()
		}
		why = fmt.Sprintf("the allocator %q starts %s, and %s", p.Name, about, why)
	}
	return why
}
