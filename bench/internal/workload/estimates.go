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
// exact, none, stated or noisy:F.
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
		factor, noisy := strings.CutPrefix(mode, "noisy:")
		noise, _ = strconv.ParseFloat(factor, 64)
		if valid := noisy && noise >= 1 && noise <= maxNoise; !valid {
			return nil, job.Errorf(job.Invalid,
				"estimates: %q is unknown; choose exact, none, stated, or noisy:F with a factor from 1 to a million, like noisy:4", mode)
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
