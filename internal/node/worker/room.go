package worker

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"go.uber.org/zap"
	"golang.org/x/sys/unix"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/proc"
)

// An attempt waits so long for room, and then goes back to its owner. One that has begun would lose its work.
var (
	unbegunRoomTimeout = 3 * time.Second
	begunRoomTimeout   = 30 * time.Second
)

// checkedBytes is the size of a task's files from which it is worth asking the disk whether they fit.
const checkedBytes = 1 << 20

// room has attempts wait while the worker's store or its disk is full, since that is no fault of theirs.
type room struct {
	member  *daemon.Member
	filling atomic.Int64 // the bytes of the folders that are being filled

	// These need the lock.
	waiting     int
	givenBack   uint64
	nextWarning proto.Time
}

// awaitToBegin repeats what an attempt needs done before it begins. A try that fails must hold on to nothing,
// or two attempts could wait for each other.
func (r *room) awaitToBegin(c *taskContext, try func() error) error {
	err := try()
	if err == nil {
		return nil
	}
	return r.retry(c, false, err, try, func(err error) bool {
		return errors.Is(err, job.Overloaded) || proc.IsShortage(proc.OrShortage(err))
	})
}

// awaitToGoOn repeats a write for an attempt that has begun. Held is how much of the store the attempt itself takes, with that write.
func (r *room) awaitToGoOn(c *taskContext, held int64, try func() error) error {
	full := func(err error) bool { return errors.Is(err, job.Overloaded) }
	err := try()
	if !full(err) {
		return err
	}
	if _, budget := r.member.Store.Usage(); held > budget-budget/5 {
		return job.Errorf(job.TooLarge, "this task alone fills the store of %s, which may hold %s; give it a larger --store-size",
			r.member.Node.Name, humanize.IBytes(uint64(budget)))
	}
	defer c.stall()()
	return r.retry(c, true, err, try, full)
}

// retry returns an error that passes only for an attempt that has been stopped, or given back.
func (r *room) retry(c *taskContext, begun bool, err error, try func() error, passes func(error) bool) error {
	if !passes(err) {
		return err
	}
	r.join(err)
	defer r.member.Node.Step(func(proto.Time) { r.waiting-- })
	deadline := time.Now().Add(unbegunRoomTimeout)
	if begun {
		deadline = time.Now().Add(begunRoomTimeout)
	}
	for pause := retryPauses.First; err != nil && passes(err) && daemon.Pause(c, pause) == nil; pause = retryPauses.After(pause) {
		if time.Now().After(deadline) {
			c.inSlot(func(_ proto.Time, s *slot) {
				r.givenBack++
				c.slot.slots.core.GiveBack(s.attempt, begun, c.slot.slots.out)
			})
			break
		}
		err = try()
	}
	return err
}

func (r *room) join(reason error) {
	r.member.Node.Step(func(now proto.Time) {
		r.waiting++
		if now >= r.nextWarning {
			r.nextWarning = now + shortageWarningGap
			r.member.Node.Log.Warn("tasks wait for room, or go to other workers", zap.String("reason", reason.Error()))
		}
	})
}

// checkForValues keeps values out of the last tenth of the store, which output and fetches need to get on.
func (r *room) checkForValues() error {
	if !r.member.Store.NearlyFull() {
		return nil
	}
	return job.Errorf(job.Overloaded, "the store of %s is nearly full; give it a larger --store-size, or release values sooner", r.member.Node.Name)
}

// fill runs something that writes so many bytes into a folder, by way of blobs in the cache of which the largest is given.
// It refuses at once what would only fill the disk under the tasks that are running.
func (r *room) fill(dir string, bytes, largest int64, write func() error) error {
	withOthers := r.filling.Add(bytes)
	defer r.filling.Add(-bytes)
	var disk unix.Statfs_t
	if bytes >= checkedBytes && unix.Statfs(dir, &disk) == nil && disk.Blocks > 0 {
		block := int64(disk.Bsize) //nolint:unconvert // the type differs by system
		free, whole := int64(disk.Bavail)*block, int64(disk.Blocks)*block
		switch {
		case bytes+largest > whole:
			return job.Errorf(job.TooLarge, "its files need %s, and the whole disk under the store of %s has %s; give it a --store-dir on a larger one",
				humanize.IBytes(uint64(bytes+largest)), r.member.Node.Name, humanize.IBytes(uint64(whole)))
		case withOthers+largest > free+r.member.Cache.Spare():
			return r.diskFull(bytes)
		case withOthers > free:
			r.member.Cache.Shed(withOthers - free)
		}
	}
	err := write()
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		r.member.Cache.Shed(max(bytes, checkedBytes))
		return fmt.Errorf("%w (%w)", r.diskFull(bytes), err)
	}
	return err
}

func (r *room) diskFull(bytes int64) error {
	return job.Errorf(job.Overloaded, "the disk under the store of %s has no room for a task's %s of files", r.member.Node.Name, humanize.IBytes(uint64(bytes)))
}
