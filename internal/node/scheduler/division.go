package scheduler

import (
	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/wire"
)

// division is each listed worker's share of the reserve and of what is lent. Schedulers work it out, since
// only they know every worker. It is never changed, so a scheduler's owners share one.
type division map[proto.NodeID]wire.Share

func divide(members []gossip.Member, settings *proto.Settings) division {
	workers := make([]hybrid.Worker, 0, len(members))
	for _, m := range members {
		if m.Role == gossip.Worker {
			workers = append(workers, hybrid.Worker{ID: m.ID, Slots: m.Slots, Lends: m.Lends})
		}
	}
	d := make(division, len(workers))
	for i, share := range settings.Shares(workers) {
		d[proto.NodeID(workers[i].ID)] = wire.Share(share)
	}
	return d
}

// of is nil for a member that is not a listed worker.
func (d division) of(id proto.NodeID) *wire.Share {
	if share, listed := d[id]; listed {
		return &share
	}
	return nil
}

// setDivision tells the workers whose shares have moved, which are few.
func (ls *daemonLinks) setDivision(next division) {
	for id, share := range next {
		if before, known := ls.division[id]; known && before == share {
			continue
		}
		if p := ls.node.Links.To(id); p != nil {
			ls.node.Send(p, new(share))
		}
	}
	ls.division = next
}
