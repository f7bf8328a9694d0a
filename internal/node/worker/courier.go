package worker

import (
	"context"
	"io"
	"sync/atomic"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/store/fetch"
)

// courier brings blobs into the worker's cache for its attempts. It follows an owner to its next leader or its heir.
type courier struct {
	member  *daemon.Member
	fetcher *fetch.Fetcher
	// A local cluster has no addresses, so these stand for its scheduler and its workers.
	keeper     store.Blobs
	neighbours map[proto.NodeID]*daemon.Member

	fromOwners, fromWorkers atomic.Int64 // bytes

	// These need the lock.
	questions map[uint64]*question
	lastAsk   uint64
}

// question is a Locate that has no answer yet.
type question struct {
	owner  proto.NodeID
	locate proto.Locate
	answer chan proto.Located
}

func newCourier(member *daemon.Member, keeper store.Peer) *courier {
	c := &courier{member: member, fetcher: fetch.New(member.Cache, member.Node.ID, member.Node.Log), questions: map[uint64]*question{}}
	c.keeper, _ = keeper.(store.Blobs)
	return c
}

func (c *courier) setNeighbours(neighbours map[proto.NodeID]*daemon.Member) {
	c.neighbours = neighbours
}

// file gets one of a job's files into the cache, and pins it.
func (c *courier) file(ctx context.Context, of *taskContext, file proto.Source) (unpin func(), err error) {
	unpin, cached := c.member.Cache.Pin(file.Blob)
	if cached {
		return unpin, nil
	}
	err = c.withOrigin(ctx, of, func(origin fetch.Origin) (err error) {
		unpin, err = c.fetcher.File(ctx, origin, file)
		return err
	})
	return unpin, err
}

// open reads one of a job's files.
func (c *courier) open(of *taskContext, file proto.Source) (io.ReadCloser, error) {
	return c.openPinned(func() (job.Blob, func(), error) {
		unpin, err := c.file(of, of, file)
		return file.Blob, unpin, err
	})
}

// openPinned opens what get has pinned. If somebody has removed or damaged the cache's copy, it gets another.
func (c *courier) openPinned(get func() (_ job.Blob, unpin func(), _ error)) (io.ReadSeekCloser, error) {
	for again := true; ; again = false {
		blob, unpin, err := get()
		if err != nil {
			return nil, err
		}
		r, err := c.member.Cache.Open(blob)
		unpin()
		if err == nil || !again {
			return r, err
		}
	}
}

// value gets one of a job's values into the cache, and pins it.
func (c *courier) value(ctx context.Context, of *taskContext, id job.ValueID) (found proto.Located, unpin func(), err error) {
	err = c.withOrigin(ctx, of, func(origin fetch.Origin) (err error) {
		found, unpin, err = c.fetcher.Value(ctx, origin, id)
		return err
	})
	return found, unpin, err
}

// withOrigin repeats a fetch that has failed while its owner changed. How long an owner may stay away is for the core to say.
func (c *courier) withOrigin(ctx context.Context, of *taskContext, try func(fetch.Origin) error) error {
	node := c.member.Node
	for {
		link, err := c.awaitLink(ctx, of.owner)
		if err != nil {
			return err
		}
		err = try(fetch.Origin{
			JobID:  of.jobID(),
			Locate: func(ctx context.Context, l proto.Locate) (proto.Located, error) { return c.locate(ctx, of, l) },
			Fetched: func(ref job.Ref) {
				node.Step(func(proto.Time) { c.send(of.owner, &proto.Fetched{Job: of.id.Job, Ref: ref}) })
			},
			Reach: func(source proto.Source) store.Blobs { return c.reach(link, source) },
		})
		if err == nil || ctx.Err() != nil || c.linkTo(of.owner) == link {
			return err
		}
	}
}

func (c *courier) linkTo(owner proto.NodeID) (link *daemon.Peer) {
	c.member.Node.Read(func() { link = c.member.Node.Links.To(owner) })
	return link
}

func (c *courier) awaitLink(ctx context.Context, owner proto.NodeID) (*daemon.Peer, error) {
	node := c.member.Node
	for ctx.Err() == nil {
		if link := c.linkTo(owner); link != nil {
			return link, nil
		}
		_ = node.Await(ctx, func() bool { return ctx.Err() != nil || node.Links.To(owner) != nil }) // the loop looks again
	}
	return nil, ctx.Err()
}

// blobsOf is those of the scheduler at the other end of a link.
func (c *courier) blobsOf(link *daemon.Peer) store.Blobs {
	if c.keeper != nil {
		return c.keeper
	}
	return c.member.Stores.BlobsAt(link.Hello.Addr)
}

// reach takes the link that the owner had when the fetch began, for the case that it has none now.
func (c *courier) reach(link *daemon.Peer, source proto.Source) store.Blobs {
	if neighbour := c.neighbours[source.Worker]; neighbour != nil {
		return metered{neighbour.Blobs(), &c.fromWorkers}
	}
	if source.Worker != 0 {
		return metered{c.member.Stores.BlobsAt(source.Addr), &c.fromWorkers}
	}
	if present := c.linkTo(link.Hello.ID); present != nil {
		link = present
	}
	return metered{c.blobsOf(link), &c.fromOwners}
}

func (c *courier) locate(ctx context.Context, of *taskContext, l proto.Locate) (proto.Located, error) {
	q := &question{owner: of.owner, locate: l, answer: make(chan proto.Located, 1)}
	c.member.Node.Step(func(proto.Time) {
		c.lastAsk++
		q.locate.Ask, q.locate.Attempt = c.lastAsk, of.id
		c.questions[c.lastAsk] = q
		c.send(q.owner, &q.locate)
	})
	select {
	case answer := <-q.answer:
		return answer, nil
	case <-ctx.Done():
		c.member.Node.Step(func(proto.Time) { delete(c.questions, q.locate.Ask) })
		return proto.Located{}, ctx.Err()
	}
}

// send needs the lock.
func (c *courier) send(owner proto.NodeID, m proto.Message) {
	if link := c.member.Node.Links.To(owner); link != nil {
		c.member.Node.Send(link, m)
	}
}

// onLocated needs the lock.
func (c *courier) onLocated(answer *proto.Located) {
	if q := c.questions[answer.Ask]; q != nil {
		delete(c.questions, answer.Ask)
		q.answer <- *answer
	}
}

// askAgain repeats an owner's questions over its new link. It needs the lock.
func (c *courier) askAgain(owner proto.NodeID) {
	for _, q := range c.questions {
		if q.owner == owner {
			c.send(owner, &q.locate)
		}
	}
}

// metered counts the bytes that are got from a store, or put into it.
type metered struct {
	store.Blobs
	bytes *atomic.Int64
}

func (m metered) Get(ctx context.Context, jobID string, blob job.Blob, offset int64) (io.ReadCloser, error) {
	r, err := m.Blobs.Get(ctx, jobID, blob, offset)
	if err != nil {
		return nil, err
	}
	return meteredReader{r, m.bytes}, nil
}

func (m metered) Put(ctx context.Context, jobID string, blob job.Blob, r io.Reader) error {
	return m.Blobs.Put(ctx, jobID, blob, meteredReader{io.NopCloser(r), m.bytes})
}

type meteredReader struct {
	io.ReadCloser
	bytes *atomic.Int64
}

func (r meteredReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.bytes.Add(int64(n))
	return n, err
}
