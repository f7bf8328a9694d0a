package owner

import (
	"cmp"
	"math"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

const (
	// pressureHalving is after how many demands the pressure of earlier ones counts half.
	pressureHalving = 2048
	// steering weighs a worker's pressure, as a part of the highest, against how well a task fits it.
	steering = 4
	// haste weighs its speed, as a part of the highest, in the same way.
	haste = 2
	// alignmentTries is how many of the best-ranked demands are compared for a vacancy.
	alignmentTries = 64
)

// press notes that work wants a pool that lacks some workers. Each of the pool's is the scarcer by
// the part of the pool that the work would fill.
func (c *central) press(p *pool, tasks int) {
	f := &c.owner.fleet
	if c.pressed++; c.pressed%pressureHalving == 0 && c.steers {
		c.steers = false
		for _, v := range f.workers {
			if v.pressure /= 2; v.pressure < 1e-6 {
				v.pressure = 0
			}
			c.steers = c.steers || v.pressure > 0
		}
	}
	if p.workers == len(f.workers) || len(p.need.Avoid) > 0 {
		return
	}
	c.steers = true
	for n := range p.members.all() {
		f.index.workers[n].pressure += min(1, float64(tasks)/float64(p.places))
	}
}

// alignment is how well a task fits what a worker has free, as in Tetris: the cosine between the two
// as parts of the worker. Of two that fit alike, the fuller worker wins, which leaves others whole
// for large tasks.
func alignment(size *proto.Kind, v *workerView) float64 {
	if size == nil {
		return 0
	}
	var dot, wanted, free, left float64
	for _, all := range v.info.Resources {
		w, f := float64(size.Resources.Of(all.Name))/float64(all.Count), float64(v.vacantResources.Of(all.Name))/float64(all.Count)
		dot, wanted, free, left = dot+w*f, wanted+w*w, free+f*f, max(left, f-w)
	}
	if dot == 0 {
		return -float64(v.vacant[freeSlot]) / float64(v.slots)
	}
	return dot/math.Sqrt(wanted*free) - left
}

// pack places a demand at the workers that other work wants least, that are fastest, and that it fits best.
func (c *central) pack(now proto.Time, d *demand, out *Outbox) {
	type candidate struct {
		*workerView
		score float64
	}
	var candidates []candidate
	highest, fastest := math.SmallestNonzeroFloat64, 0.0
	for _, v := range c.vacant[freeSlot] {
		if d.fits(v, freeSlot) > 0 {
			candidates, highest, fastest = append(candidates, candidate{workerView: v}), max(highest, v.pressure), max(fastest, v.speed())
		}
	}
	for i := range candidates {
		v := &candidates[i]
		v.score = alignment(d.pool.size, v.workerView) - steering*(v.pressure/highest)
		if c.weighs() {
			v.score += haste * v.speed() / fastest
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.score, a.score) })
	for i := 0; i < len(candidates) && d.tasks > 0; i++ {
		c.place(now, d, candidates[i].workerView, freeSlot, out)
	}
}

// bestFor is the demand to give a worker's room to: the best-ranked that fits, or one that fits
// better and is due within a task's time of it.
func (c *central) bestFor(v *workerView, kind int) (best *demand) {
	var first *demand
	tries := alignmentTries
	for p := range c.pools.matching(c.owner.fleet.version, func(tasks bounds) bool {
		return tasks.workers.has(v.number) && v.vacanciesFor(&tasks.size, kind) > 0
	}) {
		d := p.demands.First()
		if first == nil {
			first, best = d, d
		}
		later := d.rank.Due - first.rank.Due
		if tries--; tries < 0 || first.pool.size == nil || d.rank.Priority != first.rank.Priority || later >= first.mean {
			break
		}
		if later < d.mean && p.size != nil && p.workers <= first.pool.workers && alignment(p.size, v) > alignment(best.pool.size, v) {
			best = d
		}
	}
	return best
}
