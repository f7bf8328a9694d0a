package central

import (
	"maps"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/plan/flow"
)

const (
	// A plan by flow sees so many turns of each slot.
	flowTurns = 3
	// Leaving a task to wait costs one part in patience of the time that it has waited, and of the path that lies before it.
	patience = 10
)

// flowPart is a copy of a demand's reading, and then its plan.
type flowPart struct {
	reading
	lost   map[*host][]time.Duration // what each task that it could displace has run for
	starts []start
}

// start is a task that should start now.
type start struct {
	host        *host
	index       int
	size, fetch time.Duration
	displaces   bool
}

func (p *planner) flowPart(now proto.Time, d *demand) *flowPart {
	r := d.reading
	part := &flowPart{reading: reading{r.reads, maps.Clone(r.tasks), maps.Clone(r.placed), r.answer}, lost: map[*host][]time.Duration{}}
	if d.work.Priority <= p.hosts.fleet.Lowest() || d.kind.Sized() {
		return part
	}
	for h := range p.hosts.all {
		if h.YieldsTo(d.work.Priority) && d.pool.Admits(h.Worker) {
			part.lost[h] = h.outlook.below(now, d.work.Priority)
		}
	}
	return part
}

// solveFlow plans a part, and books the free slots that it takes.
func (r *PlanRequest) solveFlow(p *planPart) {
	f := p.flow
	problem := flow.Problem{Rates: r.rates}
	readers, usual := f.addTasks(r.at, &problem)
	first, free := r.addWorkers(p, usual, &problem)
	f.addInputs(&problem)
	problem.Sharers = min(len(readers), r.slotsPerRack())
	placements, answer := flow.Place(&problem, f.answer)
	f.answer = answer
	for t, placed := range placements {
		w := placed.Worker
		if w < 0 {
			continue
		}
		s := start{host: r.slots[first[w]].host, index: readers[t].Index, size: readers[t].Takes, fetch: placed.Fetch, displaces: len(free[w]) == 0}
		if !s.displaces {
			slot := &r.slots[free[w][0]]
			slot.Free, free[w] = s.fetch.Seconds()+p.seconds(s.size, slot), free[w][1:]
		}
		f.starts = append(f.starts, s)
	}
}

// addTasks returns those that wait, and their mean time.
func (f *flowPart) addTasks(now proto.Time, problem *flow.Problem) (readers []proto.Reader, usual time.Duration) {
	readers = slices.DeleteFunc(slices.Clone(f.reads.Tasks), func(t proto.Reader) bool { return !f.waits(t.Index) })
	shortest := proto.Never
	for _, t := range readers {
		shortest, usual = min(shortest, t.Path), usual+t.Takes/time.Duration(len(readers))
	}
	for i, t := range readers {
		turn := time.Duration(len(readers)-i) * time.Microsecond // which breaks ties
		delay := (now-f.tasks[t.Index].since)/patience + (t.Path-shortest)/patience + turn
		problem.Tasks = append(problem.Tasks, flow.Task{ID: t.Index, Inputs: t.Inputs, Delay: delay})
	}
	return readers, max(usual, time.Millisecond)
}

// addWorkers returns the first slot of each, and those that the part could have at once.
func (r *PlanRequest) addWorkers(p *planPart, usual time.Duration, problem *flow.Problem) (first []int, free [][]int) {
	// Priority comes before lost work, which only says where a task displaces another, so no wait may be cheaper.
	var mostLost time.Duration
	for _, lost := range p.flow.lost {
		mostLost = slices.Max(append(slices.Clone(lost), mostLost))
	}
	usable := p.slots
	for i := range r.slots {
		s := &r.slots[i]
		if i == 0 || s.host != r.slots[i-1].host {
			first, free = append(first, i), append(free, nil)
			problem.Workers = append(problem.Workers, flow.Worker{ID: uint64(s.id), Rack: s.rack, Run: proto.Scaled(usual, 1/s.speed), Now: p.flow.lost[s.host]})
		}
		if len(usable) == 0 || usable[0] != i {
			continue
		}
		usable = usable[1:]
		last := len(first) - 1
		w := &problem.Workers[last]
		for turn := range flowTurns {
			if turn == 0 && s.Free == 0 {
				w.Now, free[last] = append(w.Now, 0), append(free[last], i)
			} else {
				w.Later = append(w.Later, mostLost+proto.Scaled(time.Second, s.Free)+proto.Scaled(w.Run, float64(turn)))
			}
		}
	}
	return first, free
}

// addInputs also counts among an input's holders the workers to which its readers are on their way.
func (f *flowPart) addInputs(problem *flow.Problem) {
	numbers := make(map[proto.NodeID]int, len(problem.Workers))
	for w := range problem.Workers {
		numbers[proto.NodeID(problem.Workers[w].ID)] = w
	}
	problem.Inputs = make([]flow.Input, len(f.reads.Inputs))
	hold := func(input int, id proto.NodeID) {
		if w, known := numbers[id]; known && !slices.Contains(problem.Inputs[input].Holders, w) {
			problem.Inputs[input].Holders = append(problem.Inputs[input].Holders, w)
		}
	}
	for i, in := range f.reads.Inputs {
		problem.Inputs[i].Bytes = max(0, in.Bytes)
		for _, id := range in.Holders {
			hold(i, id)
		}
	}
	for _, t := range f.reads.Tasks {
		for _, i := range t.Inputs {
			hold(i, f.placed[t.Index])
		}
	}
}

// slotsPerRack bounds how many tasks fetch over one rack's link at once.
func (r *PlanRequest) slotsPerRack() int {
	racks := map[string]bool{}
	for i := range r.slots {
		racks[r.slots[i].rack] = true
	}
	return len(r.slots) / max(1, len(racks))
}
