package bench

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/bench/internal/sim"
	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/job"
)

// Report sums up a run.
type Report struct {
	Policy string `json:"policy"`
	// Planner is set if a simulation was given one.
	Planner string `json:"planner,omitzero"`
	// All is the jobs that were due after the warm-up. Short and Long divide them by their true
	// mean task time, whatever the policy took them for.
	All   Summary `json:"all"`
	Short Summary `json:"short"`
	Long  Summary `json:"long"`
	// Failed and Rejected count jobs. In a simulation none is rejected, and only faults make one fail.
	Failed   int `json:"failed"`
	Rejected int `json:"rejected"`
	// Skipped counts the jobs of a trace whose time or size it does not know.
	Skipped int `json:"skipped"`
	// Unfit counts those that are left out since no worker could ever run them.
	Unfit int `json:"unfit,omitzero"`
	// Speedup is what the times between arrivals were divided by, if anything.
	Speedup float64 `json:"speedup,omitzero"`

	// With nodes, tenants or a graph, Waits describes how long tasks waited until they first started,
	// as "constrained" and "unconstrained", and Peaks is the most that was held of each resource.
	Waits map[string]Summary `json:"waits,omitzero"`
	Peaks map[string]float64 `json:"peaks,omitzero"`
	// Tenants has the shares, where there are several tenants.
	Tenants map[string]Share `json:"tenants,omitzero"`
	// ListSchedule is the seconds that a workflow takes with no overhead, longest remaining path first.
	ListSchedule float64 `json:"list_schedule,omitzero"`

	// Forecasts has "short" and "long", as far as such jobs had one in a simulation without faults.
	Forecasts map[string]Forecasts `json:"forecasts,omitzero"`
	// Cost is what the tasks of the whole run cost, and Plans how often the central planned.
	Cost  float64 `json:"cost,omitzero"`
	Plans int     `json:"plans,omitzero"`
	Moved *Moved  `json:"moved,omitzero"`

	// Cutoff is the mean task time, in seconds, from which a job counts as long here. With
	// CutoffAuto it comes from the whole workload, by the rule that schedulers apply to recent work.
	Cutoff     float64 `json:"cutoff"`
	CutoffAuto bool    `json:"cutoff_auto"`

	// Tasks and the messages are of the whole run, warm-up included. Gossip is not counted.
	Tasks           int            `json:"tasks"`
	MessagesPerTask float64        `json:"messages_per_task"`
	Messages        map[string]int `json:"messages"` // by type

	// Faults counts those of the whole run by kind, and Repeated the starts of tasks beyond their first.
	Faults   map[string]int `json:"faults,omitzero"`
	Repeated int            `json:"repeated,omitzero"`

	// Live is set by [Run] and [Merge], whose summaries hold only the jobs that succeeded or timed out.
	Live *Live `json:"live,omitzero"`

	timeline []Stretch // of a simulation
}

// Share is what a tenant got after the warm-up, in the stretches of two seconds or more in which every
// tenant had tasks waiting. Fair and Got are parts of the sum of all tenants' dominant shares.
type Share struct {
	Fair float64 `json:"fair"`
	Got  float64 `json:"got"`
	// WorstError is the most that it was off in any two seconds, as a fraction of Fair.
	WorstError float64 `json:"worst_error"`
	Seconds    float64 `json:"seconds"` // of those stretches
}

// Summary describes jobs' response times, in seconds from when each was due. A job's ideal is its
// longest task, or path of tasks, on the fastest worker. With no jobs, every figure is zero.
type Summary struct {
	Jobs      int     `json:"jobs"`
	Mean      float64 `json:"mean"`
	P50       float64 `json:"p50"`
	P90       float64 `json:"p90"`
	P95       float64 `json:"p95"`
	P99       float64 `json:"p99"`
	P999      float64 `json:"p999"`
	Max       float64 `json:"max"`
	IdealMean float64 `json:"ideal_mean"`
	IdealP50  float64 `json:"ideal_p50"`
	IdealP90  float64 `json:"ideal_p90"`
	IdealP99  float64 `json:"ideal_p99"`

	responses, ideals []float64 // sorted
	tally             tally     // in their place, for a real cluster
}

// Quantile is the response time at the given fraction of the way from the fastest job to the
// slowest, rounded down to a job, and the same for their ideals.
func (s Summary) Quantile(fraction float64) (response, ideal float64) {
	if s.tally.responses != nil {
		return s.tally.responses.quantile(fraction), s.tally.ideals.quantile(fraction)
	}
	if len(s.responses) == 0 {
		return 0, 0
	}
	at := int(math.Min(math.Max(fraction, 0), 1)*float64(len(s.responses)-1) + 1e-9)
	return s.responses[at], s.ideals[at]
}

