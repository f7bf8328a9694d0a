package backlog

import (
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/tenant"
	"github.com/harrier-sched/harrier/internal/job"
)

// A tenant's small tasks would take the room under its cap as it comes free, and a large one would never find
// enough. So once such a group has starved, a part of the cap is kept for it from all that rank lower.
// Nested jobs are spared, since the room may come free only when they have ended.

// Allowance is how many more of its tasks the tenant's cap lets start. An assorted backlog may have
// fewer to give, since its tasks differ.
func (b *Backlog) Allowance() int {
	if b.Tenant.Cap() == 0 {
		return job.MaxTasks
	}
	return b.cappedAllowance()
}

func (b *Backlog) cappedAllowance() int {
	var kept *proto.Kind
	if g := b.set.capKeptFor[b.Tenant]; g != nil && g.Own() != b && b.assorted == nil && b.depth == 0 && !b.outranks(g) {
		kept = g.Kind()
	}
	return b.Tenant.Allowance(b.set.fleet, b.kind, kept)
}

func (b *Backlog) outranks(other *Group) bool {
	for g := range b.leaders {
		if g.rank.Before(other.rank) {
			return true
		}
	}
	return false
}

// Allowance is how many more of the group's tasks its tenant's cap lets start.
func (g *Group) Allowance() int {
	b := g.Own()
	if g.listing == nil {
		return b.Allowance()
	}
	return b.Tenant.Allowance(b.set.fleet, b.kind, g.yieldsTo())
}

// yieldsTo is the kind of task for which an assorted group must leave room under the cap, or nil.
func (g *Group) yieldsTo() *proto.Kind {
	b := g.Own()
	if starved := b.set.capKeptFor[b.Tenant]; starved != nil && starved.Own() != b && b.depth == 0 && starved.Before(g) {
		return starved.Kind()
	}
	return nil
}

// CapKeptFor is the group for which a part of a tenant's cap is kept, or nil.
func (s *Set) CapKeptFor(t *tenant.Tenant) *Group { return s.capKeptFor[t] }

// KeepCap keeps a part of a tenant's cap for a group, or with nil for none.
func (s *Set) KeepCap(t *tenant.Tenant, g *Group) {
	s.capKeptFor[t] = g
	if g == nil {
		delete(s.capKeptFor, t)
	}
}

// WakeCapped calls wake for the first groups of the tenants that may have room under their caps again.
func (s *Set) WakeCapped(wake func(*Group)) {
	for _, b := range s.open {
		if !b.Tenant.Freed() || !b.Waits() || b.Allowance() == 0 {
			continue
		}
		if b.assorted != nil {
			b.NoteRoom()
		}
		for g := range b.leaders {
			wake(g)
		}
	}
	for _, b := range s.open {
		b.Tenant.SetFreed(false)
	}
}
