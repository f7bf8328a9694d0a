package keeper

import (
	"context"
	"errors"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/store/remote"
)

// Copies is the scheduler's folder as other schedulers reach it.
func (k *Keeper) Copies() store.Peer { return copies{k.own(), k} }

type copies struct {
	store.Local
	keeper *Keeper
}

// Finish takes a file from the cache if it is there, and so needs no Append before it.
func (c copies) Finish(ctx context.Context, name store.Name, want store.Info) (store.Info, error) {
	if name == store.BlobIn(name.Holder, want.Ref) {
		if have, err := c.Store.Stat(name); err != nil || have.Size != want.Size {
			if err := c.keeper.link(name.Holder, job.Blob{Ref: want.Ref, Size: want.Size}); err != nil {
				return store.Info{}, err
			}
		}
	}
	return c.Local.Finish(ctx, name, want)
}

// atMostCentrals does something for each of the other centrals, and returns once that makes a majority with this one.
// The rest go on beyond the call.
func (k *Keeper) atMostCentrals(ctx context.Context, start func(addr string, done chan<- error)) error {
	peers := k.peers()
	if peers.Voters == 0 {
		return job.Errorf(job.Unavailable, "%s keeps no durable jobs at present", k.member.Node.Name)
	}
	done := make(chan error, len(peers.OtherAddrs))
	for _, addr := range peers.OtherAddrs {
		start(addr, done)
	}
	return awaitCopies(ctx, done, len(peers.OtherAddrs), peers.Voters/2)
}

// replicate returns once most centrals have some files of a durable job's holder on disk. It leaves each central the
// time to get them into its cache, if they are on their way there.
func (k *Keeper) replicate(ctx context.Context, holder string, blobs []job.Blob, arriving map[string]chan struct{}) error {
	if !durable(holder) || len(blobs) == 0 {
		return nil
	}
	err := each(ctx, blobs, func(ctx context.Context, blob job.Blob) error {
		_, err := k.own().Finish(ctx, store.BlobIn(holder, blob.Ref), infoOf(blob))
		return err
	})
	if err != nil {
		return err
	}
	node := k.member.Node
	return k.atMostCentrals(ctx, func(addr string, done chan<- error) {
		node.Go(func() {
			if arrived := arriving[addr]; arrived != nil {
				<-arrived
			}
			done <- each(node.Life, blobs, func(ctx context.Context, blob job.Blob) error { return k.copyFile(ctx, addr, holder, blob) })
		})
	})
}

func (k *Keeper) copyFile(ctx context.Context, addr, holder string, blob job.Blob) error {
	to, name, done := k.member.Stores.At(addr, remote.Copies), store.BlobIn(holder, blob.Ref), make(chan error, 1)
	k.copies.start(k.member.Node, transfer{name, addr}, done, func() error {
		life := k.member.Node.Life
		_, err := to.Finish(life, name, infoOf(blob))
		if errors.Is(err, job.NotFound) {
			_, err = store.Copy(life, to, k.own(), name)
		}
		return err
	})
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}
