// Package fetch brings files and values into a worker's cache from wherever their owner says that they are.
// It carries out the choices of [session.Fetch].
package fetch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/store"
)

// Origin is the job for which something is fetched.
type Origin struct {
	JobID string
	// Locate fills in Ask and Attempt, and waits for the owner's answer. Its error ends the fetch.
	Locate  func(context.Context, proto.Locate) (proto.Located, error)
	Fetched func(job.Ref)
	// Reach is called for each try, so it may follow an owner that changes. Worker 0 is the owner.
	Reach func(proto.Source) store.Blobs
}

// Fetcher fetches each blob once, however many tasks want it at a time.
//
// Its methods pin what they return. They fail at once with [job.Overloaded] or [job.TooLarge] if the worker's own store has no room,
// with [job.NotFound] if there is no such blob any more, and with [job.Unavailable] if no source would give it.
type Fetcher struct {
	cache *store.Cache
	self  proto.NodeID
	log   *zap.Logger
	epoch time.Time

	mu      sync.Mutex
	flights map[job.Blob]*flight
}

// New is for the worker self.
func New(cache *store.Cache, self proto.NodeID, log *zap.Logger) *Fetcher {
	return &Fetcher{cache: cache, self: self, log: log, epoch: time.Now(), flights: map[job.Blob]*flight{}}
}

// File gets one of a job's files, or a manifest, or its shared data.
func (f *Fetcher) File(ctx context.Context, origin Origin, file proto.Source) (unpin func(), err error) {
	if unpin, ok := f.cache.Pin(file.Blob); ok {
		return unpin, nil
	}
	choices, step := session.FetchFile(f.self, file)
	e := &errand{Fetcher: f, origin: origin, choices: choices, question: proto.Locate{File: file}}
	defer e.leave()
	// The owner may send others here as soon as it is asked, so the blob must be arriving by then.
	if err := e.join(ctx, file.Blob); err != nil {
		return nil, err
	}
	if e.unpin == nil {
		if err := e.flight.begin(f.cache); err != nil {
			return nil, err
		}
	}
	err = e.run(ctx, step)
	return e.unpin, err
}

// Value gets one of a job's values, and returns the owner's last answer, which names its blob.
func (f *Fetcher) Value(ctx context.Context, origin Origin, id job.ValueID) (_ proto.Located, unpin func(), err error) {
	choices, step := session.FetchValue(f.self)
	e := &errand{Fetcher: f, origin: origin, choices: choices, question: proto.Locate{Value: &id}}
	defer e.leave()
	err = e.run(ctx, step)
	return e.answer, e.unpin, err
}

// errand is one call's work.
type errand struct {
	*Fetcher
	origin   Origin
	choices  *session.Fetch
	question proto.Locate
	answer   proto.Located

	flight  *flight // whose turn it has
	unpin   func()  // nil until it has the blob
	failure error   // of the last source
}

func (e *errand) run(ctx context.Context, step session.FetchStep) (err error) {
	for e.unpin == nil {
		if err := pause(ctx, step.Pause); err != nil {
			return err
		}
		switch step.Action {
		case session.FetchLocate:
			e.question.Failed = step.Failed
			e.answer, err = e.origin.Locate(ctx, e.question)
			step = e.choices.Located(e.answer)
		case session.FetchGet:
			step, err = e.try(ctx, step.Source)
		case session.FetchGiveUp:
			err = e.whyNot()
		}
		if err != nil {
			return err
		}
	}
	if e.choices.OwesFetched() {
		e.origin.Fetched(e.answer.Source.Blob.Ref)
	}
	return nil
}

func pause(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// try asks one source for the rest of its blob. An error is the worker's own, and ends the fetch.
func (e *errand) try(ctx context.Context, source proto.Source) (next session.FetchStep, err error) {
	if err := e.join(ctx, source.Blob); err != nil || e.unpin != nil {
		return next, err
	}
	progressed := false
	if source.Worker == e.self {
		e.failure = job.Errorf(job.NotFound, "this worker no longer has it")
	} else if progressed, err = e.receive(ctx, source); err != nil || e.unpin != nil {
		return next, err
	}
	if ctx.Err() != nil {
		return next, ctx.Err()
	}
	next = e.choices.Failed(time.Since(e.epoch), troubleOf(e.failure), progressed)
	level := zap.DebugLevel
	if source.Worker != e.self && (next.Action != session.FetchGet || next.Source != source) {
		level = zap.InfoLevel
	}
	e.log.Log(level, "a source has failed to give a blob", zap.String("job", e.origin.JobID),
		zap.Stringer("blob", source.Blob.Ref), zap.String("source", nameOf(source)), zap.Error(e.failure))
	return next, nil
}

// receive ends with the blob pinned, with the source's failure noted, or with the store's error.
func (e *errand) receive(ctx context.Context, source proto.Source) (progressed bool, err error) {
	if err := e.flight.begin(e.cache); err != nil {
		return false, err
	}
	w := e.flight.writer
	offset := w.Offset()
	var stream io.ReadCloser
	stream, e.failure = store.Watched(ctx, session.FetchStall, nameOf(source), func(ctx context.Context) (io.ReadCloser, error) {
		return e.origin.Reach(source).Get(ctx, e.origin.JobID, source.Blob, offset)
	})
	if e.failure != nil {
		return false, nil //nolint:nilerr // the source has failed, and not the store
	}
	e.failure, err = w.Fill(ctx, stream)
	_ = stream.Close()
	progressed = w.Offset() > offset
	if e.failure != nil || err != nil {
		return progressed, err
	}
	e.flight.writer = nil
	_, e.unpin, err = w.Commit()
	if errors.Is(err, store.ErrMismatch) {
		e.failure, err = err, nil
	}
	return progressed, err
}

func nameOf(source proto.Source) string {
	if source.Worker == 0 {
		return "the job's scheduler"
	}
	return "the worker at " + source.Addr
}

func troubleOf(err error) session.Trouble {
	code, _ := errors.AsType[job.Code](err)
	switch {
	case errors.Is(err, store.ErrMismatch):
		return session.Wrong
	case errors.Is(err, store.ErrStalled):
		return session.Stalled
	case code == job.Unavailable, code == job.Overloaded:
		return session.Cut
	}
	return session.Absent
}

// whyNot does not wrap a source's error, which would be taken for the worker's own.
func (e *errand) whyNot() error {
	what := "the value"
	if id := e.question.Value; id == nil {
		what = "the blob " + e.question.File.Blob.Ref.String()
	} else {
		what += fmt.Sprintf(" %.100q", id.Name)
	}
	switch {
	case e.answer.Problem != "":
		return job.Errorf(job.NotFound, "%s cannot be had: %s", what, e.answer.Problem)
	case troubleOf(e.failure) == session.Absent:
		return job.Errorf(job.NotFound, "%s cannot be fetched: %v", what, e.failure)
	}
	return job.Errorf(job.Unavailable, "%s cannot be fetched: %v", what, e.failure)
}
