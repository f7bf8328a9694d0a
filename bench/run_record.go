package bench

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	// The generator is behind if its lag at p99 is over both of these. Timers alone cause a little.
	harmlessLag      = 5 * time.Millisecond
	harmlessLagShare = 0.1 // of the response time at p99

	// maxSamples is a day's. A longer run keeps its latest.
	maxSamples = 24 * 60 * 60
	// maxCauses is more than a run has. It bounds what a file can bring.
	maxCauses = 32
)

// track is one generator's part in a report. Its times count from its own start, which is offset after the first generator's.
type track struct {
	heading
	offset time.Duration
	clock  time.Duration // how far it has got
}

func (t *track) sampled(s *Sample) { t.clock = max(t.clock, time.Duration(s.At*1e9)) }

// delivers reports whether a job counts for the throughput.
func (t *track) delivers(r *record) bool { return r.Outcome == succeeded && r.Due >= t.Warmup }

// times reports whether a job's response time counts. One that timed out does, with the time for which it
// was waited for. Otherwise a timeout would cut off the tail, and make a slow cluster look fast.
func (t *track) times(r *record) bool {
	return (r.Outcome == succeeded || r.timedOut()) && r.Due >= t.Warmup
}

func (t *track) note(r *record) { t.clock = max(t.clock, r.Ended) }

// measured is the time over which its throughput is taken.
func (t *track) measured() (from, to time.Duration) { return t.Warmup, t.clock }

// secondsCovered is how long at least one generator was within its own span.
func secondsCovered(tracks []*track, span func(*track) (from, to time.Duration)) float64 {
	spans := make([][2]time.Duration, len(tracks))
	for i, t := range tracks {
		from, to := span(t)
		spans[i] = [2]time.Duration{t.offset + from, t.offset + to}
	}
	slices.SortFunc(spans, func(a, b [2]time.Duration) int { return cmp.Compare(a[0], b[0]) })
	var sum, end time.Duration
	for _, s := range spans {
		if from := max(s[0], end); s[1] > from {
			sum, end = sum+s[1]-from, s[1]
		}
	}
	return sum.Seconds()
}

