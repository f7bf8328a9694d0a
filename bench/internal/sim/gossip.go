package sim

import (
	"slices"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/worker"
)

// rumour is a copy of what a node published: a flag, a profile, usage, or else its occupancy.
// Without faults, it reaches every other node at the same moment.
type rumour struct {
	from      proto.NodeID
	flag      *proto.Flag
	profile   *hybrid.Profile
	usage     *proto.Usage
	occupancy proto.Occupancy
}

func (s *simulation) publish(n *node, spread func(rumour)) {
	if s.out.FlagChanged {
		spread(rumour{from: n.id, flag: new(n.scheduler.Flag())})
	}
	if s.out.ProfileChanged {
		spread(rumour{from: n.id, profile: new(n.scheduler.Profile())})
	}
	if s.out.UsageChanged {
		spread(rumour{from: n.id, usage: new(n.scheduler.Usage())})
	}
	if s.workerOut.OccupancyChanged {
		spread(rumour{from: n.id, occupancy: n.worker.Occupancy()})
	}
}

func (s *simulation) spread(r rumour) {
	if r.flag != nil {
		s.post(worker.PostedFlag{Scheduler: r.from, At: s.now, Flag: *r.flag})
		return
	}
	for _, n := range s.schedulers {
		r.tell(n)
	}
}

func (r *rumour) tell(n *node) {
	switch {
	case r.usage != nil && n.id != r.from:
		n.scheduler.SetUsage(r.from, r.usage)
	case r.usage != nil:
	case r.profile == nil:
		n.scheduler.SetOccupancy(r.from, r.occupancy)
	case n.id != r.from:
		n.scheduler.SetProfile(r.from, r.profile)
	}
}

// pin replaces a scheduler's flag on a board, and reports whether it is raised.
func pin(board *worker.Board, f worker.PostedFlag) (raised bool) {
	board.Flags = slices.DeleteFunc(board.Flags, func(old worker.PostedFlag) bool { return old.Scheduler == f.Scheduler })
	if raised = f.Raised(); raised {
		board.Flags = append(board.Flags, f)
	}
	return raised
}

// post puts a flag on the board that all workers share. The busy ones see it when a slot frees.
func (s *simulation) post(f worker.PostedFlag) {
	if !pin(&s.board, f) {
		return
	}
	// Backwards, since a worker that answers leaves the list and the last takes its place.
	for i := len(s.idle) - 1; i >= 0; i-- {
		n := s.idle[i]
		n.worker.FlagRaised(s.now, &f, &s.workerOut)
		s.carryOut(n)
	}
}

// whisper takes a rumour to each daemon apart. Bad gossip loses some, and lets others overtake.
func (f *faults) whisper(from *daemon, r rumour) {
	hearers := f.owners
	if r.flag != nil {
		hearers = f.workers
	}
	for _, d := range hearers {
		delay := f.Gossip
		if f.badGossip > 0 {
			delay = f.upTo(10 * f.Gossip)
		}
		if !reaches(from, d) || f.badGossip > 0 && f.oneIn(2) {
			continue
		}
		f.later(d, delay, func() {
			if r.flag == nil {
				r.tell(&d.node)
			} else if posted := (worker.PostedFlag{Scheduler: r.from, At: f.now, Flag: *r.flag}); pin(&d.board, posted) {
				d.worker.FlagRaised(f.now, &posted, &f.workerOut)
				f.carryOut(d)
			}
		})
	}
}
