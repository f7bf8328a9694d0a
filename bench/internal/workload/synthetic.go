package workload

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// Synthetic describes jobs of equal size that arrive as a Poisson process.
type Synthetic struct {
	Jobs         int
	Tasks        int
	Duration     time.Duration
	Exponential  bool
	LongFraction float64
	LongDuration time.Duration
	Load         float64
	Slots        int
	Seed         uint64
	Tenants      map[string]int
}

// Gap is the mean time between arrivals, in seconds.
func (s Synthetic) Gap() float64 {
	mean := (1-s.LongFraction)*s.Duration.Seconds() + s.LongFraction*s.LongDuration.Seconds()
	return float64(s.Tasks) * mean / (s.Load * float64(s.Slots))
}

// Generate draws the jobs.
func (s Synthetic) Generate() ([]Job, error) {
	gap := s.Gap()
	switch {
	case s.Jobs < 1:
		return nil, job.Errorf(job.Invalid, "jobs: it must be at least 1")
	case s.Tasks < 1 || s.Tasks > job.MaxTasks:
		return nil, job.Errorf(job.Invalid, "tasks: it must be between 1 and %d", job.MaxTasks)
	case s.Jobs > MaxTasks/s.Tasks:
		return nil, job.Errorf(job.Invalid, "jobs: a workload holds at most %d tasks in all; ask for fewer", MaxTasks)
	case s.Duration <= 0 || s.Duration > job.MaxDuration:
		return nil, job.Errorf(job.Invalid, "duration: it must be above 0 and at most a year")
	case !(s.LongFraction >= 0 && s.LongFraction < 1):
		return nil, job.Errorf(job.Invalid, "long fraction: it must be at least 0 and under 1; 0.05 makes one job in twenty long")
	case (s.LongFraction > 0) != (s.LongDuration != 0) || s.LongDuration < 0 || s.LongDuration > job.MaxDuration:
		return nil, job.Errorf(job.Invalid, "long duration: it goes with a fraction of long jobs, and must be above 0 and at most a year")
	case s.Slots < 1:
		return nil, job.Errorf(job.Invalid, "load: it is a fraction of the cluster's slots, so workers and slots must be at least 1")
	case !(s.Load > 0):
		return nil, job.Errorf(job.Invalid, "load: it must be above 0; 0.8 keeps 80%% of the slots busy")
	case gap*float64(s.Jobs) > MaxTime.Seconds()/40:
		// No exponential draw is 40 times its mean, so this rules out overflow.
		return nil, job.Errorf(job.Invalid, "load: the arrivals would span years; raise it, or ask for fewer jobs")
	}

	rng := rand.New(rand.NewPCG(s.Seed, syntheticStream))
	if len(s.Tenants) == 0 {
		return s.draw(rng, gap, ""), nil
	}
	var jobs []Job
	for _, name := range slices.Sorted(maps.Keys(s.Tenants)) {
		own, split := s, s.Tenants[name]
		switch {
		case name == "" || len(name) > job.MaxShortName:
			return nil, job.Errorf(job.Invalid, "tenants: a name must have from 1 to %d bytes", job.MaxShortName)
		case s.Jobs < len(s.Tenants):
			return nil, job.Errorf(job.Invalid, "jobs: it must be at least 1 for each tenant")
		case split < 1 || s.Tasks%split != 0:
			return nil, job.Errorf(job.Invalid, "tenants: %s cannot split a job of %d tasks into %d equal ones; choose a divisor", name, s.Tasks, split)
		}
		own.Jobs, own.Tasks = s.Jobs/len(s.Tenants)*split, s.Tasks/split
		jobs = append(jobs, own.draw(rng, gap*float64(len(s.Tenants))/float64(split), name)...)
	}
	slices.SortStableFunc(jobs, func(a, b Job) int { return cmp.Compare(a.Due, b.Due) })
	return jobs, nil
}

func (s Synthetic) draw(rng *rand.Rand, gap float64, tenant string) []Job {
	jobs := make([]Job, s.Jobs)
	var due time.Duration
	for i := range jobs {
		each := s.Duration
		if s.LongFraction > 0 && rng.Float64() < s.LongFraction {
			each = s.LongDuration
		}
		if s.Exponential {
			each = min(fromSeconds(rng.ExpFloat64()*each.Seconds()), job.MaxDuration)
		}
		jobs[i] = Job{Due: due, Tenant: tenant, Tasks: slices.Repeat([]time.Duration{each}, s.Tasks)}
		due += fromSeconds(rng.ExpFloat64() * gap)
	}
	return jobs
}

// One seed feeds separate streams, so that changing the estimates leaves the jobs as they were.
const (
	syntheticStream = iota + 1
	estimateStream
)
