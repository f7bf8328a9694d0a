package job

import (
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/tinylib/msgp/msgp"
)

//msgp:vartuple Outline Run Pack TaskStatus

const (
	// packBytes is how much the latest runs weigh when they are packed.
	packBytes   = 64 << 10
	runOverhead = 32
	// maxShownCommand is how many bytes of a command an outline has.
	maxShownCommand = 1024
)

// Outline says what each of a job's tasks runs, and outlasts the tasks. Neighbours that run the
// same share an entry, so a million calls of one function take one. It only grows at its end, so
// a copy may be read while the job goes on.
type Outline struct {
	Runs  []Run // those after the packs
	Bytes int   // that it holds, in all
	Packs []Pack
	Loose int // the part of Bytes that is in Runs
	// Awaited is the tasks that others come after.
	Awaited Bits
}

// Pack is the runs from the task First on, compressed, since the commands of a job are mostly alike.
type Pack struct {
	First int
	// Data is in the S2 block format. In it, each run is its distance from the one before, and its What.
	Data []byte
}

// Run is what the tasks from First on run.
type Run struct {
	First int
	// What is a function's name, or a command's arguments with a NUL before each.
	What string
}

// WhatRuns is the What of a Run that has the task.
func (t *Task) WhatRuns() string {
	if t.Command == nil {
		if len(t.Func) > maxShownCommand {
			return Shorten(t.Func, maxShownCommand)
		}
		return t.Func
	}
	var what strings.Builder
	for _, arg := range t.Command.Args {
		what.WriteByte(0)
		if room := max(0, maxShownCommand-what.Len()); len(arg) > room || room == 0 {
			return what.String() + strings.ToValidUTF8(arg[:room], "") + "…"
		}
		what.WriteString(arg)
	}
	return what.String()
}

// Shorten makes text valid UTF-8 of at most so many bytes, and marks a cut.
func Shorten(text string, bytes int) string {
	const mark = "…"
	if text = strings.ToValidUTF8(text, "\uFFFD"); len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:bytes-len(mark)], "") + mark
}

// Add notes the tasks from an index on.
func (o *Outline) Add(first int, tasks []Task) {
	for i := range tasks {
		what := tasks[i].WhatRuns()
		if n := len(o.Runs); n > 0 && o.Runs[n-1].What == what {
			continue
		}
		if o.Loose >= packBytes {
			o.pack()
		}
		o.Runs = append(o.Runs, Run{first + i, what})
		o.Bytes += runOverhead + len(what)
		o.Loose += runOverhead + len(what)
	}
}

// AddOrder notes which tasks others come after, from an index on.
func (o *Outline) AddOrder(g *Graph, first int) {
	o.Bytes -= len(o.Awaited)
	for index := first; index < len(g.Parents); index++ {
		if len(g.Children(index)) > 0 {
			o.Awaited.add(index)
		}
	}
	o.Bytes += len(o.Awaited)
}

func (o *Outline) pack() {
	plain, before := make([]byte, 0, o.Loose), o.Runs[0].First
	for _, run := range o.Runs {
		plain, before = msgp.AppendString(msgp.AppendInt(plain, run.First-before), run.What), run.First
	}
	packed := Pack{o.Runs[0].First, slices.Clone(s2.Encode(nil, plain))} // without the encoder's spare room
	o.Packs, o.Bytes = append(o.Packs, packed), o.Bytes-o.Loose+runOverhead+len(packed.Data)
	o.Runs, o.Loose = make([]Run, 0, len(o.Runs)), 0
}

// runs has none of a pack that is damaged.
func (p *Pack) runs() (runs []Run) {
	if size, err := s2.DecodedLen(p.Data); err != nil || size > 2*packBytes {
		return nil
	}
	plain, err := s2.Decode(nil, p.Data)
	for run := (Run{First: p.First}); err == nil && len(plain) > 0; {
		var distance int
		if distance, plain, err = msgp.ReadIntBytes(plain); err == nil {
			run.What, plain, err = msgp.ReadStringBytes(plain)
		}
		run.First += distance
		runs = append(runs, run)
	}
	if err != nil {
		return nil
	}
	return runs
}

