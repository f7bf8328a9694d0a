package scheduler

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/keeper"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/wire"
)

const (
	// sweepInterval is the time between two looks at the output that is arriving.
	sweepInterval = time.Second
	// quietSweeps is for how many of those the output of an attempt that was written off must not grow, before it is
	// finished. That leaves a command the time to stop, and its last words the time to arrive.
	quietSweeps = 5
	// maxLeftoverBytes bounds the small outputs that wait for the disk, and maxChores what is written or finished at once.
	maxLeftoverBytes = 64 << 20
	maxChores        = 8
)

// outputs is a scheduler's store as workers write to it. It ends the output that no worker will: it cuts off that of attempts
// that were lost, removes that which a result has come to carry, and stores the small output that no result carries.
type outputs struct {
	store.Peer
	member *daemon.Member
	keeper *keeper.Keeper
	// owner is the one with an id, or nil if that is not here. It takes the lock.
	owner  func(proto.NodeID) *owner
	chores chan struct{}
	frozen atomic.Bool // the ordinary jobs are being handed over

	mu            sync.Mutex // may be taken under an owner's lock
	open          map[attemptRef]*openOutput
	sweeping      bool
	leftoverBytes int
}

type attemptRef struct {
	owner proto.NodeID
	proto.AttemptID
}

func (a attemptRef) blob(stream job.Stream) store.Name {
	return store.OutputOf(wire.PrefixOf(a.owner).ID(a.Job), a.Index, a.Number, stream)
}

// openOutput is that of an attempt which may have unfinished blobs.
type openOutput struct {
	growing [2]bool
	quiet   int  // the sweeps since it last ran or grew
	inline  bool // its result carries it, and is committed
}

func parseOutput(name store.Name) (a attemptRef, stream job.Stream, ok bool) {
	var isJob bool
	a.owner, a.Job, isJob = wire.ParseJobID(name.Holder)
	a.Index, a.Number, stream, ok = store.ParseOutput(name.Blob)
	return a, stream, ok && isJob && stream <= job.Stderr
}

// Append keeps half of the budget from jobs whose clients get their output anyway, so that files still have room to pass.
func (all *outputs) Append(ctx context.Context, name store.Name, offset int64, data []byte) (store.Info, error) {
	a, stream, isOutput := parseOutput(name)
	if isOutput && all.keeper.HalfFullWith(0) && all.streamed(a) {
		return store.Info{}, all.nearlyFull()
	}
	info, err := all.Peer.Append(ctx, name, offset, data)
	if isOutput && err == nil && !info.Finished() {
		all.watch(a, stream)
	}
	return info, err
}

func (all *outputs) streamed(a attemptRef) (streamed bool) {
	if o := all.owner(a.owner); o != nil {
		o.node.Read(func() {
			r := o.store.Get(a.Job)
			streamed = r != nil && r.Job().Streamed()
		})
	}
	return streamed
}

func (all *outputs) nearlyFull() *job.Error {
	used, size := all.member.Store.Usage()
	refusal := job.Errorf(job.Overloaded, "the store of %s holds %s of its %s, and has no room for the output or the files of more tasks; "+
		"give it a larger --store-size, or keep jobs for less time",
		all.member.Node.Name, humanize.IBytes(uint64(used)), humanize.IBytes(uint64(size)))
	refusal.Lasting = true
	return refusal
}

// Finish has a worker keep its copy of a blob that an heir may have missed.
func (all *outputs) Finish(ctx context.Context, name store.Name, want store.Info) (store.Info, error) {
	info, err := all.Peer.Finish(ctx, name, want)
	if refusal := all.refuseIfFrozen(name.Holder); refusal != nil {
		return info, refusal
	}
	if a, stream, ok := parseOutput(name); ok && err == nil {
		all.mu.Lock()
		defer all.mu.Unlock()
		if o := all.open[a]; o != nil {
			o.growing[stream] = false
		}
	}
	return info, err
}

func (all *outputs) refuseIfFrozen(holder string) *job.Error {
	if all.frozen.Load() && !wire.OwnerOfHolder(holder).Durable() {
		return job.Errorf(job.Unavailable, "%s is handing its jobs over", all.member.Node.Name)
	}
	return nil
}

// freeze follows the last result. It first lets the small outputs reach the disk.
func (all *outputs) freeze(ctx context.Context) {
	const pause = 5 * time.Millisecond
	for err := error(nil); err == nil && all.countLeftover(0) > 0; {
		err = daemon.Pause(ctx, pause)
	}
	all.frozen.Store(true)
}

// watchUnfinished is for a job that has come with its blobs, some of whose attempts may be gone.
func (all *outputs) watchUnfinished(holder string) {
	entries, _ := all.member.Store.List(holder, "") // a reader will hear what is wrong
	for _, e := range entries {
		if a, stream, isOutput := parseOutput(store.Name{Holder: holder, Blob: e.Blob}); isOutput && !e.Finished() {
			all.watch(a, stream)
		}
	}
}

// watch notes that some of an attempt's streams may have grown.
func (all *outputs) watch(a attemptRef, streams ...job.Stream) {
	all.mu.Lock()
	defer all.mu.Unlock()
	o := all.open[a]
	if o == nil {
		o = &openOutput{}
		all.open[a] = o
	}
	o.quiet = 0
	for _, stream := range streams {
		o.growing[stream] = true
	}
	if !all.sweeping && all.member.Node.Life.Err() == nil {
		all.sweeping = true
		all.member.Node.Go(all.sweepWhileOpen)
	}
}

