package bench

import (
	"cmp"
	"context"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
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
	Workers    int // 4 by default, and at most 128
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
	// For and Jobs end the sending, whichever comes first. Under Rate or ClosedLoop the workload is
	// repeated until then. With neither, it is sent once.
	For  time.Duration
	Jobs int
	// Warmup is the start of that time. The jobs that are due in it are left out of the summaries.
	Warmup time.Duration
	Seed   uint64

	// Assert is conditions such as "all.p99<300ms" or "throughput>=500", judged in [Live.Assertions].
	Assert []string
	// Sweep runs again and again, starting from Rate, to find the highest rate that passes.
	Sweep bool
	// Progress is called each second, and must return quickly.
	Progress func(Sample)
}

// The limits on a load test.
const (
	minRate, maxRate = 1e-3, 1e7
	maxOwnWorkers    = 128
	maxOwnSchedulers = 16
	maxCallers       = 10_000
)

// Run puts a workload, or cfg.Job if w is nil, to a real cluster, and waits for every job that it
// sent. A workload's tasks call the stock function sleep.
//
// Jobs that fail and assertions that do not hold are no error: see [Live.Passed]. If ctx ends or
// the cluster is lost, Run cancels its jobs, and returns what it has measured along with the error.
func Run(ctx context.Context, w *Workload, cfg RunConfig) (*Report, error) {
	if problem := cmp.Or(cfg.checkCluster(), cfg.checkLoad(w)); problem != "" {
		return nil, job.Errorf(job.Invalid, "%s", problem)
	}
	assertions := make([]assertion, len(cfg.Assert))
	for i, text := range cfg.Assert {
		var err error
		if assertions[i], err = parseAssertion(text); err != nil {
			return nil, err
		}
	}
	jobs, err := newSource(w, cfg)
	if err != nil {
		return nil, err
	}
	if len(cfg.Addrs) == 0 {
		cfg.Policy = cmp.Or(cfg.Policy, "harrier")
		stop, err := startCluster(ctx, &cfg)
		defer stop()
		if err != nil {
			return nil, err
		}
	}
	cluster, err := connect(ctx, cfg)
	if err != nil {
		return nil, err
	}
	defer cluster.close()

	measure := func(rate float64) (*Report, error) {
		cfg.Rate = rate
		r, err := generate(ctx, cluster, jobs, cfg)
		if r != nil {
			judge(r, assertions)
		}
		return r, err
	}
	if cfg.Sweep {
		return sweep(cfg.Rate, measure)
	}
	return measure(cfg.Rate)
}

func (c *RunConfig) checkCluster() (problem string) {
	switch {
	case len(c.Addrs) > 0 && (c.Workers != 0 || c.Slots != 0 || c.Schedulers != 0 || c.Policy != "" || c.Reserve != nil || c.Lend != nil):
		return "addr: a running cluster has its own workers, slots, schedulers, policy, reserve and lending; leave out those, or the address"
	case len(c.Addrs) == 0 && c.TLSDir != "":
		return "tls dir: it is for a running cluster; give that cluster's address"
	case c.Workers < 0 || c.Workers > maxOwnWorkers:
		return "workers: it must be from 1 to 128; for more room, raise the slots"
	case c.Slots < 0:
		return "slots: it must be at least 1"
	case c.Schedulers < 0 || c.Schedulers > maxOwnSchedulers:
		return "schedulers: it must be from 1 to 16"
	case c.Cutoff < 0 || c.Cutoff > job.MaxDuration:
		return "cutoff: it must be between 0 and a year"
	}
	return ""
}

func (c *RunConfig) checkLoad(w *Workload) (problem string) {
	switch {
	case (w == nil || len(w.jobs) == 0) == (c.Job == nil):
		return "workload: give either one from Synthetic or ReadTrace, or a Job"
	case c.Rate != 0 && !(c.Rate >= minRate && c.Rate <= maxRate):
		return "rate: it must be from 0.001 to 10 million jobs a second"
	case c.ClosedLoop < 0 || c.ClosedLoop > maxCallers:
		return "closed loop: it must have from 1 to 10,000 callers"
	case c.ClosedLoop > 0 && (c.Rate != 0 || c.Fixed || c.Sweep):
		return "closed loop: its callers set their own pace; leave out the rate, fixed and sweep"
	case c.Rate == 0 && (c.Fixed || c.Sweep):
		return "rate: fixed gaps and a sweep need one; give the jobs a second"
	case c.For < 0 || c.For > job.MaxDuration || c.Jobs < 0:
		return "for, jobs: neither may be negative, and a run lasts at most a year"
	case c.Warmup < 0 || c.For > 0 && c.Warmup >= c.For:
		return "warmup: it is the start of the run, so it must be at least 0 and shorter than the run"
	case c.Job != nil && (c.Rate == 0 && c.ClosedLoop == 0 || c.For == 0 && c.Jobs == 0):
		return "job: it has no arrivals of its own; give a rate or a closed loop, and a time or a number of jobs"
	case c.Job != nil && (c.Speedup != 0 || c.Estimates != ""):
		return "job: it is sent as it is; leave out the speedup and the estimates"
	case c.Sweep && (len(c.Assert) == 0 || c.For == 0 || c.Jobs != 0):
		return "sweep: it needs an assertion, like all.p99<300ms, and a time for each step in place of a number of jobs"
	}
	return ""
}
