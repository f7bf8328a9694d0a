package keeper

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/store"
)

const sentSuffix = "_sent"

// SentHolder is where a job has what it was sent. That is apart from its output and its returned files, since it can go sooner.
func SentHolder(jobID string) string { return jobID + sentSuffix }

// JobOf is the inverse of SentHolder. Any other holder comes back as it is.
func JobOf(holder string) (jobID string, sent bool) { return strings.CutSuffix(holder, sentSuffix) }

// Lacks implements [store.Blobs]. With a job, a blob that it does not name is as safe as after a Put.
func (k *Keeper) Lacks(ctx context.Context, jobID string, blobs []job.Blob) (lacking []job.Blob, err error) {
	if jobID == "" {
		return k.cached().Lacks(ctx, "", blobs)
	}
	if err := k.checkWanted(jobID); err != nil {
		return nil, err
	}
	var present []job.Blob
	for _, blob := range blobs {
		switch err := k.link(jobID, blob); {
		case errors.Is(err, job.NotFound):
			lacking = append(lacking, blob)
		case err != nil:
			return nil, err
		default:
			present = append(present, blob)
		}
	}
	return lacking, k.replicate(ctx, jobID, present, nil)
}

// Put implements [store.Blobs]. With a job, it takes a file that a task returns.
func (k *Keeper) Put(ctx context.Context, jobID string, blob job.Blob, r io.Reader) error {
	if jobID == "" {
		return k.cached().Put(ctx, "", blob, r)
	}
	if err := k.checkWanted(jobID); err != nil {
		return err
	}
	cache := k.member.Cache
	keep, wasCached := cache.Pin(blob)
	if wasCached {
		defer keep()
	}
	unpin, err := cache.Put(ctx, blob, r)
	if err != nil {
		return err
	}
	err = k.link(jobID, blob)
	unpin()
	cache.Discard(blob) // so that its room is free once the job has gone
	if err != nil {
		return err
	}
	return k.replicate(ctx, jobID, []job.Blob{blob}, nil)
}

// Get implements [store.Blobs]. With a job, it finds what that was sent and what its tasks have returned.
func (k *Keeper) Get(ctx context.Context, jobID string, blob job.Blob, offset int64) (io.ReadCloser, error) {
	switch {
	case jobID == "":
		return k.cached().Get(ctx, "", blob, offset)
	case offset < 0 || offset > blob.Size:
		return nil, job.Errorf(job.Invalid, "the offset %d is not within the %d bytes of the blob", offset, blob.Size)
	}
	names := []store.Name{store.BlobIn(SentHolder(jobID), blob.Ref), store.BlobIn(jobID, blob.Ref)}
	for i, name := range names {
		if k.has(name, blob) {
			return k.openHeld(ctx, name, names[1-i], blob, offset)
		}
	}
	r, err := k.cached().Get(ctx, "", blob, offset) // a job's tasks may start before its blobs are linked
	if !errors.Is(err, job.NotFound) {
		return r, err
	}
	if err := k.checkWanted(jobID); err != nil {
		return nil, err
	}
	var trouble error
	for i, name := range names {
		_, info, err := k.Read(ctx, name, store.PastAnyEnd, 0)
		if err == nil && info == infoOf(blob) {
			return k.openHeld(ctx, name, names[1-i], blob, offset)
		}
		if !errors.Is(err, job.NotFound) {
			trouble = cmp.Or(trouble, err)
		}
	}
	if durable(jobID) { // its leader may have died between the job's commit and the linking
		if r, err := k.GetAnywhere(ctx, blob, offset); err == nil {
			return r, nil
		}
	}
	return nil, cmp.Or[error](trouble, job.Errorf(job.NotFound, "%s has no blob %s for job %s", k.member.Node.Name, blob.Ref, jobID))
}

// GetAnywhere reads a blob from the cache of this scheduler, or of any other.
func (k *Keeper) GetAnywhere(ctx context.Context, blob job.Blob, offset int64) (io.ReadCloser, error) {
	r, err := k.cached().Get(ctx, "", blob, offset)
	if !errors.Is(err, job.NotFound) {
		return r, err
	}
	sources, unreached := k.locate(ctx, k.schedulers(), []job.Blob{blob})
	if from := sources[blob]; from != nil {
		return from.Get(ctx, "", blob, offset)
	}
	return nil, cmp.Or(unreached, err)
}

