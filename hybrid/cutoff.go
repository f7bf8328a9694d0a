package hybrid

import (
	"math"
	"time"
)

// MinCutoff is the least cutoff that a Profile gives.
const MinCutoff = time.Second

const (
	bandsPerDoubling = 4
	profileBands     = 80   // up to about ten days
	profileJobs      = 1000 // a job's weight falls by e over so many later ones
)

// Profile is recent work in seconds, by the mean task time of the job that brought it.
// The first band is under MinCutoff, and each next is a quarter of a doubling wide.
// Schedulers add up their profiles, so that all reach the same cutoff.
type Profile [profileBands]float32

// Record adds a job, and lets the earlier ones fade.
func (p *Profile) Record(tasks int, mean time.Duration) {
	for i, work := range p {
		if work < 1e-9 { // spares the slow arithmetic of denormal numbers
			work = 0
		}
		p[i] = work * (1 - 1.0/profileJobs)
	}
	band := 0
	if mean >= MinCutoff {
		band = min(profileBands-1, 1+int(bandsPerDoubling*math.Log2(float64(mean)/float64(MinCutoff))))
	}
	p[band] += float32(float64(tasks) * mean.Seconds())
}

// Add adds another scheduler's profile.
func (p *Profile) Add(other *Profile) {
	for i, work := range other {
		p[i] += work
	}
}

// Cutoff is the highest edge of a band such that the jobs under it carry at most the given share
// of the work, and at least MinCutoff.
func (p *Profile) Cutoff(share float64) time.Duration {
	var total, under float64
	for _, work := range p {
		total += float64(work)
	}
	for band, work := range p {
		if under += float64(work); under > share*total {
			return time.Duration(float64(MinCutoff) * math.Exp2(float64(max(0, band-1))/bandsPerDoubling))
		}
	}
	return MinCutoff
}
