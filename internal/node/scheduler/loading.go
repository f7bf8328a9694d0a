package scheduler

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/keeper"
	"github.com/harrier-sched/harrier/internal/node/results"
	"github.com/harrier-sched/harrier/internal/wire"
)

// A request that brings files or shared data is put off while those are pinned in the cache. Then it is taken up again, and
// its tasks may start at once, while the blobs are linked into their job's holder.

// holdPause comes before another try to link or to copy them.
const holdPause = 250 * time.Millisecond

// loading is the blobs of a call. It goes with the call's answer, or when the client lets go of that.
type loading struct {
	stop  context.CancelFunc
	cargo *keeper.Cargo // nil until they are gathered, and once a job has taken them
}

func (l *loading) drop() {
	l.stop()
	l.cargo.Release()
}

func (c call) dropLoad() {
	if l := c.client.loads[c.ref]; l != nil {
		delete(c.client.loads, c.ref)
		l.drop()
	}
}

func (c call) isLoaded() bool {
	l := c.client.loads[c.ref]
	return l != nil && l.cargo != nil
}

// takeCargo is nil unless the call is loaded.
func (c call) takeCargo() (cargo *keeper.Cargo) {
	if l := c.client.loads[c.ref]; l != nil {
		cargo, l.cargo = l.cargo, nil
	}
	return cargo
}

func sends(tasks []job.Task) bool {
	return slices.ContainsFunc(tasks, func(t job.Task) bool { return t.Overrides != nil && len(t.Overrides.Send) > 0 })
}

// sendsOf is the manifests of each task. It must be called before the core has them.
func sendsOf(tasks []job.Task) [][]job.Blob {
	sent := make([][]job.Blob, len(tasks))
	for i := range tasks {
		if o := tasks[i].Overrides; o != nil {
			sent[i] = o.Send
		}
	}
	return sent
}

// sendsByIndex is sendsOf, with gaps for the tasks that a job which has moved does not bring.
func (sub submission) sendsByIndex() [][]job.Blob {
	brought := sendsOf(sub.Tasks)
	if sub.past == nil {
		return brought
	}
	sent := make([][]job.Blob, len(sub.past.States))
	for index := range sent {
		if sub.past.Brings(index) {
			sent[index], brought = brought[0], brought[1:]
		}
	}
	return sent
}

// manifestsOf is a job's, and those of some of its tasks.
func manifestsOf(common []job.Blob, tasks []job.Task) []job.Blob {
	all := slices.Clone(common)
	for i := range tasks {
		if o := tasks[i].Overrides; o != nil {
			all = append(all, o.Send...)
		}
	}
	return all
}

func returns(spec *job.Spec, tasks []job.Task) bool {
	return len(spec.Return) > 0 || slices.ContainsFunc(tasks, func(t job.Task) bool { return t.Overrides != nil && len(t.Overrides.Return) > 0 })
}

func (sub submission) bringsBlobs() bool {
	return len(sub.Spec.Send)+len(sub.Spec.Kept) > 0 || sub.Spec.SharedBlob != nil || sends(sub.Tasks)
}

// takeOutShared names by its hash the shared data that a spec has inline, and returns that.
func takeOutShared(spec *job.Spec) (data []byte) {
	if len(spec.Shared) > 0 {
		data, spec.Shared, spec.SharedBlob = spec.Shared, nil, new(job.BlobOf(spec.Shared))
	}
	return data
}

// load gathers an order and the manifests of some tasks, and then calls back under the lock, unless the client has let go.
func (in *intake) load(c call, order keeper.Order, tasks []job.Task, then func(proto.Time, *job.Error)) {
	c.dropLoad()
	if c.client.loads == nil {
		c.client.loads = map[wire.Ref]*loading{}
	}
	ctx, stop := context.WithCancel(c.client.life)
	l := &loading{stop: stop}
	c.client.loads[c.ref] = l
	if in.node.Closed() {
		return
	}
	in.node.Go(func() {
		order.Manifests = manifestsOf(order.Manifests, tasks)
		cargo, err := in.blobs.keeper.Gather(ctx, order)
		in.node.Step(func(now proto.Time) {
			if ctx.Err() != nil {
				cargo.Release()
				return
			}
			l.cargo = cargo
			then(now, storeRefusal(err))
		})
	})
}

// storeRefusal is nil for no error. A client does not wait for a store that is full, since room may be days away.
func storeRefusal(err error) *job.Error {
	if err == nil {
		return nil
	}
	code := job.Invalid
	if cause, ok := errors.AsType[*job.Error](err); ok {
		code = cause.Code
	}
	refusal := job.Errorf(code, "%v", err)
	refusal.Lasting = code == job.Overloaded
	return refusal
}

// loadFor takes a submission up again once its blobs are here. Some may be with a job that is there already.
func (in *intake) loadFor(sub submission, jobID string) {
	order := keeper.Order{Manifests: sub.Spec.Send, Blobs: sub.Spec.Kept, Shared: sub.Spec.SharedBlob, Inline: sub.shared, Job: jobID, Durable: sub.Spec.Durable}
	in.load(sub.call, order, sub.Tasks, func(now proto.Time, err *job.Error) {
		switch {
		case err != nil && err.Code == job.NotFound && sub.retrying != nil:
			in.answer(sub, failed(job.Errorf(job.NotFound, "job %s: the store no longer has the files of some of its failed tasks; "+
				"submit those again, or repeat harrier run with --joblog and --resume-failed", sub.retrying.of)))
		case err != nil:
			in.answer(sub, failed(err))
		case sub.retrying != nil:
			sub.retrying.again(now)
		default:
			in.recallAndTake(now, sub)
		}
	})
}

