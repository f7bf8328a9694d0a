package flow

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// shape is the size of a random problem.
type shape struct{ workers, perRack, slots, tasks, inputs, percentFree int }

func someTime(rng *rand.Rand) time.Duration {
	return time.Duration(1+rng.IntN(60_000)) * time.Millisecond
}

// randomWorker has three turns for each slot, as the central gives it.
func randomWorker(rng *rand.Rand, s shape, number int) Worker {
	w := Worker{ID: uint64(number), Rack: fmt.Sprint(number / s.perRack), Run: time.Minute / time.Duration(1+number%2)}
	for range s.slots {
		wait := someTime(rng)
		switch draw := rng.IntN(100); {
		case draw < s.percentFree:
			w.Now, wait = append(w.Now, 0), 0
		case draw < s.percentFree+5:
			w.Now, wait = append(w.Now, wait), 0
		default:
			w.Later = append(w.Later, wait)
		}
		w.Later = append(w.Later, wait+w.Run, wait+2*w.Run)
	}
	slices.Sort(w.Now)
	slices.Sort(w.Later)
	return w
}

func randomTask(rng *rand.Rand, s shape, id int) Task {
	inputs := []int{rng.IntN(s.inputs), rng.IntN(s.inputs), rng.IntN(s.inputs)}
	slices.Sort(inputs)
	return Task{ID: id, Inputs: slices.Compact(inputs[:1+rng.IntN(3)]), Delay: someTime(rng) / 10}
}

func randomProblem(rng *rand.Rand, s shape) *Problem {
	p := &Problem{}
	for w := range s.workers {
		p.Workers = append(p.Workers, randomWorker(rng, s, w))
	}
	for range s.inputs {
		holders := slices.Compact([]int{rng.IntN(s.workers), rng.IntN(s.workers)})
		p.Inputs = append(p.Inputs, Input{Bytes: rng.Int64N(1e9), Holders: holders[:1+rng.IntN(len(holders))]})
	}
	for t := range s.tasks {
		p.Tasks = append(p.Tasks, randomTask(rng, s, t))
	}
	return p
}

// changed is the problem a moment later: the placed tasks have started, as many have come, and some slots have come free.
func changed(rng *rand.Rand, s shape, p *Problem, placements []Placement) *Problem {
	const moment = 50 * time.Millisecond
	next := &Problem{Workers: slices.Clone(p.Workers), Inputs: p.Inputs, Tasks: slices.Clone(p.Tasks)}
	for i := range next.Workers {
		w := &next.Workers[i]
		w.Later = slices.Clone(w.Later)
		for k := range w.Later {
			w.Later[k] = max(moment, w.Later[k]-moment)
		}
	}
	for t, placed := range placements {
		if next.Tasks[t].Delay += moment / 10; placed.Worker >= 0 {
			w := &next.Workers[placed.Worker]
			w.Now, w.Later = w.Now[1:], append(w.Later, 3*w.Run)
			next.Tasks[t] = randomTask(rng, s, p.Tasks[t].ID+s.tasks)
		}
	}
	for range 1 + s.workers/100 {
		w := &next.Workers[rng.IntN(s.workers)]
		w.Now, w.Later = append([]time.Duration{0}, w.Now...), w.Later[min(1, len(w.Later)):]
	}
	return next
}

// fetchCost is written from the problem alone.
func fetchCost(p *Problem, t *Task, worker int) (cost int64) {
	for _, i := range t.Inputs {
		in, rate := p.Inputs[i], DefaultAcrossRacks
		if slices.ContainsFunc(in.Holders, func(h int) bool { return worker >= 0 && p.Workers[h].Rack == p.Workers[worker].Rack }) {
			rate = DefaultWithinRack
		}
		if !slices.Contains(in.Holders, worker) {
			cost += costToMove(in.Bytes, rate)
		}
	}
	return cost
}

// leastCost tries each task in every slot. With placements, it keeps to what those say of starting now.
func leastCost(p *Problem, placements []Placement) int64 {
	type slot struct {
		worker int
		now    bool
		cost   int64
		taken  bool
	}
	var slots []slot
	for w, worker := range p.Workers {
		for i, d := range slices.Concat(worker.Now, worker.Later) {
			slots = append(slots, slot{worker: w, now: i < len(worker.Now), cost: costOf(d + worker.Run)})
		}
	}
	anyLater := lastWait(p)
	var from func(t int) int64
	from = func(t int) int64 {
		if t == len(p.Tasks) {
			return 0
		}
		task, least := &p.Tasks[t], int64(math.MaxInt64/2)
		mayWait, far := placements == nil || placements[t].Worker < 0, fetchCost(p, task, -1)
		if mayWait {
			least = far + costOf(task.Delay) + anyLater + from(t+1)
		}
		for i := range slots {
			s := &slots[i]
			cost := fetchCost(p, task, s.worker)
			// A task waits for a certain slot only for the sake of its inputs.
			if s.taken || s.now && placements != nil && placements[t].Worker != s.worker || !s.now && (!mayWait || cost == far) {
				continue
			}
			if !s.now {
				cost += costOf(task.Delay)
			}
			s.taken = true
			least, s.taken = min(least, cost+s.cost+from(t+1)), false
		}
		return least
	}
	return from(0)
}

