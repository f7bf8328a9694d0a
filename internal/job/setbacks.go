package job

import (
	"cmp"
	"slices"

	"github.com/tinylib/msgp/msgp"
)

//msgp:vartuple Setbacks
//msgp:ignore Remainder

// MaxSetbackBytes bounds what a job keeps for a retry.
const MaxSetbackBytes = 64 << 20

// Setbacks is the tasks of a job that did not succeed, encoded, for a retry.
type Setbacks struct {
	Data     []byte
	Overflow bool // some found no room, so none are kept
	// Products is what those that succeeded have made, since the others may need it.
	Products []Product
}

// Add keeps a task with the state that it ended in.
func (s *Setbacks) Add(index int, state State, t *Task) {
	if s.Overflow || len(s.Data)+t.Size() > MaxSetbackBytes {
		s.Data, s.Overflow = nil, true
		return
	}
	s.Data, _ = t.MarshalMsg(msgp.AppendUint8(msgp.AppendInt(s.Data, index), uint8(state))) // plain fields cannot fail
}

type setback struct {
	index int
	state State
	task  Task
}

func (s *Setbacks) decode() (all []setback, err error) {
	for data := s.Data; len(data) > 0 && err == nil; {
		var one setback
		if one.index, data, err = msgp.ReadIntBytes(data); err == nil {
			data, err = one.state.UnmarshalMsg(data)
		}
		if err == nil {
			data, err = one.task.UnmarshalMsg(data)
		}
		all = append(all, one)
	}
	return all, err
}

// Remainder is the tasks that a retry takes up, in their first order.
type Remainder struct {
	Tasks   []Task
	Indexes []int // their places in the job
	Skipped int   // how many of them were
}

// Remainder is the tasks that failed, timed out or were lost, and those that were skipped for them.
// Unless withCancelled, a task that was cancelled stays so, and so do those that depend on it.
func (s *Setbacks) Remainder(withCancelled bool) (left Remainder, _ *Error) {
	if s.Overflow {
		return left, Errorf(TooLarge, "its failed tasks are over the %d MiB that are kept for a retry, or their files were lost with its scheduler; submit them yourself", MaxSetbackBytes>>20)
	}
	all, err := s.decode()
	if err != nil {
		return left, Errorf(Invalid, "its failed tasks cannot be read (%v); submit them yourself", err)
	}
	all, refusal := s.supply(all)
	if refusal != nil {
		return left, refusal
	}
	slices.SortFunc(all, func(a, b setback) int { return cmp.Compare(a.index, b.index) })
	tasks := make([]Task, len(all))
	for i := range all {
		tasks[i] = all[i].task
	}
	dropMetLinks(tasks)
	graph, refusal := NewGraph(&Spec{}, tasks)
	if !withCancelled {
		all = dropCancelled(all, graph)
	}
	left.Tasks = tasks[:0]
	for _, one := range all {
		left.Tasks, left.Indexes = append(left.Tasks, one.task), append(left.Indexes, one.index)
		if one.state == Skipped {
			left.Skipped++
		}
	}
	return left, refusal
}

// supply gives the tasks of a retry what their parents made. Files are still in the store. Values have gone
// with the job, so their makers run again.
func (s *Setbacks) supply(all []setback) ([]setback, *Error) {
	byID, again := map[string]*Product{}, map[string]bool{}
	for i := range s.Products {
		byID[s.Products[i].Task.ID] = &s.Products[i]
	}
	for i := 0; i < len(all); i++ {
		t := all[i].task
		if len(t.Needs()) > 0 {
			return nil, Errorf(Invalid, "its tasks need values, which have gone with it; run the program that made it again")
		}
		for _, id := range t.After() {
			switch p := byID[id]; {
			case p == nil || again[id]:
			case len(p.Made.Values) > 0:
				maker := p.Task
				if maker.Overrides != nil { // it is about to be changed
					maker.Overrides = new(*maker.Overrides)
				}
				maker.Order = After(slices.Clone(maker.After())...)
				all, again[id] = append(all, setback{p.Index, Lost, maker}), true
			case p.Made.Files != nil:
				o := cmp.Or(all[i].task.Overrides, &Overrides{})
				o.Send, all[i].task.Overrides = append(slices.Clip(o.Send), *p.Made.Files), o
			}
		}
	}
	return all, nil
}

// dropCancelled also drops all that depends on a cancelled task.
func dropCancelled(all []setback, graph *Graph) []setback {
	var dropped []int32
	for i := range all {
		if all[i].state == Cancelled {
			dropped = append(dropped, int32(i))
		}
	}
	for next := 0; graph != nil && next < len(dropped); next++ {
		for _, child := range graph.Children(int(dropped[next])) {
			if all[child].state != Cancelled {
				all[child].state, dropped = Cancelled, append(dropped, child)
			}
		}
	}
	return slices.DeleteFunc(all, func(one setback) bool { return one.state == Cancelled })
}
