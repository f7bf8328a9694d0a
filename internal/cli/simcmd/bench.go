package simcmd

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/bench"
	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/sweep"
)

const (
	defaultRun       = 10 * time.Second
	defaultSweepRate = 10
	// poolTasks is how many tasks are generated to be sent round and round, in a run that is limited by time.
	poolTasks = 500_000
)

// Bench holds the flags of "harrier bench", apart from those that reach a running cluster.
type Bench struct {
	Words []sweep.Word `arg:"" optional:"" name:"command" help:"After --, a command to send as a job. With --merge or --compare, files or folders of records."`
	mixFlags
	workloadFlags
	Speedup   *float64 `group:"Workload" placeholder:"X" help:"Divide a trace's arrivals, and its task times too, by X."`
	Estimates string   `group:"Workload" placeholder:"exact" help:"What schedulers are told of task times: exact, none, stated (by the trace) or noisy:4."`

	Rate       *float64 `group:"Sending" placeholder:"N" help:"Open loop: send N jobs a second, with Poisson arrivals."`
	Fixed      bool     `group:"Sending" help:"Leave even gaps between the jobs."`
	ClosedLoop *int     `group:"Sending" placeholder:"N" help:"Closed loop: N callers, each sending a job when its last has ended."`
	Stage      []string `group:"Sending" placeholder:"30s:200" help:"Ramp over this time to so many jobs a second, from the last stage, --rate or 0; or to so many callers, with --closed-loop. Repeatable."`
	For        *string  `group:"Sending" placeholder:"10s" help:"Send for so long, warm-up included (default: 10s, unless --stage, --jobs or --trace sets the end)."`
	Timeout    *string  `group:"Sending" placeholder:"DURATION" help:"Cancel a job that has not ended so long after it was due, and count it as an error."`
	Sweep      bool     `group:"Sending" help:"Find the highest rate that meets --assert; each step lasts --for."`
	HTTP       bool     `group:"Sending" help:"Submit through the HTTP API, in place of the Go link."`

	Workers    *int     `group:"Without --addr, a cluster is started" placeholder:"4" help:"Number of workers."`
	Slots      *int     `group:"Without --addr, a cluster is started" placeholder:"4" help:"Slots of each worker."`
	Schedulers *int     `group:"Without --addr, a cluster is started" placeholder:"1" help:"Number of schedulers; they take the jobs in turn."`
	Policy     []string `group:"Without --addr, a cluster is started" placeholder:"harrier" help:"Policies to compare, each on a new cluster: harrier, sparrow, hawk, eagle."`
	Reserve    *float64 `group:"Without --addr, a cluster is started" placeholder:"FRACTION" help:"Fraction of the slots kept from long tasks (default: 0.1, and none where workers lend)."`
	Lend       *bool    `group:"Without --addr, a cluster is started" negatable:"" help:"Lend the slots of long tasks to short ones (default: yes, unless given --slots 1)."`

	Cutoff    string   `group:"Output" default:"auto" help:"Mean task time from which a job is long, in the report and in a cluster that is started."`
	Assert    []string `group:"Output" placeholder:"'p99<300ms'" help:"Exit with status 1 unless this holds; also 'errors<1%', 'throughput>500' or 'NAME:p95<1s'. Repeatable."`
	StopEarly bool     `group:"Output" help:"End the run once a limit on errors or on a percentile is clearly broken."`
	outputFlags

	Record  string `group:"Records" placeholder:"FILE.jsonl" help:"Write each job to this new file as it ends; .jsonl.gz is compressed."`
	Merge   bool   `group:"Records" help:"Send nothing, and make one report of the records that follow."`
	Compare bool   `group:"Records" help:"Send nothing, and compare two files or folders of records: before, and after."`
}

// Help is the text under the summary.
func (*Bench) Help() string {
	return `It puts jobs to a real cluster, and prints their response times from when each was due.

Examples:

	harrier bench --stage 5s:50 --stage 10s:50 --assert 'p99<300ms' --assert 'errors<1%' -- sleep 0.05
	harrier bench --job web.yaml --command report='sleep 1' --mix web=9 --rate 20 --record a.jsonl
	harrier bench --merge a.jsonl b.jsonl
	harrier bench --compare before.jsonl after.jsonl
	harrier bench --duration exp:50ms --load 0.8 --for 5s --policy harrier,sparrow
	harrier bench --duration 0 --tasks 1 --closed-loop 1 --for 3s
	harrier bench --addr 127.0.0.1:7420 --job job.json --sweep --assert 'p99<300ms'`
}

