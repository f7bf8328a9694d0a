package keeper

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/harrier-sched/harrier/internal/files"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/store"
)

// Order is the blobs that a job or some of its tasks need.
type Order struct {
	Manifests []job.Blob // and all that they list
	Blobs     []job.Blob
	Shared    *job.Blob
	Inline    []byte   // the bytes of Shared, if they have come in a message
	Job       string   // one that may have some of them already
	Workers   []string // the addresses of those that may, likewise
	Durable   bool
}

// Cargo is the blobs of an order, pinned in the cache until a job holds them. A job has no id, and so no holder,
// before it starts.
type Cargo struct {
	keeper *Keeper
	tenant string // to whose blobs it is confined, if to any
	// arriving has a channel for each other central, which is closed once the blobs are no longer on their way to it.
	arriving map[string]chan struct{}
	listed   map[job.Blob][]job.Blob // by each manifest

	mu     sync.Mutex
	pinned map[job.Blob]func()
	blobs  []job.Blob
}

// Gather fetches what the cache lacks of an order from the other schedulers, and fails with [job.NotFound] if none has it.
// For a durable job it also puts the blobs in the caches of most centrals, so that the next leader finds them
// even if this one dies just after the job's commit.
func (k *Keeper) Gather(ctx context.Context, order Order) (*Cargo, error) {
	c := &Cargo{keeper: k, tenant: store.TenantOf(ctx), pinned: map[job.Blob]func(){}, listed: map[job.Blob][]job.Blob{}}
	err := c.gather(ctx, order)
	if err == nil && order.Durable {
		err = c.spread(ctx)
	}
	if err != nil {
		c.Release()
		return nil, err
	}
	return c, nil
}

func (c *Cargo) gather(ctx context.Context, order Order) error {
	manifests := distinct(order.Manifests)
	first := slices.Concat(manifests, order.Blobs)
	if order.Shared != nil {
		first = append(first, *order.Shared)
	}
	if order.Inline != nil {
		unpin, err := c.keeper.member.Cache.Put(ctx, *order.Shared, bytes.NewReader(order.Inline))
		if err != nil {
			return err
		}
		c.add(*order.Shared, unpin)
	}
	if err := c.pin(ctx, order, first); err != nil {
		return err
	}
	var rest []job.Blob
	for _, manifest := range manifests {
		m, err := files.Read(ctx, c.keeper.cached(), "", manifest)
		if err != nil {
			return err
		}
		c.listed[manifest] = m.Blobs()
		rest = append(rest, c.listed[manifest]...)
	}
	return c.pin(ctx, order, distinct(rest))
}

func distinct(blobs []job.Blob) (once []job.Blob) {
	seen := map[job.Blob]bool{}
	for _, blob := range blobs {
		if !seen[blob] {
			seen[blob], once = true, append(once, blob)
		}
	}
	return once
}

func (c *Cargo) add(blob job.Blob, unpin func()) {
	c.keeper.member.Cache.Grant(c.tenant, blob)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pinned[blob] != nil {
		unpin()
		return
	}
	c.pinned[blob], c.blobs = unpin, append(c.blobs, blob)
}

// pin looks in the cache, then in the order's job, and then at other daemons.
func (c *Cargo) pin(ctx context.Context, order Order, blobs []job.Blob) error {
	k := c.keeper
	absent := func(blobs []job.Blob) (left []job.Blob) {
		for _, blob := range blobs {
			if unpin, ok := k.member.Cache.PinFor(c.tenant, blob); ok {
				c.add(blob, unpin)
			} else {
				left = append(left, blob)
			}
		}
		return left
	}
	missing := absent(blobs)
	if order.Job != "" {
		if err := each(ctx, missing, func(ctx context.Context, blob job.Blob) error { return c.takeFromJob(ctx, order.Job, blob) }); err != nil {
			return err
		}
		missing = absent(missing)
	}
	if len(missing) == 0 {
		return nil
	}
	sources, _ := k.locate(ctx, append(k.schedulers(), order.Workers...), distinct(missing)) // a client can send what a silent one has
	if nowhere := slices.DeleteFunc(slices.Clone(missing), func(blob job.Blob) bool { return sources[blob] != nil }); len(nowhere) > 0 {
		return k.refuseMissing(nowhere)
	}
	return each(ctx, missing, func(ctx context.Context, blob job.Blob) error { return c.fetch(ctx, sources[blob], "", blob) })
}

