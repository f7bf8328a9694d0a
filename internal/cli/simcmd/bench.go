package simcmd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/bench"
	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/cli/jobfile"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

const (
	defaultRun       = 10 * time.Second
	defaultSweepRate = 10
	// poolTasks is how many tasks are generated to be sent round and round, in a run that is limited by time.
	poolTasks = 500_000
)

// Bench holds the flags of "harrier bench", apart from those that reach a running cluster.
type Bench struct {
	workloadFlags
	Job       string   `group:"Workload" placeholder:"FILE" help:"Send this job again and again; JSON or YAML, as for harrier submit."`
	Speedup   *float64 `group:"Workload" placeholder:"X" help:"Divide a trace's arrivals, and its task times too, by X."`
	Estimates string   `group:"Workload" placeholder:"exact" help:"What schedulers are told of task times: exact, none, stated (by the trace) or noisy:4."`

	Rate       *float64 `group:"Sending" placeholder:"N" help:"Open loop: send N jobs a second, with Poisson arrivals."`
	Fixed      bool     `group:"Sending" help:"Leave even gaps between the jobs."`
	ClosedLoop *int     `group:"Sending" placeholder:"N" help:"Closed loop: N callers, each sending a job when its last has ended."`
	For        *string  `group:"Sending" placeholder:"10s" help:"Send for so long, warm-up included (default: 10s, unless --jobs or --trace sets the end)."`
	Sweep      bool     `group:"Sending" help:"Find the highest rate that meets --assert; each step lasts --for."`
	HTTP       bool     `group:"Sending" help:"Submit through the HTTP API, in place of the Go link."`

	Workers    *int     `group:"Without --addr, a cluster is started" placeholder:"4" help:"Number of workers."`
	Slots      *int     `group:"Without --addr, a cluster is started" placeholder:"4" help:"Slots of each worker."`
	Schedulers *int     `group:"Without --addr, a cluster is started" placeholder:"1" help:"Number of schedulers; they take the jobs in turn."`
	Policy     []string `group:"Without --addr, a cluster is started" placeholder:"harrier" help:"Policies to compare, each on a new cluster: harrier, sparrow, hawk, eagle."`
	Reserve    *float64 `group:"Without --addr, a cluster is started" placeholder:"FRACTION" help:"Fraction of the slots kept from long tasks (default: 0.1, and none where workers lend)."`
	Lend       *bool    `group:"Without --addr, a cluster is started" negatable:"" help:"Lend the slots of long tasks to short ones (default: yes, unless given --slots 1)."`

	Cutoff string   `group:"Output" default:"auto" help:"Mean task time from which a job is long, in the report and in a cluster that is started."`
	Assert []string `group:"Output" placeholder:"'all.p99<300ms'" help:"Exit with status 1 unless this holds; may be repeated."`
	outputFlags
}

// Help is the text under the summary.
func (*Bench) Help() string {
	return `It puts jobs to a real cluster, and prints their response times from when each was due.

Examples:

	harrier bench --duration exp:50ms --load 0.8 --for 5s --assert 'all.p99<1s'
	harrier bench --duration 0 --tasks 1 --closed-loop 1 --for 3s
	harrier bench --addr 127.0.0.1:7420 --job job.json --sweep --assert 'all.p99<300ms'`
}

// Measure loads the cluster that cfg names, of which slots gives the size, or else one of its own.
func (c *Bench) Measure(p *command.Process, cfg bench.RunConfig, slots func() (int, error)) error {
	if err := cmp.Or(c.configure(&cfg), c.check(c.Job, c.Trace)); err != nil {
		return err
	}
	if len(cfg.Addrs) == 0 {
		cfg.Workers, cfg.Slots = cmp.Or(cfg.Workers, 4), cmp.Or(cfg.Slots, 4)
		slots = func() (int, error) { return cfg.Workers * cfg.Slots, nil }
	}
	workload, err := c.workload(p, &cfg, slots)
	if err != nil {
		return err
	}
	policies, passed := c.Policy, true
	if len(policies) == 0 {
		policies = []string{""}
	}
	err = c.compare(p, policies, false, func(policy string) (*bench.Report, error) {
		cfg.Policy = policy
		progress := newProgress(p.Stderr, policy)
		cfg.Progress = progress.show
		r, err := bench.Run(p.Stop, workload, cfg)
		progress.end()
		if r == nil || err != nil && r.Live.Sent == r.Live.Cancelled && p.Stop.Err() == nil {
			return nil, err // the first jobs were refused
		}
		warn(p.Stderr, r)
		passed = passed && r.Live.Passed
		return r, err
	})
	if err == nil && !passed {
		return command.ErrReported
	}
	return err
}