func (s *Summary) add(response, ideal time.Duration) {
	s.responses, s.ideals = append(s.responses, response.Seconds()), append(s.ideals, ideal.Seconds())
}

func (s *Summary) finish() {
	slices.Sort(s.responses)
	slices.Sort(s.ideals)
	s.Jobs, s.Mean, s.IdealMean = len(s.responses), mean(s.responses), mean(s.ideals)
	s.setQuantiles()
}

func (s *Summary) setQuantiles() {
	s.P50, s.IdealP50 = s.Quantile(0.5)
	s.P90, s.IdealP90 = s.Quantile(0.9)
	s.P99, s.IdealP99 = s.Quantile(0.99)
	s.P95, _ = s.Quantile(0.95)
	s.P999, _ = s.Quantile(0.999)
	s.Max, _ = s.Quantile(1)
}

func mean(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum / float64(max(1, len(values)))
}

func newReport(w *Workload, t *trial, cfg SimConfig, result sim.Result) *Report {
	cutoff := cfg.Cutoff
	if cutoff == 0 {
		cutoff = cutoffOf(t.jobs, cfg.reserve())
	}
	r := &Report{Policy: cfg.Policy, Skipped: w.skipped, Cutoff: cutoff.Seconds(), CutoffAuto: cfg.Cutoff == 0, Messages: result.Messages}
	r.Faults, r.Repeated, r.Failed = result.Faults, result.Repeated, result.Failed
	r.Planner, r.Cost, r.Plans = cfg.Planner, result.Cost, result.Plans
	if cfg.Racks > 0 {
		r.Moved = new(Moved(result.Moved))
	}
	r.addForecasts(t, result, cutoff)
	r.timeline = simulatedTimeline(t, result)
	if r.Unfit, r.Speedup = t.unfit, t.speedup; result.Waits != nil {
		r.addMeasures(t, result)
	}
	fastest := cfg.fastest()
	for i, j := range t.jobs {
		r.Tasks += len(j.Tasks)
		if j.Due < cfg.Warmup {
			continue
		}
		class := &r.Short
		if j.Mean() >= cutoff {
			class = &r.Long
		}
		ideal := time.Duration(float64(j.Ideal()) / fastest)
		class.add(result.Responses[i], ideal)
		r.All.add(result.Responses[i], ideal)
	}
	r.All.finish()
	r.Short.finish()
	r.Long.finish()

	messages := 0
	for _, count := range r.Messages {
		messages += count
	}
	r.MessagesPerTask = float64(messages) / float64(r.Tasks)
	return r
}

func (r *Report) addMeasures(t *trial, result sim.Result) {
	r.Waits, r.Peaks = map[string]Summary{}, result.Peaks
	for class, constrained := range map[string]bool{"constrained": true, "unconstrained": false} {
		var s Summary
		for i, j := range t.jobs {
			for _, wait := range result.Waits[i] {
				if j.Due >= t.Warmup && wait >= 0 && constrained == (len(j.Require) > 0) {
					s.add(wait, 0)
				}
			}
		}
		if s.finish(); s.Jobs > 0 {
			r.Waits[class] = s
		}
	}
	if len(result.Shares) > 0 {
		r.Tenants = map[string]Share{}
	}
	for name, s := range result.Shares {
		r.Tenants[name] = Share{Fair: s.Fair, Got: s.Got, WorstError: s.WorstError, Seconds: s.Contended.Seconds()}
	}
	if len(t.jobs) == 1 && t.jobs[0].After != nil {
		r.ListSchedule = t.jobs[0].ListSchedule(int(t.Capacity().Of(job.Slots))).Seconds()
	}
}

// cutoffOf is the highest task time such that the jobs strictly under it carry at most a share of
// the work. It depends on no policy, so that all are judged on the same jobs.
func cutoffOf(jobs []workload.Job, share float64) time.Duration {
	type size struct {
		mean time.Duration
		work float64
	}
	sizes, allowed := make([]size, len(jobs)), 0.0
	for i, j := range jobs {
		sizes[i] = size{j.Mean(), j.Work()}
		allowed += share * sizes[i].work
	}
	slices.SortFunc(sizes, func(a, b size) int { return cmp.Compare(a.mean, b.mean) })
	for _, s := range sizes {
		if allowed -= s.work; allowed < 0 {
			return max(s.mean, hybrid.MinCutoff)
		}
	}
	return hybrid.MinCutoff
}
