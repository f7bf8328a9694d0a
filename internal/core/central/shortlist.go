package central

import (
	"cmp"
	"math"
	"slices"
)

// shortlist is the slots worth planning on: for each of a part's aims, the best ones by that alone.
func (r *PlanRequest) shortlist(p *planPart) (best []int) {
	if len(p.slots) == 0 {
		return nil
	}
	measures, listed := r.measures(p), map[int]bool{}
	each := min(len(p.sizes), maxPlanSlots/len(measures))
	for _, measure := range measures {
		for _, c := range r.least(p.slots, each, measure, measures[0]) {
			if !listed[c.slot] {
				listed[c.slot], best = true, append(best, c.slot)
			}
		}
	}
	p.narrowed = each < min(p.tasks, len(p.slots))
	return best
}

// measures is the ways in which a slot may be good for a part. The first is when its largest task would end there.
func (r *PlanRequest) measures(p *planPart) []func(*planSlot) float64 {
	size, left := slices.Max(p.sizes), cmp.Or(p.timeLeft(r.at), math.Inf(1))
	end := func(s *planSlot) float64 { return s.Free*(1+p.toll) + p.seconds(size, s) }
	cost := func(s *planSlot) float64 { return s.Cost * float64(p.width) * p.seconds(size, s) }
	within := func(ok bool, value float64) float64 {
		if !ok {
			return math.Inf(1)
		}
		return value
	}
	measures := []func(*planSlot) float64{end}
	if p.thrifty() {
		measures = append(measures, func(s *planSlot) float64 { return within(end(s) <= left, cost(s)) })
	}
	if p.budgeted {
		measures = append(measures, func(s *planSlot) float64 { return within(cost(s)*float64(p.tasks) <= p.qos.Budget, end(s)) })
	}
	if p.qos.Time > 0 && p.qos.Cost > 0 { // the best trade may be neither the fastest nor the cheapest
		fastest := &r.slots[r.least(p.slots, 1, end, end)[0].slot]
		measures = append(measures, func(s *planSlot) float64 { return p.qos.Time*end(s)*cost(fastest) + p.qos.Cost*cost(s)*end(fastest) })
	}
	if p.qos.Reliability > 0 {
		measures = append(measures, func(s *planSlot) float64 { return within(end(s) <= left, s.Failure) })
	}
	if size != slices.Min(p.sizes) {
		measures = append(measures, func(s *planSlot) float64 { return s.Free }) // for the small tasks
	}
	return measures
}

type rankedSlot struct {
	slot int
	by   [3]float64
}

func (a rankedSlot) compare(b rankedSlot) int {
	return cmp.Or(slices.Compare(a.by[:], b.by[:]), a.slot-b.slot)
}

// least is so many slots with the least measure, then end, then pressure. It spares sorting thousands for a few.
func (r *PlanRequest) least(slots []int, count int, measure, end func(*planSlot) float64) (kept []rankedSlot) {
	for _, i := range slots {
		s := &r.slots[i]
		c := rankedSlot{i, [...]float64{measure(s), end(s), s.pressure}}
		if len(kept) < count || c.compare(kept[count-1]) < 0 {
			at, _ := slices.BinarySearchFunc(kept, c, rankedSlot.compare)
			kept = slices.Insert(kept[:min(len(kept), count-1)], at, c)
		}
	}
	return kept
}