// onInline is for a result that carries its output. It needs the lock of the owner's node.
func (all *outputs) onInline(node *daemon.Node, id proto.AttemptID) {
	all.mu.Lock()
	o := all.open[attemptRef{node.ID, id}]
	all.mu.Unlock()
	if o == nil {
		return
	}
	node.AfterCommit(func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		o.inline = true
	})
}

// keep stores small output that no result carries. It does not wait.
func (all *outputs) keep(a attemptRef, streams [2][]byte) {
	size := len(streams[job.Stdout]) + len(streams[job.Stderr])
	if total := all.countLeftover(size); total > maxLeftoverBytes {
		all.countLeftover(-size)
		all.member.Node.Log.Warn("the store is too slow to keep the output of an attempt that has no result", daemon.AttemptFields(a.owner, a.AttemptID)...)
		return
	}
	streams = [2][]byte{slices.Clone(streams[job.Stdout]), slices.Clone(streams[job.Stderr])} // they are part of a frame
	all.chore(a, func(ctx context.Context, stream job.Stream) error {
		data := streams[stream]
		defer all.countLeftover(-len(data))
		if len(data) == 0 {
			return nil
		}
		info, err := all.Append(ctx, a.blob(stream), 0, data)
		if err == nil && !info.Finished() {
			_, err = all.Finish(ctx, a.blob(stream), store.InfoOf(data))
		}
		return err
	})
}

func (all *outputs) countLeftover(bytes int) (total int) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.leftoverBytes += bytes
	return all.leftoverBytes
}

// chore does something to both streams of an attempt, in the background.
func (all *outputs) chore(a attemptRef, do func(context.Context, job.Stream) error) {
	node := all.member.Node
	if node.Life.Err() != nil {
		return
	}
	node.Go(func() {
		all.chores <- struct{}{}
		defer func() { <-all.chores }()
		for stream := job.Stdout; stream <= job.Stderr && node.Life.Err() == nil; stream++ {
			if err := do(node.Life, stream); err != nil && !errors.Is(err, job.NotFound) && node.Life.Err() == nil {
				node.Log.Warn("cannot keep the output of an attempt", daemon.AttemptFields(a.owner, a.AttemptID, zap.Error(err))...)
			}
		}
	})
}

func (all *outputs) sweepWhileOpen() {
	for more := true; more && daemon.Pause(all.member.Node.Life, sweepInterval) == nil; {
		all.sweep()
		all.mu.Lock()
		more = len(all.open) > 0
		all.sweeping = more
		all.mu.Unlock()
	}
}

func (all *outputs) sweep() {
	byOwner := map[proto.NodeID][]attemptRef{}
	all.mu.Lock()
	for a := range all.open {
		byOwner[a.owner] = append(byOwner[a.owner], a)
	}
	all.mu.Unlock()
	for id, attempts := range byOwner {
		if o := all.owner(id); o != nil {
			o.node.Step(func(proto.Time) { all.sweepOwner(o, attempts) })
			continue
		}
		all.mu.Lock()
		for _, a := range attempts { // only their owner knows whether they run
			delete(all.open, a)
		}
		all.mu.Unlock()
	}
}

// sweepOwner needs the owner's lock.
func (all *outputs) sweepOwner(o *owner, attempts []attemptRef) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, a := range attempts {
		open, record := all.open[a], o.store.Get(a.Job)
		open.quiet++
		switch {
		case open.inline:
			all.chore(a, func(_ context.Context, stream job.Stream) error { return all.member.Store.Remove(a.blob(stream)) })
		case open.growing == [2]bool{}:
		case record != nil && record.Runs(a.Index, a.Number):
			open.quiet = 0
			continue
		case open.quiet <= quietSweeps:
			continue
		default:
			// A leader that has been deposed commits nothing, and its successor may have adopted the attempt.
			o.node.AfterCommit(func() { all.chore(a, all.cutter(a)) })
		}
		delete(all.open, a)
	}
}

// cutter finishes a stream that its worker has not. The mark goes first, so that no reader takes the stream for whole.
func (all *outputs) cutter(a attemptRef) func(context.Context, job.Stream) error {
	return func(ctx context.Context, stream job.Stream) error {
		name := a.blob(stream)
		_, info, err := all.Read(ctx, name, store.PastAnyEnd, 0)
		if err != nil || info.Finished() {
			return err
		}
		if _, err = store.Put(ctx, all.Peer, store.CutMarkOf(name.Holder, a.Index, a.Number), nil); err == nil {
			_, err = all.Peer.Finish(ctx, name, store.Info{})
		}
		return err
	}
}

// tendOutputs sees to the output of the attempts that have just ended.
func (o *owner) tendOutputs() {
	for i := range o.out.Results {
		d := &o.out.Results[i]
		if p := d.Result.Process; p != nil && !p.Stored {
			o.outputs.onInline(o.node, proto.AttemptID{Job: d.Job.ID, Index: d.Result.Index, Number: d.Result.Attempt})
		}
	}
	for _, l := range o.out.Leftovers {
		o.keepLeftover(l.Attempt, l.Process.Stdout, l.Process.Stderr)
	}
	for _, m := range o.out.Mishaps {
		if (m.Lost || m.Restarted) && o.node.ID.Durable() { // its output may have come before this daemon was last started
			o.outputs.watch(attemptRef{o.node.ID, m.Attempt}, job.Stdout, job.Stderr)
		}
	}
}

// keepLeftover leaves out what a local cluster has streamed, since nobody could ask for it again.
// A job with no record may have been archived, which the keeper knows.
func (o *owner) keepLeftover(id proto.AttemptID, stdout, stderr []byte) {
	if r := o.store.Get(id.Job); r == nil || !r.Job().Streamed() || o.outputs.member.Addr() != "" {
		o.outputs.keep(attemptRef{o.node.ID, id}, [2][]byte{stdout, stderr})
	}
}