// ratio is 0 for a part of nothing.
func ratio[T int | float64](part int, whole T) float64 {
	if whole <= 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

// partTally gathers a Part.
type partTally struct {
	Part
	times     tally
	cancelled int
	delivered int // the successes that make its throughput
}

func newPartTally(name string) *partTally {
	return &partTally{Part: Part{Name: name}, times: newTally()}
}

func (p *partTally) add(r *record, timed bool) {
	if p.Sent++; timed {
		p.times.add(r)
	}
	switch r.Outcome {
	case failed:
		p.Failed++
	case rejected:
		p.Rejected++
	case cancelled:
		p.cancelled++
	}
}

func (p *partTally) part(seconds float64) Part {
	part := p.Part
	part.Times, part.Throughput = p.times.summary(), ratio(p.delivered, seconds)
	part.ErrorRate = ratio(p.Failed+p.Rejected, p.Sent-p.cancelled)
	return part
}

// recorder sums up jobs as they end, whether in a run or in its files, in a fixed space.
type recorder struct {
	tracks []*track
	names  []string
	ramps  pace // nil unless every generator had the same stages

	mu        sync.Mutex
	whole     Report
	live      Live
	series    [seriesCount]tally
	byName    map[string]*partTally
	byStage   []*partTally
	second    Sample
	recent    *histogram
	delivered int
}

func newRecorder(tracks ...*track) *recorder {
	first := &tracks[0].heading
	r := &recorder{
		tracks: tracks, recent: newHistogram(), byName: map[string]*partTally{},
		live:  Live{Rate: first.Rate, ClosedLoop: first.ClosedLoop, Slots: first.Slots},
		whole: Report{Policy: first.Policy, Skipped: first.Skipped, Speedup: first.Speedup, Cutoff: first.Cutoff.Seconds(), CutoffAuto: first.CutoffAuto},
	}
	for s := range r.series {
		r.series[s] = newTally()
	}
	for _, t := range tracks {
		for _, name := range t.Names {
			if r.byName[name] == nil {
				r.names, r.byName[name] = append(r.names, name), newPartTally(name)
			}
		}
	}
	if len(first.Stages) > 0 && !slices.ContainsFunc(tracks, func(t *track) bool { return !t.hasPaceOf(first) }) {
		r.ramps = first.pace()
	}
	for _, ramp := range r.ramps {
		r.byStage = append(r.byStage, newPartTally(stageName(ramp, first.ClosedLoop > 0)))
	}
	return r
}

func stageName(r ramp, closedLoop bool) string {
	unit := "/s"
	if closedLoop {
		unit = " callers"
	}
	if r.from == r.to {
		return fmt.Sprintf("%.8g%s for %v", r.to, unit, r.end-r.begin)
	}
	return fmt.Sprintf("%.8g to %.8g%s in %v", r.from, r.to, unit, r.end-r.begin)
}

func (r *recorder) ended(from *track, j *record) {
	r.mu.Lock()
	defer r.mu.Unlock()
	from.note(j)
	r.count(j)
	timed, delivered := from.times(j), from.delivers(j)
	if delivered {
		r.delivered++
	}
	if p := r.byName[j.Name]; p != nil {
		if p.add(j, timed); delivered {
			p.delivered++
		}
	}
	if len(r.ramps) > 0 {
		r.byStage[min(r.ramps.index(j.Due), len(r.ramps)-1)].add(j, timed)
		if i := r.ramps.index(j.Ended); i < len(r.ramps) && j.Outcome == succeeded {
			r.byStage[i].delivered++
		}
	}
	if !timed {
		return
	}
	for s := range seriesCount {
		if d, belongs := s.of(j, r.tracks[0].Cutoff); belongs && s < ofLag {
			r.series[s].add(j)
		} else if belongs {
			r.series[s].responses.add(d, false)
		}
	}
}

func (r *recorder) count(j *record) {
	r.live.Sent++
	r.whole.Tasks += j.Tasks
	switch j.Outcome {
	case succeeded:
		r.second.Succeeded++
		r.recent.add(j.response(), false)
	case cancelled:
		r.live.Cancelled++
	case rejected:
		r.whole.Rejected++
		r.second.Rejected++
	case failed:
		r.whole.Failed++
		r.second.Failed++
	}
	if !j.isError() {
		return
	}
	r.live.FirstError = cmp.Or(r.live.FirstError, j.Error)
	if i := slices.IndexFunc(r.live.Failures, func(f Failure) bool { return f.Cause == j.Cause }); i >= 0 {
		r.live.Failures[i].Jobs++
	} else if len(r.live.Failures) < maxCauses {
		r.live.Failures = append(r.live.Failures, Failure{Cause: j.Cause, Jobs: 1, First: j.Error})
	}
}

// cut ends a second. It completes a sample that has what only a generator knows: the rate, the jobs sent and in flight, and the slots.
func (r *recorder) cut(now time.Duration, s Sample) Sample {
	r.mu.Lock()
	defer r.mu.Unlock()
	s.At, s.Succeeded, s.Failed, s.Rejected = now.Seconds(), r.second.Succeeded, r.second.Failed, r.second.Rejected
	if s.Succeeded > 0 {
		s.P50, s.P99 = r.recent.quantile(0.5), r.recent.quantile(0.99)
		r.recent.Reset()
	}
	r.second, r.live.Seconds = Sample{}, max(r.live.Seconds, s.At)
	r.live.Samples = append(r.live.Samples[max(0, len(r.live.Samples)+1-maxSamples):], s)
	return s
}

// report may be called once every job has ended.
func (r *recorder) report() *Report {
	whole, live := r.whole, r.live
	whole.Live = &live
	for s := range seriesCount {
		*s.in(&whole) = r.series[s].summary()
	}
	seconds := secondsCovered(r.tracks, (*track).measured)
	live.Throughput = ratio(r.delivered, seconds)
	live.ErrorRate = ratio(whole.Failed+whole.Rejected, live.Sent-live.Cancelled)
	live.Behind = live.Lag.P99 > max(harmlessLag.Seconds(), harmlessLagShare*whole.All.P99)
	for _, name := range r.names {
		live.Mix = append(live.Mix, r.byName[name].part(seconds))
	}
	for i, ramp := range r.ramps {
		lasted := secondsCovered(r.tracks, func(t *track) (from, to time.Duration) { return ramp.begin, min(ramp.end, t.clock) })
		live.Stages = append(live.Stages, r.byStage[i].part(lasted))
	}
	return &whole
}
