package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/wire"
)

// LookInterval is how often a follower of output asks how its task stands.
const LookInterval = 40 * time.Millisecond

// NoEnd is the end of a Range that has none.
const NoEnd = math.MaxInt64

// OutputQuery asks for one stream of one attempt. A function's return value is its stdout.
type OutputQuery struct {
	Index int
	// Attempt is the latest if it is zero. For one who follows a pending task, that is the next.
	Attempt int
	Stream  job.Stream
	// Follow reads on until the attempt has ended. Otherwise the reading ends with what there was at its start.
	Follow bool
	// Result, if the caller has the task's as Peek gives it, spares asking for it.
	Result *job.Result
}

// Extent says how much of a stream there is.
type Extent string

// The extents, as the HTTP API prints them.
const (
	Growing Extent = "growing"
	Whole   Extent = "whole"
	Cut     Extent = "cut" // it will not grow, and its end is lost
)

// ErrCut is in the error that follows the last byte of a stream whose end is lost.
var ErrCut = errors.New("the rest was not kept")

// Output reads one stream, a block at a time, from the task's result or from the store of the job's owner.
// It holds nothing that needs closing. One goroutine may use it at a time.
type Output struct {
	client *Client
	ctx    context.Context
	id     string
	query  OutputQuery

	seen    sighting
	size    int64
	extent  Extent
	changed time.Time // when the attempt was last seen to run, or its stream to grow
	// otherFinished is when the attempt's other stream was first seen to be finished.
	otherFinished time.Time

	offset, end int64
	limit       int64 // the size at the start, unless it follows
	unread      []byte
}

// Output begins to read a stream of any scheduler's job. The context is for the whole reading.
func (c *Client) Output(ctx context.Context, id string, q OutputQuery) (*Output, error) {
	if q.Attempt < 0 {
		return nil, job.Errorf(job.Invalid, "attempt: %d is not an attempt's number; they count from 1", q.Attempt)
	}
	o := &Output{client: c, ctx: ctx, id: id, query: q, end: NoEnd, limit: NoEnd}
	if q.Result != nil {
		o.seen.task.Result = *q.Result
	} else if err := o.persist(o.look); err != nil {
		return nil, err
	}
	latest := &o.seen.task.Result
	if q.Attempt == 0 {
		if o.query.Attempt = latest.Attempt; q.Follow && latest.State == job.Pending {
			o.query.Attempt++
		}
	}
	if _, err := o.fetch(store.PastAnyEnd, 0); err != nil {
		return nil, err
	}
	if q.Attempt > latest.Attempt && o.size == 0 && (!q.Follow || latest.State.Ended()) {
		return nil, job.Errorf(job.NotFound, "task %d of job %s has had no attempt %d; it has had %d", q.Index, id, q.Attempt, latest.Attempt)
	}
	if !q.Follow {
		o.end, o.limit = o.size, o.size
	}
	return o, nil
}

// Attempt is the number of the one that is read. It is zero for a task that has never started.
func (o *Output) Attempt() int { return o.query.Attempt }

// Size is how many bytes the stream had when it was last looked at, and whether that is all.
func (o *Output) Size() (int64, Extent) { return o.size, o.extent }

// Range sets the reading to the bytes from an offset, and before an end.
func (o *Output) Range(offset, end int64) { o.offset, o.end, o.unread = offset, min(o.limit, end), nil }

// Next gives at least one byte and at most a block, or an error. That is io.EOF only after all that was asked for.
func (o *Output) Next() ([]byte, error) {
	for o.offset < o.end {
		asked := time.Now()
		data, err := o.fetch(o.offset, LookInterval)
		switch {
		case err != nil:
			return nil, err
		case len(data) > 0:
			data = data[:min(int64(len(data)), o.end-o.offset)]
			o.offset += int64(len(data))
			return data, nil
		case o.extent == Cut, o.extent == Whole && !o.query.Follow:
			return nil, o.cutError()
		case o.extent == Whole:
			return nil, io.EOF
		}
		select {
		case <-time.After(LookInterval - time.Since(asked)):
		case <-o.ctx.Done():
			return nil, o.ctx.Err()
		}
		if err := o.persist(o.look); err != nil {
			return nil, err
		}
	}
	if o.extent == Cut && o.end >= o.size {
		return nil, o.cutError()
	}
	return nil, io.EOF
}

func (o *Output) Read(p []byte) (n int, err error) {
	if len(o.unread) == 0 {
		o.unread, err = o.Next()
	}
	n = copy(p, o.unread)
	o.unread = o.unread[n:]
	return n, err
}

func (o *Output) name() store.Name {
	return store.OutputOf(o.id, o.query.Index, o.query.Attempt, o.query.Stream)
}

