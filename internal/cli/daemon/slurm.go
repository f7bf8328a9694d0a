package daemon

import (
	"cmp"
	"context"
	"maps"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/worker"
	"github.com/harrier-sched/harrier/internal/slurm"
)

// fitToSlurm gives a worker in a Slurm job what that job has, where its flags do not say.
func fitToSlurm(config *worker.Config) {
	enclosing, found := slurm.Enclosing()
	if !found {
		return
	}
	labels := map[string]string{slurm.JobLabel: enclosing.ID}
	maps.Copy(labels, config.Labels)
	config.Labels, config.Slots = labels, cmp.Or(config.Slots, enclosing.CPUs)
	for name, amount := range map[string]float64{job.CPU: float64(enclosing.CPUs), job.Memory: float64(enclosing.Memory)} {
		if _, given := config.Resources[name]; !given && amount > 0 {
			config.Resources[name] = amount
		}
	}
}

// leaveBy is the earlier of the flag's limit and Slurm's, or the zero time.
func leaveBy(ctx context.Context, begun time.Time, limit *time.Duration, log *zap.Logger) (end time.Time) {
	if limit != nil && *limit == 0 {
		return end
	}
	if limit != nil {
		end = begun.Add(*limit)
	}
	enclosing, found := slurm.Enclosing()
	if !found {
		return end
	}
	left, err := enclosing.TimeLeft(ctx)
	if err != nil {
		log.Warn("cannot tell when the Slurm job ends, so only --time-limit counts", zap.Error(err))
	}
	if ends := time.Now().Add(left); left > 0 && (end.IsZero() || ends.Before(end)) {
		return ends
	}
	return end
}
