package workload

import (
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

const maxNoise = 1e6

// Estimates is the task time that each job is submitted with, or zero for none. The mode is
// exact, none, stated, noisy:F, off:F or each:F. The last also sets the jobs' own Estimates.
func Estimates(jobs []Job, mode string, seed uint64) ([]time.Duration, error) {
	estimates := make([]time.Duration, len(jobs))
	noise := 1.0
	switch mode {
	case "none":
		return estimates, nil
	case "stated":
		for i := range jobs {
			estimates[i] = jobs[i].Stated
		}
		return estimates, nil
	case "exact":
	default:
		if strings.HasPrefix(mode, "off:") || strings.HasPrefix(mode, "each:") {
			return estimatesWithin(jobs, mode, seed)
		}
		factor, noisy := strings.CutPrefix(mode, "noisy:")
		noise, _ = strconv.ParseFloat(factor, 64)
		if valid := noisy && noise >= 1 && noise <= maxNoise; !valid {
			return nil, job.Errorf(job.Invalid,
				"estimates: %q is unknown; choose exact, none, stated, off:0.3, each:0.3, or noisy:F with a factor from 1 to a million, like noisy:4", mode)
		}
	}
	rng := rand.New(rand.NewPCG(seed, estimateStream))
	for i := range jobs {
		// The logarithm is uniform, so too high and too low are equally likely.
		seconds := jobs[i].Mean().Seconds() * math.Pow(noise, 2*rng.Float64()-1)
		estimates[i] = max(1, fromSeconds(min(seconds, job.MaxDuration.Seconds())))
	}
	return estimates, nil
}

// estimatesWithin puts each job's estimate, or each task's, off by up to a fraction either way.
func estimatesWithin(jobs []Job, mode string, seed uint64) ([]time.Duration, error) {
	kind, text, _ := strings.Cut(mode, ":")
	most, err := strconv.ParseFloat(text, 64)
	if err != nil || !(most >= 0 && most < 1) {
		return nil, job.Errorf(job.Invalid, "estimates: %q needs a fraction from 0 to under 1; %s:0.3 is off by up to 30%%", mode, kind)
	}
	rng := rand.New(rand.NewPCG(seed, estimateStream))
	guess := func(length time.Duration) time.Duration {
		return max(1, fromSeconds(min(length.Seconds()*(1+most*(2*rng.Float64()-1)), job.MaxDuration.Seconds())))
	}
	estimates := make([]time.Duration, len(jobs))
	for i := range jobs {
		j := &jobs[i]
		if estimates[i] = guess(j.Mean()); kind == "each" {
			j.Estimates = make([]time.Duration, len(j.Tasks))
			for task, length := range j.Tasks {
				j.Estimates[task] = guess(length)
			}
		}
	}
	return estimates, nil
}
