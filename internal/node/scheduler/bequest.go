package scheduler

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/will"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/wire"
)

const (
	// newsTimeout is how long a scheduler that has handed over waits for the others to hear of its heir.
	newsTimeout = 3 * time.Second
	newsPause   = 10 * time.Millisecond
)

// bequest leaves a stopping scheduler's ordinary jobs to another scheduler, or else to its own restart.
type bequest struct {
	host      *Scheduler
	preparing sync.Once
	prepared  chan struct{} // closed once the search for an heir is over
	heir      string        // the scheduler that has copied the blobs, if any has; needs the host's lock
	keptUntil time.Time     // zero unless the jobs stay for the restart; likewise
}

// estate is the owners that have something to leave.
func (b *bequest) estate() (owners []*owner) {
	s := b.host
	s.Node.Read(func() {
		owners = slices.Collect(maps.Values(s.heir.owners))
		if s.own.store.HasEstate() {
			owners = append(owners, s.own)
		}
	})
	return owners
}

// prepare has an heir copy the blobs while the jobs still run, so that they stand still only for a moment later on.
func (b *bequest) prepare() {
	b.preparing.Do(func() {
		node := b.host.Node
		node.Go(func() {
			defer close(b.prepared)
			heir := b.offer(node.Life, b.estate(), false)
			node.Step(func(proto.Time) { b.heir = heir })
		})
	})
}

// offer returns the address of the first scheduler that accepts, or none.
func (b *bequest) offer(ctx context.Context, owners []*owner, final bool) string {
	s, request := b.host, wire.Inherit{From: b.host.Addr(), Final: final}
	for _, o := range owners {
		request.Owners = append(request.Owners, o.node.ID)
	}
	for _, addr := range b.candidates() {
		if len(owners) == 0 || ctx.Err() != nil {
			break
		}
		reached, err := s.client.Bequeath(ctx, addr, request)
		if !reached && final { // it may have accepted
			_, err = s.client.Bequeath(ctx, addr, request)
		}
		if err == nil {
			return addr
		}
		level := zap.WarnLevel
		if !reached || errors.Is(err, job.Unavailable) { // as when the whole cluster is stopped
			level = zap.InfoLevel
		}
		s.Node.Log.Log(level, "a scheduler does not take this one's jobs", zap.String("scheduler", addr), zap.Error(err))
	}
	return ""
}

// candidates is the other schedulers, starting with the one that has the blobs.
func (b *bequest) candidates() (addrs []string) {
	s := b.host
	addrs = s.otherSchedulers()
	rand.Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })
	s.Node.Read(func() {
		if at := slices.Index(addrs, b.heir); at > 0 {
			addrs[0], addrs[at] = addrs[at], addrs[0]
		}
	})
	return addrs
}

var errNoHeir = errors.New("no other scheduler takes them, and one with no fixed port or --store-dir cannot find them again")

// carryOut returns nil if no job is lost.
func (b *bequest) carryOut(ctx context.Context) error {
	b.prepare()
	select {
	case <-b.prepared:
	case <-ctx.Done():
	}
	owners, s := b.estate(), b.host
	if len(owners) == 0 {
		return nil
	}
	if err := ctx.Err(); err != nil && !b.findsAgain() {
		return err
	}
	// Workers that were told of an heir keep their tasks running, so they are told only if there will be one.
	if !b.findsAgain() && b.offer(ctx, owners, false) == "" {
		return errNoHeir
	}
	expires, err := b.writeWills(owners)
	if err != nil {
		return err
	}
	if heir := b.offer(ctx, owners, true); heir != "" {
		s.Node.Log.Info("has handed its jobs over", zap.String("scheduler", heir))
		err := b.forgetWills()
		b.spreadNews(ctx, owners, heir)
		return err
	}
	if !b.findsAgain() {
		return errNoHeir
	}
	dir, err := s.Member.Store.Leave(b.tag(), expires)
	if err == nil {
		s.Node.Step(func(proto.Time) { b.keptUntil = expires })
		s.Node.Log.Info("keeps its jobs for its restart", zap.String("store", dir))
	}
	return err
}