func (o *Output) cutError() error {
	why := "its worker was lost, or a store was full"
	if p := o.seen.task.Result.Process; p != nil && p.Chunked {
		why = "it went to `harrier run`, and a store had no room for a copy"
	}
	return fmt.Errorf("%s ends after %d bytes, and %w: %s", describeOutput(o.name()), o.size, ErrCut, why)
}

func describeOutput(name store.Name) string {
	index, attempt, stream, _ := store.ParseOutput(name.Blob)
	return fmt.Sprintf("the %v of task %d (attempt %d) of job %s", stream, index, attempt, name.Holder)
}

// persist outwaits an election or a broken link. A follower of a durable job does so for as long as it takes.
func (o *Output) persist(try func() error) error {
	timeout := session.FailoverTimeout
	switch {
	case Durable(o.id) && o.query.Follow && o.seen.owner != nil:
		timeout = job.MaxDuration
	case Durable(o.id):
		timeout = session.ElectionTimeout
	}
	return persist(o.ctx, session.Persist(timeout, false), nil, try)
}

// look asks the job's owner, whichever that is by now, how the task stands.
func (o *Output) look() error {
	var request wire.JobRequest = &wire.GetTask{JobID: wire.JobID(o.id), Index: o.query.Index}
	if o.seen.task.Result.State.Ended() { // a result does not change, and takes a search to find
		request = &wire.GetStatus{JobID: wire.JobID(o.id)}
	}
	answered, err := o.client.askOwner(o.ctx, request)
	if err != nil {
		return err
	}
	return o.seen.note(answered)
}

// fetch gives what there is at an offset, and brings the size and the extent up to date. It waits only while the attempt runs.
func (o *Output) fetch(offset int64, wait time.Duration) (data []byte, err error) {
	stale := false
	err = o.persist(func() (err error) {
		if stale || o.seen.owner == nil && o.seen.where(o.query.Attempt) != inResult {
			if err := o.look(); err != nil {
				return err
			}
		}
		stale = true
		switch o.seen.where(o.query.Attempt) {
		case inResult:
			data = o.fromResult(offset)
		case storedByResult:
			data, err = o.fromStored(offset)
		case onItsWay:
			o.changed = time.Now()
			data, _, err = o.fromBlob(offset, wait)
		case leftBehind:
			data, err = o.fromLeftBehind(offset)
		}
		return err
	})
	return data, err
}

func (o *Output) fromResult(offset int64) []byte {
	var all []byte
	r := &o.seen.task.Result
	o.extent = Whole
	switch p := r.Process; {
	case r.Attempt != o.query.Attempt:
	case p != nil:
		if all = p.Bytes(o.query.Stream); lostEnd(p, o.query.Stream) {
			o.extent = Cut
		}
	case o.query.Stream == job.Stdout:
		all = r.Output
	}
	o.size = int64(len(all))
	return all[min(offset, o.size):]
}

// lostEnd reports whether a stream may be longer than what was kept. A result says so only of both
// together, but a scheduler cuts the chunks of both at one length.
func lostEnd(p *job.Process, stream job.Stream) bool {
	shorter := p.Size(stream) < max(p.Size(job.Stdout), p.Size(job.Stderr))
	return p.Truncated && (!p.Chunked || p.ChunksCut || !shorter)
}

func (o *Output) fromStored(offset int64) ([]byte, error) {
	p := o.seen.task.Result.Process
	if o.size, o.extent = p.Size(o.query.Stream), Whole; p.Truncated {
		o.extent = Cut
	}
	if offset >= o.size {
		return nil, nil
	}
	return readStored(o.ctx, o.seen.owner.keeper, o.name(), offset, o.size)
}

// readStored gives at least one byte of a blob that a result says has a size, and none beyond that.
func readStored(ctx context.Context, keeper store.Peer, name store.Name, offset, size int64) ([]byte, error) {
	data, info, err := keeper.Read(ctx, name, offset, 0)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s cannot be read: %w", describeOutput(name), err)
	case len(data) == 0:
		return nil, fmt.Errorf("%s is %w: the store has %d of its %d bytes", describeOutput(name), store.ErrDamaged, info.Size, size)
	}
	return data[:min(int64(len(data)), size-offset)], nil
}

// GrowingOutput is a stream that an attempt has begun and not finished.
type GrowingOutput struct {
	Index, Attempt int
	Stream         job.Stream
	Size           int64
}

// GrowingOutputs lists those of a job that have reached its owner.
func (c *Client) GrowingOutputs(ctx context.Context, id string) (outputs []GrowingOutput, err error) {
	var entries []store.Entry
	err = c.atOwner(ctx, id, func(owner *conn) (err error) {
		entries, err = owner.keeper.Growing(ctx, id)
		return err
	})
	for _, e := range entries {
		if index, attempt, stream, ok := store.ParseOutput(e.Blob); ok && stream <= job.Stderr {
			outputs = append(outputs, GrowingOutput{index, attempt, stream, e.Size})
		}
	}
	return outputs, err
}
