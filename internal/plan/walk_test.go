package plan

import (
	"math"
	"testing"
)

func TestIncrementalEvaluationAgreesWithFull(t *testing.T) {
	for seed := range uint64(8) {
		p := cluster(seed, 4+4*int(seed), 5) // with few tasks, machines fall empty
		for _, p.Goal = range goals(t, p) {
			m := newModel(p, never)
			s := newSearch(m, m.list(minMin).member(), seed)
			s.refocus(0.1)
			strain := func() float64 {
				fresh, v := m.empty(), evaluate(p, s.on)
				fresh.assign(s.on)
				sum := s.pull.cost*v.cost + s.pull.failures*v.failures + s.overspending(v.cost)
				for machine := range p.Machines {
					sum += s.strain(fresh.end(machine))
				}
				return sum
			}
			made := 0
			for range 500 {
				c, before := s.propose(), strain()
				rise := s.rise(c)
				if rise == Impossible {
					continue
				}
				s.apply(c)
				made++
				if got, want := s.measure(), evaluate(p, s.on); !got.near(want) {
					t.Fatalf("seed %d, %+v: after %v it measures %v, and is %v", seed, p.Goal, c, got, want)
				}
				if want := strain() - before; math.Abs(rise-want) > 1e-9*(1+before) {
					t.Fatalf("seed %d, %+v: %v was to add %v, and added %v", seed, p.Goal, c, rise, want)
				}
			}
			if made < 50 {
				t.Errorf("seed %d: only %d changes were possible", seed, made)
			}
		}
	}
}
