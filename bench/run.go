package bench

import (
	"cmp"
	"context"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node"
)

// RunConfig describes a load test. With a workload, its zero value sends each job when it is due,
// to a small cluster inside this process.
type RunConfig struct {
	// Addrs is the schedulers of a running cluster, which take the jobs in turn. Token and TLSDir
	// are as in the ClientConfig of package harrier.
	Addrs         []string
	Token, TLSDir string
	// HTTP submits through the HTTP API, in place of the Go link.
	HTTP bool

	// With no Addrs, these describe a cluster that is started on loopback, and stopped afterwards.
	Workers    int // 4 by default, and at most 10,000
	Slots      int // of each worker; 1 by default
	Schedulers int // 1 by default, and at most 16
	Policy     string
	// Reserve is the fraction of slots kept from long tasks. By default it is 0.1, and none where workers lend.
	Reserve *float64
	// Lend says whether workers lend the slots of long tasks to short ones. By default they do, unless they have 1 slot.
	Lend *bool
	// Cutoff is the mean task time from which a job is long: in the report, and in a cluster that
	// is started. By default it sets itself.
	Cutoff time.Duration

	// Job is a job in the HTTP API's JSON, to send again and again in place of a workload.
	Job []byte
	// Mix is several such jobs, in place of Job. Each is drawn at random by its weight, and has figures of its own.
	Mix []NamedJob
	// Estimates is as in [SimConfig].
	Estimates string
	// Speedup divides a workload's task times as well as its arrivals, which keeps its load.
	// Every other time, here and in the report, is by the clock.
	Speedup float64

	// Rate replaces the workload's arrivals with a Poisson process of so many jobs a second, or
	// with even gaps if Fixed is set.
	Rate  float64
	Fixed bool
	// ClosedLoop replaces them with so many callers, each sending a job when its last has ended.
	ClosedLoop int
	// Stages ramp the callers from ClosedLoop, or else the rate from Rate, which may then be 0.
	Stages []Stage
	// For, Jobs and the end of the stages end the sending, whichever comes first. Under Rate, ClosedLoop
	// or Stages the workload is repeated until then. With none of those ends, it is sent once.
	For  time.Duration
	Jobs int
	// Warmup is the start of that time. The jobs that are due in it are left out of the summaries.
	Warmup time.Duration
	Seed   uint64
	// Timeout cancels a job that has not ended so long after it was due, and counts it as failed.
	// The time for which it was waited for counts among the response times.
	Timeout time.Duration

	// Assert is conditions such as "p99<300ms", "errors<1%", "throughput>=500" or, for a name of
	// the Mix, "web:p95<1s". They are judged in [Live.Assertions].
	Assert []string
	// StopEarly ends the run once the jobs so far break an upper limit on errors, a percentile or a
	// maximum by more than chance explains, or a job fails that no assertion on errors covers.
	StopEarly bool
	// Record names a new file, to which each job is written as it ends, for [Merge] and [Compare].
	// It is compressed if the name ends in .gz.
	Record string
	// Sweep runs again and again, starting from Rate, to find the highest rate that passes.
	Sweep bool
	// Progress is called each second, and must return quickly.
	Progress func(Sample)
}

// The limits on a load test.
const (
	minRate, maxRate = 1e-3, 1e7
	maxOwnSchedulers = 16
	maxCallers       = 10_000
)

// Run puts a workload, or cfg.Job or cfg.Mix if w is nil, to a real cluster, and waits for every
// job that it sent. A workload's tasks call the stock function sleep.
//
// Jobs that fail and assertions that do not hold are no error: see [Live.Passed]. If ctx ends or
// the cluster is lost, Run cancels its jobs, and returns what it has measured along with the error.
func Run(ctx context.Context, w *Workload, cfg RunConfig) (*Report, error) {
	t, err := newLoadTest(w, cfg)
	if err != nil {
		return nil, err
	}
	r, err := t.run(ctx)
	return r, cmp.Or(err, t.records.finish(r))
}

// loadTest is what the steps of a sweep have in common.
type loadTest struct {
	RunConfig
	assertions []assertion
	source     *source
	records    *recordWriter
	cluster    target
}

func newLoadTest(w *Workload, cfg RunConfig) (t *loadTest, err error) {
	if problem := cmp.Or(cfg.checkCluster(), cfg.checkPace(), cfg.checkLoad(w), checkNames(cfg.names())); problem != "" {
		return nil, job.Errorf(job.Invalid, "%s", problem)
	}
	t = &loadTest{RunConfig: cfg}
	if t.assertions, err = parseAssertions(cfg.Assert, cfg.names()); err != nil {
		return nil, err
	}
	if t.source, err = newSource(w, cfg); err != nil {
		return nil, err
	}
	t.records, err = createRecords(cfg.Record)
	return t, err
}

