package bench

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/harrier-sched/harrier/internal/job"
)

// The generator is behind if its lag at p99 is over both of these. Timers alone cause a little.
const (
	harmlessLag      = 5 * time.Millisecond
	harmlessLagShare = 0.1 // of the response time at p99
)

// histogram holds any number of times in a fixed space, to three significant digits.
type histogram struct {
	*hdrhistogram.Histogram
	sum float64
}

func newHistogram() *histogram {
	return &histogram{Histogram: hdrhistogram.New(1, int64(job.MaxDuration), 3)}
}

func (h *histogram) add(d time.Duration) {
	d = min(max(d, 0), job.MaxDuration)
	_ = h.RecordValue(int64(d)) // it is in range
	h.sum += d.Seconds()
}

func (h *histogram) quantile(fraction float64) float64 {
	return time.Duration(max(h.Min(), h.ValueAtQuantile(100*fraction))).Seconds()
}

// tally gathers a Summary.
type tally struct{ responses, ideals *histogram }

func newTally() tally { return tally{newHistogram(), newHistogram()} }

func (t tally) add(response, ideal time.Duration) {
	t.responses.add(response)
	t.ideals.add(ideal)
}

func (t tally) summary() Summary {
	jobs := t.responses.TotalCount()
	if jobs == 0 {
		return Summary{}
	}
	s := Summary{Jobs: int(jobs), Mean: t.responses.sum / float64(jobs), IdealMean: t.ideals.sum / float64(jobs), tally: t}
	s.setQuantiles()
	return s
}

// outcome is what became of one job. Its times count from the start of the run.
type outcome struct {
	*request
	due, sent, ended time.Duration
	queued, ran      time.Duration // of the task that ended last
	longest, work    time.Duration
	failure          error
}

func (o *outcome) add(r *job.Result) bool {
	if r.Queued+r.Ran >= o.queued+o.ran {
		o.queued, o.ran = r.Queued, r.Ran
	}
	o.longest, o.work = max(o.longest, r.Ran), o.work+r.Ran
	if r.State != job.Succeeded && o.failure == nil {
		o.failure = fmt.Errorf("task %d did not succeed: %s", r.Index, cmp.Or(r.Fault, &job.Fault{Message: r.State.String()}).Message)
	}
	return true
}

// size is the job's mean task time and its ideal. Those of the user's own job are as measured.
func (o *outcome) size() (mean, ideal time.Duration) {
	if o.model != nil {
		return o.model.Mean(), o.model.Ideal()
	}
	return o.work / time.Duration(len(o.tasks)), o.longest
}

// recorder sums up the jobs of a run as they end.
type recorder struct {
	warmup, cutoff time.Duration

	mu                                 sync.Mutex
	whole                              *Report
	live                               *Live
	all, short, long                   tally
	lag, scheduling, queueing, running tally
	lastEnd                            time.Duration
	second                             Sample
	recent                             *histogram
}

func newRecorder(jobs *source, cfg RunConfig, slots int) *recorder {
	r := &recorder{
		warmup: cfg.Warmup, cutoff: jobs.cutoff, recent: newHistogram(), second: Sample{Rate: cfg.Rate},
		live: &Live{Rate: cfg.Rate, ClosedLoop: cfg.ClosedLoop, Slots: slots},
	}
	r.whole = &Report{
		Policy: cmp.Or(cfg.Policy, "cluster"), Skipped: jobs.skipped, Speedup: cfg.Speedup, Live: r.live,
		Cutoff: jobs.cutoff.Seconds(), CutoffAuto: jobs.cutoff != cfg.Cutoff,
	}
	for _, t := range []*tally{&r.all, &r.short, &r.long, &r.lag, &r.scheduling, &r.queueing, &r.running} {
		*t = newTally()
	}
	return r
}

func (r *recorder) sending() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.live.Sent++
	r.second.Sent++
	r.second.InFlight++
}

func (r *recorder) ended(o *outcome, err error, cancelled bool) {
	mean, ideal := o.size()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.second.InFlight--
	r.whole.Tasks += len(o.tasks)
	switch err = cmp.Or(err, o.failure); {
	case cancelled:
		r.live.Cancelled++
		return
	case errors.Is(err, job.Overloaded):
		r.whole.Rejected++
		r.second.Rejected++
	case err != nil:
		r.whole.Failed++
		r.second.Failed++
	}
	if err != nil {
		r.live.FirstError = cmp.Or(r.live.FirstError, err.Error())
		return
	}
	response := o.ended - o.due
	r.second.Succeeded++
	r.recent.add(response)
	if o.due < r.warmup {
		return
	}
	r.lastEnd = max(r.lastEnd, o.ended)
	r.all.add(response, ideal)
	switch {
	case mean < r.cutoff:
		r.short.add(response, ideal)
	case r.cutoff > 0:
		r.long.add(response, ideal)
	}
	r.lag.responses.add(o.sent - o.due)
	r.scheduling.responses.add(o.ended - o.sent - o.queued - o.ran)
	r.queueing.responses.add(o.queued)
	r.running.responses.add(o.ran)
}

// cut ends a second.
func (r *recorder) cut(now time.Duration) Sample {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.second
	r.second = Sample{Rate: s.Rate, InFlight: s.InFlight}
	if s.At = now.Seconds(); s.Succeeded > 0 {
		s.P50, s.P99 = r.recent.quantile(0.5), r.recent.quantile(0.99)
	}
	r.live.Seconds = s.At
	r.recent.Reset()
	return s
}

// report may be called once every job has ended.
func (r *recorder) report() *Report {
	whole, live := r.whole, r.live
	whole.All, whole.Short, whole.Long = r.all.summary(), r.short.summary(), r.long.summary()
	live.Lag, live.Scheduling, live.Queueing, live.Running = r.lag.summary(), r.scheduling.summary(), r.queueing.summary(), r.running.summary()
	if r.lastEnd > r.warmup {
		live.Throughput = float64(whole.All.Jobs) / (r.lastEnd - r.warmup).Seconds()
	}
	live.Behind = live.Lag.P99 > max(harmlessLag.Seconds(), harmlessLagShare*whole.All.P99)
	return whole
}
