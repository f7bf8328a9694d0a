package owner

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/core/timing"
)

// alike has the jobs whose like has not been seen to end, in order of arrival. Only the first of each
// likeness may run a pilot, and the others learn from it.
type alike struct {
	queuer *queuer
	jobs   map[timing.Likeness][]*Job
}

func (a *alike) add(j *Job) {
	jobs := a.jobs[j.times.Likeness()]
	if len(jobs) == cap(jobs) { // those that have ended behind the first
		jobs = slices.DeleteFunc(jobs, func(other *Job) bool { return other.State.Ended() })
		jobs = slices.Grow(jobs, len(jobs))
	}
	a.jobs[j.times.Likeness()] = append(jobs, j)
}

func (a *alike) mayTry(j *Job) bool {
	jobs := a.jobs[j.times.Likeness()]
	return len(jobs) == 0 || jobs[0] == j
}

// tell passes on what a job's first finished task has shown.
func (a *alike) tell(measured *Job) {
	likeness := measured.times.Likeness()
	jobs := a.jobs[likeness]
	delete(a.jobs, likeness)
	measured.times.Remember()
	for _, j := range jobs {
		if j != measured && !j.State.Ended() {
			j.times.Recall()
			a.wake(j)
		}
	}
}

// leave gives the trial to the next job, if one has ended with nothing to show.
func (a *alike) leave(ended *Job) {
	likeness := ended.times.Likeness()
	if ended.times.Seen() || len(a.jobs[likeness]) == 0 || a.jobs[likeness][0] != ended {
		return
	}
	jobs := a.jobs[likeness]
	for len(jobs) > 0 && jobs[0].State.Ended() {
		jobs[0], jobs = nil, jobs[1:]
	}
	if len(jobs) == 0 {
		delete(a.jobs, likeness)
		return
	}
	a.jobs[likeness] = jobs
	a.wake(jobs[0])
}

func (a *alike) wake(j *Job) {
	j.groups.attendToAll()
	a.queuer.changed(j)
}