// Complete says of tasks, which are in order, what they run and whether others come after them.
func (o *Outline) Complete(tasks []TaskStatus) {
	var unpacked []Run
	open := -1
	for i := range tasks {
		index, runs := tasks[i].Result.Index, o.Runs
		if len(runs) == 0 || index < runs[0].First {
			if pack := sort.Search(len(o.Packs), func(i int) bool { return o.Packs[i].First > index }) - 1; pack > open {
				open, unpacked = pack, o.Packs[pack].runs()
			}
			runs = unpacked
		}
		if after := sort.Search(len(runs), func(i int) bool { return runs[i].First > index }); after > 0 {
			tasks[i].What = runs[after-1].What
		}
		tasks[i].HasDependants = o.Awaited.has(index)
	}
}

// TaskStatus is where one task stands.
type TaskStatus struct {
	// Result has, until the task ends, its index, id, state, attempt and worker.
	Result Result
	What   string        // as in a Run
	Start  time.Duration // of its latest attempt, from the job's acceptance
	// HasDependants says that some task comes after it.
	HasDependants bool
	// FirstIndex is, in a retry, its index in the first job.
	FirstIndex *int
	Pause      Pause
}

// Unknown is the state of a task whose result was read, and has made room for later ones.
const Unknown State = 255

// NoSuchTask refuses an index that a job with so many tasks lacks.
func NoSuchTask(index, total int) *Error {
	return Errorf(NotFound, "the job has no task %d; its indexes run from 0 to %d", index, total-1)
}

// Runs is the task's function, or else the start of its command.
func (t *TaskStatus) Runs() (function string, command []string) {
	if args, isCommand := strings.CutPrefix(t.What, "\x00"); isCommand {
		return "", strings.Split(args, "\x00")
	}
	return t.What, nil
}

// each passes on the results in memory without decoding them, until use reports false.
func (l *Log) each(use func(index int, encoded, afterIndex []byte) bool) {
	for cursor := (Cursor{Next: l.FirstInMemory()}); cursor.Next < l.Count; {
		for data := l.Read(&cursor); len(data) > 0; data, _ = msgp.Skip(data) { // Append wrote it
			_, fields, _ := msgp.ReadArrayHeaderBytes(data)
			if index, rest, _ := msgp.ReadIntBytes(fields); !use(index, data, rest) {
				return
			}
		}
	}
}

// Find gives the lowest indexes, from first on and up to limit of them, of the results that have one of some states.
func (l *Log) Find(states []State, first, limit int) (indexes []int) {
	lowest := func() []int { slices.Sort(indexes); return indexes[:min(limit, len(indexes))] }
	l.each(func(index int, _, afterIndex []byte) bool {
		if index >= first && slices.Contains(states, stateAfter(afterIndex)) {
			if indexes = append(indexes, index); len(indexes) > 2*limit {
				indexes = lowest()
			}
		}
		return true
	})
	return lowest()
}

// IndexOf finds the result of the task that has an id.
func (l *Log) IndexOf(id string) (at int, found bool) {
	l.each(func(index int, _, afterIndex []byte) bool {
		its, _, _ := msgp.ReadStringZC(afterIndex)
		at, found = index, string(its) == id
		return !found
	})
	return at, found
}

// Complete puts the log's results into tasks, which are in order, where their state is Unknown.
// Their Start is then when they were added to the job.
func (l *Log) Complete(tasks []TaskStatus, withOutput bool) {
	missing := 0
	for i := range tasks {
		if tasks[i].Result.State == Unknown {
			missing++
		}
	}
	l.each(func(index int, encoded, _ []byte) bool {
		if missing == 0 || index < tasks[0].Result.Index || index > tasks[len(tasks)-1].Result.Index {
			return missing > 0
		}
		if t := &tasks[sort.Search(len(tasks), func(i int) bool { return tasks[i].Result.Index >= index })]; t.Result.Index == index {
			if t.Result.State == Unknown {
				missing--
			}
			t.complete(encoded, withOutput)
		}
		return true
	})
}

func (t *TaskStatus) complete(encoded []byte, withOutput bool) {
	r := &t.Result
	_, _ = r.UnmarshalMsg(encoded)
	if t.Start += r.Queued; withOutput {
		return
	}
	if r.Output = nil; r.Process != nil {
		r.Process.Stdout, r.Process.Stderr = nil, nil
	}
	if r.Fault != nil {
		r.Fault.Message = ""
	}
}
