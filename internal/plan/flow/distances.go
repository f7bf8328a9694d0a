package flow

import (
	"cmp"
	"slices"
)

// mostNear is how many workers, and how many racks, a task has arcs to. It reaches the others by way of their rack or the cluster.
const mostNear = 8

// distances says what fetching a task's inputs costs at each worker.
type distances struct {
	*Problem
	racks  []string
	rackOf []int // by worker
	inputs []spot
	saved  [2]savings // by worker, and by rack
}

// spot is where an input is, and what moving it costs.
type spot struct {
	racks          []int
	within, across int64
	alone          int64 // across racks, on a link that nothing else uses
}

// near is a worker or a rack, and what a task's inputs cost there.
type near struct {
	place int
	cost  int64
}

func newDistances(p *Problem) *distances {
	d := &distances{Problem: p, rackOf: make([]int, len(p.Workers)), inputs: make([]spot, len(p.Inputs))}
	numbers := map[string]int{}
	for w := range p.Workers {
		name := p.Workers[w].Rack
		if _, known := numbers[name]; !known {
			numbers[name], d.racks = len(d.racks), append(d.racks, name)
		}
		d.rackOf[w] = numbers[name]
	}
	rates := p.Rates.OrDefault()
	for i, in := range p.Inputs {
		s := spot{within: costToMove(in.Bytes, rates.WithinRack), alone: costToMove(in.Bytes, rates.AcrossRacks)}
		s.across = costToMove(in.Bytes, rates.AcrossRacks/float64(max(1, p.Sharers)))
		for _, w := range in.Holders {
			s.racks = append(s.racks, d.rackOf[w])
		}
		slices.Sort(s.racks)
		s.racks = slices.Compact(s.racks)
		d.inputs[i] = s
	}
	d.saved = [2]savings{{by: make([]int64, len(p.Workers))}, {by: make([]int64, len(d.racks))}}
	d.chooseHomes()
	return d
}

// fetch is how long that takes at one worker, if nothing else moves.
func (d *distances) fetch(t *Task, worker int) (cost int64) {
	for _, i := range t.Inputs {
		switch s := &d.inputs[i]; {
		case slices.Contains(d.Inputs[i].Holders, worker):
		case slices.Contains(s.racks, d.rackOf[worker]):
			cost += s.within
		default:
			cost += s.alone
		}
	}
	return cost
}

// nearTo is the best of the workers and the racks that have some of a task's inputs, and the cost at a rack that has none.
func (d *distances) nearTo(t *Task) (workers, racks []near, anywhere int64) {
	byWorker, byRack := &d.saved[0], &d.saved[1]
	for _, i := range t.Inputs {
		s := &d.inputs[i]
		anywhere += s.across
		for _, w := range d.Inputs[i].Holders {
			byWorker.add(w, s.within)
		}
		for _, r := range s.racks {
			byRack.add(r, s.across-s.within)
		}
	}
	workers = byWorker.best(func(w int) int64 { return anywhere - byRack.by[d.rackOf[w]] })
	return workers, byRack.best(func(int) int64 { return anywhere }), anywhere
}

// savings is what one task saves at some places.
type savings struct {
	by     []int64
	places []near
}

func (s *savings) add(place int, saved int64) {
	if s.by[place] == 0 && saved > 0 {
		s.places = append(s.places, near{place: place})
	}
	s.by[place] += saved
}

// best takes the savings off what each place costs without them, and starts afresh. What it returns is good until the next add.
func (s *savings) best(without func(place int) int64) []near {
	all := s.places
	for i := range all {
		all[i].cost, s.by[all[i].place] = without(all[i].place)-s.by[all[i].place], 0
	}
	s.places = all[:0]
	slices.SortFunc(all, func(a, b near) int { return cmp.Or(cmp.Compare(a.cost, b.cost), a.place-b.place) })
	return all[:min(len(all), mostNear)]
}

// chooseHomes takes each input that no worker has yet to be in one rack, if several tasks read it or it is slow to fetch. A flow prices
// each task by itself, and would scatter the former, and crowd the latter onto one link.
// The rack is that in which they would wait least, and have most of their other inputs.
func (d *distances) chooseHomes() {
	readers := make([][]*Task, len(d.Inputs))
	var homeless []int
	for t := range d.Tasks {
		for _, i := range d.Tasks[t].Inputs {
			readers[i] = append(readers[i], &d.Tasks[t])
		}
	}
	var run int64
	for i := range d.Workers {
		run += costOf(d.Workers[i].Run) / int64(len(d.Workers))
	}
	for i, in := range d.Inputs {
		if len(in.Holders) == 0 && (len(readers[i]) > 1 || len(readers[i]) == 1 && d.inputs[i].alone > run/2) {
			homeless = append(homeless, i)
		}
	}
	slices.SortStableFunc(homeless, func(a, b int) int { return cmp.Compare(d.Inputs[b].Bytes, d.Inputs[a].Bytes) })
	rooms, housed := d.rooms(), map[*Task]bool{}
	for _, i := range homeless {
		newcomers, saved := 0, make([]float64, len(rooms))
		for _, t := range readers[i] {
			if !housed[t] {
				housed[t] = true
				newcomers++
			}
			_, racks, anywhere := d.nearTo(t)
			for _, r := range racks {
				saved[r.place] += float64(anywhere - r.cost)
			}
		}
		home, least := -1, 0.0
		for r := range rooms {
			if cost := rooms[r].waitFor(newcomers) + rooms[r].inbound*float64(len(readers[i])) - saved[r]; rooms[r].pace > 0 && (home < 0 || cost < least) {
				home, least = r, cost
			}
		}
		if home >= 0 {
			rooms[home].free -= newcomers
			rooms[home].inbound += float64(d.inputs[i].alone)
			d.inputs[i].racks = []int{home}
		}
	}
}

// room is how many more tasks a rack could start at once, and about how many it starts in a microsecond after those.
type room struct {
	free    int
	pace    float64
	inbound float64 // how long its link takes for the inputs that are to come
}

func (d *distances) rooms() []room {
	rooms := make([]room, len(d.racks))
	for i := range d.Workers {
		w, r := &d.Workers[i], &rooms[d.rackOf[i]]
		r.free += len(w.Now)
		if slots := len(w.Now) + len(w.Later); slots > 0 {
			last := costOf(w.Run)
			if len(w.Later) > 0 {
				last += costOf(slices.Max(w.Later))
			}
			r.pace += float64(slots) / float64(max(1, last))
		}
	}
	return rooms
}

// waitFor is the sum of the waits of so many further tasks.
func (r *room) waitFor(tasks int) float64 {
	before, after := float64(max(0, -r.free)), float64(max(0, tasks-r.free))
	return (after*after - before*before) / 2 / r.pace
}