func (c *Bench) words() (words []string) {
	for _, word := range c.Words {
		words = append(words, string(word))
	}
	return words
}

// CheckWords wants a -- before a command, or else a stray word would be run on the cluster again and again.
func (c *Bench) CheckWords(args []string) error {
	if before := len(args) - len(c.Words) - 1; len(c.Words) > 0 && (before < 0 || args[before] != "--") {
		return invalid("%q is no flag; put -- before a command, --job before a job's file, or --merge before records", c.Words[0])
	}
	if slices.ContainsFunc(c.Words, sweep.StartsList) {
		return invalid("the command is sent as it is, and takes no list of inputs; for several commands, use --command NAME=LINE")
	}
	return nil
}

// Measure loads the cluster that cfg names, of which slots gives the size, or else one of its own.
func (c *Bench) Measure(p *command.Process, cfg bench.RunConfig, slots func() (int, error)) error {
	_, inputs := c.jobFiles()
	record := command.Output{Flag: "--record", Path: c.Record}
	inputs = append(inputs, c.Trace)
	if err := cmp.Or(c.configure(&cfg), c.check(inputs...), command.CheckOutputs(inputs, record, c.plotFile(), c.pageFile())); err != nil {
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
	policies := c.Policy
	if len(policies) == 0 {
		policies = []string{""}
	}
	return c.publish(p, policies, func(policy string) (*bench.Report, error) {
		cfg.Policy = policy
		progress := newProgress(p.Stderr, policy)
		cfg.Progress = progress.show
		r, err := bench.Run(p.Stop, workload, cfg)
		progress.end()
		if r == nil || err != nil && r.Live.Sent == r.Live.Cancelled && p.Stop.Err() == nil {
			return nil, err // the first jobs were refused
		}
		return r, err
	})
}

// publish writes each policy's report and its warnings, and fails unless all have passed.
func (c *Bench) publish(p *command.Process, policies []string, measure func(policy string) (*bench.Report, error)) error {
	passed := true
	err := c.compare(p, policies, false, func(policy string) (*bench.Report, error) {
		r, err := measure(policy)
		if r != nil {
			warn(p.Stderr, r)
			passed = passed && r.Live.Passed
		}
		return r, err
	})
	if err == nil && !passed {
		return command.ErrReported
	}
	return err
}

func (c *Bench) configure(cfg *bench.RunConfig) error {
	cfg.Workers, cfg.Slots, cfg.Schedulers, cfg.Reserve = valueOr(c.Workers, 0), valueOr(c.Slots, 0), valueOr(c.Schedulers, 0), c.Reserve
	cfg.Rate, cfg.Fixed, cfg.ClosedLoop, cfg.Sweep = valueOr(c.Rate, 0), c.Fixed, valueOr(c.ClosedLoop, 0), c.Sweep
	cfg.Jobs, cfg.Speedup, cfg.Estimates, cfg.Seed = c.Jobs, valueOr(c.Speedup, 0), c.Estimates, c.Seed
	cfg.Lend, cfg.HTTP, cfg.Assert, cfg.StopEarly, cfg.Record = c.Lend, c.HTTP, c.Assert, c.StopEarly, c.Record
	// A zero in the config means its default, which is not what a user who writes 0 asks for.
	if min(valueOr(c.Workers, 1), valueOr(c.Slots, 1), valueOr(c.Schedulers, 1)) < 1 {
		return invalid("--workers, --slots and --schedulers must each be at least 1")
	}
	if valueOr(c.ClosedLoop, 1) < 1 {
		return invalid("--closed-loop must be at least 1; to ramp from no callers, begin with --stage 0s:0")
	}
	if valueOr(c.Rate, 1) == 0 && len(c.Stage) == 0 || valueOr(c.Speedup, 1) == 0 {
		return invalid("--rate and --speedup must be above 0")
	}
	if c.Record != "" && len(c.Policy) > 1 {
		return invalid("--record: a file holds one run; record each policy by itself, and use --compare")
	}
	for _, policy := range c.Policy {
		if _, err := proto.PolicyNamed(strings.TrimSpace(policy)); err != nil {
			return invalid("%v", err)
		}
	}
	return c.configureTimes(cfg)
}

func (c *Bench) configureTimes(cfg *bench.RunConfig) (err error) {
	if cfg.Stages, err = parseStages(c.Stage); err != nil {
		return err
	}
	if c.Timeout != nil {
		if cfg.Timeout, err = positive("--timeout", *c.Timeout); err != nil {
			return err
		}
	}
	if cfg.Warmup, cfg.Cutoff, err = warmupAndCutoff(c.Warmup, c.Cutoff); err != nil {
		return err
	}
	if c.For != nil {
		cfg.For, err = positive("--for", *c.For)
	} else if c.Sweep || c.Jobs == 0 && c.Trace == "" && len(c.Stage) == 0 {
		cfg.For = defaultRun
	}
	return err
}

func parseStages(texts []string) (stages []bench.Stage, err error) {
	for _, text := range texts {
		length, target, _ := strings.Cut(strings.TrimSpace(text), ":")
		var s bench.Stage
		if s.Target, err = strconv.ParseFloat(strings.TrimSuffix(target, "/s"), 64); err != nil {
			return nil, invalid("--stage: %q: write a time and a target, like 30s:200", text)
		}
		if s.For, err = job.ParseDuration(length); err != nil {
			return nil, invalid("--stage: %q: %v", text, err)
		}
		stages = append(stages, s)
	}
	return stages, nil
}

// workload makes the jobs, or puts them in cfg, and gives cfg a pace if it needs one and has none.
func (c *Bench) workload(p *command.Process, cfg *bench.RunConfig, slots func() (int, error)) (w *bench.Workload, err error) {
	paced := c.Rate != nil || c.ClosedLoop != nil || len(c.Stage) > 0
	if err := c.checkSources(paced); err != nil {
		return nil, err
	}
	if cfg.Mix, err = c.load(p, c.words(), valueOr(c.Tasks, 1)); err != nil {
		return nil, err
	}
	switch length, unreadable := job.ParseDuration(valueOr(c.Duration, "1s")); {
	case len(cfg.Mix) > 0:
	case c.Trace != "":
		w, err = command.Interruptibly(p.Stop, func() (*bench.Workload, error) { return bench.ReadTrace(c.Trace) })
	case length == 0 && unreadable == nil:
		cfg.Job, err = c.noops()
	default:
		return c.generate(cfg, paced, slots)
	}
	switch {
	case paced:
	case c.Sweep:
		cfg.Rate = defaultSweepRate
	case c.Trace == "" && !c.Fixed:
		cfg.ClosedLoop = 1
	}
	return w, err
}

func (c *Bench) checkSources(paced bool) error {
	_, files := c.jobFiles()
	commands := len(c.Command)+len(c.Words) > 0
	own := commands || len(files) > 0
	timed := c.Duration != nil || c.LongFraction != 0 || c.LongDuration != nil || c.Load != nil
	switch {
	case c.Trace != "" && own:
		return invalid("--trace brings its own jobs, and so do --job and a command; keep one")
	case commands && timed:
		return invalid("a command takes its own time; leave out the durations, give --rate in place of --load, and --for for the run's length")
	case (c.Trace != "" || own) && !commands && (timed || c.Tasks != nil):
		return invalid("--trace and --job bring their own jobs; leave out --tasks, the durations and --load; the run's length is --for")
	case c.Load != nil && paced:
		return invalid("--load sets the rate; leave it out, or --rate, --stage and --closed-loop")
	case c.Speedup != nil && c.Trace == "":
		return invalid("--speedup is for a trace; give --trace FILE, or leave it out")
	}
	return nil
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
	if c.Load != nil || c.LongFraction != 0 || c.LongDuration != nil {
		return nil, invalid("--duration 0 sends no-ops, which have no load and no long jobs; give --rate or --closed-loop")
	}
	return repeatedJob("", map[string]any{"func": "noop"}, valueOr(c.Tasks, 10))
}
