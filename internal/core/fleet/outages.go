package fleet

import (
	"math"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

const (
	// outageSpan is within what time the links of a branch close if they have one cause, and a link that has only broken is back.
	outageSpan = 3 * time.Second
	// outageMemory is the age at which what was seen counts 1/e as much.
	outageMemory = 7 * 24 * time.Hour
	// presumedSound is counted on top of the time that was watched, so that one early death does not pass for a habit.
	presumedSound = 10 * time.Minute
)

// outages learns how often the branches of each level fail, from the workers that go without having drained.
// Deaths that empty a branch within moments are one failure of that branch.
type outages struct {
	alive    census
	at       proto.Time
	watched  [Levels]float64 // seconds, summed over the branches that were alive
	failures [Levels]float64
	recent   []outage // these may yet prove to be part of a larger one, or none
}

type outage struct {
	at     proto.Time
	level  int
	branch Path
	last   proto.NodeID // of its workers to go
}

func (o *outages) advance(now proto.Time) {
	if now <= o.at {
		return
	}
	kept := math.Exp(-float64(now-o.at) / float64(outageMemory))
	for level, branches := range o.alive.branches() {
		o.watched[level] = o.watched[level]*kept + float64(branches)*outageMemory.Seconds()*(1-kept)
		o.failures[level] *= kept
	}
	for ; len(o.recent) > 0 && now-o.recent[0].at > outageSpan; o.recent = o.recent[1:] {
		o.failures[o.recent[0].level]++
	}
	o.at = now
}

func (o *outages) noteUp(now proto.Time, v *Worker) {
	o.advance(now)
	o.alive.count(v.Path(), 1)
	o.recent = slices.DeleteFunc(o.recent, func(seen outage) bool { return seen.last == v.ID })
}

func (o *outages) noteGone(now proto.Time, v *Worker) {
	o.advance(now)
	path, level := v.Path(), 0
	o.alive.count(path, -1)
	if v.Draining() {
		return
	}
	for level < Levels-1 && o.alive[level][path.Branch(level)] > 0 {
		level++
	}
	if level < Levels-1 {
		o.recent = slices.DeleteFunc(o.recent, func(seen outage) bool { return seen.level > level && seen.branch.Parting(path) > level })
	}
	o.recent = append(o.recent, outage{now, level, path.Branch(level), v.ID})
}

// FailureRates is how often in a second one branch of each level has been seen to fail.
func (f *Fleet) FailureRates(now proto.Time) (rates [Levels]float64) {
	o := f.outages // a copy, since a question changes nothing
	o.advance(now)
	for level := range rates {
		rates[level] = o.failures[level] / (o.watched[level] + presumedSound.Seconds())
	}
	return rates
}
