package client

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// Next waits for results, in order of completion, and returns io.EOF after the last.
// If the context ends, nothing is lost. One goroutine may call it at a time.
func (j *Job) Next(ctx context.Context) (results []job.Result, err error) {
	for len(results) == 0 && err == nil {
		err = j.Receive(ctx, func(r *job.Result) bool {
			results = append(results, *r)
			return true
		})
	}
	return results, err
}

// Receive is Next for a caller that keeps no slice. A result is good only during the call; what it points to stays good.
// It may pass on none.
func (j *Job) Receive(ctx context.Context, use func(*job.Result) bool) error {
	err := j.receive(ctx, use)
	if err != nil {
		j.stopLending()
	}
	return err
}

// Each passes on all the results, without holding them, and releases the job if it stops early.
// The result is good only during the call; what it points to stays good.
func (j *Job) Each(ctx context.Context, use func(*job.Result) bool) (err error) {
	defer j.Close()
	for err == nil {
		err = j.receive(ctx, use)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// Close releases the job if its scheduler still waits for this reading. Only the goroutine that reads may call it.
func (j *Job) Close() {
	j.stopLending()
	if !j.state.Ended() || j.awaited {
		j.awaited = false
		j.Release()
	}
}

func (j *Job) stopLending() {
	if j.endLending != nil {
		j.endLending()
		j.endLending = nil
	}
}

// takeResults leaves most of a full window for later calls, since it is several times larger once decoded.
func (c *call) takeResults() (taken []*wire.Results) {
	const enough = 128 << 10
	n := 0
	for size := 0; n < len(c.results) && size < enough; n++ {
		size += len(c.results[n].Data)
	}
	taken, c.results = c.results[:n], append([]*wire.Results(nil), c.results[n:]...)
	return taken
}

// receive waits for results and passes on those that have arrived. It returns io.EOF if there
// will be no more, or if use wants no more.
func (j *Job) receive(ctx context.Context, use func(*job.Result) bool) error {
	if j.state.Ended() {
		return io.EOF
	}
	if j.endLending == nil {
		j.endLending = j.client.LendSlot(ctx)
	}
	at := j.where.Load()
	arrived, err := j.nextMessages(ctx, at)
	if errors.Is(err, session.ErrClosed) && Durable(at.id) {
		return job.Errorf(job.Unavailable, "this client or its scheduler has stopped, and job %s is durable; ask any scheduler for its results", at.id)
	} else if err != nil {
		return err
	}
	result := &j.result
	defer func() { *result = job.Result{} }()
	for i, m := range arrived {
		for len(m.Data) > 0 {
			*result = job.Result{}
			rest, err := result.UnmarshalMsg(m.Data)
			if err != nil {
				return job.Errorf(job.Unavailable, "garbage on the link: in a result: %v", err)
			}
			takesFiles := j.takesFiles(result) // asked before OnReturned may change the result
			if (result.Process != nil || result.Made != nil) && !j.complete(result, at) {
				j.held = arrived[i:]
				return nil
			}
			j.unpaid, m.Data = j.unpaid+len(m.Data)-len(rest), rest
			// The bytes after each of these are another result's.
			result.Output = slices.Clip(result.Output)
			if p := result.Process; p != nil {
				p.Stdout, p.Stderr = slices.Clip(p.Stdout), slices.Clip(p.Stderr)
			}
			j.reading.Advance()
			if takesFiles {
				at.conn.link.Post(&wire.Received{Job: at.id, Index: result.Index})
			}
			j.noteResult(result)
			if !use(result) {
				return io.EOF
			}
		}
		j.state, j.awaited = m.State, m.AwaitsRelease
	}
	if j.awaited && !j.leaveOutput {
		j.Close()
	}
	if j.unpaid >= wire.ResultWindow/4 && !j.state.Ended() {
		at.conn.link.Post(&wire.Credit{Ref: at.ref, Bytes: j.unpaid})
		j.unpaid = 0
	}
	return nil
}

// nextMessages gives those that were held back for their output, or else waits for new ones. It gives none after a recovery.
// A result whose output went with its scheduler has not been read, so its task runs again if the job moves.
func (j *Job) nextMessages(ctx context.Context, at *placement) (arrived []*wire.Results, err error) {
	if j.held == nil {
		err = at.await(ctx, func() bool {
			arrived = at.takeResults()
			return len(arrived) > 0
		})
	} else if err = j.fetchAhead(ctx, at); err == nil {
		arrived, j.held = j.held, nil
	}
	if err == nil {
		return arrived, nil
	}
	err = j.recover(ctx, err)
	if err == nil && j.held != nil {
		j.held, j.fetched = nil, nil
		at.release()
	}
	return nil, err
}

// noteResult is withBackup without its calls, which cost as much as the rest of a tiny task's result.
func (j *Job) noteResult(r *job.Result) {
	if j.backup != nil {
		j.backupMu.Lock()
		j.backup.NoteResult(r)
		j.backupMu.Unlock()
	}
}

func (j *Job) onMemo(m *job.Memo) { j.withBackup(func(b *session.Backup) { b.NoteMemo(now(), m) }) }

func (j *Job) onOutput(chunk *wire.Chunk) {
	j.withBackup(func(b *session.Backup) { b.NoteAttempt(chunk.Attempt.Index, chunk.Attempt.Number) })
	if isNew := j.chunks.count(chunk); isNew && j.opts.OnOutput != nil {
		j.opts.OnOutput(chunk.Attempt.Index, chunk.Attempt.Number, chunk.Stream, chunk.Data)
	}
}

// chunkCounts is, by task, how many chunks have come from the attempt that last sent one.
// A job whose output comes in chunks has one attempt of a task at a time.
type chunkCounts struct {
	mu     sync.Mutex
	byTask map[int]chunkCount
}

type chunkCount struct {
	worker proto.NodeID
	token  uint64
	chunks int
}

// count reports false for a chunk that a worker has sent again, over a new link or to an heir.
func (c *chunkCounts) count(chunk *wire.Chunk) (isNew bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	ack, had := chunk.Ack, c.byTask[chunk.Attempt.Index]
	if had.worker == ack.Worker && had.token == ack.Token && ack.Number < had.chunks {
		return false
	}
	if c.byTask == nil {
		c.byTask = map[int]chunkCount{}
	}
	c.byTask[chunk.Attempt.Index] = chunkCount{ack.Worker, ack.Token, ack.Number + 1}
	return true
}