func (t *loadTest) run(ctx context.Context) (_ *Report, err error) {
	if len(t.Addrs) == 0 {
		t.Policy = cmp.Or(t.Policy, "harrier")
		stop, err := startCluster(ctx, &t.RunConfig)
		defer stop()
		if err != nil {
			return nil, err
		}
	}
	if t.cluster, err = connect(ctx, t.RunConfig); err != nil {
		return nil, err
	}
	defer t.cluster.close()
	if !t.Sweep {
		return t.generate(ctx)
	}
	return sweep(t.Rate, func(rate float64) (*Report, error) {
		t.Rate = rate
		return t.generate(ctx)
	})
}

// paced reports whether the config says when jobs are sent, in place of a workload's own arrivals.
func (c *RunConfig) paced() bool { return c.Rate != 0 || c.ClosedLoop != 0 || len(c.Stages) > 0 }

// length is the time for which jobs are sent, or 0 if no time ends that.
func (c *RunConfig) length() (length time.Duration) {
	for _, s := range c.Stages {
		length += s.For
	}
	return min(cmp.Or(length, c.For), cmp.Or(c.For, length))
}

func (c *RunConfig) ownJobs() []NamedJob {
	if c.Job != nil {
		return []NamedJob{{Job: c.Job}}
	}
	return c.Mix
}

func (c *RunConfig) names() (names []string) {
	for _, j := range c.Mix {
		names = append(names, j.Name)
	}
	return names
}

func (c *RunConfig) checkCluster() (problem string) {
	switch {
	case len(c.Addrs) > 0 && (c.Workers != 0 || c.Slots != 0 || c.Schedulers != 0 || c.Policy != "" || c.Reserve != nil || c.Lend != nil):
		return "addr: a running cluster has its own workers, slots, schedulers, policy, reserve and lending; leave out those, or the address"
	case len(c.Addrs) == 0 && c.TLSDir != "":
		return "tls dir: it is for a running cluster; give that cluster's address"
	case c.Workers < 0 || c.Workers > node.MaxCrowd:
		return "workers: it must be from 1 to 10,000; for more room, raise the slots"
	case c.Slots < 0:
		return "slots: it must be at least 1"
	case c.Schedulers < 0 || c.Schedulers > maxOwnSchedulers:
		return "schedulers: it must be from 1 to 16"
	case c.Cutoff < 0 || c.Cutoff > job.MaxDuration:
		return "cutoff: it must be between 0 and a year"
	}
	return ""
}

func (c *RunConfig) checkPace() (problem string) {
	if problem := checkStages(c.Stages, c.ClosedLoop > 0); problem != "" {
		return problem
	}
	staged := len(c.Stages) > 0
	switch {
	case c.Rate != 0 && !(c.Rate >= minRate && c.Rate <= maxRate):
		return "rate: it must be from 0.001 to 10 million jobs a second"
	case c.ClosedLoop < 0 || c.ClosedLoop > maxCallers:
		return "closed loop: it must have from 1 to 10,000 callers"
	case c.ClosedLoop > 0 && (c.Rate != 0 || c.Fixed || c.Sweep):
		return "closed loop: its callers set their own pace; leave out the rate, fixed and sweep"
	case staged && c.Sweep:
		return "stages: a sweep sets its own rates; keep one of the two"
	case staged && newPace(c.Rate, c.ClosedLoop, c.Stages).peak() == 0:
		return "stages: they would send nothing; give one a time and a target above 0"
	case c.Rate == 0 && !staged && (c.Fixed || c.Sweep):
		return "rate: fixed gaps and a sweep need one; give the jobs a second"
	case c.For < 0 || c.For > job.MaxDuration || c.Jobs < 0:
		return "for, jobs: neither may be negative, and a run lasts at most a year"
	case c.Warmup < 0 || c.Warmup > job.MaxDuration || c.length() > 0 && c.Warmup >= c.length():
		return "warmup: it is the start of the run, so it must be at least 0 and shorter than the run"
	case c.Timeout < 0 || c.Timeout > job.MaxDuration:
		return "timeout: it must be between 0 and a year"
	}
	return ""
}

func (c *RunConfig) checkLoad(w *Workload) (problem string) {
	own := len(c.ownJobs()) > 0
	switch {
	case (w != nil && len(w.jobs) > 0) == own || c.Job != nil && len(c.Mix) > 0:
		return "workload: give either one from Synthetic or ReadTrace, or a Job, or a Mix"
	case own && (!c.paced() || c.length() == 0 && c.Jobs == 0):
		return "job: it has no arrivals of its own; give stages, or a rate or a closed loop with a time or a number of jobs"
	case own && (c.Speedup != 0 || c.Estimates != ""):
		return "job: it is sent as it is; leave out the speedup and the estimates"
	case c.Sweep && (len(c.Assert) == 0 || c.For == 0 || c.Jobs != 0):
		return "sweep: it needs an assertion, like all.p99<300ms, and a time for each step in place of a number of jobs"
	case c.Sweep && c.Record != "":
		return "record: a file holds one run, and a sweep is many; record a run at the rate that it finds"
	}
	return ""
}
