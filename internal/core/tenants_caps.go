package core

import (
	"maps"
	"slices"

	"github.com/harrier-sched/harrier/internal/job"
)

// This file holds tenants to their caps.

// allowance is how many more tasks of a backlog its tenant's cap lets start. A task that is larger
// than the cap may run alone.
func (s *Scheduler) allowance(b *backlog) int {
	t := b.tenant
	if t.Cap == 0 {
		return job.MaxTasks
	}
	slots, resources := t.slots, t.resources
	if g := t.starving; g != nil && g.backlog != b && !b.outranks(g) {
		slots, resources = slots+g.backlog.kind.width(), resources.Plus(g.backlog.kind.resources(), 1)
	}
	part := func(all, used, each int64) int { return int((int64(t.limit*float64(all)+1e-6) - used) / each) }
	tasks := part(int64(s.fleet.slots), int64(slots), int64(b.kind.width()))
	for _, a := range b.kind.resources() {
		tasks = min(tasks, part(s.fleet.resources.Of(a.Name), resources.Of(a.Name), a.Count))
	}
	if slots == 0 && t.limit > 0 {
		return max(1, tasks)
	}
	return max(0, tasks)
}

// wakeCapped probes again for the first tasks of the tenants whose caps may have room.
// Backlogs beyond the oldest are left to their rounds.
func (s *Scheduler) wakeCapped() {
	woken := 0
	for _, b := range s.open {
		if !b.tenant.freed || len(b.queues) == 0 || s.allowance(b) == 0 {
			continue
		}
		if woken++; woken > manyBacklogs {
			break
		}
		for _, q := range b.queues {
			for lane := range q.lanes {
				if g := q.lanes[lane].First(); g != nil {
					g.covered = 0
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
	var theirs []*TenantUsage
	waiting := 1
	for _, id := range slices.Sorted(maps.Keys(s.tenants.others)) {
		usage := s.tenants.others[id].Tenants
		if i := slices.IndexFunc(usage, func(u TenantUsage) bool { return u.Tenant == t.name }); i >= 0 {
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