// hold gives an ordinary job its cargo, with a claim on some of its manifests. Until that succeeds the job runs from the cache.
// What it returns is closed at the end.
func (in *intake) hold(rec *results.Record, cargo *keeper.Cargo, manifests []job.Blob) <-chan struct{} {
	holder, held := keeper.SentHolder(in.store.ID(rec)), make(chan struct{})
	claims := in.passage.sentTo(rec.Job())
	in.blobs.linking.Add(1)
	in.node.Go(func() {
		defer close(held)
		defer cargo.Release()
		claims.ClaimSent(cargo, manifests)
		life := in.node.Life
		err := cargo.HoldIn(life, holder)
		in.blobs.linking.Add(-1)
		if err != nil && life.Err() == nil {
			in.node.Log.Warn("cannot keep a job's files, which would not outlast a stop", zap.String("holder", holder), zap.Error(err))
		}
		for err != nil && daemon.Pause(life, holdPause) == nil {
			err = cargo.HoldIn(life, holder)
		}
	})
	return held
}

// keep answers only once the job's holder has changed, so that a client's requests take effect in their order.
func (in *intake) keep(c call, rec *results.Record, m *wire.Keep, again func(proto.Time) wire.Reply) wire.Reply {
	if !c.isLoaded() {
		in.load(c, keeper.Order{Blobs: m.Blobs, Job: in.store.ID(rec)}, nil, func(now proto.Time, err *job.Error) {
			if err != nil {
				c.answer(failed(err))
			} else {
				c.answer(again(now))
			}
		})
		return nil
	}
	rec.NoteSent()
	in.core.KeepBlobs(rec.Job(), m.Blobs, m.Dropped, in.out)
	claims := in.passage.sentTo(rec.Job())
	held := in.hold(rec, c.takeCargo(), nil)
	in.node.Go(func() {
		<-held
		claims.Claim(m.Blobs...)
		claims.Unclaim(m.Dropped...)
		_ = claims.Shed()                                        // what stays goes with the job
		for _, blob := range slices.Concat(m.Blobs, m.Dropped) { // so that its room is free once the holder lets go
			in.blobs.outputs.member.Cache.Discard(blob)
		}
		in.node.Step(func(proto.Time) { c.answer(&wire.Done{}) })
	})
	return nil
}

// secure answers for a durable job once most centrals have its blobs. If they refuse those, it cancels the job.
func (in *intake) secure(sub submission, rec *results.Record, reply func(proto.Time) wire.Reply) {
	c, holder := sub.call, keeper.SentHolder(in.store.ID(rec))
	l, cargo := c.client.loads[c.ref], c.takeCargo()
	in.node.Go(func() {
		defer cargo.Release()
		life := in.node.Life
		err := cargo.HoldIn(life, holder)
		for errors.Is(err, job.Unavailable) && daemon.Pause(life, holdPause) == nil {
			err = cargo.HoldIn(life, holder)
		}
		in.node.Step(func(now proto.Time) {
			wanted := c.client.loads[c.ref] == l
			switch {
			case life.Err() != nil:
			case err != nil:
				refusal := job.Errorf(job.Overloaded, "job %s is cancelled, since the centrals cannot keep its files: %v", in.store.ID(rec), err)
				refusal.Lasting = true
				in.core.Cancel(now, rec.Job(), in.out)
				in.answer(sub, failed(refusal))
			case wanted:
				in.answer(sub, reply(now))
			}
		})
	})
}

// recoverReturned fetches, for a job that has moved here, what its tasks had returned to its last owner. Their workers
// still have that in their caches, if later tasks can need it.
func (in *intake) recoverReturned(rec *results.Record, past *job.Past) {
	orders := map[string]*keeper.Order{}
	for i := range past.Products {
		p := &past.Products[i]
		addr := in.cluster.members[proto.NodeID(p.Worker)].Addr
		if p.Made.Files == nil || addr == "" {
			continue
		}
		if orders[addr] == nil {
			orders[addr] = &keeper.Order{Workers: []string{addr}}
		}
		orders[addr].Manifests = append(orders[addr].Manifests, *p.Made.Files)
	}
	if len(orders) == 0 || in.node.Closed() {
		return
	}
	rec.NoteStored()
	id := in.store.ID(rec)
	returned, _ := in.passage.returnedTo(rec.Job().ID, keeper.ForGood)
	in.node.Go(func() {
		for _, order := range orders {
			cargo, err := in.blobs.keeper.Gather(in.node.Life, *order)
			if err == nil {
				returned.Claim(keeper.ForGood, cargo.Blobs()...)
				err = cargo.HoldIn(in.node.Life, id)
				cargo.Release()
			}
			if err != nil && in.node.Life.Err() == nil {
				in.node.Log.Warn("some files that a job had returned before it moved here are lost", zap.String("job", id), zap.Error(err))
			}
		}
	})
}

// listedFiles is what the manifests of the call's cargo list, if it has one.
func (c call) listedFiles() map[job.Blob][]job.Blob {
	if l := c.client.loads[c.ref]; l != nil {
		return l.cargo.Listed()
	}
	return nil
}