func TestPlacesAreThoseOfBruteForce(t *testing.T) {
	for seed := range uint64(300) {
		rng := rand.New(rand.NewPCG(seed, 0))
		s := shape{workers: 1 + rng.IntN(4), perRack: 1 + rng.IntN(2), slots: 1, tasks: 1 + rng.IntN(4), inputs: 4, percentFree: rng.IntN(100)}
		p, last := randomProblem(rng, s), (*Answer)(nil)
		for round := range 3 { // the first is a cold start
			placements, answer := Place(p, last)
			if want, placed := leastCost(p, nil), leastCost(p, placements); answer.Cost() != want || placed != want {
				t.Fatalf("seed %d, round %d: the flow costs %d and its places %d, but the least is %d", seed, round, answer.Cost(), placed, want)
			}
			p, last = changed(rng, s, p, placements), answer
		}
	}
}

func TestWarmStartCostsTheSameInFewerSearches(t *testing.T) {
	warmSearches, coldSearches := 0, 0
	for seed := range uint64(20) {
		rng := rand.New(rand.NewPCG(seed, 0))
		s := shape{workers: 100, perRack: 10, slots: 2, tasks: 50 + rng.IntN(400), inputs: 200, percentFree: rng.IntN(20)}
		p := randomProblem(rng, s)
		_, other := Place(randomProblem(rng, s), nil)
		placements, last := Place(p, other)
		if _, cold := Place(p, nil); cold.Cost() != last.Cost() {
			t.Fatalf("seed %d: from another problem's answer it costs %d, and afresh %d", seed, last.Cost(), cold.Cost())
		}
		for round := range 5 {
			p = changed(rng, s, p, placements)
			placements, last = Place(p, last)
			_, cold := Place(p, nil)
			if cold.Cost() != last.Cost() {
				t.Fatalf("seed %d, round %d: from the last answer it costs %d, and afresh %d", seed, round, last.Cost(), cold.Cost())
			}
			warmSearches, coldSearches = warmSearches+last.Searches, coldSearches+cold.Searches
		}
	}
	if t.Logf("%d searches from the last answer, %d afresh", warmSearches, coldSearches); warmSearches >= coldSearches {
		t.Error("the last answer saves nothing")
	}
}

func TestEachCostDecides(t *testing.T) {
	const s = time.Second
	free, soon := []time.Duration{0}, []time.Duration{10 * s}
	// The input takes 8 s within the rack of the first worker, and 80 s to the third.
	for name, c := range map[string]struct {
		holder, neighbour, stranger Worker
		delay                       time.Duration
		want                        int
	}{
		"the holder":             {Worker{Now: free}, Worker{Now: free}, Worker{Now: free}, 0, 0},
		"its rack":               {Worker{Later: soon}, Worker{Now: free}, Worker{Now: free}, 0, 1},
		"a short wait":           {Worker{Later: soon}, Worker{}, Worker{Now: free}, 0, -1},
		"a long wait":            {Worker{Later: []time.Duration{90 * s}}, Worker{}, Worker{Now: free}, 0, 2},
		"it has waited for long": {Worker{Later: soon}, Worker{}, Worker{Now: free}, 75 * s, 2},
		"little work is lost":    {Worker{Now: []time.Duration{5 * s}}, Worker{Now: free}, Worker{}, 0, 0},
		"much work is lost":      {Worker{Now: soon}, Worker{Now: free}, Worker{}, 0, 1},
	} {
		c.neighbour.ID, c.stranger.ID, c.stranger.Rack = 1, 2, "b"
		p := &Problem{Workers: []Worker{c.holder, c.neighbour, c.stranger}, Inputs: []Input{{1e9, []int{0}}}, Tasks: []Task{{Inputs: []int{0}, Delay: c.delay}}}
		if got, _ := Place(p, nil); got[0].Worker != c.want {
			t.Errorf("%s: it goes to %d, not %d", name, got[0].Worker, c.want)
		}
	}
}

func TestReadersOfAnInputThatNobodyHasShareARack(t *testing.T) {
	p := &Problem{Inputs: []Input{{Bytes: 1e9}, {Bytes: 1e9}}}
	for i := range 8 {
		p.Workers = append(p.Workers, Worker{ID: uint64(i), Rack: fmt.Sprint(i % 2), Run: time.Minute, Now: []time.Duration{0}})
		p.Tasks = append(p.Tasks, Task{ID: i, Inputs: []int{i / 4}})
	}
	placements, _ := Place(p, nil)
	for i, placed := range placements {
		if first := placements[i/4*4]; placed.Worker < 0 || placed.Worker%2 != first.Worker%2 {
			t.Fatalf("the readers are scattered: %v", placements)
		}
	}
}

// BenchmarkPlace has 5,000 workers of 4 slots in 100 racks, and as many waiting tasks as the central plans at once.
func BenchmarkPlace(b *testing.B) {
	for _, percentFree := range []int{0, 2, 50} {
		rng := rand.New(rand.NewPCG(1, 0))
		s := shape{workers: 5000, perRack: 50, slots: 4, tasks: 1024, inputs: 2000, percentFree: percentFree}
		first := randomProblem(rng, s)
		placements, answer := Place(first, nil)
		p := changed(rng, s, first, placements)
		for i, last := range []*Answer{nil, answer} {
			b.Run(fmt.Sprintf("free=%d%%/%s", percentFree, [...]string{"afresh", "again"}[i]), func(b *testing.B) {
				for b.Loop() {
					_, answer := Place(p, last)
					b.ReportMetric(float64(answer.Searches), "searches")
				}
			})
		}
	}
}
