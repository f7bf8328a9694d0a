package job

import (
	"cmp"
	"slices"

	"github.com/tinylib/msgp/msgp"
)

//msgp:vartuple Setbacks

// MaxSetbackBytes bounds what a job keeps for a retry.
const MaxSetbackBytes = 64 << 20

// Setbacks is the tasks of a job that did not succeed, encoded, for a retry.
type Setbacks struct {
	Data     []byte
	Overflow bool // some found no room, so none are kept
}

// Add keeps a task with the state that it ended in.
func (s *Setbacks) Add(index int, state State, t *Task) {
	if s.Overflow || len(s.Data)+t.Size() > MaxSetbackBytes {
		*s = Setbacks{Overflow: true}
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

// Retry is the tasks that failed, timed out or were lost, and those that were skipped for them, in
// their first order. A task that was cancelled stays so, and so do those that depend on it.
func (s *Setbacks) Retry() ([]Task, *Error) {
	if s.Overflow {
		return nil, Errorf(TooLarge, "its failed tasks are over the %d MiB that are kept for a retry; submit them yourself", MaxSetbackBytes>>20)
	}
	all, err := s.decode()
	if err != nil {
		return nil, Errorf(Invalid, "its failed tasks cannot be read (%v); submit them yourself", err)
	}
	slices.SortFunc(all, func(a, b setback) int { return cmp.Compare(a.index, b.index) })
	tasks := make([]Task, len(all))
	var dropped []int32
	for i, one := range all {
		if tasks[i] = one.task; one.state == Cancelled {
			dropped = append(dropped, int32(i))
		}
	}
	dropMetLinks(tasks)
	graph, refusal := NewGraph(&Spec{}, tasks)
	for next := 0; graph != nil && next < len(dropped); next++ {
		for _, child := range graph.Children[dropped[next]] {
			if all[child].state != Cancelled {
				all[child].state, dropped = Cancelled, append(dropped, child)
			}
		}
	}
	tasks = tasks[:0]
	for _, one := range all {
		if one.state != Cancelled {
			tasks = append(tasks, one.task)
		}
	}
	return tasks, refusal
}
