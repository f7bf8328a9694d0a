package flow

import (
	"cmp"
	"time"
)

// Rates is how many bytes a second a task can fetch from another worker. Zero is the default.
type Rates struct{ WithinRack, AcrossRacks float64 }

// The default rates: a gigabit a second, and a tenth of that.
const (
	DefaultWithinRack  = 125e6
	DefaultAcrossRacks = 12.5e6
)

// OrDefault fills in the defaults.
func (r Rates) OrDefault() Rates {
	return Rates{cmp.Or(r.WithinRack, DefaultWithinRack), cmp.Or(r.AcrossRacks, min(DefaultAcrossRacks, cmp.Or(r.WithinRack, DefaultWithinRack)))}
}

// Check says what is wrong with the rates, or nothing.
func (r Rates) Check() (problem string) {
	if r = r.OrDefault(); !(r.AcrossRacks >= 1 && r.AcrossRacks <= r.WithinRack && r.WithinRack <= 1e15) {
		return "the rate across racks must be at least a byte a second, and at most the rate within a rack"
	}
	return ""
}

// Problem is tasks that wait, and the slots that they could have.
type Problem struct {
	Workers []Worker
	Inputs  []Input
	Tasks   []Task
	Rates   Rates
	// Sharers is how many transfers are expected on a link between racks at once. Each is priced at its part of the rate.
	Sharers int
}

// Worker has slots, or inputs, or both.
type Worker struct {
	ID   uint64
	Rack string
	Run  time.Duration // of a usual task
	// Now has, for each slot that a task could take at once, the work that would be lost by that: none for a free one.
	Now []time.Duration
	// Later has the wait for each slot that comes free.
	Later []time.Duration
}

// Input is something that tasks read.
type Input struct {
	Bytes   int64
	Holders []int // different workers; none if it must come from outside the racks
}

// Task waits for a slot.
type Task struct {
	ID     int
	Inputs []int // different ones
	// Delay is what leaving it to wait costs, besides the wait itself.
	Delay time.Duration
}

// Placement is what a task should do.
type Placement struct {
	Worker int           // -1 if it should wait
	Fetch  time.Duration // how long its inputs take to get there
}

// longest bounds each cost, which keeps their sums within a network's limit.
const longest = 1 << 50

// costOf is in microseconds.
func costOf(d time.Duration) int64 { return min(max(0, d.Microseconds()), longest) }

func costToMove(bytes int64, rate float64) int64 {
	return int64(min(float64(bytes)/rate*1e6, longest>>12))
}
