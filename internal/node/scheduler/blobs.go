package scheduler

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/keeper"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/wire"
)

const (
	// fullWarningPause is the least time between two warnings that the store holds work back.
	fullWarningPause = time.Minute
	// roomTimeout is how long a client's blob waits for room that no task will make. Jobs that were read have gone by then.
	roomTimeout = 10 * time.Second
)

// blobs is a scheduler's files, shared data and values, as workers and clients reach them. It implements [store.Blobs].
type blobs struct {
	keeper   *keeper.Keeper
	outputs  *outputs
	working  func() bool  // whether any owner here has an unfinished task; it takes the lock
	makeRoom func()       // has every owner here shed files; it takes the lock
	linking  atomic.Int64 // the cargoes of ordinary jobs that are on their way into a holder
	warned   atomic.Int64 // when the log last said that the store is full, in Unix nanoseconds
	local    sync.Map     // the store.Blobs of each worker in this process, by its id
}

// inProcess is all of a scheduler's store, for a worker or a client in its process.
type inProcess struct {
	store.Peer
	store.Blobs
}

// Lacks claims all that a task is about to return. A Put follows only for those that are lacking.
func (b *blobs) Lacks(ctx context.Context, jobID string, all []job.Blob) ([]job.Blob, error) {
	b.claim(ctx, jobID, all...)
	lacking, err := b.keeper.Lacks(ctx, jobID, all)
	return lacking, b.afterWrite(jobID, err)
}

func (b *blobs) Put(ctx context.Context, jobID string, blob job.Blob, r io.Reader) error {
	if b.keeper.HalfFullWith(blob.Size) {
		b.makeRoom()
	}
	err := b.keeper.Put(ctx, jobID, blob, r)
	b.claim(ctx, jobID, blob) // its attempt may have been released meanwhile, and only a claimed blob is ever shed
	if errors.Is(err, job.Overloaded) {
		err = b.onFull(jobID, blob, err)
	}
	return b.afterWrite(jobID, err)
}

// onFull has the sender wait and try again, unless that is a client and no room is in sight.
func (b *blobs) onFull(jobID string, blob job.Blob, full error) error {
	if waited := b.keeper.NoteShortage(time.Now(), blob.Size); jobID == "" && waited > roomTimeout && !b.working() {
		return job.Errorf(job.TooLarge, "%v", full)
	}
	b.warnFull("work waits, since its files find no room", full)
	return full
}

// claim does nothing unless the files that the job returns pass through the store.
func (b *blobs) claim(ctx context.Context, jobID string, all ...job.Blob) {
	var returned *keeper.Returns
	var claimant store.Attempt
	if ownerID, number, isJob := wire.ParseJobID(jobID); isJob {
		if o := b.outputs.owner(ownerID); o != nil {
			o.node.Read(func() { returned, claimant = o.passage.returnedTo(number, store.AttemptOf(ctx)) })
		}
	}
	returned.Claim(claimant, all...)
}

// afterWrite has a worker return its files again if an heir may have missed them.
func (b *blobs) afterWrite(jobID string, err error) error {
	if jobID == "" {
		return err
	}
	if refusal := b.outputs.refuseIfFrozen(jobID); refusal != nil {
		return refusal
	}
	return err
}

func (b *blobs) warnFull(message string, cause error) {
	last, now := b.warned.Load(), time.Now().UnixNano()
	if now-last > int64(fullWarningPause) && b.warned.CompareAndSwap(last, now) {
		b.outputs.member.Node.Log.Warn(message, zap.Error(cause))
	}
}

// Get relays a value that a client has found, and does not store it.
func (b *blobs) Get(ctx context.Context, jobID string, blob job.Blob, offset int64) (io.ReadCloser, error) {
	ownerID, number, isJob := wire.ParseJobID(jobID)
	if !isJob {
		return b.keeper.Get(ctx, jobID, blob, offset)
	}
	o := b.outputs.owner(ownerID)
	if o == nil {
		r, err := b.keeper.Get(ctx, jobID, blob, offset)
		if errors.Is(err, job.NotFound) { // only the owner can say that there is no such blob
			err = job.Errorf(job.Unavailable, "%s does not own job %s; ask its scheduler", b.outputs.member.Node.Name, jobID)
		}
		return r, err
	}
	var id job.ValueID
	var isValue bool
	o.node.Read(func() { id, isValue = o.values.found[number][blob] })
	if !isValue {
		return b.keeper.Get(ctx, jobID, blob, offset)
	}
	r, err := b.relay(ctx, o, number, id, blob, offset)
	if err != nil {
		if held, heldErr := b.keeper.Get(ctx, jobID, blob, offset); heldErr == nil { // a file may have the same bytes
			return held, nil
		}
	}
	return r, err
}

// maxRelaySources is how many workers one relay tries.
const maxRelaySources = 4

func (b *blobs) relay(ctx context.Context, o *owner, number proto.JobID, id job.ValueID, blob job.Blob, offset int64) (r io.ReadCloser, err error) {
	var at proto.Located
	for range maxRelaySources {
		o.node.Step(func(now proto.Time) { at = o.values.locate(now, number, id, at.Source.Worker) })
		switch {
		case at.Problem != "":
			return nil, refuseValue(id, at.Problem)
		case at.Later || at.Source.Blob != blob:
			return nil, job.Errorf(job.NotFound, "the value %.100q is being made again, or has been; find it anew", id.Name)
		}
		r, err = b.at(at.Source).Get(store.AsTenant(ctx, ""), "", blob, offset) // the job's owner has vouched for it
		if err == nil || ctx.Err() != nil {
			return r, err
		}
	}
	return nil, job.Errorf(job.Unavailable, "no worker gives the value %.100q at present: %v", id.Name, err)
}

func (b *blobs) at(source proto.Source) store.Blobs {
	if worker, ok := b.local.Load(source.Worker); ok {
		return worker.(store.Blobs)
	}
	return b.outputs.member.Stores.BlobsAt(source.Addr)
}

// awaitLinking lets the files of the last jobs reach their holders, where an heir looks for them.
func (b *blobs) awaitLinking(ctx context.Context) {
	const pause = 5 * time.Millisecond
	for err := error(nil); err == nil && b.linking.Load() > 0; {
		err = daemon.Pause(ctx, pause)
	}
}

// storeShared moves to the store the shared data that unfinished jobs of an earlier release have inline. The journal keeps
// its copy until the job ends, so each leader does this for itself.
func (b *blobs) storeShared(ctx context.Context, owner proto.NodeID, jobs []ledger.SavedJob) {
	for i := range jobs {
		j := &jobs[i]
		if j.State.Ended() || len(j.Spec.Shared) == 0 {
			continue
		}
		id, data := wire.PrefixOf(owner).ID(j.ID), takeOutShared(&j.Spec)
		name := store.BlobIn(keeper.SentHolder(id), j.Spec.SharedBlob.Ref)
		if _, err := store.Put(ctx, b.keeper.Copies(), name, data); err != nil {
			b.outputs.member.Node.Log.Warn("cannot store a job's shared data, so its tasks will fail", zap.String("job", id), zap.Error(err))
		}
	}
}
