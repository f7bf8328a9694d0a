package workload

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

const maxSpeedup = 1e12

// SpedUp is the jobs with their arrivals divided by a factor. Their tasks take as long as before.
func SpedUp(jobs []Job, factor float64) ([]Job, error) {
	if !(factor > 0 && factor <= maxSpeedup) || float64(jobs[len(jobs)-1].Due)/factor > float64(MaxTime) {
		return nil, job.Errorf(job.Invalid, "speedup: it must be above 0 and at most 1e12, and leave the arrivals within 100 years; 2 halves their gaps")
	}
	jobs = slices.Clone(jobs)
	for i := range jobs {
		jobs[i].Due = time.Duration(float64(jobs[i].Due) / factor)
	}
	return jobs, nil
}

// Scaled is the jobs with all their times divided by a factor, which leaves their load as it was.
func Scaled(jobs []Job, factor float64) ([]Job, error) {
	jobs, err := SpedUp(jobs, factor)
	scale := func(d time.Duration) time.Duration {
		return time.Duration(min(float64(d)/factor, float64(job.MaxDuration)))
	}
	for i := range jobs {
		j := &jobs[i]
		j.Stated, j.Tasks = scale(j.Stated), slices.Clone(j.Tasks)
		for t, length := range j.Tasks {
			j.Tasks[t] = scale(length)
		}
	}
	return jobs, err
}

// SpeedupFor finds a factor at which the tasks, if none waited, would at their peak hold a fraction
// of the resource that they want most. Capacity includes the slots.
func SpeedupFor(jobs []Job, capacity job.Resources, load float64) (float64, error) {
	if slices.ContainsFunc(jobs, func(j Job) bool { return j.After != nil }) {
		return 0, job.Errorf(job.Invalid, "load: a workflow is one job, so it has no arrivals to compress; choose the workers instead")
	}
	low, high := max(1/maxSpeedup, float64(jobs[len(jobs)-1].Due)/float64(MaxTime)*2), maxSpeedup
	if least, most := peak(jobs, capacity, low), peak(jobs, capacity, high); !(least <= load && load <= most) {
		return 0, job.Errorf(job.Invalid, "load: on these workers this trace can peak at from %.3g to %.3g; choose a load between, or other workers", least, most)
	}
	for high > low*1.001 {
		if middle := math.Sqrt(low * high); peak(jobs, capacity, middle) < load {
			low = middle
		} else {
			high = middle
		}
	}
	return high, nil
}

func peak(jobs []Job, capacity job.Resources, speedup float64) (highest float64) {
	type change struct {
		at    float64
		tasks int
		job   *Job
	}
	var changes []change
	for i := range jobs {
		j := &jobs[i]
		due := float64(j.Due) / speedup
		changes = append(changes, change{due, len(j.Tasks), j})
		for _, length := range j.Tasks {
			changes = append(changes, change{due + float64(max(1, length)), -1, j})
		}
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.tasks, b.tasks)) })
	for _, all := range capacity {
		held := 0.0
		for _, c := range changes {
			held += float64(c.tasks) * float64(c.job.Holds(all.Name))
			highest = max(highest, held/float64(all.Count))
		}
	}
	return highest
}
