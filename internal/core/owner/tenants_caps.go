package owner

import (
	"maps"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// This file holds tenants to their caps.

// allowance is how many more tasks of a backlog its tenant's cap lets start. An assorted one may
// have fewer to give, since its tasks differ.
func (s *Scheduler) allowance(b *backlog) int {
	var kept *proto.Kind
	if g := b.tenant.starving; g != nil && g.backlog != b && b.assortment == nil && !b.outranks(g) {
		kept = g.backlog.kind
	}
	return s.allowanceBeside(b.tenant, b.kind, kept)
}

func (s *Scheduler) allowanceOf(g *group) int {
	switch t := g.job.tenant; {
	case g.listing == nil:
		return s.allowance(g.backlog)
	case g.yieldsToStarving():
		return s.allowanceBeside(t, g.backlog.kind, t.starving.backlog.kind)
	default:
		return s.allowanceBeside(t, g.backlog.kind, nil)
	}
}

// yieldsToStarving reports whether an assorted group must leave a part of the cap to another.
func (g *group) yieldsToStarving() bool {
	starving := g.job.tenant.starving
	return starving != nil && starving.backlog != g.backlog && starving.Before(g)
}

// allowanceBeside leaves room for one task of the kind that is kept, if there is one. A task that
// is larger than the cap may run alone.
func (s *Scheduler) allowanceBeside(t *tenant, kind, kept *proto.Kind) int {
	if t.Cap == 0 {
		return job.MaxTasks
	}
	slots, resources := t.slots, t.resources
	if kept != nil {
		slots, resources = slots+kept.Width(), resources.Plus(kept.Resources, 1)
	}
	part := func(all, used, each int64) int { return int((int64(t.limit*float64(all)+1e-6) - used) / each) }
	tasks := part(int64(s.fleet.slots), int64(slots), int64(kind.Width()))
	for _, a := range kind.Amounts() {
		tasks = min(tasks, part(s.fleet.resources.Of(a.Name), resources.Of(a.Name), a.Count))
	}
	if slots == 0 && t.limit > 0 {
		return max(1, tasks)
	}
	return max(0, tasks)
}

// wakeCapped probes again for the first tasks of the tenants whose caps may have room.
func (s *Scheduler) wakeCapped() {
	for _, b := range s.open {
		if !b.tenant.freed || !b.waits() || s.allowance(b) == 0 {
			continue
		}
		if b.assortment != nil {
			b.reopened = true
		}
		for _, q := range b.queues {
			for lane := range q.lanes {
				if g := q.lanes[lane].First(); g != nil {
					g.covered = 0
					g.attend()
					s.touch(g.job)
				}
			}
		}
	}
	for _, b := range s.open {
		b.tenant.freed = false
	}
}

// limitOf is what other schedulers leave of a tenant's cap. Each that has tasks waiting is left an equal part.
func (s *Scheduler) limitOf(t *tenant) float64 {
	var theirs []*proto.TenantUsage
	waiting := 1
	for _, id := range slices.Sorted(maps.Keys(s.tenants.others)) {
		usage := s.tenants.others[id].Tenants
		if i := slices.IndexFunc(usage, func(u proto.TenantUsage) bool { return u.Tenant == t.name }); i >= 0 {
			if theirs = append(theirs, &usage[i]); usage[i].Waiting {
				waiting++
			}
		}
	}
	limit := t.Cap
	for _, u := range theirs {
		if u.Waiting {
			limit -= max(s.shareOf(u), t.Cap/float64(waiting))
		} else {
			limit -= s.shareOf(u)
		}
	}
	return limit
}
