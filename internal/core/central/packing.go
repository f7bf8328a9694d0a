package central

import (
	"cmp"
	"math"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

const (
	// steering weighs a worker's pressure, as a part of the highest, against how well a task fits it.
	steering = 4
	// haste weighs its speed, as a part of the highest, in the same way.
	haste = 2
	// alignmentTries is how many of the best-ranked demands are compared for a vacancy.
	alignmentTries = 64
)

// alignment is how well a task fits what a worker has free, as in Tetris: the cosine between the two
// as parts of the worker. Of two that fit alike, the fuller worker wins, which leaves others whole
// for large tasks.
func alignment(size *proto.Kind, h *host) float64 {
	if size == nil {
		return 0
	}
	var dot, wanted, free, left float64
	for _, all := range h.Info.Resources {
		w, f := float64(size.Resources.Of(all.Name))/float64(all.Count), float64(h.vacantResources.Of(all.Name))/float64(all.Count)
		dot, wanted, free, left = dot+w*f, wanted+w*w, free+f*f, max(left, f-w)
	}
	if dot == 0 {
		return -float64(h.vacant[freeSlot]) / float64(h.Slots)
	}
	return dot/math.Sqrt(wanted*free) - left
}

// pack places a demand at the workers that other work wants least, that are fastest, and that it fits best.
func (m *matcher) pack(now proto.Time, d *demand, out *proto.Mail) {
	type candidate struct {
		host  *host
		score float64
	}
	var candidates []candidate
	highest, fastest := math.SmallestNonzeroFloat64, 0.0
	for _, h := range m.hosts.vacant[freeSlot] {
		if d.fits(h, freeSlot) > 0 {
			candidates = append(candidates, candidate{host: h})
			highest, fastest = max(highest, h.pressure), max(fastest, h.Speed())
		}
	}
	for i := range candidates {
		c := &candidates[i]
		c.score = alignment(d.pool.Size, c.host) - steering*(c.host.pressure/highest)
		if m.planner.weighsWorkers() {
			c.score += haste * c.host.Speed() / fastest
		}
	}
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.score, a.score) })
	for i := 0; i < len(candidates) && d.tasks > 0; i++ {
		m.place(now, d, candidates[i].host, freeSlot, out)
	}
}

// bestFor is the demand to give a worker's room to: the best-ranked that fits, or one that fits
// better and is due within a task's time of it.
func (ds *demands) bestFor(h *host, kind vacancy) (best *demand) {
	var first *demand
	tried := 0
	fits := func(tasks fleet.Bounds) bool { return tasks.Admit(h.Worker) && h.vacanciesFor(&tasks.Size, kind) > 0 }
	for p := range ds.catalog.Matching(ds.fleet, fits) {
		d := p.queue.First()
		if first == nil {
			first, best = d, d
		}
		later := d.rank.Due - first.rank.Due
		if tried == alignmentTries || first.pool.Size == nil || d.rank.Priority != first.rank.Priority || later >= first.work.Mean {
			break
		}
		tried++
		if later < d.work.Mean && d.pool.Size != nil && d.pool.Workers() <= first.pool.Workers() && alignment(d.pool.Size, h) > alignment(best.pool.Size, h) {
			best = d
		}
	}
	return best
}
