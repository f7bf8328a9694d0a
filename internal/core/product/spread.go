package product

import (
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

// fanOut is to how many others a worker sends a blob, as long as there is a worker that has sent it to fewer.
const fanOut = 2

// spread is the workers that have a large blob, or are fetching it. Each passes the bytes on as they arrive,
// so they form a tree. None is sent to one that came later and is not done, so they never wait for each other in a ring.
type spread struct {
	holders []holder
	at      map[proto.NodeID]int
	next    int // all before it have served their share
}

type holder struct {
	id     proto.NodeID
	served int
	whole  bool
	failed bool
}

// newSpread starts from a worker that has the blob, or with zero from none.
func newSpread(first proto.NodeID) *spread {
	s := &spread{at: map[proto.NodeID]int{}}
	if first != 0 {
		s.complete(first)
	}
	return s
}

func (s *spread) enter(id proto.NodeID) *holder {
	at, known := s.at[id]
	if !known {
		at, s.at[id] = len(s.holders), len(s.holders)
		s.holders = append(s.holders, holder{id: id})
	}
	return &s.holders[at]
}

func (s *spread) complete(id proto.NodeID) {
	h := s.enter(id)
	h.whole, h.failed = true, false
}

// assign is the worker from which another should fetch, or zero if there is none.
func (s *spread) assign(f *fleet.Fleet, asker, failed proto.NodeID) proto.NodeID {
	if at, known := s.at[failed]; known {
		s.holders[at].failed = true
	}
	before, known := s.at[asker]
	if !known {
		before = len(s.holders)
	}
	usable := func(at int) bool {
		h := &s.holders[at]
		return !h.failed && (h.whole || at < before) && f.Worker(h.id) != nil
	}
	for s.next < len(s.holders) && s.holders[s.next].served >= fanOut {
		s.next++
	}
	best := -1
	for i := range s.holders {
		at := (s.next + i) % len(s.holders)
		if usable(at) && (best < 0 || s.holders[at].served < s.holders[best].served) {
			best = at
		}
		if best >= 0 && s.holders[best].served < fanOut {
			break
		}
	}
	if asker != 0 {
		s.enter(asker)
	}
	if best < 0 {
		return 0
	}
	s.holders[best].served++
	return s.holders[best].id
}

// whole reports whether some worker in reach has all of it.
func (s *spread) whole(f *fleet.Fleet) bool {
	for _, h := range s.holders {
		if h.whole && !h.failed && f.Worker(h.id) != nil {
			return true
		}
	}
	return false
}

func (s *spread) workers() (ids []proto.NodeID) {
	for _, h := range s.holders {
		ids = append(ids, h.id)
	}
	return ids
}
