package job

import (
	"time"

	"github.com/tinylib/msgp/msgp"
)

//msgp:vartuple Extras

// A task is encoded by hand, since its Overrides and its Order share one tuple there. In memory they are apart,
// so that each task of a graph does not carry 168 bytes of overrides that it lacks.

const taskFields = 5

// Extras is a task's Overrides and Order as they travel and are stored. It is exported for the generator.
type Extras struct {
	Estimate  time.Duration
	Timeout   *time.Duration
	Retries   *int
	Require   []Constraint `msg:",allownil"`
	Resources []Amount     `msg:",allownil"`
	Prefer    []Constraint `msg:",allownil"`
	After     []string
	Send      []Blob
	Return    []string
	Needs     []ValueID
	Slot      int
}

func (t *Task) hasExtras() bool { return t.Overrides != nil || t.Order != nil }

func (t *Task) extras() Extras {
	o := t.Overrides
	if o == nil {
		return Extras{After: t.After()}
	}
	return Extras{o.Estimate, o.Timeout, o.Retries, o.Require, o.Resources, o.Prefer, t.After(), o.Send, o.Return, o.Needs, o.Slot}
}

func (e *Extras) onlyOrders() bool {
	return len(e.After) > 0 && e.Estimate == 0 && e.Timeout == nil && e.Retries == nil &&
		e.Require == nil && e.Resources == nil && e.Prefer == nil && len(e.Send)+len(e.Return)+len(e.Needs) == 0 && e.Slot == 0
}

// Msgsize is at least the size of the encoding.
func (t *Task) Msgsize() int {
	size := 1 + 2*msgp.StringPrefixSize + len(t.ID) + len(t.Func) + msgp.BytesPrefixSize + len(t.Input) + 2*msgp.NilSize
	if t.Command != nil {
		size += t.Command.Msgsize() - msgp.NilSize
	}
	if t.hasExtras() {
		extras := t.extras()
		size += extras.Msgsize() - msgp.NilSize
	}
	return size
}

// MarshalMsg appends the task.
func (t *Task) MarshalMsg(b []byte) (_ []byte, err error) {
	b = msgp.AppendArrayHeader(b, taskFields)
	b = msgp.AppendBytes(msgp.AppendString(msgp.AppendString(b, t.ID), t.Func), t.Input)
	if t.Command == nil {
		b = msgp.AppendNil(b)
	} else if b, err = t.Command.MarshalMsg(b); err != nil {
		return b, err
	}
	if !t.hasExtras() {
		return msgp.AppendNil(b), nil
	}
	extras := t.extras()
	return extras.MarshalMsg(b)
}

// UnmarshalMsg replaces the task, and returns what follows it. An input points into data.
func (t *Task) UnmarshalMsg(data []byte) ([]byte, error) {
	*t = Task{}
	fields, data, err := ReadArrayHeader(data)
	for field := uint32(0); field < fields && err == nil; field++ {
		switch {
		case field == 0:
			t.ID, data, err = msgp.ReadStringBytes(data)
		case field == 1:
			t.Func, data, err = msgp.ReadStringBytes(data)
		case field == 2:
			if t.Input, data, err = msgp.ReadBytesZC(data); len(t.Input) == 0 {
				t.Input = nil // an empty one would still keep all of data from the collector
			}
		case msgp.IsNil(data):
			data = data[1:]
		case field == 3:
			t.Command = new(Command)
			data, err = t.Command.UnmarshalMsg(data)
		case field == 4:
			data, err = t.unmarshalExtras(data)
		default:
			data, err = msgp.Skip(data)
		}
	}
	return data, err
}

func (t *Task) unmarshalExtras(data []byte) ([]byte, error) {
	var e Extras
	data, err := e.UnmarshalMsg(data)
	t.Order = After(e.After...)
	if !e.onlyOrders() {
		t.Overrides = &Overrides{e.Estimate, e.Timeout, e.Retries, e.Require, e.Resources, e.Prefer, e.Send, e.Return, e.Needs, e.Slot}
	}
	return data, err
}
