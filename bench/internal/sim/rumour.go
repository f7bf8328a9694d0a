package sim

import (
	"slices"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/worker"
)

// rumour is a copy of what a node gossips: a flag for the workers, or for the schedulers a profile,
// usage, or else its occupancy.
type rumour struct {
	from      proto.NodeID
	flag      *proto.Flag
	profile   *hybrid.Profile
	usage     *proto.Usage
	occupancy proto.Occupancy
}

// publish passes on what a scheduler's last event has changed.
func publish(id proto.NodeID, s *owner.Scheduler, out *owner.Outbox, spread func(rumour)) {
	if out.FlagChanged {
		spread(rumour{from: id, flag: new(s.Flag())})
	}
	if out.ProfileChanged {
		spread(rumour{from: id, profile: new(s.Profile())})
	}
	if out.UsageChanged {
		spread(rumour{from: id, usage: new(s.Usage())})
	}
}

// tell gives a scheduler a rumour that is no flag.
func (r *rumour) tell(now proto.Time, id proto.NodeID, s *owner.Scheduler) {
	switch {
	case id == r.from:
	case r.usage != nil:
		s.SetUsage(r.from, r.usage)
	case r.profile != nil:
		s.SetProfile(r.from, r.profile)
	default:
		s.SetOccupancy(now, r.from, r.occupancy)
	}
}

// pin replaces a scheduler's flag on a board. It returns nil unless the new one is raised.
func (r *rumour) pin(now proto.Time, board *worker.Board) *worker.PostedFlag {
	board.Flags = slices.DeleteFunc(board.Flags, func(old worker.PostedFlag) bool { return old.Scheduler == r.from })
	if !r.flag.Raised() {
		return nil
	}
	posted := worker.PostedFlag{Scheduler: r.from, At: now, Flag: *r.flag}
	board.Flags = append(board.Flags, posted)
	return &posted
}
