package keeper

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/store/remote"
)

const (
	// tidyInterval is the usual time between two passes over the store.
	tidyInterval = 10 * time.Minute
	// retryInterval is the time to the next pass after one that could not fetch all that it should.
	retryInterval = 15 * time.Second
	// settlingTime is the time to the next pass after a change of peers, by when the journal has most often taken it in.
	settlingTime = 2 * time.Second
)

// transfer is a blob on its way to the central at an address, or with none to this one.
type transfer struct {
	name store.Name
	to   string
}

// transfers runs each transfer once at a time, however many ask for it.
type transfers struct {
	mu      sync.Mutex
	waiting map[transfer][]chan<- error
}

// start tells done, which must have room, how the transfer ends.
func (ts *transfers) start(node *daemon.Node, t transfer, done chan<- error, run func() error) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if ts.waiting == nil {
		ts.waiting = map[transfer][]chan<- error{}
	}
	ts.waiting[t] = append(ts.waiting[t], done)
	if len(ts.waiting[t]) > 1 {
		return
	}
	node.Go(func() {
		err := run()
		ts.mu.Lock()
		defer ts.mu.Unlock()
		for _, done := range ts.waiting[t] {
			done <- err
		}
		delete(ts.waiting, t)
	})
}

// mend starts to fetch a blob that another central has finished.
func (k *Keeper) mend(name store.Name, from store.Peer, damaged bool) <-chan error {
	done := make(chan error, 1)
	k.copies.start(k.member.Node, transfer{name: name}, done, func() error {
		if damaged {
			k.member.Node.Log.Warn("a blob in the store is damaged, and is fetched from another central", zap.Stringer("blob", name))
			if err := k.member.Store.Remove(name); err != nil {
				return err
			}
		}
		_, err := store.Copy(k.member.Node.Life, k.own(), from, name)
		return err
	})
	return done
}

// Tend drops the holders that are not wanted, and fetches what the other centrals have of those that are.
// It does so now and then, until the scheduler stops.
func (k *Keeper) Tend() {
	life := k.member.Node.Life
	for pause := settlingTime; ; {
		select {
		case <-life.Done():
			return
		case <-k.tend:
			pause = settlingTime
			continue
		case <-time.After(pause):
		}
		pause = tidyInterval
		if err := errors.Join(k.dropUnwanted(), k.fetchMissing(life)); err != nil && life.Err() == nil {
			k.member.Node.Log.Debug("the store is not up to date", zap.Error(err))
			pause = retryInterval
		}
	}
}

// TendSoon is for when the journal's peers have changed.
func (k *Keeper) TendSoon() {
	select {
	case k.tend <- struct{}{}:
	default:
	}
}

func (k *Keeper) dropUnwanted() error {
	holders, err := k.member.Store.Holders()
	for i := 0; i < len(holders) && err == nil && k.member.Node.Life.Err() == nil; i++ {
		if !k.wanted(holders[i]) {
			err = k.member.Store.Drop(holders[i])
		}
	}
	return err
}

// fetchMissing goes on past a blob that cannot be fetched, and past a central that does not answer. It returns the last such error.
func (k *Keeper) fetchMissing(ctx context.Context) (last error) {
	for _, addr := range k.peers().OtherAddrs {
		other := k.member.Stores.At(addr, remote.Copies)
		holders, err := other.Holders(ctx)
		for i := 0; i < len(holders) && !hopeless(ctx, err); i++ {
			if durable(holders[i]) && k.wanted(holders[i]) {
				err = cmp.Or(k.fetchHolder(ctx, other, holders[i]), err)
			}
		}
		last = cmp.Or(err, last)
	}
	return last
}

func (k *Keeper) fetchHolder(ctx context.Context, other store.Peer, holder string) error {
	entries, err := other.List(ctx, holder, "")
	for i := 0; i < len(entries) && !hopeless(ctx, err); i++ {
		name := store.Name{Holder: holder, Blob: entries[i].Blob}
		if own, cause := k.member.Store.Stat(name); entries[i].Finished() && !own.Finished() {
			err = cmp.Or(<-k.mend(name, other, errors.Is(cause, store.ErrDamaged)), err)
		}
	}
	return err
}

// hopeless reports whether the next blob from the same central would fail too.
func hopeless(ctx context.Context, err error) bool {
	return ctx.Err() != nil || errors.Is(err, job.Unavailable) || errors.Is(err, job.Overloaded)
}
