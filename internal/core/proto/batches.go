package proto

import (
	"github.com/tinylib/msgp/msgp"

	"github.com/harrier-sched/harrier/internal/job"
)

// Most of a batch of tiny tasks differ from their neighbours in a few fields, and to encode the others would cost more than
// the tasks do. Such an item travels in brief, as the three numbers of its ID and two more fields. One in full starts with a tuple.

// Assignments is the tasks of one message.
type Assignments []Assignment

// Outcomes is those of one report.
type Outcomes []Outcome

const (
	briefFields = 5
	briefSize   = 1 + 3*msgp.Int64Size + msgp.Int64Size + msgp.BytesPrefixSize
)

// follows reports whether only its ID, its task's id and its input tell it from a call that was granted before it.
func (a *Assignment) follows(before *Assignment) bool {
	t := &a.Task
	return a.Ahead && a.Files == nil && t.Command == nil && t.Overrides == nil && t.Order == nil && t.Func == before.Task.Func && a.Terms == before.Terms
}

// plain reports whether it is a success with only a time and an output.
func (o *Outcome) plain() bool {
	return o.State == job.Succeeded && o.Process == nil && o.Fault == nil && o.Made == nil && len(o.Added) == 0 && !o.Kept && !o.Lingers && !o.Lent &&
		o.Used == nil && !o.Crowded
}

// Msgsize is at least the size of the encoding.
func (all Assignments) Msgsize() int {
	size := msgp.ArrayHeaderSize
	for i := range all {
		if a := &all[i]; i > 0 && a.follows(&all[i-1]) {
			size += briefSize + len(a.Task.ID) + len(a.Task.Input)
		} else {
			size += a.Msgsize()
		}
	}
	return size
}

// MarshalMsg implements msgp.Marshaler.
func (all Assignments) MarshalMsg(b []byte) (_ []byte, err error) {
	b = msgp.AppendArrayHeader(b, uint32(len(all)))
	for i := 0; i < len(all) && err == nil; i++ {
		if a := &all[i]; i > 0 && a.follows(&all[i-1]) {
			b = msgp.AppendBytes(msgp.AppendString(appendBrief(b, a.ID), a.Task.ID), a.Task.Input)
		} else {
			b, err = a.MarshalMsg(b)
		}
	}
	return b, err
}

// UnmarshalMsg fills a slice that is nil or has been cleared.
func (all *Assignments) UnmarshalMsg(data []byte) ([]byte, error) {
	data, err := resize((*[]Assignment)(all), data)
	for i := 0; i < len(*all) && err == nil; i++ {
		a := &(*all)[i]
		if i == 0 || !isBrief(data) {
			data, err = a.UnmarshalMsg(data)
			continue
		}
		before := &(*all)[i-1]
		a.Ahead, a.Terms, a.Task.Func = true, before.Terms, before.Task.Func
		if data, err = readBrief(data, &a.ID); err == nil {
			a.Task.ID, data, err = msgp.ReadStringBytes(data)
		}
		if err == nil {
			a.Task.Input, data, err = readData(data)
		}
	}
	return data, err
}

// Msgsize is at least the size of the encoding.
func (all Outcomes) Msgsize() int {
	size := msgp.ArrayHeaderSize
	for i := range all {
		if o := &all[i]; o.plain() {
			size += briefSize + len(o.Output)
		} else {
			size += o.Msgsize()
		}
	}
	return size
}

// MarshalMsg implements msgp.Marshaler.
func (all Outcomes) MarshalMsg(b []byte) (_ []byte, err error) {
	b = msgp.AppendArrayHeader(b, uint32(len(all)))
	for i := 0; i < len(all) && err == nil; i++ {
		if o := &all[i]; o.plain() {
			b = msgp.AppendBytes(msgp.AppendDuration(appendBrief(b, o.ID), o.Ran), o.Output)
		} else {
			b, err = o.MarshalMsg(b)
		}
	}
	return b, err
}

// UnmarshalMsg fills a slice that is nil or has been cleared.
func (all *Outcomes) UnmarshalMsg(data []byte) ([]byte, error) {
	data, err := resize((*[]Outcome)(all), data)
	for i := 0; i < len(*all) && err == nil; i++ {
		o := &(*all)[i]
		if !isBrief(data) {
			data, err = o.UnmarshalMsg(data)
			continue
		}
		o.State = job.Succeeded
		if data, err = readBrief(data, &o.ID); err == nil {
			o.Ran, data, err = msgp.ReadDurationBytes(data)
		}
		if err == nil {
			o.Output, data, err = readData(data)
		}
	}
	return data, err
}

func resize[T any](s *[]T, data []byte) ([]byte, error) {
	n, data, err := job.ReadArrayHeader(data)
	if int(n) > cap(*s) {
		*s = make([]T, n)
	}
	*s = (*s)[:n]
	return data, err
}

// briefHeader is that of a MessagePack array with so few items.
const briefHeader = 0x90 | briefFields

func appendBrief(b []byte, id AttemptID) []byte {
	return msgp.AppendInt(msgp.AppendInt(msgp.AppendUint64(append(b, briefHeader), uint64(id.Job)), id.Index), id.Number)
}

func isBrief(data []byte) bool {
	return len(data) > 1 && data[0] == briefHeader && msgp.NextType(data[1:]) != msgp.ArrayType
}

func readBrief(data []byte, id *AttemptID) ([]byte, error) {
	number, data, err := msgp.ReadUint64Bytes(data[1:])
	if id.Job = JobID(number); err == nil {
		id.Index, data, err = msgp.ReadIntBytes(data)
	}
	if err == nil {
		id.Number, data, err = msgp.ReadIntBytes(data)
	}
	return data, err
}

// readData gives nil for no bytes, since an empty slice would still keep the whole frame from the collector.
func readData(from []byte) (data, rest []byte, err error) {
	if data, rest, err = msgp.ReadBytesZC(from); len(data) == 0 {
		data = nil
	}
	return data, rest, err
}
