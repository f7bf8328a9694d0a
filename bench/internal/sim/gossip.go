package sim

import (
	"slices"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core"
)

// rumour is a copy of what a node published: a flag, a profile, or else its occupancy.
// It reaches every other node at the same moment.
type rumour struct {
	from      core.NodeID
	flag      *core.Flag
	profile   *hybrid.Profile
	occupancy core.Occupancy
}

func (s *simulation) publish(n *node) {
	if s.out.FlagChanged {
		s.gossip.push(s.now, rumour{from: n.id, flag: new(n.scheduler.Flag())})
	}
	if s.out.ProfileChanged {
		s.gossip.push(s.now, rumour{from: n.id, profile: new(n.scheduler.Profile())})
	}
	if s.out.OccupancyChanged {
		s.gossip.push(s.now, rumour{from: n.id, occupancy: n.worker.Occupancy()})
	}
}

func (s *simulation) spread(r rumour) {
	if r.flag != nil {
		s.post(core.PostedFlag{Scheduler: r.from, At: s.now, Flag: *r.flag})
		return
	}
	for _, n := range s.schedulers {
		switch {
		case r.profile == nil:
			n.scheduler.SetOccupancy(r.from, r.occupancy)
		case n.id != r.from:
			n.scheduler.SetProfile(r.from, r.profile)
		}
	}
}

// post puts a flag on the board that all workers share. The busy ones see it when a slot frees.
func (s *simulation) post(f core.PostedFlag) {
	s.board.Flags = slices.DeleteFunc(s.board.Flags, func(old core.PostedFlag) bool { return old.Scheduler == f.Scheduler })
	if f.Backlog.Want == (core.Want{}) {
		return
	}
	s.board.Flags = append(s.board.Flags, f)
	// Backwards, since a worker that answers leaves the list and the last takes its place.
	for i := len(s.idle) - 1; i >= 0; i-- {
		n := s.idle[i]
		n.worker.FlagRaised(s.now, &f, &s.out)
		s.carryOut(n)
	}
}
