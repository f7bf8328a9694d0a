package simcmd

import (
	"strings"

	"github.com/harrier-sched/harrier/bench"
	"github.com/harrier-sched/harrier/internal/job"
)

// workloadFlags describe the jobs, for a simulated cluster or a real one.
type workloadFlags struct {
	Trace        string   `group:"Workload" placeholder:"FILE" help:"Replay a trace: .swf, a WfFormat workflow (.json), a list of pods (.csv, simulated only), or else the .tr format; each may end in .gz."`
	Jobs         int      `group:"Workload" placeholder:"N" help:"Generate so many jobs, with Poisson arrivals."`
	Tasks        *int     `group:"Workload" placeholder:"10" help:"Tasks in each generated job."`
	Duration     *string  `group:"Workload" placeholder:"100ms" help:"Time of a task; exp:100ms draws one time for each job."`
	LongFraction float64  `group:"Workload" placeholder:"F" help:"Fraction of the generated jobs whose tasks take --long-duration instead."`
	LongDuration *string  `group:"Workload" placeholder:"DURATION" help:"Time of a task of those jobs."`
	Load         *float64 `group:"Workload" placeholder:"0.8" help:"Fraction of the slots that the generated jobs keep busy. For a simulated trace: the peak demand for its busiest resource, which sets --speedup."`
	Seed         uint64   `group:"Workload" default:"1" help:"One seed gives the same jobs and arrivals, and in a simulation the same output."`
}

// shapesJobs reports whether any flag says what generated jobs are like.
func (f *workloadFlags) shapesJobs() bool {
	return f.Tasks != nil || f.Duration != nil || f.LongFraction != 0 || f.LongDuration != nil
}

func (f *workloadFlags) synthetic(slots int) (cfg bench.SyntheticConfig, err error) {
	text, exponential := strings.CutPrefix(valueOr(f.Duration, "100ms"), "exp:")
	cfg = bench.SyntheticConfig{
		Jobs: f.Jobs, Tasks: valueOr(f.Tasks, 10), Exponential: exponential, LongFraction: f.LongFraction,
		Load: valueOr(f.Load, 0.8), Slots: slots, Seed: f.Seed,
	}
	if cfg.Duration, err = positive("--duration", text); err == nil && f.LongDuration != nil {
		cfg.LongDuration, err = positive("--long-duration", *f.LongDuration)
	}
	return cfg, err
}

func invalid(format string, args ...any) error { return job.Errorf(job.Invalid, format, args...) }
