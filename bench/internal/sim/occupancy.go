package sim

import (
	"cmp"
	"time"
)

// Occupancy is the use of slots over a run of any length, in a fixed space.
type Occupancy struct {
	Width time.Duration // of a stretch; it doubles as the run grows
	Busy  [128]float64  // the nanoseconds for which slots were held, by stretch
}

// Add holds a slot for a time.
func (o *Occupancy) Add(from, until time.Duration) {
	const half = len(o.Busy) / 2
	o.Width = cmp.Or(o.Width, time.Microsecond)
	for int64(until/o.Width) >= int64(len(o.Busy)) {
		o.Width *= 2
		for i := range half {
			o.Busy[i] = o.Busy[2*i] + o.Busy[2*i+1]
		}
		clear(o.Busy[half:])
	}
	for i := from / o.Width; from < until; i++ {
		end := min(until, (i+1)*o.Width)
		o.Busy[i] += float64(end - from)
		from = end
	}
}
