package run

import (
	"context"

	"golang.org/x/sync/semaphore"

	"github.com/harrier-sched/harrier/internal/sweep"
)

// This file has what holds the reading back.

const (
	readAhead  = 10_000  // tasks read but not printed yet
	weightUnit = 4 << 10 // a task counts once more against readAhead for each of these in its input
	// A block may count for less, so that large ones keep every slot busy. The window then holds at most 1,000 MiB.
	maxDiscount = 25
)

// window has room for the tasks that are read but not printed.
type window struct {
	*semaphore.Weighted
	share int64 // the room of a task, if there are two for each that can run
}

func newWindow(atOnce int) *window {
	size := int64(max(readAhead, 2*atOnce))
	return &window{semaphore.NewWeighted(size), size / int64(2*atOnce)}
}

func (w *window) enter(ctx context.Context, t *task, in *sweep.Input) error {
	t.weight = 1 + int64(in.Size()/weightUnit)
	if t.room = min(t.weight, readAhead); in.Block != nil {
		t.room = min(t.weight, max(w.share, t.weight/maxDiscount))
	}
	return w.Acquire(ctx, t.room)
}

// slotNumbers hands out the values of {%}. A task is added to the job only once one is free, so no two
// that run at once have the same, on whichever workers. If it is nil, nothing waits.
type slotNumbers struct {
	freed  chan int
	issued int // only the reader uses it
}

func newSlotNumbers(count int) *slotNumbers { return &slotNumbers{freed: make(chan int, count)} }

func (s *slotNumbers) take(ctx context.Context, t *task) error {
	if s == nil {
		return nil
	}
	if s.issued < cap(s.freed) {
		s.issued++
		t.slot = s.issued
		return nil
	}
	select {
	case t.slot = <-s.freed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *slotNumbers) free(t *task) {
	if s != nil {
		s.freed <- t.slot
	}
}
