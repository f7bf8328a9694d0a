package worker

import (
	"slices"
	"strings"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	core "github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/wire"
)

// cluster is what a worker knows of the others, from gossip and from its schedulers' hellos.
type cluster struct {
	node *daemon.Node
	core *core.Worker
	out  *core.Outbox

	// These need the lock.
	board    *core.Board
	settings proto.Settings
	members  []gossip.Member
}

func (c *cluster) configure(now proto.Time, settings proto.Settings) {
	c.settings = settings
	c.core.SetPolicy(settings.Policy)
	c.divide(now)
}

func (c *cluster) onMembers(members []gossip.Member) {
	c.node.Step(func(now proto.Time) {
		c.members = members
		c.board.Flags = slices.DeleteFunc(c.board.Flags, func(f core.PostedFlag) bool {
			return !f.Scheduler.Durable() && c.member(f.Scheduler) == nil && !c.node.Linked(f.Scheduler)
		})
		c.divide(now)
	})
}

func (c *cluster) member(id proto.NodeID) *gossip.Member {
	if i := slices.IndexFunc(c.members, func(m gossip.Member) bool { return m.ID == uint64(id) }); i >= 0 {
		return &c.members[i]
	}
	return nil
}

// divide works out this worker's share of the reserve, as every other worker does its own.
func (c *cluster) divide(now proto.Time) {
	var workers []hybrid.Worker
	for _, m := range c.members {
		if m.Role == gossip.Worker {
			workers = append(workers, hybrid.Worker{ID: m.ID, Slots: m.Slots, Lends: m.Lends})
		}
	}
	c.board.General = c.board.General[:0]
	for i, share := range c.settings.Shares(workers) {
		id := proto.NodeID(workers[i].ID)
		if share.Reserved < workers[i].Slots {
			c.board.General = append(c.board.General, id)
		}
		if id == c.node.ID {
			c.core.SetShare(now, share, c.out)
		}
	}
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
