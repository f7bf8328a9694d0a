package stats

import (
	"math"
	"math/bits"
	"time"
)

// A histogram has six buckets to a decade from 10µs to 100,000s, and one for all beyond.
const buckets = 10*6 + 2

// bounds is the longest time in each bucket.
var bounds = func() (all [buckets]time.Duration) {
	steps := [...]time.Duration{10, 15, 20, 30, 50, 70}
	for i := range all {
		all[i] = steps[i%len(steps)] * time.Microsecond * time.Duration(math.Pow10(i/len(steps)))
	}
	all[buckets-1] = math.MaxInt64
	return all
}()

// firstBucket is where the search starts for a time of so many bits.
var firstBucket = func() (first [65]uint8) {
	for length := 1; length < 64; length++ {
		for bounds[first[length]] < 1<<(length-1) {
			first[length]++
		}
	}
	return first
}()

// Histogram counts durations. Its owner guards it.
type Histogram struct {
	counts [buckets]uint64
	micros int64 // in nanoseconds, the waits of one large job could overflow the sum
}

// Observe counts a duration.
func (h *Histogram) Observe(d time.Duration) {
	i := firstBucket[bits.Len64(uint64(d))]
	for d > bounds[i] {
		i++
	}
	h.counts[i]++
	h.micros += d.Microseconds()
}

func (h *Histogram) add(other *Histogram) {
	for i, n := range other.counts {
		h.counts[i] += n
	}
	h.micros += other.micros
}

// Cumulative is the histogram as Prometheus takes it, in seconds, with bounds at 1, 2 and 5 of each decade.
func (h *Histogram) Cumulative() (count uint64, sum float64, upTo map[float64]uint64) {
	upTo = map[float64]uint64{}
	for i, n := range h.counts {
		if count += n; i%2 == 0 {
			upTo[bounds[i].Seconds()] = count
		}
	}
	return count, float64(h.micros) / 1e6, upTo
}

func (s *Spread) add(counts []uint64) {
	for i, n := range counts[:min(len(counts), buckets)] {
		if n > 0 {
			*s = append(*s, make(Spread, max(0, i+1-len(*s)))...)
			(*s)[i] += n
		}
	}
}

// Count is the number of durations.
func (s Spread) Count() (count uint64) {
	for _, n := range s {
		count += n
	}
	return count
}

// Quantile estimates the time below which a fraction lies, as if each bucket were evenly filled.
func (s Spread) Quantile(fraction float64) time.Duration {
	rank, low := fraction*float64(s.Count()), time.Duration(0)
	for i, n := range s[:min(len(s), buckets-1)] {
		if n > 0 && rank <= float64(n) {
			return low + time.Duration(float64(bounds[i]-low)*rank/float64(n))
		}
		rank, low = rank-float64(n), bounds[i]
	}
	return low
}