// locate asks some daemons at once which of the blobs they have in their caches. Unreached is about one that has not said.
func (k *Keeper) locate(ctx context.Context, addrs []string, blobs []job.Blob) (sources map[job.Blob]store.Blobs, unreached error) {
	ctx, found := context.WithTimeout(ctx, askTimeout)
	defer found()
	sources = map[job.Blob]store.Blobs{}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, addr := range addrs {
		asking.Go(func() {
			from := k.member.Stores.BlobsAt(addr)
			lacking, err := from.Lacks(ctx, "", blobs)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				unreached = job.Errorf(job.Unavailable, "the daemon at %s may have the blob, and does not answer: %v", addr, err)
				return
			}
			lacks := setOf(lacking)
			for _, blob := range blobs {
				if !lacks[blob] {
					sources[blob] = from
				}
			}
			if len(sources) == len(blobs) {
				found()
			}
		})
	}
	asking.Wait()
	return sources, unreached
}

func setOf(blobs []job.Blob) map[job.Blob]bool {
	set := make(map[job.Blob]bool, len(blobs))
	for _, blob := range blobs {
		set[blob] = true
	}
	return set
}

// Take puts a stream in the cache. Its size is negative if that is not known.
func (k *Keeper) Take(ctx context.Context, r io.Reader, size int64) (job.Blob, error) {
	if !k.member.Node.Ready() {
		return job.Blob{}, job.Errorf(job.Unavailable, "this scheduler is joining or draining; send the blob to another")
	}
	w, err := k.member.Cache.Create()
	if err != nil {
		return job.Blob{}, err
	}
	defer w.Abort()
	if _, budget := k.member.Store.Usage(); size > budget {
		return job.Blob{}, job.Errorf(job.TooLarge, "the blob has %s, and the whole store of %s has %s; give that a larger --store-size",
			humanize.IBytes(uint64(size)), k.member.Node.Name, humanize.IBytes(uint64(budget)))
	}
	if n, err := io.Copy(w, r); err != nil {
		if errors.Is(err, job.Overloaded) {
			k.NoteShortage(time.Now(), max(size, n))
		}
		return job.Blob{}, err
	}
	blob, unpin, err := w.Commit()
	if err == nil {
		k.member.Cache.Grant(store.TenantOf(ctx), blob)
		unpin()
	}
	return blob, err
}

func infoOf(blob job.Blob) store.Info { return store.Info{Size: blob.Size, Ref: blob.Ref} }

func (k *Keeper) has(name store.Name, blob job.Blob) bool {
	info, err := k.member.Store.Stat(name)
	return err == nil && info == infoOf(blob)
}

// link gives a holder a blob from the cache, unless it has that already.
func (k *Keeper) link(holder string, blob job.Blob) error {
	name := store.BlobIn(holder, blob.Ref)
	if k.has(name, blob) {
		return nil
	}
	return k.member.Cache.LinkTo(blob, name)
}

// each does something to some blobs, a few at a time, until it fails.
func each(ctx context.Context, blobs []job.Blob, do func(context.Context, job.Blob) error) error {
	group, during := errgroup.WithContext(ctx)
	group.SetLimit(parallelCopies)
	for i := 0; i < len(blobs) && during.Err() == nil; i++ {
		group.Go(func() error { return do(during, blobs[i]) })
	}
	return cmp.Or(group.Wait(), ctx.Err())
}

// heldReader reads a finished blob through its keeper, so that a damaged block comes from another central.
type heldReader struct {
	ctx          context.Context
	keeper       *Keeper
	name, other  store.Name // a job may both send and return the same bytes, and let go of either at any time
	offset, size int64
	block        []byte
}

// openHeld reads the first block, so that most damage is a refusal and not a stream that breaks.
func (k *Keeper) openHeld(ctx context.Context, name, other store.Name, blob job.Blob, offset int64) (io.ReadCloser, error) {
	r := &heldReader{ctx: ctx, keeper: k, name: name, other: other, offset: offset, size: blob.Size}
	if err := r.fill(); err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	return io.NopCloser(r), nil
}

func (r *heldReader) fill() (err error) {
	switch {
	case len(r.block) > 0:
		return nil
	case r.offset >= r.size:
		return io.EOF
	case r.ctx.Err() != nil:
		return r.ctx.Err()
	}
	r.block, _, err = r.keeper.Read(r.ctx, r.name, r.offset, 0)
	if errors.Is(err, job.NotFound) {
		r.name, r.other = r.other, r.name
		r.block, _, err = r.keeper.Read(r.ctx, r.name, r.offset, 0)
	}
	r.offset += int64(len(r.block))
	if err == nil && len(r.block) == 0 {
		return job.Errorf(job.Unavailable, "only %d of the %d bytes of %s are in reach", r.offset, r.size, r.name)
	}
	return err
}

func (r *heldReader) Read(p []byte) (int, error) {
	if err := r.fill(); err != nil {
		return 0, err
	}
	n := copy(p, r.block)
	r.block = r.block[n:]
	return n, nil
}
