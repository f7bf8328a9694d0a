package scheduler

import (
	"context"
	"slices"
	"time"

	core "github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/results"
	"github.com/harrier-sched/harrier/internal/reuse"
	"github.com/harrier-sched/harrier/internal/wire"
)

// acceptanceDelay is the longest that a tiny job's acceptance waits for its results.
const acceptanceDelay = 2 * time.Millisecond

// clients is an owner's links to its clients.
type clients struct {
	node     *daemon.Node
	cluster  *cluster
	links    map[*clientLink]bool
	accepted []acceptance // in this step
	// unflushed may have an acceptance waiting, until flushAt.
	unflushed []*daemon.Peer
	flushAt   proto.Time
	parked    []call // about jobs that are being handed over
}

type acceptance struct {
	peer *daemon.Peer
	job  *core.Job
}

// clientLink is one client.
type clientLink struct {
	node   *daemon.Node
	peer   *daemon.Peer
	life   context.Context // ends with the link
	reader *results.Reader
	parts  parts
	// recalling has the calls that wait for an archive, and that the client still wants answered.
	recalling map[wire.Ref]bool
	loads     map[wire.Ref]*loading
	awaiting  map[wire.Ref]proto.JobID // the calls that wait for a job's end
}

// call is a client's request that has yet to be answered.
type call struct {
	client *clientLink
	ref    wire.Ref
}

// answer sends a reply, unless that is nil.
func (c call) answer(reply wire.Reply) {
	if reply != nil {
		c.dropLoad()
		reply.SetNumber(c.ref)
		c.client.node.Send(c.client.peer, reply)
	}
}

// answerLater is answer for a goroutine that does not hold the lock.
func (c call) answerLater(reply wire.Reply) {
	c.client.node.Step(func(proto.Time) { c.answer(reply) })
}

func (cs *clients) add(c *clientLink) {
	cs.links[c] = true
	cs.node.Send(c.peer, cs.news())
}

func (cs *clients) remove(c *clientLink) { delete(cs.links, c) }

// news tells a client where else it can go, should this scheduler die or stop.
func (cs *clients) news() *wire.News {
	return &wire.News{Others: cs.cluster.others, Stopping: cs.cluster.phase >= draining, Leaving: cs.cluster.phase == leaving}
}

func (cs *clients) tellNews() {
	for c := range cs.links {
		cs.node.Send(c.peer, cs.news())
	}
}

// park puts a call off until the owner has its heir.
func (cs *clients) park(c call) { cs.parked = append(cs.parked, c) }

func (cs *clients) referParked(heir string) {
	for _, c := range cs.parked {
		c.answer(&wire.Referral{Addr: heir})
	}
	cs.parked = nil
}

// accept queues the acceptance of a job whose submitter reads its results.
func (cs *clients) accept(c call, j *core.Job, reply *wire.Accepted) {
	cs.node.SendLazily(c.client.peer, reply)
	cs.accepted = append(cs.accepted, acceptance{c.client.peer, j})
}

// flushAcceptances lets those of tiny jobs wait a moment for their results, which saves the
// scheduler a write and the client a wake-up.
func (cs *clients) flushAcceptances(now proto.Time, owner *core.Scheduler) {
	for _, a := range cs.accepted {
		switch {
		case !owner.EndsSoon(a.job):
			cs.node.Flush(a.peer)
		case !slices.Contains(cs.unflushed, a.peer):
			cs.unflushed, cs.flushAt = append(cs.unflushed, a.peer), min(cs.flushAt, now+acceptanceDelay)
		}
	}
	reuse.Empty(&cs.accepted)
}

func (cs *clients) tick(now proto.Time) {
	if now < cs.flushAt {
		return
	}
	for _, p := range cs.unflushed {
		cs.node.Flush(p)
	}
	cs.unflushed, cs.flushAt = nil, proto.Never
}
