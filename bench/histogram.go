package bench

import (
	"math"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/harrier-sched/harrier/internal/job"
)

// histogramPrecision is the most that a histogram's time is off, as a fraction of it.
const histogramPrecision = 1e-3

// histogram holds any number of times in a fixed space, to three significant digits.
type histogram struct {
	*hdrhistogram.Histogram
	sum    float64
	cutOff int64 // times of jobs that timed out, which would have been longer
}

// statistic is the mean of some times, or else a quantile.
type statistic struct {
	mean     bool
	quantile float64
}

func newHistogram() *histogram {
	return &histogram{Histogram: hdrhistogram.New(1, int64(job.MaxDuration), 3)}
}

func (h *histogram) add(d time.Duration, cutOff bool) {
	if cutOff {
		h.cutOff++
	}
	d = min(max(d, 0), job.MaxDuration)
	_ = h.RecordValue(int64(d)) // it is in range
	h.sum += d.Seconds()
}

func (h *histogram) mean() float64 { return h.sum / float64(max(1, h.TotalCount())) }

func (h *histogram) quantile(fraction float64) float64 {
	return time.Duration(h.ValueAtQuantile(100 * fraction)).Seconds()
}

func (h *histogram) at(s statistic) float64 {
	if s.mean {
		return h.mean()
	}
	return h.quantile(s.quantile)
}

// isCutOff reports whether a statistic rests on jobs that timed out, and so is only a lower bound.
func (h *histogram) isCutOff(s statistic) bool {
	whole := float64(h.TotalCount() - h.cutOff)
	return h.cutOff > 0 && (s.mean || math.Round(s.quantile*float64(h.TotalCount())) > whole)
}

// tally gathers a Summary.
type tally struct{ responses, ideals *histogram }

func newTally() tally { return tally{newHistogram(), newHistogram()} }

func (t tally) add(r *record) {
	t.responses.add(r.response(), r.timedOut())
	t.ideals.add(r.Ideal, false)
}

func (t tally) summary() Summary {
	jobs := t.responses.TotalCount()
	if jobs == 0 {
		return Summary{}
	}
	s := Summary{Jobs: int(jobs), Mean: t.responses.mean(), IdealMean: t.ideals.mean(), tally: t}
	s.setQuantiles()
	return s
}