// takeFromJob passes over a blob that the job lacks.
func (c *Cargo) takeFromJob(ctx context.Context, jobID string, blob job.Blob) error {
	k := c.keeper
	for _, holder := range []string{SentHolder(jobID), jobID} {
		if name := store.BlobIn(holder, blob.Ref); k.has(name, blob) && k.member.Cache.LinkFrom(name, blob) == nil {
			if unpin, ok := k.member.Cache.Pin(blob); ok {
				c.add(blob, unpin)
				return nil
			}
		}
	}
	if err := c.fetch(ctx, k, jobID, blob); !errors.Is(err, job.NotFound) {
		return err
	}
	return nil
}

func (c *Cargo) fetch(ctx context.Context, from store.Blobs, jobID string, blob job.Blob) error {
	r, err := from.Get(ctx, jobID, blob, 0)
	if err != nil {
		return err
	}
	defer r.Close()
	unpin, err := c.keeper.member.Cache.Put(ctx, blob, r)
	if err == nil {
		c.add(blob, unpin)
	}
	return err
}

func (k *Keeper) refuseMissing(blobs []job.Blob) error {
	const most = 3
	var names []string
	for _, blob := range blobs[:min(most, len(blobs))] {
		names = append(names, fmt.Sprintf("%s-%d", blob.Ref, blob.Size))
	}
	if len(blobs) > most {
		names = append(names, fmt.Sprintf("and %d more", len(blobs)-most))
	}
	return job.Errorf(job.NotFound, "job: it needs blobs that neither %s nor another scheduler in reach has: %s; "+
		"send them again, and if they do not all fit at once, raise --store-size", k.member.Node.Name, strings.Join(names, ", "))
}

func (c *Cargo) spread(ctx context.Context) error {
	k, node := c.keeper, c.keeper.member.Node
	c.arriving = map[string]chan struct{}{}
	return k.atMostCentrals(ctx, func(addr string, done chan<- error) {
		arrived, to := make(chan struct{}), k.member.Stores.BlobsAt(addr)
		c.arriving[addr] = arrived
		node.Go(func() {
			defer close(arrived)
			lacking, err := to.Lacks(node.Life, "", c.blobs)
			if err == nil {
				err = each(node.Life, lacking, func(ctx context.Context, blob job.Blob) error { return k.push(ctx, to, blob) })
			}
			done <- err
		})
	})
}

func (k *Keeper) push(ctx context.Context, to store.Blobs, blob job.Blob) error {
	r, err := k.member.Cache.Open(blob)
	if err != nil {
		return err
	}
	defer r.Close()
	return to.Put(ctx, "", blob, r)
}

// HoldIn gives the blobs to a holder, unless that is no longer wanted. For a durable job it returns once most centrals
// have them on disk. After an error it may be called again.
func (c *Cargo) HoldIn(ctx context.Context, holder string) (err error) {
	k := c.keeper
	if !k.wanted(holder) {
		return nil
	}
	for i := 0; i < len(c.blobs) && err == nil; i++ {
		err = errors.Join(ctx.Err(), k.link(holder, c.blobs[i]))
	}
	if err == nil {
		err = k.replicate(ctx, holder, c.blobs, c.arriving)
	}
	if !k.wanted(holder) { // its job has ended meanwhile, and may have been swept already
		k.SweepSoon()
		return nil
	}
	return err
}

// Release unpins the blobs. The cargo may be nil.
func (c *Cargo) Release() {
	if c == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, unpin := range c.pinned {
		unpin()
	}
	clear(c.pinned)
}

// Listed is the files of each manifest. The cargo may be nil.
func (c *Cargo) Listed() map[job.Blob][]job.Blob {
	if c == nil {
		return nil
	}
	return c.listed
}

// Blobs is all that it has.
func (c *Cargo) Blobs() []job.Blob { return c.blobs }
