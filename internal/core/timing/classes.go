package timing

import (
	"cmp"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// The jobs of a family fall into classes by what they used. Each votes on the class of a new job, with a weight
// that is greater the more recent it is, and the more traits the two share.
const (
	ageing      = 0.9 // what is left of a job's weight after each later one
	sameProgram = 32
	sameSize    = 4
	sameRequest = 16 // for the resources, and again for the timeout
)

// Jobs are of one class if nothing that they used differs by more than classWidth times.
const classWidth = 2

// A class is sure with sureJobs jobs and sureShare of the weight.
const (
	sureJobs  = 3
	sureShare = 0.75
)

// workClass is what to expect of a job. Its peak is the whole family's unless it is sure.
type workClass struct {
	use
	jobs int
	sure bool
}

type vote struct {
	use
	weight float64
}

func (t traits) closeness(other traits) float64 {
	weight := 1.0
	if t.program == other.program {
		weight *= sameProgram
	}
	if t.size == other.size {
		weight *= sameSize
	}
	if t.resources == other.resources {
		weight *= sameRequest
	}
	if t.timeout == other.timeout {
		weight *= sameRequest
	}
	return weight
}

// within scales the job's times to another timeout, since people allow more time to larger work.
// Often they only allow more to be safe, so the time stays near those that the family has taken.
func (s *sample) within(timeout, shortest, longest time.Duration) use {
	u := s.use
	if timeout > 0 && s.timeout > 0 && timeout != s.timeout && u.took > 0 {
		u.took = proto.Scaled(u.took, float64(timeout)/float64(s.timeout))
		u.took = min(max(1, shortest/classWidth, u.took), longest*classWidth, job.MaxDuration)
		u.cpu = proto.Scaled(u.cpu, float64(u.took)/float64(s.took))
	}
	return u
}

// near passes over differences in CPU time and memory that are too small to matter.
func (u use) near(other use) bool {
	within := func(a, b, floor int64) bool { return float64(max(a, b)) <= classWidth*float64(max(floor, min(a, b))) }
	return within(int64(u.took), int64(other.took), int64(time.Millisecond)) &&
		within(int64(u.cpu), int64(other.cpu), int64(max(u.took, other.took)/4)) && within(u.peak, other.peak, NotableMemory)
}

// classify finds the class with the most weight, and gives the time of its middle job by weight.
func classify(samples []sample, t traits) (class workClass) {
	if len(samples) == 0 {
		return class
	}
	shortest, longest := samples[0].took, samples[0].took
	for _, s := range samples {
		shortest, longest = min(shortest, s.took), max(longest, s.took)
	}
	var room [maxSamples]vote
	votes, total, recency := room[:0], 0.0, 1.0
	for _, s := range slices.Backward(samples) {
		weight := recency * s.closeness(t)
		votes, total, recency = append(votes, vote{s.within(t.timeout, shortest, longest), weight}), total+weight, recency*ageing
	}
	centre, weight := heaviest(votes)
	members := slices.DeleteFunc(votes, func(v vote) bool { return !v.near(centre) })
	slices.SortFunc(members, func(a, b vote) int { return cmp.Compare(a.took, b.took) })
	below := 0.0
	for _, v := range members {
		if below < weight/2 {
			class.took, class.cpu = v.took, v.cpu
		}
		below, class.peak = below+v.weight, max(class.peak, v.peak)
	}
	class.jobs, class.sure = len(members), len(members) >= sureJobs && weight >= sureShare*total
	if !class.sure {
		class.peak = highestPeak(samples)
	}
	return class
}

// heaviest is the vote that has the most weight near it.
func heaviest(votes []vote) (centre use, most float64) {
	for _, candidate := range votes {
		weight := 0.0
		for _, v := range votes {
			if v.near(candidate.use) {
				weight += v.weight
			}
		}
		if weight > most {
			centre, most = candidate.use, weight
		}
	}
	return centre, most
}

func highestPeak(samples []sample) (peak int64) {
	for _, s := range samples {
		peak = max(peak, s.peak)
	}
	return peak
}
