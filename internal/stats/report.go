package stats

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/job"
)

//msgp:vartuple Report Sample

// Kept is how far back a report can reach.
const Kept = 10 * time.Minute

// Report is the load of some schedulers, and their recent past.
type Report struct {
	Schedulers int
	Jobs       int // that have not ended
	Pending    int
	Running    int
	Samples    []Sample // in no order; a second may have several, or none
}

// Sample is what ended from one second on.
type Sample struct {
	Second    int64 // Unix time
	Succeeded uint64
	Failed    uint64 // failed, timed out or lost
	Queued    Spread // of the tasks that ran
	Elapsed   Spread // of the jobs that were not cancelled
	Long      bool   // it is of long jobs, and not of short and unproven ones
}

// Spread is a histogram's counts alone, up to the last bucket that has any.
type Spread []uint64

// appendSamples adds a sample for each class in which something ended.
func appendSamples(samples []Sample, second int64, counts *Counts) []Sample {
	for class := range counts {
		c := &counts[class]
		if *c == (ClassCounts{}) {
			continue
		}
		s := Sample{Second: second, Long: hybrid.Class(class) == hybrid.Long}
		s.Succeeded, s.Failed = c.Tasks[job.Succeeded], c.Tasks[job.Failed]+c.Tasks[job.TimedOut]+c.Tasks[job.Lost]
		s.Queued.add(c.Queued.counts[:])
		s.Elapsed.add(c.Elapsed.counts[:])
		samples = append(samples, s)
	}
	return samples
}

// Keep drops the samples of long jobs, or those of all others.
func (r *Report) Keep(long bool) {
	r.Samples = slices.DeleteFunc(r.Samples, func(s Sample) bool { return s.Long != long })
}

// Add takes in another scheduler's report.
func (r *Report) Add(other *Report) {
	r.Schedulers += other.Schedulers
	r.Jobs += other.Jobs
	r.Pending += other.Pending
	r.Running += other.Running
	r.Samples = slices.Concat(r.Samples, other.Samples)
}

// Series sums the samples over so many steps of so many seconds, up to the last step that is
// complete. Steps start at multiples of their length, so that one is the same whenever it is asked for.
func (r *Report) Series(now time.Time, steps int, step int64) []Sample {
	series := make([]Sample, steps)
	first := (now.Unix()/step - int64(steps)) * step
	for i := range series {
		series[i].Second = first + int64(i)*step
	}
	for _, s := range r.Samples {
		if i := (s.Second - first) / step; s.Second >= first && i < int64(steps) {
			sum := &series[i]
			sum.Succeeded += s.Succeeded
			sum.Failed += s.Failed
			sum.Queued.add(s.Queued)
			sum.Elapsed.add(s.Elapsed)
		}
	}
	return series
}

// readArrayHeader keeps the generated decoders from believing a length that the data cannot have.
var readArrayHeader = job.ReadArrayHeader
