package worker

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/backoff"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/store/remote"
	"github.com/harrier-sched/harrier/internal/wire"
)

// spoolHolder has the blobs in a worker's store that are on their way to their owners.
const spoolHolder = "output"

// An upload gives up after so many failed tries.
const (
	maxRefusals   = 3  // the owner's store has answered with an error
	maxUnanswered = 60 // in a row, while the owner is linked
	maxOrphaned   = 10 // of any kind, once no outcome waits for the upload
)

var (
	uploadPauses = backoff.Doubling{First: 20 * time.Millisecond, Longest: time.Second}

	errOwnerAway = errors.New("the job's scheduler is out of reach")
	errNoRoom    = errors.New("the worker's store is nearly full")
	errOrphaned  = errors.New("the attempt was stopped before its output had arrived")
)

// uploads is the streams that are on their way to the stores of their jobs' owners.
type uploads struct {
	member   *daemon.Member
	keeper   store.Peer       // the scheduler's store in a local cluster, and else nil
	underWay map[*upload]bool // needs the lock
}

// take reports whether an attempt's output is for a store. What a local cluster streams is not, since nobody could ask for it again.
func (all *uploads) take(t work) bool { return !t.Streamed || all.keeper == nil }

// begin makes an upload with no bytes. While needed is false the result can still carry the output, so no error is final.
func (all *uploads) begin(t work, which job.Stream, needed func() bool) *upload {
	name := store.OutputOf(wire.PrefixOf(t.Owner).ID(t.ID.Job), t.ID.Index, t.ID.Number, which)
	u := &upload{
		all: all, owner: t.Owner, name: name, spool: store.Name{Holder: spoolHolder, Blob: name.Holder + "-" + name.Blob},
		needed: needed, streamed: t.Streamed, of: t.ctx,
	}
	u.life, u.stop = context.WithCancel(all.member.Node.Life)
	return u
}

// redirect has an owner's uploads start over, since its new link may lead to another leader. It needs the lock.
func (all *uploads) redirect(owner proto.NodeID) {
	for u := range all.underWay {
		if u.owner == owner && u.endTry != nil {
			u.endTry()
		}
	}
}

// idle needs the lock.
func (all *uploads) idle() bool { return len(all.underWay) == 0 }

// upload writes one stream to the worker's store, and copies it from there to the owner's as it grows. So a command never
// waits for the network, and a new leader can be sent it all again. A nil upload is that of an empty stream.
type upload struct {
	all         *uploads
	owner       proto.NodeID
	name, spool store.Name
	needed      func() bool
	streamed    bool // its client gets all of the output even if this fails
	of          *taskContext
	life        context.Context
	stop        context.CancelFunc
	arrived     atomic.Int64 // the bytes that the owner has
	orphaned    atomic.Bool  // no outcome waits for it

	// These belong to the goroutine that writes.
	started  bool
	spoolErr error

	// These need the lock.
	endTry  context.CancelFunc
	copyErr error
}

// add may be given bytes that it has had before. If they cannot be kept and are needed, it stops the command.
func (u *upload) add(offset int64, data []byte) {
	if u.spoolErr != nil {
		return
	}
	own, err := u.all.member.Store, errNoRoom
	if !u.streamed || !own.NearlyFull() { // the rest is for output that has no other way to go
		_, err = own.Append(u.spool, offset, data)
	}
	// Values and fetches give their room back in time.
	if errors.Is(err, job.Overloaded) && !u.streamed && u.needed() && u.all.member.Cache.Pinned() > 0 {
		err = u.of.slot.slots.supplies.room.awaitToGoOn(u.of, offset+int64(len(data)), func() error {
			_, err := own.Append(u.spool, offset, data)
			return err
		})
	}
	switch {
	case err == nil && !u.started:
		u.started = true
		u.all.member.Node.Step(func(proto.Time) { u.all.underWay[u] = true })
		go u.run()
	case err != nil && u.needed():
		u.spoolErr = err
		u.stopCommand()
	}
}

// stopCommand spares an attempt the work that it would do before it fails for its lost output.
func (u *upload) stopCommand() {
	if !u.streamed {
		u.of.end()
	}
}

// seal follows the last add.
func (u *upload) seal() {
	if u == nil {
		return
	}
	if !u.started {
		u.discard()
	} else if _, err := u.all.member.Store.Finish(u.spool, store.Info{}, false); err != nil {
		u.spoolErr = cmp.Or(u.spoolErr, err)
		u.stop()
	}
}

