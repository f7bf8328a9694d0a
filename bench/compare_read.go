package bench

import (
	"context"
	"math"
	"time"
)

// stretches is how many parts a single run is cut into. More would be shorter, and less independent of each other.
const stretches = 10

// comparedFigure is a row of a comparison. It needs so many jobs in a run that ten lie beyond it.
type comparedFigure struct {
	name  string
	unit  Unit
	needs int
	statistic
}

var comparedFigures = []comparedFigure{
	{"mean", Seconds, 20, statistic{mean: true}},
	{"p50", Seconds, 20, statistic{quantile: 0.5}},
	{"p90", Seconds, 100, statistic{quantile: 0.9}},
	{"p99", Seconds, 1000, statistic{quantile: 0.99}},
	{name: "throughput", unit: JobsPerSecond, needs: 20},
	{name: "errors", unit: Fraction, needs: 20},
}

func (f *comparedFigure) of(b *batch) reading {
	switch f.unit {
	case JobsPerSecond:
		return reading{value: ratio(b.delivered, b.seconds), jobs: b.ended}
	case Fraction:
		return reading{value: ratio(b.errors, b.ended), jobs: b.ended}
	default:
		return reading{b.times.at(f.statistic), int(b.times.TotalCount()), b.times.isCutOff(f.statistic)}
	}
}

// figureKey is one of comparedFigures, for a name of the mix or for all jobs.
type figureKey struct {
	name   string
	figure int
}

// reading is a figure's value, and the jobs on which it rests.
type reading struct {
	value  float64
	jobs   int
	cutOff bool // by timeouts
}

// runReading is the figures of a whole run, and those of its stretches if they were asked for.
type runReading struct {
	whole     map[figureKey]reading
	stretches []map[figureKey]reading
}

// batch is some jobs of one name.
type batch struct {
	times         *histogram
	ended, errors int
	delivered     int
	seconds       float64
}

// batches has one for each name, and that of all jobs under "".
type batches map[string]*batch

func newBatches(names []string, seconds float64) batches {
	all := batches{}
	for _, name := range names {
		all[name] = &batch{times: newHistogram(), seconds: seconds}
	}
	return all
}

func (all batches) add(from *track, r *record) {
	all[""].add(from, r)
	if b := all[r.Name]; b != nil && r.Name != "" {
		b.add(from, r)
	}
}

func (b *batch) add(from *track, r *record) {
	if r.Outcome == cancelled {
		return
	}
	if b.ended++; r.isError() {
		b.errors++
	} else if from.delivers(r) {
		b.delivered++
	}
	if from.times(r) {
		b.times.add(r.response(), r.timedOut())
	}
}

func (all batches) readings() map[figureKey]reading {
	readings := map[figureKey]reading{}
	for name, b := range all {
		for i, f := range comparedFigures {
			readings[figureKey{name, i}] = f.of(b)
		}
	}
	return readings
}

// readRun reads surveyed files again. A job belongs to the stretch in which it ended.
func readRun(ctx context.Context, run recordFiles, names []string, inStretches bool) (r runReading, err error) {
	first, last := time.Duration(math.MaxInt64), time.Duration(0)
	for _, f := range run {
		first, last = min(first, f.offset+f.Warmup), max(last, f.offset+f.clock)
	}
	whole := newBatches(names, secondsCovered(run.tracks(), (*track).measured))
	width := max(1, (last-first)/stretches)
	var parts []batches
	for inStretches && len(parts) < stretches {
		parts = append(parts, newBatches(names, width.Seconds()))
	}
	for _, f := range run {
		again, err := openRecords([]string{f.path})
		if err != nil {
			return r, err
		}
		err = again[0].readAll(ctx, func(j *record) {
			if whole.add(&f.track, j); inStretches {
				parts[min(max(0, (f.offset+j.Ended-first)/width), stretches-1)].add(&f.track, j)
			}
		})
		if again.close(); err != nil {
			return r, err
		}
	}
	r.whole = whole.readings()
	for _, part := range parts {
		r.stretches = append(r.stretches, part.readings())
	}
	return r, nil
}
