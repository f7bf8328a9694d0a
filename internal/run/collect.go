package run

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

func (r *runner) onOutput(index, attempt int, stream job.Stream, data []byte) {
	r.spoolChunk(index, attempt, stream, data)
	if r.flags.LineBuffer {
		r.printLive(index)
	}
}

// spoolChunk keeps only a task's newest attempt, since only that can be the one that its result names.
func (r *runner) spoolChunk(index, attempt int, stream job.Stream, data []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.tasks[index]
	if t == nil || !t.ended.IsZero() || attempt < t.attempt || stream > job.Stderr {
		return
	}
	if attempt > t.attempt {
		r.dropOutput(t)
		t.attempt = attempt
	}
	var err error
	if r.flags.LineBuffer {
		err = r.spoolLines(t, stream, data)
	} else {
		err = r.spool.add(&t.outputs[stream], data)
	}
	if err != nil {
		// Its output has a hole now, so it must be neither printed nor logged.
		delete(r.tasks, index)
		r.abort(err)
	}
}

// forgetTasks makes onOutput ignore the chunks that come after the run.
func (r *runner) forgetTasks() {
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.tasks)
}

// collect prints results until the job has no more. It calls stopReading once the job will
// start nothing further, so that an input that never ends cannot keep the run alive.
func (r *runner) collect(ctx context.Context, j Job, stopReading func()) error {
	for {
		results, nextErr := j.Next(ctx)
		for i := range results {
			r.checkOutput(&results[i])
			if r.count(&results[i]) {
				stopReading()
			}
		}
		ready, err := r.accept(results, nextErr != nil)
		if err := cmp.Or(r.deliver(ready), err); err != nil {
			return err
		}
		if errors.Is(nextErr, io.EOF) {
			return nil
		} else if nextErr != nil {
			return nextErr
		}
	}
}

// checkOutput makes a result say so if some of its output has not arrived. Such a task has not
// succeeded, whatever its command did, and must not be logged as done.
func (r *runner) checkOutput(result *job.Result) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p, t := result.Process, r.tasks[result.Index]
	if p == nil || t == nil {
		return
	}
	cut := p.Truncated
	if p.Chunked {
		cut = p.ChunksCut || t.attempt != result.Attempt
	}
	checked := *p
	checked.Truncated = cut
	result.Process = &checked
	const message = "the end of its output is lost"
	switch {
	case cut && result.State == job.Succeeded:
		result.State, result.Fault = job.Failed, &job.Fault{Code: job.FaultLost, Message: message}
	case cut && result.Fault != nil:
		result.Fault = &job.Fault{Code: result.Fault.Code, Message: result.Fault.Message + "; " + message}
	}
}

// count tallies a result, and reports whether it shows that the job has stopped.
func (r *runner) count(result *job.Result) (stopped bool) {
	r.tally.ended.Add(1)
	switch result.State {
	case job.Succeeded:
		return false
	case job.Cancelled:
		r.tally.cancelled.Add(1)
		return result.Fault == nil || result.Fault.Code != job.FaultTaskCancelled
	}
	failed := r.tally.failed.Add(1)
	return pastDeadline(result) || r.spec.HaltAfter > 0 && failed >= int64(r.spec.HaltAfter)
}

func pastDeadline(result *job.Result) bool {
	return result.Fault != nil && result.Fault.Code == job.FaultDeadline
}

// accept files the results with their tasks, and returns the tasks whose turn has come.
// After the last results, that is every task with a result, even behind one that has none.
func (r *runner) accept(results []job.Result, last bool) (ready []*task, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	take := func(index int) {
		ready = append(ready, r.tasks[index])
		delete(r.tasks, index)
	}
	now := time.Now()
	for _, result := range results {
		t := r.tasks[result.Index]
		if t == nil {
			continue
		}
		held := r.flags.KeepOrder && result.Index != r.nextInOrder
		if err := r.settle(t, result, held); err != nil {
			return ready, err
		}
		t.ended = now
		r.slots.free(t)
		if !r.flags.KeepOrder {
			take(result.Index)
			continue
		}
		for ; r.hasEnded(r.nextInOrder); r.nextInOrder++ {
			take(r.nextInOrder)
		}
	}
	if last {
		for _, index := range slices.Sorted(maps.Keys(r.tasks)) {
			if r.hasEnded(index) {
				take(index)
			}
		}
	}
	return ready, nil
}

func (r *runner) hasEnded(index int) bool {
	t := r.tasks[index]
	return t != nil && !t.ended.IsZero()
}

// settle leaves in t.outputs exactly what the result's attempt printed. Inline output that
// is held back is copied, since it would pin the whole frame that it came in.
func (r *runner) settle(t *task, result job.Result, held bool) error {
	t.result = result
	r.settleFiles(t)
	p := t.result.Process
	if p == nil || !p.Chunked || t.attempt != result.Attempt {
		r.dropOutput(t)
	}
	if p == nil {
		return nil
	}
	t.result.Process = &job.Process{ExitCode: p.ExitCode, Truncated: p.Truncated, Killed: p.Killed}
	if p.Chunked {
		return nil
	}
	for stream, data := range [2][]byte{p.Stdout, p.Stderr} {
		if !held {
			t.outputs[stream].head = data
		} else if err := r.spool.add(&t.outputs[stream], data); err != nil {
			return err
		}
	}
	return nil
}
