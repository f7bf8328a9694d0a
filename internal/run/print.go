package run

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"

	"github.com/harrier-sched/harrier/internal/job"
)

// deliver prints tasks and only then logs them, so that resuming never skips lost output.
func (r *runner) deliver(ready []*task) error {
	r.console.Lock()
	defer r.console.Unlock()
	var room int64
	for _, t := range ready {
		if err := r.print(t); err != nil {
			return cmp.Or(r.console.flush(), err)
		}
		r.spool.release(t.outputs[:])
		room += t.room
		neverStarted := t.result.Attempt == 0 && pastDeadline(&t.result)
		if r.joblog != nil && t.result.State != job.Cancelled && !neverStarted {
			r.joblog.add(t)
		}
	}
	if err := r.console.flush(); err != nil {
		return err
	}
	r.window.Release(room)
	if r.joblog != nil {
		if err := r.joblog.commit(); err != nil {
			return err
		}
	}
	if r.printedTasks += len(ready); r.flags.LineBuffer && r.flags.KeepOrder {
		return r.printIfItsTurn(r.printedTasks)
	}
	return nil
}

func (r *runner) print(t *task) error {
	printOutput := r.printStreams
	if r.flags.JSON {
		printOutput = r.printJSON
	}
	if err := printOutput(t); err != nil {
		return fmt.Errorf("cannot read back a task's output: %w", err)
	}
	if state := t.result.State; state != job.Succeeded && state != job.Cancelled {
		r.console.say("%s: %s", r.describe(t), cause(&t.result))
	}
	if p := t.result.Process; p != nil && len(p.Killed) > 0 && t.result.State != job.Cancelled {
		r.console.say("%s: %s", r.describe(t), p.DescribeKilled())
	}
	return nil
}

func (r *runner) printStreams(t *task) error {
	if r.flags.LineBuffer {
		if err := r.printLines(t, t.result.Attempt, t.live.waiting); err != nil {
			return err
		}
	}
	for _, stream := range job.Streams {
		if err := r.printStream(t, stream, &t.outputs[stream]); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) printStream(t *task, stream job.Stream, o *output) error {
	if len(o.head) == 0 && o.spilled == 0 {
		return nil
	}
	if r.flags.LineBuffer {
		r.console.endLine(stream)
	}
	w := &streamWriter{console: r.console, stream: stream}
	if r.flags.Tag {
		w.tag = []byte(r.tag(t) + "\t")
	}
	_, err := io.Copy(w, r.spool.reader(o))
	return err
}

func (r *runner) tag(t *task) string {
	if r.flags.Pipe {
		return strconv.Itoa(t.number)
	}
	return strings.Join(t.values, " ")
}

func (r *runner) describe(t *task) string {
	switch {
	case r.sweep.Absent:
		return "the command"
	case r.flags.Pipe:
		return fmt.Sprintf("block %d, from line %d", t.number, t.line)
	}
	return fmt.Sprintf("input %.200q", t.input)
}

// cause is one line, whatever the message holds.
func cause(result *job.Result) string {
	text := result.State.String()
	if result.Fault != nil {
		text = result.Fault.Message
	}
	if strings.ContainsFunc(text, unicode.IsControl) {
		text = strconv.Quote(text)
	}
	if result.Attempt > 1 {
		text += fmt.Sprintf(" (attempt %d)", result.Attempt)
	}
	return text
}
