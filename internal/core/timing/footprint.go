package timing

import "math/bits"

// window is how many tasks must have ended before an earlier peak may be forgotten. It is gone after twice as many.
const window = 16

// Footprint is the memory to expect of a job's next task: the highest recent peak, at first that of earlier jobs.
type Footprint struct {
	recent, older int64
	inRecent      int
	ended         int
}

// Presume takes the peak of earlier jobs. That counts until the job has shown enough of its own.
func (f *Footprint) Presume(peak int64) {
	if f.ended < window {
		f.older = peak
	}
}

// Ended takes the peak of one of a job's so many tasks. A large job forgets more slowly, since each change moves all its waiting tasks.
func (f *Footprint) Ended(peak int64, tasks int) {
	f.ended++
	f.inRecent++
	if f.recent = max(f.recent, peak); f.inRecent >= max(window, tasks/256) {
		f.older, f.recent, f.inRecent = f.recent, 0, 0
	}
}

// Outgrew takes a task that was stopped while it may still have been growing.
func (f *Footprint) Outgrew(peak int64) { f.recent, f.inRecent = max(f.recent, 2*peak), 0 }

// Amount is what to reserve, which is an eighth more, or zero if that is too little to matter.
func (f *Footprint) Amount() int64 {
	peak := min(max(f.recent, f.older), 1<<60)
	if peak < NotableMemory {
		return 0
	}
	peak += peak / 8
	return RoundDown(peak + stepAt(peak) - 1)
}

// RoundDown leaves eight amounts to each doubling, so that jobs share pools and backlogs.
func RoundDown(bytes int64) int64 { return bytes &^ (stepAt(bytes) - 1) }

func stepAt(bytes int64) int64 { return 1 << max(0, bits.Len64(uint64(bytes))-4) }
