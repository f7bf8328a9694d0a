package keeper

import (
	"cmp"
	"context"
	"errors"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/store"
)

// parallelCopies is how many blobs an heir fetches at once.
const parallelCopies = 8

// Inherit copies some holders from the store of a scheduler that is stopping, as far as they are not here yet.
// It leaves the last of the budget to the work that this scheduler has taken on.
func (k *Keeper) Inherit(ctx context.Context, from store.Peer, chosen func(holder string) bool) error {
	copies, ctx := errgroup.WithContext(ctx)
	copies.SetLimit(parallelCopies)
	holders, err := from.Holders(ctx)
	for i := 0; i < len(holders) && err == nil; i++ {
		if !chosen(holders[i]) {
			continue
		}
		var entries []store.Entry
		entries, err = from.List(ctx, holders[i], "")
		for _, e := range entries {
			copies.Go(func() error { return k.inheritBlob(ctx, from, store.Name{Holder: holders[i], Blob: e.Blob}, e.Info) })
		}
	}
	if failure := copies.Wait(); failure != nil {
		return failure
	}
	return err
}

func (k *Keeper) inheritBlob(ctx context.Context, from store.Peer, name store.Name, theirs store.Info) error {
	own := k.member.Store
	have, _ := own.Stat(name) // one that is missing has no bytes
	if have.Finished() {
		return nil
	}
	file := job.Blob{Ref: theirs.Ref, Size: theirs.Size}
	isFile := theirs.Finished() && name == store.BlobIn(name.Holder, file.Ref)
	if isFile && k.link(name.Holder, file) == nil {
		return nil
	}
	have, err := own.Append(name, 0, nil)
	for err == nil && have.Size < theirs.Size {
		if own.NearlyFull() {
			return job.Errorf(job.Overloaded, "the store of %s has no room for them", k.member.Node.Name)
		}
		data, _, unread := from.Read(ctx, name, have.Size, 0)
		switch {
		case errors.Is(unread, job.Unavailable), ctx.Err() != nil:
			return cmp.Or(ctx.Err(), unread)
		case len(data) == 0: // the other jobs must not be lost for it
			if !errors.Is(unread, job.NotFound) {
				k.member.Node.Log.Warn("a scheduler that is stopping cannot read a blob, which is left behind", zap.Stringer("blob", name), zap.Error(unread))
			}
			return own.Remove(name)
		}
		have, err = own.Append(name, have.Size, data)
	}
	if err == nil && theirs.Finished() {
		_, err = own.Finish(name, theirs, false)
	}
	if _, sent := JobOf(name.Holder); err == nil && isFile && sent {
		_ = k.member.Cache.LinkFrom(name, file) // this only spares copying it for each job that has it
	}
	return err
}
