package ledger

import (
	"fmt"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/reuse"
)

// Writer collects the entries of the owner of durable jobs, until the end of an event.
// An ordinary owner has a nil Writer, which keeps nothing.
type Writer struct{ entries []Entry }

// Note records a change.
func (w *Writer) Note(e Entry) {
	if w != nil {
		w.entries = append(w.entries, e)
	}
}

// NoteJob records a new job, in entries that are each small enough to replicate quickly.
func (w *Writer) NoteJob(id proto.JobID, spec *job.Spec, tasks []job.Task) {
	if w == nil {
		return
	}
	w.Note(Entry{Kind: Begun, Job: id, Spec: new(*spec)})
	for len(tasks) > 0 {
		data, count := encodeSome(tasks)
		w.Note(Entry{Kind: Added, Job: id, Data: data, Number: count})
		tasks = tasks[count:]
	}
	w.Note(Entry{Kind: Sealed, Job: id})
}

func encodeSome(tasks []job.Task) (data []byte, count int) {
	for ; count < len(tasks) && len(data) < proto.MessageBytes; count++ {
		data, _ = tasks[count].MarshalMsg(data) // plain fields cannot fail
	}
	return data, count
}

// NoteEnd records a job's end, likewise in small entries.
func (w *Writer) NoteEnd(id proto.JobID, state job.State, class byte, outline *job.Outline) {
	if w == nil {
		return
	}
	for _, pack := range outline.Packs {
		w.Note(Entry{Kind: Outlined, Job: id, Number: pack.First, Data: pack.Data})
	}
	rest := *outline
	rest.Packs = nil
	w.Note(Entry{Kind: JobEnded, Job: id, Number: int(state), Data: []byte{class}, Outline: &rest})
}

// MoveTo appends the entries to a list, and forgets them.
func (w *Writer) MoveTo(list *[]Entry) {
	if w != nil && len(w.entries) > 0 {
		*list = append(*list, w.entries...)
		w.entries = reuse.Emptied(w.entries)
	}
}

// EncodeTasks gives the Tasks and the Ended of a saved job.
func EncodeTasks(tasks []job.Task, hasEnded func(index int) bool) (encoded [][]byte, ended []byte) {
	ended = make([]byte, (len(tasks)+7)/8)
	for index := range tasks {
		if hasEnded(index) {
			setBit(ended, index)
		}
	}
	for len(tasks) > 0 {
		data, count := encodeSome(tasks)
		encoded, tasks = append(encoded, data), tasks[count:]
	}
	return encoded, ended
}

// DecodeTasks is the tasks of a job that has not ended.
func DecodeTasks(j *SavedJob) (tasks []job.Task, err error) {
	tasks = make([]job.Task, 0, j.Counts.Total)
	for _, data := range j.Tasks {
		for len(data) > 0 {
			var task job.Task
			if data, err = task.UnmarshalMsg(data); err != nil {
				return nil, err
			}
			tasks = append(tasks, task)
		}
	}
	if len(tasks) != j.Counts.Total {
		return nil, fmt.Errorf("it has %d of its %d tasks", len(tasks), j.Counts.Total)
	}
	return tasks, nil
}
