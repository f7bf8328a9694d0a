package worker

import (
	"cmp"
	"slices"
	"strings"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	core "github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/wire"
)

// cluster is what a worker knows of the others, from gossip and from its schedulers.
type cluster struct {
	node *daemon.Node
	core *core.Worker
	out  *core.Outbox

	// These need the lock.
	board    *core.Board
	settings proto.Settings
	members  []gossip.Member // sorted by id
	shares   []toldShare     // by the linked schedulers, the latest last
}

type toldShare struct {
	by    proto.NodeID
	share wire.Share
}

func (c *cluster) configure(settings proto.Settings) {
	c.settings = settings
	c.core.SetPolicy(settings.Policy)
}

// setShare takes what a scheduler says of this worker's share, or with nil takes that back. Schedulers
// agree unless a member has just come or gone, and the one that spoke last has the freshest list.
func (c *cluster) setShare(now proto.Time, by proto.NodeID, share *wire.Share) {
	c.shares = slices.DeleteFunc(c.shares, func(t toldShare) bool { return t.by == by })
	if share != nil {
		c.shares = append(c.shares, toldShare{by, *share})
	}
	if len(c.shares) > 0 {
		c.core.SetShare(now, hybrid.Share(c.shares[len(c.shares)-1].share), c.out)
	}
}

func (c *cluster) onMembers(members []gossip.Member) { c.setMembers(members, workersAmong(members)) }

// setMembers only reads its lists, so the workers of a local cluster share them.
func (c *cluster) setMembers(members []gossip.Member, workers []proto.NodeID) {
	c.node.Step(func(proto.Time) {
		c.members, c.board.General = members, workers
		c.board.Flags = slices.DeleteFunc(c.board.Flags, func(f core.PostedFlag) bool {
			return !f.Scheduler.Durable() && c.member(f.Scheduler) == nil && !c.node.Linked(f.Scheduler)
		})
	})
}

// workersAmong is whom a thief may try. One whose slots are all reserved passes the request on.
func workersAmong(members []gossip.Member) (workers []proto.NodeID) {
	for _, m := range members {
		if m.Role == gossip.Worker {
			workers = append(workers, proto.NodeID(m.ID))
		}
	}
	return workers
}

func (c *cluster) member(id proto.NodeID) *gossip.Member {
	if i, found := slices.BinarySearchFunc(c.members, uint64(id), func(m gossip.Member, id uint64) int { return cmp.Compare(m.ID, id) }); found {
		return &c.members[i]
	}
	return nil
}

func (c *cluster) onValue(key string, value []byte) {
	if !strings.HasPrefix(key, daemon.FlagKey) {
		return
	}
	flag := daemon.Decode[wire.Flag](c.node.Log, key, value)
	if flag == nil {
		return
	}
	c.node.Step(func(now proto.Time) {
		posted := core.PostedFlag{Scheduler: flag.Owner, At: now, Flag: flag.Flag}
		c.board.Flags = slices.DeleteFunc(c.board.Flags, func(f core.PostedFlag) bool { return f.Scheduler == posted.Scheduler })
		if posted.Raised() {
			c.board.Flags = append(c.board.Flags, posted)
			c.core.FlagRaised(now, &posted, c.out)
		}
	})
}
