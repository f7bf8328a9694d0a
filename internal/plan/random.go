package plan

import (
	"math"
	"math/bits"
)

// random is the SplitMix64 generator. A draw is a large part of a step, and one of math/rand's cannot be inlined.
type random uint64

func (r *random) next() uint64 {
	*r += 0x9e3779b97f4a7c15
	x := uint64(*r)
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func (r *random) below(n int) int {
	high, _ := bits.Mul64(r.next(), uint64(n))
	return int(high)
}

// uniform is above 0 and below 1.
func (r *random) uniform() float64 { return (float64(r.next()>>12) + 0.5) / (1 << 52) }

func (r *random) chance(p float64) bool { return r.uniform() < p }

func (r *random) normal() float64 {
	return math.Sqrt(-2*math.Log(r.uniform())) * math.Cos(2*math.Pi*r.uniform())
}

// roulette picks an index with a chance in proportion to its weight. At least one must be above 0.
func (r *random) roulette(weights []float64) int {
	sum, picked := 0.0, 0
	for _, w := range weights {
		sum += w
	}
	left := sum * r.uniform()
	for i, w := range weights {
		if w > 0 {
			if picked, left = i, left-w; left < 0 {
				break
			}
		}
	}
	return picked
}
