package node

import (
	"strings"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/wire"
)

// ownerKeys hold what owners tell each other: their profiles and their tenants' usage.
var ownerKeys = []string{profileKey, usageKey, profileKey + durableSuffix, usageKey + durableSuffix}

// speaker is the member that speaks for an owner. For the durable jobs that is each leader in turn.
type speaker struct {
	member proto.NodeID
	term   uint64
}

// tellOwners gossips a value. Gossip tells no member its own values, so the two owners in a
// leader's daemon pass them to each other.
func (s *Scheduler) tellOwners(key string, m wire.Message) {
	s.publish(key, m)
	if leader := s.leader; leader != nil {
		leader.step(func(proto.Time) { leader.catchUp(s.id) })
	}
	if host := s.host; host != nil && !s.closed {
		// The host's lock comes before this one.
		s.background.Go(func() { host.step(func(proto.Time) { host.catchUp(host.id) }) })
	}
}

func (s *Scheduler) tellUsage() {
	s.tellOwners(usageKey, &wire.Usage{Owner: s.id, Term: s.term, Usage: s.core.Usage()})
}

// withdrawUsage takes back what the owner of the durable jobs said, once it has stopped.
func (s *Scheduler) withdrawUsage(owner *Scheduler) {
	s.step(func(proto.Time) {
		s.publish(usageKey+durableSuffix, &wire.Usage{Owner: owner.id, Term: owner.term})
		s.catchUp(s.id)
	})
}

// catchUp reads what the owners in a member have said last.
func (s *Scheduler) catchUp(member proto.NodeID) {
	node := s.gossip.Load()
	if node == nil {
		return
	}
	for _, key := range ownerKeys {
		if value := node.Value(uint64(member), key); value != nil {
			s.hearOwner(member, key, value)
		}
	}
}

func (s *Scheduler) hearOwner(member proto.NodeID, key string, value []byte) {
	var shared wire.Profile
	var usage wire.Usage
	switch {
	case strings.HasPrefix(key, profileKey) && s.decoded(key, value, &shared) && s.heeds(shared.Owner, speaker{member, shared.Term}):
		var profile hybrid.Profile
		copy(profile[:], shared.Work)
		s.core.SetProfile(shared.Owner, &profile)
	case strings.HasPrefix(key, usageKey) && s.decoded(key, value, &usage) && s.heeds(usage.Owner, speaker{member, usage.Term}):
		s.core.SetUsage(usage.Owner, &usage.Usage)
	}
}

// heeds reports whether a speaker is the newest for another owner, and notes it if so. One that is
// not listed yet is caught up with when it is.
func (s *Scheduler) heeds(owner proto.NodeID, from speaker) bool {
	if _, listed := s.members[from.member]; !listed || owner == s.id || from.term < s.speakers[owner].term {
		return false
	}
	s.speakers[owner] = from
	return true
}

// forgetSilenced drops what was said by members that have gone.
func (s *Scheduler) forgetSilenced() {
	for owner, from := range s.speakers {
		if _, listed := s.members[from.member]; !listed {
			delete(s.speakers, owner)
			s.core.SetProfile(owner, nil)
			s.core.SetUsage(owner, nil)
		}
	}
}
