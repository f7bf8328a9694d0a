package product

import (
	"cmp"
	"slices"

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
	all     turns
	// branches has those of each zone, rack and host, so that a blob crosses into one only once. So many of the holders are sorted into them.
	branches [fleet.Levels - 1]map[fleet.Path]*turns
	sorted   int
}

// turns is some of the holders, in the order in which they came.
type turns struct {
	places []int
	next   int // all before it have served their share
}

// leastBusy is the place of a usable holder, or -1.
func (t *turns) leastBusy(holders []holder, usable func(at int) bool) int {
	for t.next < len(t.places) && holders[t.places[t.next]].served >= fanOut {
		t.next++
	}
	best := -1
	for i := range t.places {
		at := t.places[(t.next+i)%len(t.places)]
		if usable(at) && (best < 0 || holders[at].served < holders[best].served) {
			best = at
		}
		if best >= 0 && holders[best].served < fanOut {
			break
		}
	}
	return best
}

// nearest is the place of a usable holder in the smallest branch of a worker that has one, or -1.
func (s *spread) nearest(f *fleet.Fleet, worker proto.NodeID, usable func(at int) bool) int {
	if v := f.Worker(worker); v != nil {
		s.sort(f)
		for level, branches := range slices.Backward(s.branches[:]) {
			if near := branches[v.Path().Branch(level)]; near != nil {
				if at := near.leastBusy(s.holders, usable); at >= 0 {
					return at
				}
			}
		}
	}
	return s.all.leastBusy(s.holders, usable)
}

func (s *spread) sort(f *fleet.Fleet) {
	for ; s.sorted < len(s.holders); s.sorted++ {
		h := f.Worker(s.holders[s.sorted].id)
		for level := 0; h != nil && level < len(s.branches); level++ {
			if s.branches[level] == nil {
				s.branches[level] = map[fleet.Path]*turns{}
			}
			branch := h.Path().Branch(level)
			in := cmp.Or(s.branches[level][branch], &turns{})
			in.places, s.branches[level][branch] = append(in.places, s.sorted), in
		}
	}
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
		s.all.places = append(s.all.places, at)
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
	best := s.nearest(f, asker, usable)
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