func (c *Bench) configure(cfg *bench.RunConfig) (err error) {
	cfg.Workers, cfg.Slots, cfg.Schedulers, cfg.Reserve = valueOr(c.Workers, 0), valueOr(c.Slots, 0), valueOr(c.Schedulers, 0), c.Reserve
	cfg.Rate, cfg.Fixed, cfg.ClosedLoop, cfg.Sweep = valueOr(c.Rate, 0), c.Fixed, valueOr(c.ClosedLoop, 0), c.Sweep
	cfg.Jobs, cfg.Speedup, cfg.Estimates, cfg.Seed = c.Jobs, valueOr(c.Speedup, 0), c.Estimates, c.Seed
	cfg.Lend, cfg.HTTP, cfg.Assert = c.Lend, c.HTTP, c.Assert
	// A zero in the config means its default, which is not what a user who writes 0 asks for.
	if min(valueOr(c.Workers, 1), valueOr(c.Slots, 1), valueOr(c.Schedulers, 1), valueOr(c.ClosedLoop, 1)) < 1 {
		return invalid("--workers, --slots, --schedulers and --closed-loop must each be at least 1")
	}
	if slices.Contains([]float64{valueOr(c.Rate, 1), valueOr(c.Speedup, 1)}, 0) {
		return invalid("--rate and --speedup must be above 0")
	}
	for _, policy := range c.Policy {
		if _, err := proto.PolicyNamed(strings.TrimSpace(policy)); err != nil {
			return invalid("%v", err)
		}
	}
	if cfg.Warmup, cfg.Cutoff, err = warmupAndCutoff(c.Warmup, c.Cutoff); err != nil {
		return err
	}
	if c.For != nil {
		cfg.For, err = positive("--for", *c.For)
	} else if c.Sweep || c.Jobs == 0 && c.Trace == "" {
		cfg.For = defaultRun
	}
	return err
}

// workload makes the jobs, or sets cfg.Job, and gives cfg a pace if it needs one and has none.
func (c *Bench) workload(p *command.Process, cfg *bench.RunConfig, slots func() (int, error)) (w *bench.Workload, err error) {
	paced := c.Rate != nil || c.ClosedLoop != nil
	length, unreadable := job.ParseDuration(valueOr(c.Duration, "1s"))
	noops := length == 0 && unreadable == nil
	switch {
	case c.Trace != "" && c.Job != "":
		return nil, invalid("--trace and --job each bring their own jobs; keep one")
	case (c.Trace != "" || c.Job != "") && (c.shapesJobs() || c.Load != nil):
		return nil, invalid("--trace and --job bring their own jobs; leave out --tasks, the durations and --load")
	case c.Load != nil && paced:
		return nil, invalid("--load sets the rate; leave it out, or --rate and --closed-loop")
	case c.Speedup != nil && c.Trace == "":
		return nil, invalid("--speedup is for a trace; give --trace FILE, or leave it out")
	case c.Trace != "":
		w, err = command.Interruptibly(p.Stop, func() (*bench.Workload, error) { return bench.ReadTrace(c.Trace) })
	case c.Job != "":
		cfg.Job, err = readJob(p, c.Job)
	case noops:
		cfg.Job, err = c.noops()
	default:
		return c.generate(cfg, paced, slots)
	}
	switch {
	case paced:
	case c.Sweep:
		cfg.Rate = defaultSweepRate
	case cfg.Job != nil && !c.Fixed:
		cfg.ClosedLoop = 1
	}
	return w, err
}

func (c *Bench) generate(cfg *bench.RunConfig, paced bool, slots func() (int, error)) (*bench.Workload, error) {
	jobs, err := c.synthetic(1)
	if err == nil && !paced {
		jobs.Slots, err = slots()
	}
	if err != nil {
		return nil, err
	}
	if c.Jobs == 0 {
		jobs.Jobs = max(1, poolTasks/max(5, jobs.Tasks))
	}
	// With --jobs they keep their own arrivals, which are then the simulator's.
	if !paced && (c.Jobs == 0 || c.Fixed || c.Sweep) {
		cfg.Rate = jobs.Rate()
	}
	return bench.Synthetic(jobs)
}

func (c *Bench) noops() ([]byte, error) {
	tasks := valueOr(c.Tasks, 10)
	switch {
	case tasks < 1 || tasks > job.MaxTasks:
		return nil, invalid("--tasks: it must be between 1 and %d", job.MaxTasks)
	case c.Load != nil || c.LongFraction != 0 || c.LongDuration != nil:
		return nil, invalid("--duration 0 sends no-ops, which have no load and no long jobs; give --rate or --closed-loop")
	}
	const task = `{"func":"noop"}`
	return fmt.Appendf(nil, `{"tasks":[%s%s]}`, task, strings.Repeat(","+task, tasks-1)), nil
}

func readJob(p *command.Process, path string) ([]byte, error) {
	file, err := jobfile.Load(p.Stop, path, p.Stdin)
	if err != nil {
		return nil, fmt.Errorf("--job: %w", err)
	}
	return file.JSON, nil
}