// discard follows the last add, if the bytes are not needed.
func (u *upload) discard() {
	if u == nil {
		return
	}
	u.stop()
	if !u.started {
		u.removeSpool() // an append that failed may have left a file
	}
}

// await returns how many bytes the owner has, once it has them all or the upload has failed.
// It returns early for an attempt that has been written off, whose upload goes on by itself.
func (u *upload) await(t work) (arrived int64, err error) {
	if u == nil {
		return 0, nil
	}
	node := u.all.member.Node
	// A worker that is stopping writes its attempts off next, and must not report its own end as their failure.
	<-node.When(func() bool { return !t.OutcomeDue() || !u.all.underWay[u] && node.Life.Err() == nil })
	node.Read(func() {
		err = u.copyErr
		if u.all.underWay[u] {
			u.orphaned.Store(true)
			err = errOrphaned
		}
	})
	if errors.Is(err, context.Canceled) || err == nil {
		err = cmp.Or(u.spoolErr, err)
	}
	return u.arrived.Load(), err
}

func (u *upload) run() {
	err := u.copy()
	if err != nil && u.life.Err() == nil {
		u.stopCommand()
	}
	u.stop()
	u.removeSpool()
	u.all.member.Node.Step(func(proto.Time) {
		u.copyErr = err
		delete(u.all.underWay, u)
	})
}

func (u *upload) removeSpool() {
	if err := u.all.member.Store.Remove(u.spool); err != nil && u.all.member.Node.Life.Err() == nil {
		u.all.member.Node.Log.Warn("cannot remove output from the store", zap.Error(err))
	}
}

func (u *upload) copy() error {
	var failed failedTries
	for {
		try, endTry := context.WithCancel(u.life)
		err := errOwnerAway
		if to := u.route(endTry); to != nil {
			_, err = store.Copy(try, destination{to, u, &failed}, spooled{store.Local{Store: u.all.member.Store}, u.spool}, u.name)
		}
		if err != nil && try.Err() == nil && u.needed() {
			failed.count(err, u.orphaned.Load())
		}
		if err == nil || failed.tooOften() {
			endTry()
			return err
		}
		failed.pause = uploadPauses.After(failed.pause)
		_ = daemon.Pause(try, failed.pause) // a new link cuts it short
		endTry()
		if err := u.life.Err(); err != nil {
			return err
		}
	}
}

// route is the owner's store, or nil while the owner has no link.
func (u *upload) route(endTry context.CancelFunc) (to store.Peer) {
	m := u.all.member
	m.Node.Step(func(proto.Time) {
		u.endTry = endTry
		if p := m.Node.Links.To(u.owner); p != nil {
			to = cmp.Or(u.all.keeper, m.Stores.At(p.Hello.Addr, remote.Kept))
		}
	})
	return to
}

// failedTries decides when an upload gives up. How long an owner may stay away is for the core to say.
type failedTries struct {
	refusals, unanswered, orphaned int
	pause                          time.Duration
}

func (f *failedTries) count(err error, orphaned bool) {
	switch {
	case errors.Is(err, errOwnerAway):
	case errors.Is(err, job.Unavailable):
		f.unanswered++
	default:
		f.refusals++
	}
	if orphaned {
		f.orphaned++
	}
}

func (f *failedTries) noteAnswer() { f.unanswered = 0 }

func (f *failedTries) tooOften() bool {
	return f.refusals >= maxRefusals || f.unanswered >= maxUnanswered || f.orphaned >= maxOrphaned
}

// destination notes how far a copy has come.
type destination struct {
	store.Peer
	upload *upload
	failed *failedTries
}

func (d destination) Append(ctx context.Context, name store.Name, offset int64, data []byte) (store.Info, error) {
	info, err := d.Peer.Append(ctx, name, offset, data)
	if err == nil {
		d.upload.arrived.Store(info.Size)
		d.failed.noteAnswer()
	}
	return info, err
}

// spooled reads a stream under the name that it has in the worker's store.
type spooled struct {
	store.Peer
	name store.Name
}

func (s spooled) Read(ctx context.Context, _ store.Name, offset int64, wait time.Duration) ([]byte, store.Info, error) {
	return s.Peer.Read(ctx, s.name, offset, wait)
}
