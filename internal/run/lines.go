package run

import (
	"bytes"
	"cmp"

	"github.com/harrier-sched/harrier/internal/job"
)

// This file has --line-buffer. A task's outputs then hold only its unfinished lines.

// lines is some whole lines of one stream that wait to be printed.
type lines struct {
	stream job.Stream
	text   output
}

// liveState is what a task has printed ahead of its result.
type liveState struct {
	waiting []lines
	printed int // the latest attempt of which any line is out
}

// spoolLines adds a chunk, and sets aside the lines that it completes. It needs the lock.
func (r *runner) spoolLines(t *task, stream job.Stream, data []byte) error {
	end := bytes.LastIndexByte(data, '\n') + 1
	if end > 0 {
		if err := r.spool.add(&t.outputs[stream], data[:end]); err != nil {
			return err
		}
		t.live.waiting, t.outputs[stream] = append(t.live.waiting, lines{stream, t.outputs[stream]}), output{}
	}
	return r.spool.add(&t.outputs[stream], data[end:])
}

// dropOutput forgets what an attempt has written and has not been printed.
func (r *runner) dropOutput(t *task) {
	r.spool.release(t.outputs[:])
	for _, l := range t.live.waiting {
		r.spool.release([]output{l.text})
	}
	t.live.waiting = nil
}

// printLive returns once a task's waiting lines are out, so that a slow reader slows the tasks, or once the run is stopping.
func (r *runner) printLive(index int) {
	printed := make(chan struct{})
	go func() {
		defer close(printed)
		r.console.Lock()
		defer r.console.Unlock()
		if err := r.printIfItsTurn(index); err != nil {
			r.abort(err)
		}
	}()
	select {
	case <-printed:
	case <-r.stopping:
	}
}

// printIfItsTurn needs the console's lock.
func (r *runner) printIfItsTurn(index int) error {
	r.mu.Lock()
	t := r.tasks[index]
	if t == nil || !t.ended.IsZero() || len(t.live.waiting) == 0 || r.flags.KeepOrder && index != r.printedTasks {
		r.mu.Unlock()
		return nil
	}
	waiting, attempt := t.live.waiting, t.attempt
	t.live.waiting = nil
	r.mu.Unlock()
	err := r.printLines(t, attempt, waiting)
	return cmp.Or(r.console.flush(), err)
}

// printLines first announces a retry, if an earlier attempt's lines are out. It needs the console's lock.
func (r *runner) printLines(t *task, attempt int, waiting []lines) error {
	if t.live.printed != 0 && t.live.printed < attempt {
		r.console.say("%s runs again, as attempt %d", r.describe(t), attempt)
	}
	t.live.printed = attempt
	for _, l := range waiting {
		if err := r.printStream(t, l.stream, &l.text); err != nil {
			return err
		}
		r.spool.release([]output{l.text})
	}
	return nil
}
