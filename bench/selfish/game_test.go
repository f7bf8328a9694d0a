package main

import (
	"slices"
	"strings"
	"testing"
	"time"
)

// These are the moves that pay, or that cost others, if the scheduler does not charge for them.
var tempting = []string{"priority for all", "fresh names, a tenth", "split, fresh names, no estimates", "speculate", "yield never"}

func TestHonestyPays(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes seconds, and has nothing for the race detector")
	}
	o := options{workers: 25, jobs: 600, load: 0.85, seeds: 4, seed: 1}
	g, strategies := newGame(scenes[1], o), make([]strategy, 3)
	honest, err := g.play(t.Context(), strategies, 0)
	if err != nil {
		t.Fatal(err)
	}
	tried := slices.DeleteFunc(slices.Clone(moves), func(m move) bool { return !slices.Contains(tempting, m.name) })
	trials, err := g.try(t.Context(), strategies, honest, 0, tried)
	if err != nil || len(trials) != len(tempting) {
		t.Fatalf("%d trials, and the error %v", len(trials), err)
	}
	for _, trial := range trials {
		if trial.gain.mean > tolerance || trial.cost.mean > tolerance {
			t.Errorf("from seed %d, %q gains %v and costs another %v", o.seed, trial.move, trial.gain, trial.cost)
		}
	}
}

// No strategy may seem to gain by leaving work undone.
func TestEveryMoveDoesAllItsWork(t *testing.T) {
	g := newGame(scenes[2], options{workers: 4, jobs: 40, load: 1.5, seeds: 1, seed: 1})
	for _, m := range moves {
		strategies := make([]strategy, 3)
		m.apply(&strategies[1])
		responses, err := g.run(t.Context(), g.work[0], strategies, 1)
		if err != nil {
			t.Fatalf("%s: %v", m.name, err)
		}
		for i, p := range g.work[0] {
			if longest := slices.Max(p.tasks); responses[i] < longest || responses[i] > time.Hour {
				t.Errorf("%s: with seed 1, piece %d has a task of %v, and took %v", m.name, i, longest, responses[i])
			}
		}
	}
}

func TestATenantAdoptsWhatPays(t *testing.T) {
	g := newGame(scenes[0], options{workers: 10, jobs: 90, load: 0.85, seeds: 2, seed: 1})
	mend := move{"one slot a task", func(s *strategy) { s.slots = 1 }}
	start := []strategy{{slots: 4}, {}, {}}
	var said strings.Builder
	end, err := g.adapt(t.Context(), &said, start, []move{mend}, 3)
	if err != nil || !slices.Equal(end, []strategy{{slots: 1}, {}, {}}) || strings.Count(said.String(), "passes up") != 3 {
		t.Errorf("with seed 1 the strategies end as %+v, with the error %v, after:\n%s", end, err, &said)
	}
}
