package worker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/files"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/store"
)

// returns sends the files that tasks return to the stores of their jobs' owners.
type returns struct {
	member  *daemon.Member
	courier *courier
	bytes   atomic.Int64
	tries   map[*context.CancelFunc]proto.NodeID // those that are under way, and their owners; needs the lock
}

// send puts the files in what the task has made, once the owner has them.
func (r *returns) send(t work, made *job.Made) error {
	defer t.ctx.stall()()
	bundle, err := files.Collect(t.ctx, t.ctx.folder.path, t.Files.Return, t.ctx.folder.given)
	if err != nil {
		return fmt.Errorf("return: %w", err)
	}
	var caching sync.WaitGroup
	defer caching.Wait()
	if t.Task.ID != "" { // other tasks may come after it
		caching.Go(func() { _ = bundle.Upload(t.ctx, r.member.Cache.Blobs(), "") }) // they can ask the owner instead
	}
	if err := r.upload(t.ctx, bundle); err != nil {
		return fmt.Errorf("its files could not be returned: %w", err)
	}
	made.Files, made.FileBytes = new(bundle.Manifest()), bundle.Size()
	for i, theirs := range t.ctx.folder.inherited {
		if bundle.Overlaps(theirs) {
			made.Updates = append(made.Updates, t.Files.From[i])
		}
	}
	return nil
}

// upload gives up as one of output does, but waits a while for a full store, which those who read results are emptying.
// Each try sends only what the owner lacks.
func (r *returns) upload(c *taskContext, bundle *files.Bundle) error {
	var failed failedTries
	var full time.Duration
	as := store.Attempt{Index: c.id.Index, Number: c.id.Number}
	for {
		link, err := r.courier.awaitLink(c, c.owner)
		if err != nil {
			return err
		}
		try, endTry := r.begin(c, link)
		err = bundle.Upload(store.AsAttempt(try, as), metered{r.courier.blobsOf(link), &r.bytes}, c.jobID())
		if errors.Is(err, job.Overloaded) && full < begunRoomTimeout {
			full += failed.pause
		} else if err != nil && try.Err() == nil {
			failed.count(err, false)
		}
		if err == nil || failed.tooOften() || errors.Is(err, job.TooLarge) {
			endTry()
			return err
		}
		failed.pause = uploadPauses.After(failed.pause)
		_ = daemon.Pause(try, failed.pause) // a change of link cuts it short
		endTry()
	}
}

// begin makes the context of one try, which ends with the link.
func (r *returns) begin(c *taskContext, link *daemon.Peer) (try context.Context, end func()) {
	node := r.member.Node
	try, cancel := context.WithCancel(c)
	node.Step(func(proto.Time) {
		r.tries[&cancel] = c.owner
		if !node.Current(link) {
			cancel()
		}
	})
	return try, func() {
		cancel()
		node.Step(func(proto.Time) { delete(r.tries, &cancel) })
	}
}

// interrupt ends the tries at an owner whose link has ended, since the next may lead to another daemon. It needs the lock.
func (r *returns) interrupt(owner proto.NodeID) {
	for cancel, to := range r.tries {
		if to == owner {
			(*cancel)()
		}
	}
}
