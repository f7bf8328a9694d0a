package simcmd

import (
	"maps"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/bench"
	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/job"
)

// Command holds the flags of "harrier sim".
type Command struct {
	workloadFlags
	Speedup *float64 `group:"Workload" placeholder:"X" help:"Divide the times between arrivals by X."`

	TenantWeight map[string]float64 `group:"Workload" placeholder:"NAME=W" help:"A tenant and its weight. Tenants send equal parts of the generated work, through schedulers of their own."`
	TenantSplit  map[string]int     `group:"Workload" placeholder:"NAME=N" help:"This tenant sends its work as N times as many jobs."`

	Workers     int      `group:"Cluster" placeholder:"N" help:"Number of workers."`
	Nodes       string   `group:"Cluster" placeholder:"FILE" help:"A list of nodes (.csv) with CPUs, memory and GPUs, in place of --workers."`
	Slots       int      `group:"Cluster" default:"1" help:"Slots of each worker."`
	Schedulers  int      `group:"Cluster" default:"10" help:"Number of schedulers; they take the jobs in turn."`
	Policy      []string `group:"Cluster" default:"harrier" help:"Policies to compare: harrier, sparrow, hawk, eagle, and the yardsticks random, per-task, batch, omniscient."`
	Cutoff      string   `group:"Cluster" default:"auto" help:"Mean task time from which a job is long."`
	Reserve     *float64 `group:"Cluster" placeholder:"FRACTION" help:"Fraction of the slots kept from long tasks (default: 0.1, and none where workers lend)."`
	NoLend      bool     `group:"Cluster" help:"Do not lend the slots of long tasks to short ones."`
	Estimates   string   `group:"Cluster" default:"exact" help:"What schedulers are told of task times: exact, none, stated (by the trace), noisy:4, off:0.3 or each:0.3."`
	Delay       string   `group:"Cluster" default:"0.5ms" help:"Time that a message takes."`
	GossipDelay string   `group:"Cluster" default:"400ms" help:"Time that gossip takes."`
	Faults      *string  `group:"Cluster" placeholder:"DURATION" help:"Mean time between faults: crashes, freezes, partitions, broken links, bad gossip and draining."`

	unequalFlags
	outputFlags
	Verbose bool `group:"Output" help:"Also print the messages per task by type."`
}

// Help is the text under the summary.
func (*Command) Help() string {
	return `It drives the same scheduling code as the daemons, and prints job response times.

Examples:

	harrier sim --jobs 1000 --tasks 10 --duration exp:100ms --load 0.9 --workers 100 --slots 4
	harrier sim --trace bench/testdata/sample.tr --workers 100 --cutoff 5s --policy harrier,eagle,hawk,sparrow
	harrier sim --jobs 500 --duration 60s --load 0.6 --workers 40 --slots 2 --speeds 1,2,3,4 --planner race,none`
}

// Run simulates each policy on the same workload, and prints the reports.
func (c *Command) Run(p *command.Process) error {
	cfg, err := c.config()
	if err != nil {
		return err
	}
	if err := c.check(c.Trace, c.Nodes); err != nil {
		return err
	}
	workload, err := command.Interruptibly(p.Stop, c.workload)
	if err != nil {
		return err
	}
	return c.compare(p, c.runs(c.Policy), c.Verbose, func(run string) (*bench.Report, error) {
		cfg.Policy, cfg.Planner, _ = strings.Cut(run, plannerMark)
		return bench.Simulate(p.Stop, workload, cfg)
	})
}

func (c *Command) config() (bench.SimConfig, error) {
	cfg := bench.SimConfig{
		Workers: c.Workers, Slots: c.Slots, Schedulers: c.Schedulers,
		Reserve: c.Reserve, NoLend: c.NoLend, Estimates: c.Estimates, Seed: c.Seed,
		Nodes: c.Nodes, TenantWeights: c.TenantWeight, Speedup: valueOr(c.Speedup, 0),
	}
	// A zero in the config means its default, which is not what a user who writes 0 asks for.
	if c.Workers < 1 && c.Nodes == "" || c.Slots < 1 || c.Schedulers < 1 {
		return cfg, job.Errorf(job.Invalid, "--workers (or --nodes FILE) is needed, and it, --slots and --schedulers must each be at least 1")
	}
	if c.Nodes != "" && c.Slots == 1 {
		cfg.Slots = 0
	}
	if c.Trace != "" {
		cfg.PeakLoad = valueOr(c.Load, 0)
	}
	if valueOr(c.Speedup, 1) == 0 || valueOr(c.Load, 1) == 0 && c.Trace != "" {
		return cfg, job.Errorf(job.Invalid, "--speedup and --load must be above 0")
	}
	if len(c.Policy) == 0 {
		return cfg, job.Errorf(job.Invalid, "--policy: it names no policy; write one, like harrier")
	}
	err := c.configure(&cfg)
	if err != nil {
		return cfg, err
	}
	if cfg.Warmup, cfg.Cutoff, err = warmupAndCutoff(c.Warmup, c.Cutoff); err != nil {
		return cfg, err
	}
	if cfg.Delay, err = positive("--delay", c.Delay); err != nil {
		return cfg, err
	}
	if cfg.GossipDelay, err = positive("--gossip-delay", c.GossipDelay); err != nil {
		return cfg, err
	}
	if c.Faults != nil {
		cfg.Faults, err = positive("--faults", *c.Faults)
	}
	return cfg, err
}

func warmupAndCutoff(warmupText, cutoffText string) (warmup, cutoff time.Duration, err error) {
	if warmup, err = job.ParseDuration(warmupText); err != nil {
		return 0, 0, invalid("--warmup: %v", err)
	}
	if cutoffText != "auto" {
		cutoff, err = positive("--cutoff", cutoffText)
	}
	return warmup, cutoff, err
}

func (c *Command) workload() (*bench.Workload, error) {
	switch {
	case c.Trace != "" && (c.Jobs != 0 || c.shapesJobs() || len(c.TenantWeight)+len(c.TenantSplit) > 0):
		return nil, job.Errorf(job.Invalid, "--trace brings its own jobs; leave out --jobs, --tasks, --duration and the tenants")
	case c.Trace != "":
		return bench.ReadTrace(c.Trace)
	case c.Jobs == 0:
		return nil, job.Errorf(job.Invalid, "there is no workload; give --trace FILE, or --jobs N to generate one")
	case c.Nodes != "":
		return nil, job.Errorf(job.Invalid, "--nodes is for a trace; give --workers for generated jobs")
	}
	tenants := map[string]int{}
	for name := range c.TenantWeight {
		tenants[name] = 1
	}
	maps.Copy(tenants, c.TenantSplit)
	cfg, err := c.synthetic(c.Workers * c.Slots)
	if err != nil {
		return nil, err
	}
	cfg.Tenants, cfg.Load = tenants, cfg.Load*c.meanSpeed(c.Workers)
	return bench.Synthetic(cfg)
}

func valueOr[T any](given *T, fallback T) T {
	if given == nil {
		return fallback
	}
	return *given
}

func positive(flag, text string) (time.Duration, error) {
	d, err := job.ParseDuration(text)
	switch {
	case err != nil:
		return 0, job.Errorf(job.Invalid, "%s: %v", flag, err)
	case d <= 0:
		return 0, job.Errorf(job.Invalid, "%s: it must be above 0; the least is 1ns", flag)
	}
	return d, nil
}