// writeWills stops the owners, and says when the last of their jobs expires.
func (b *bequest) writeWills(owners []*owner) (expires time.Time, err error) {
	s := b.host
	if err := s.Member.Store.LiftBudget(); err != nil {
		return expires, err
	}
	awaited := make([]bool, len(owners))
	for i, o := range owners {
		o.node.Step(func(now proto.Time) {
			o.cluster.leave()
			o.clients.tellNews()
			o.feed.Freeze(now)
			o.values.leave(o.clients)
			o.endings.leave(o.clients)
		})
		o.node.Step(func(proto.Time) { awaited[i] = o.links.announceHeir() }) // behind the last grant
	}
	lastWords, cancel := context.WithTimeout(s.Node.Life, session.WorkerTimeout)
	defer cancel()
	for _, o := range owners {
		_ = o.node.Await(lastWords, func() bool { return o.node.Links.Len() == 0 }) // the heir will find out about a silent worker
	}
	s.blobs.awaitLinking(s.Node.Life)
	s.outputs.freeze(s.Node.Life)
	for i, o := range owners {
		var w *will.Will
		o.passage.awaitFreeing(lastWords)
		o.node.Step(func(now proto.Time) {
			w = o.store.Will(now, o.bulletin.term+1, awaited[i])
			o.passage.bequeath(w)
		})
		if err := will.Put(s.Node.Life, store.Local{Store: s.Member.Store, Sync: true}, w); err != nil {
			return expires, err
		}
		expires = latest(expires, time.Unix(0, w.Expires))
	}
	return expires, nil
}

// spreadNews refers all who ask to the heir, until the other schedulers do so themselves.
func (b *bequest) spreadNews(ctx context.Context, owners []*owner, heir string) {
	for _, o := range owners {
		o.node.Step(func(proto.Time) {
			o.cluster.goOnAt(wire.InheritedAddr(heir, o.node.ID))
			o.clients.referParked(o.cluster.heir)
		})
	}
	ctx, cancel := context.WithTimeout(ctx, newsTimeout)
	defer cancel()
	var telling sync.WaitGroup
	for _, addr := range b.candidates() {
		telling.Go(func() {
			for left := owners; len(left) > 0 && ctx.Err() == nil; {
				to, reached := b.host.client.RefersTo(ctx, addr, left[0].node.ID)
				if at, _ := wire.SplitAddr(to); reached && (at == "" || at == b.host.Addr()) {
					_ = daemon.Pause(ctx, newsPause) // the loop notices the end
				} else {
					left = left[1:]
				}
			}
		})
	}
	telling.Wait()
}

// leaveNotices tells the other schedulers what stays here, and keeps for the restart what may stay with them.
func (b *bequest) leaveNotices() error {
	s, own := b.host, b.host.Member.Store
	known, until := s.notifier.takeLeave()
	var keptUntil time.Time
	s.Node.Read(func() { keptUntil = b.keptUntil })
	if until = latest(until, keptUntil); !b.findsAgain() || until.Before(time.Now()) {
		return nil
	}
	if keptUntil.IsZero() {
		own.LeaveOnly(will.NoticesHolder)
	}
	err := own.LiftBudget()
	if err == nil {
		err = will.PutNotices(s.Node.Life, store.Local{Store: own, Sync: true}, &known)
	}
	if err == nil {
		_, err = own.Leave(b.tag(), until)
	}
	return err
}

// findsAgain reports whether a restart with the same flags would find this store.
func (b *bequest) findsAgain() bool {
	_, port, _ := net.SplitHostPort(b.host.cfg.Listen)
	return b.host.Addr() != "" && (b.host.cfg.StoreDir != "" || port != "" && port != "0")
}

// tag keeps a scratch store from any scheduler at another address, or of another cluster.
func (b *bequest) tag() string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(b.host.cfg.Listen+" "+b.host.cfg.Token)))
}

// findLeft reads the wills of this scheduler's last run.
func (b *bequest) findLeft(ctx context.Context) (wills []*will.Will, err error) {
	if !b.findsAgain() {
		return nil, nil
	}
	own := b.host.Member.Store
	if err := own.Reclaim(b.tag()); err != nil {
		return nil, job.Errorf(job.Invalid, "%v", err)
	}
	holders, err := own.Holders()
	for _, holder := range slices.DeleteFunc(holders, func(holder string) bool { return !will.IsHolder(holder) }) {
		switch w, err := will.Get(ctx, store.Local{Store: own}, wire.OwnerOfHolder(holder)); {
		case err == nil:
			b.host.blobs.storeShared(ctx, w.Owner, w.Jobs)
			wills = append(wills, w)
		case !errors.Is(err, will.ErrUnfinished): // such a stop was a crash
			return nil, job.Errorf(job.Invalid, "%v; to start without them, remove %s", err, own.PathOf(holder))
		}
	}
	return wills, err
}

// forgetWills follows their adoption, here or elsewhere, so that no job goes on twice. The notices that were left go with them.
func (b *bequest) forgetWills() error {
	own := b.host.Member.Store
	holders, err := own.Holders()
	for _, holder := range holders {
		if will.IsHolder(holder) || holder == will.NoticesHolder {
			err = errors.Join(err, own.Drop(holder))
		}
	}
	return errors.Join(err, own.Settle())
}
