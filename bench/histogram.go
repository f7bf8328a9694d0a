package bench

import (
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/harrier-sched/harrier/internal/job"
)

// histogramPrecision is the most that a histogram's time is off, as a fraction of it.
const histogramPrecision = 1e-3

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

func (h *histogram) mean() float64 { return h.sum / float64(max(1, h.TotalCount())) }

func (h *histogram) quantile(fraction float64) float64 {
	return time.Duration(h.ValueAtQuantile(100 * fraction)).Seconds()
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
	s := Summary{Jobs: int(jobs), Mean: t.responses.mean(), IdealMean: t.ideals.mean(), tally: t}
	s.setQuantiles()
	return s
}
