package main

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// piece is some work that a tenant wants done, however it then sends it. An honest tenant sends it as one job.
type piece struct {
	tenant  int
	due     time.Duration
	program time.Duration // the mean time of its tasks, which is also what tells one program from another
	tasks   []time.Duration
}

// habit is the work of one tenant. It runs each of its programs equally often.
type habit struct {
	programs []time.Duration
	pieces   float64 // its part of them all
}

// scene is the tenants of one cluster.
type scene struct {
	name    string
	tenants []habit
}

var (
	shortPrograms = []time.Duration{50 * time.Millisecond, 100 * time.Millisecond, 200 * time.Millisecond, 400 * time.Millisecond}
	longPrograms  = []time.Duration{4 * time.Second, 8 * time.Second, 16 * time.Second, 32 * time.Second}
	pieceSizes    = []int{1, 3, 10, 30}

	scenes = []scene{
		{"short", slices.Repeat([]habit{{shortPrograms, 1.0 / 3}}, 3)},
		{"long", slices.Repeat([]habit{{longPrograms, 1.0 / 3}}, 3)},
		{"mix", []habit{{longPrograms, 0.25}, {slices.Concat(shortPrograms, longPrograms), 0.5}, {shortPrograms, 0.25}}},
	}
)

const (
	// A tenant has from one to mostAtOnce pieces at the same moment, so that it can merge them without waiting.
	mostAtOnce = 3
	// spread is the standard deviation of the logarithm of a task's time.
	spread = 0.5
)

// draw gives about so many pieces in order of arrival, which keep so many slots busy on average.
func (s scene) draw(pieces int, busySlots float64, seed uint64) []piece {
	rng := rand.New(rand.NewPCG(seed, 1))
	var all []piece
	var work float64
	for tenant, h := range s.tenants {
		for end := len(all) + max(1, int(h.pieces*float64(pieces))); len(all) < end; {
			due := time.Duration(rng.Int64N(int64(time.Hour)))
			for range 1 + rng.IntN(mostAtOnce) {
				p := piece{tenant: tenant, due: due, program: h.programs[rng.IntN(len(h.programs))]}
				for range pieceSizes[rng.IntN(len(pieceSizes))] {
					task := float64(p.program) * math.Exp(spread*rng.NormFloat64()-spread*spread/2)
					p.tasks, work = append(p.tasks, time.Duration(task)), work+task
				}
				all = append(all, p)
			}
		}
	}
	for i := range all {
		all[i].due = time.Duration(float64(all[i].due) / float64(time.Hour) * work / busySlots)
	}
	slices.SortStableFunc(all, func(a, b piece) int { return cmp.Compare(a.due, b.due) })
	return all
}
