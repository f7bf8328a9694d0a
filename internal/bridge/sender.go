package bridge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/nest"
)

const (
	// A job remembers each task, and all that would make its values again. So it is replaced once it has had JobTasks, or
	// so many bytes of inputs. Those of blobs count for less, since they are on disk.
	maxJobWeight, blobDiscount = 512 << 20, 64
	tasksWithoutValues         = 1 << 16
	// worthKeeping is the size of blobs for which a job that is idle stays, so that they need not be sent again.
	worthKeeping = 1 << 20
	// idleLook is the time between two looks for jobs that have no more use.
	idleLook = time.Second
	// workerTimeout is how long calls wait for a worker if earlier ones have had one. A scheduler that has just started knows none.
	workerTimeout = 10 * time.Second
)

// sender adds the calls to a job, after the blobs that they need.
type sender struct {
	cluster *cluster
	book    *book
	spool   *spool
	running *sync.WaitGroup

	runs          []*run // that it has not sealed; the last takes the calls
	serial        uint32
	hadWorkers    bool
	noWorkerSince time.Time
}

func (s *sender) run(ctx context.Context) {
	var look <-chan time.Time
	for ctx.Err() == nil {
		s.spool.sweep(func(blobs []job.Blob) { s.drop(ctx, blobs) })
		if look == nil && len(s.runs) > 0 && !s.cluster.Actor {
			look = time.After(idleLook)
		}
		if batch := s.book.take(); len(batch) > 0 {
			s.send(ctx, batch)
			s.book.toSend.raise()
		}
		select {
		case <-ctx.Done():
		case <-s.book.toSend:
		case <-look:
			look, s.runs = nil, slices.DeleteFunc(s.runs, s.sealIfIdle)
		}
	}
}

func (s *sender) sealIfIdle(r *run) bool {
	busy, holds, open := s.book.state(r)
	idle := !open || !busy && !holds && !r.used && (r.keptBytes < worthKeeping || r.serial != s.serial)
	if r.used = false; idle {
		r.open.Seal()
	}
	return idle
}

func (s *sender) drop(ctx context.Context, blobs []job.Blob) {
	for _, r := range s.runs {
		kept := slices.DeleteFunc(slices.Clone(blobs), func(blob job.Blob) bool { return !r.kept[blob] })
		for _, blob := range kept {
			delete(r.kept, blob)
			r.keptBytes -= blob.Size
		}
		if len(kept) > 0 {
			r.open.Drop(ctx, kept)
		}
	}
}

// current is the job that takes calls, which is started if need be.
func (s *sender) current(ctx context.Context) (*run, error) {
	if len(s.runs) > 0 && s.cluster.Actor {
		return s.runs[0], s.book.whyClosed(s.runs[0])
	}
	if len(s.runs) > 0 && s.takesMore(s.runs[len(s.runs)-1]) {
		return s.runs[len(s.runs)-1], nil
	}
	r := &run{serial: s.serial + 1, calls: map[int]*call{}, kept: map[job.Blob]bool{}}
	var err error
	r.open, err = s.cluster.open(ctx, client.Options{OpenKept: s.spool.open, OnOutput: func(index, _ int, which job.Stream, data []byte) {
		s.book.onOutput(r, index, which, data)
	}})
	if err != nil {
		return nil, err
	}
	s.serial++
	s.runs = append(s.runs, r)
	s.book.begin(r)
	lasts, end := context.WithCancel(ctx)
	s.running.Go(func() { watchStalls(lasts, s.cluster, s.book, r) })
	s.running.Go(func() {
		defer end()
		readResults(ctx, s.book, r)
	})
	return r, nil
}

func (s *sender) takesMore(r *run) bool {
	_, holds, open := s.book.state(r)
	mostTasks := s.cluster.JobTasks
	if !holds && r.keptBytes < worthKeeping { // so nothing has to be sent again
		mostTasks = min(mostTasks, tasksWithoutValues)
	}
	return open && r.serial == s.serial && r.tasks < mostTasks && r.weight < maxJobWeight
}

// send ends each call, adds it to the job, or puts it back.
func (s *sender) send(ctx context.Context, batch []*call) {
	r, err := s.current(ctx)
	if err != nil {
		s.book.fail(err, batch...)
		return
	}
	r.used = true
	lacks := func(f spooled) bool { return !r.kept[f.blob] }
	ready := make([]*call, 0, len(batch))
	for i, c := range batch {
		if c.valuesOf != 0 && c.valuesOf != r.serial {
			s.book.refuseStale(c)
			continue
		}
		if len(ready) > 0 && slices.ContainsFunc(c.blobs, lacks) { // the others need not wait for its upload
			s.book.putBack(batch[i:])
			break
		}
		switch err := keep(ctx, r, c.blobs); {
		case err == nil:
			ready = append(ready, c)
		case errors.Is(err, job.Overloaded):
			s.book.putBack(batch[i:])
			pause(ctx)
			return
		default:
			s.book.fail(fmt.Errorf("the call's data cannot be sent: %w", err), c)
		}
	}
	if len(ready) > 0 {
		s.add(ctx, r, ready)
	}
}

func keep(ctx context.Context, r *run, files []spooled) error {
	for _, f := range files {
		if r.kept[f.blob] {
			continue
		}
		if err := r.open.Keep(ctx, f.blob); err != nil {
			return err
		}
		r.kept[f.blob], r.keptBytes, r.weight = true, r.keptBytes+f.blob.Size, r.weight+f.blob.Size/blobDiscount
	}
	return nil
}

func (s *sender) add(ctx context.Context, r *run, batch []*call) {
	if !s.book.enter(r, batch) {
		s.book.putBack(batch)
		return
	}
	tasks, weight := make([]job.Task, len(batch)), 0
	for i, c := range batch {
		tasks[i], weight = c.task, weight+c.size
	}
	switch _, err := r.open.Add(ctx, tasks); {
	case err == nil:
		r.tasks, r.weight, s.hadWorkers, s.noWorkerSince = r.tasks+len(batch), r.weight+int64(weight), true, time.Time{}
		s.book.noteAdded(batch)
	case !errors.Is(err, job.Unschedulable):
		s.book.fail(err, batch...)
	case s.awaitsWorkers():
		s.book.putBack(batch)
		pause(ctx)
	default:
		s.book.fail(s.explainRefusal(ctx, err), batch...)
	}
}

func (s *sender) explainRefusal(ctx context.Context, refusal error) error {
	if slots, err := s.cluster.slots(ctx); err == nil && slots > 0 {
		return refusal
	}
	return fmt.Errorf("%w (Python calls need a worker that was started from the Python package, or with --executor '%s=python -m harrier.worker')",
		refusal, s.cluster.Func)
}

func (s *sender) awaitsWorkers() bool {
	if s.noWorkerSince.IsZero() {
		s.noWorkerSince = time.Now()
	}
	return s.hadWorkers && time.Since(s.noWorkerSince) < workerTimeout
}

// readResults answers a job's calls, until the job ends.
func readResults(ctx context.Context, calls *book, r *run) {
	defer r.open.Close()
	for ; ; pause(ctx) {
		err := r.open.Each(nest.WithoutLending(ctx), false, func(o *client.Outcome) bool {
			calls.onResult(r, &o.Result)
			return true
		})
		// While no call waits, a job with values can wait for any time until a scheduler is back.
		if busy, holds, _ := calls.state(r); busy || !holds || !session.Unavailable(err) || ctx.Err() != nil {
			calls.finish(r, cmp.Or[error](err, job.Errorf(job.JobLost, "the call's job has ended without it")))
			return
		}
	}
}
