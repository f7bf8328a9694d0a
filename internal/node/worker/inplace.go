package worker

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/store"
)

// A task that runs in another process reads and writes values as files in the cache, so that nothing is copied.

// Input is a value that a task of the job has made, or else a blob that the job keeps.
type Input struct {
	Value *job.ValueID
	Blob  job.Blob
}

// InputFiles fetches some inputs, and returns the paths of their files. Those must only be read, and are good until the function returns.
func (t *Task) InputFiles(inputs []Input) ([]string, error) {
	var values *taskValues
	if err := t.change(func(v *taskValues) error { values = v; return nil }); err != nil {
		return nil, err
	}
	paths := make([]string, len(inputs))
	group, ctx := errgroup.WithContext(t.ctx)
	group.SetLimit(fetchesAtOnce)
	for i, in := range inputs {
		group.Go(func() error {
			return t.ctx.slot.slots.supplies.room.awaitToGoOn(t.ctx, values.held.Load(), func() (err error) {
				paths[i], err = values.fileOf(ctx, in)
				return err
			})
		})
	}
	if err := group.Wait(); err != nil {
		return nil, values.explain(err)
	}
	return paths, nil
}

// fileOf gets another copy if somebody has removed or damaged the cache's.
func (v *taskValues) fileOf(ctx context.Context, in Input) (string, error) {
	for again := true; ; again = false {
		blob, unpin, err := v.pinInput(ctx, in)
		if err != nil {
			return "", err
		}
		path, release, err := v.ctx.slot.slots.supplies.member.Cache.Path(blob)
		unpin()
		if err == nil {
			v.held.Add(blob.Size)
			v.mu.Lock()
			v.inPlace = append(v.inPlace, release)
			v.mu.Unlock()
		}
		if err == nil || !again {
			return path, err
		}
	}
}

func (v *taskValues) pinInput(ctx context.Context, in Input) (_ job.Blob, unpin func(), err error) {
	if in.Value != nil {
		return v.pin(ctx, *in.Value)
	}
	s := v.ctx.slot.slots.supplies
	unpin, cached := s.member.Cache.Pin(in.Blob)
	if !cached {
		defer v.ctx.stall()()
		unpin, err = s.courier.file(ctx, v.ctx, proto.Source{Blob: in.Blob})
	}
	return in.Blob, unpin, err
}

// OutputFile waits for room for a value of some size, and returns the path of an empty file. That must have the value when the function returns.
func (t *Task) OutputFile(name string, size int64) (path string, _ error) {
	w, err := t.createValue(name)
	if err != nil {
		return "", err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.of.held.Add(size)
	w.begin = func(cache *store.Cache) (*store.Writer, error) {
		if err := t.ctx.slot.slots.supplies.room.checkForValues(); err != nil {
			return nil, err
		}
		return cache.Reserve(size)
	}
	err = w.do(func() (err error) {
		path, err = w.to.Path()
		return err
	})
	return path, err
}
