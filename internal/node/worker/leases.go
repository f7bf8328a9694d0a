package worker

import (
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/harrier-sched/harrier/internal/core/proto"
	core "github.com/harrier-sched/harrier/internal/core/worker"
)

// LeasedSlot is a slot that a lease holds. It is the same for all the tasks that run in it, and keeps what they leave for each other.
type LeasedSlot struct {
	slot      *slot
	number    int // the slot's, in the core
	holds     *holding
	hosts     []string // of a gang
	forfeited string   // why; it needs the node's lock

	mu       sync.Mutex
	values   map[any]any
	releases []func()
	gone     bool
}

// Value is what Keep was given under a key, or nil.
func (s *LeasedSlot) Value(key any) any {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.values[key]
}

// Keep stores a value for the slot's later tasks. Release, unless it is nil, is called once the slot has gone and its last task has returned.
func (s *LeasedSlot) Keep(key, value any, release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values == nil {
		s.values = map[any]any{}
	}
	s.values[key] = value
	switch {
	case release == nil:
	case s.gone: // what a function has begun may outlive it
		go release()
	default:
		s.releases = append(s.releases, release)
	}
}

// Forfeit has the lease lose the slot, since what it had kept there is gone. A task that runs in it ends first.
func (s *LeasedSlot) Forfeit(why string) {
	s.slot.slots.node.Step(func(now proto.Time) {
		s.forfeited = clip(why)
		s.slot.honourForfeit(now)
	})
}

func (s *slot) honourForfeit(now proto.Time) {
	if l := s.leased; l != nil && l.forfeited != "" && s.attempt == nil {
		s.slots.core.Forfeit(now, l.number, l.forfeited, s.slots.out)
	}
}

// Gone reports whether the lease has given the slot up. That is so before any other task gets what it held.
func (s *LeasedSlot) Gone() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.gone
}

// GangHosts is the host of each task of the slot's gang. It is nil for any other slot, and for none.
func (s *LeasedSlot) GangHosts() []string {
	if s == nil {
		return nil
	}
	return slices.Clone(s.hosts)
}

// environment tells a gang's command its place.
func (s *LeasedSlot) environment(env []string, rank int) []string {
	if s == nil || s.hosts == nil {
		return env
	}
	return append(slices.Clip(env), "HARRIER_RANK="+strconv.Itoa(rank), "HARRIER_SIZE="+strconv.Itoa(len(s.hosts)), "HARRIER_HOSTS="+strings.Join(s.hosts, ","))
}

// holdingFor gives the tasks of a leased slot the units that its first one got.
func (ss *slots) holdingFor(s *slot, a *core.Attempt) *holding {
	if !a.Leased() {
		return ss.inventory.hold(a)
	}
	if s.leased == nil {
		s.leased = &LeasedSlot{slot: s, number: a.Slot, holds: ss.inventory.hold(a), hosts: a.GangHosts()}
	}
	return s.leased.holds
}

// vacate lets go of what a lease has kept in a slot.
func (ss *slots) vacate(slot int) {
	if slot >= len(ss.all) || ss.all[slot].leased == nil {
		return
	}
	leased := ss.all[slot].leased
	ss.all[slot].leased = nil
	ss.inventory.release(leased.holds)
	leased.mu.Lock()
	defer leased.mu.Unlock()
	leased.gone = true
	for _, release := range leased.releases {
		ss.releasing.Go(release)
	}
}
