package scheduler

import (
	"strings"

	"github.com/harrier-sched/harrier/hybrid"
	core "github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/wire"
)

// bulletin gossips what an owner's core has to tell, and tells the core what others gossip.
type bulletin struct {
	node      *daemon.Node
	gossip    *daemon.Gossip
	core      *core.Scheduler
	cluster   *cluster
	term      uint64
	suffix    string // of its keys; empty for a scheduler's own owner
	published func()
	speakers  map[proto.NodeID]speaker // of the other owners
}

// speaker is the member that speaks for an owner. That is each leader in turn for the durable jobs, and each heir for an inherited owner.
type speaker struct {
	member proto.NodeID
	term   uint64
}

func (b *bulletin) tellChanges(out *core.Outbox) {
	if out.FlagChanged {
		b.publish(daemon.FlagKey, &wire.Flag{Owner: b.node.ID, Flag: b.core.Flag()})
	}
	if inherited := b.term > 0 && !b.node.ID.Durable(); out.ProfileChanged && !inherited { // it takes no new work, so its profile would go stale
		profile := b.core.Profile()
		b.publish(daemon.ProfileKey, &wire.Profile{Owner: b.node.ID, Term: b.term, Work: profile[:]})
		b.published()
	}
	if out.UsageChanged {
		b.tellUsage()
	}
}

func (b *bulletin) tellUsage() {
	b.publish(daemon.UsageKey, &wire.Usage{Owner: b.node.ID, Term: b.term, Usage: b.core.Usage()})
	b.published()
}

// speakAs gives an owner that shares its daemon's gossip keys of its own, or none.
func (b *bulletin) speakAs(suffix string) { b.suffix = suffix }

// publish lets such an owner speak only while it has keys.
func (b *bulletin) publish(key string, m wire.Message) {
	if b.term == 0 || b.suffix != "" && b.node.Life.Err() == nil {
		b.gossip.Publish(key+b.suffix, m)
	}
}

// catchUp reads what the owners in a member have said last: their profiles, and their tenants' usage.
func (b *bulletin) catchUp(member proto.NodeID) {
	read := func(key string) (found bool) {
		value := b.gossip.Value(member, key)
		if value != nil {
			b.hear(member, key, value)
		}
		return value != nil
	}
	for _, suffix := range []string{"", daemon.DurableSuffix} {
		read(daemon.ProfileKey + suffix)
		read(daemon.UsageKey + suffix)
	}
	for n, more := 0, true; more; n++ {
		more = read(daemon.UsageKey + daemon.Numbered(n))
	}
}

func (b *bulletin) hear(member proto.NodeID, key string, value []byte) {
	switch kind, _, _ := strings.Cut(key, "-"); kind {
	case daemon.OccupancyKey:
		if m := daemon.Decode[proto.Occupancy](b.node.Log, key, value); m != nil {
			b.core.SetOccupancy(b.node.Clock(), member, *m)
		}
	case daemon.ProfileKey:
		if m := daemon.Decode[wire.Profile](b.node.Log, key, value); m != nil && b.heeds(m.Owner, speaker{member, m.Term}) {
			var profile hybrid.Profile
			copy(profile[:], m.Work)
			b.speakers[m.Owner] = speaker{member, m.Term}
			b.core.SetProfile(m.Owner, &profile)
		}
	case daemon.UsageKey:
		if m := daemon.Decode[wire.Usage](b.node.Log, key, value); m != nil && b.heeds(m.Owner, speaker{member, m.Term}) {
			b.speakers[m.Owner] = speaker{member, m.Term}
			b.core.SetUsage(m.Owner, &m.Usage)
		}
	}
}

// heeds reports whether a speaker is the newest for another owner. One that is not listed yet is
// caught up with when it is.
func (b *bulletin) heeds(owner proto.NodeID, from speaker) bool {
	return b.cluster.lists(from.member) && owner != b.node.ID && from.term >= b.speakers[owner].term
}

// forgetGone drops what was said by members that have gone.
func (b *bulletin) forgetGone() {
	for owner, from := range b.speakers {
		if !b.cluster.lists(from.member) {
			delete(b.speakers, owner)
			b.core.SetProfile(owner, nil)
			b.core.SetUsage(owner, nil)
		}
	}
}
