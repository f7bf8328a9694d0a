package worker

import (
	"cmp"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// standing orders the running tasks of several tenants, of which the lowest gives way first. Within a tenant it is the
// order of their priorities. But the highest of each tenant stand level, so only a tenant's own work pays for its priorities.
type standing struct {
	acrossTenants int
	behind        int // the tenant's highest priority
}

func (s standing) compare(other standing) int {
	return cmp.Or(cmp.Compare(s.acrossTenants, other.acrossTenants), cmp.Compare(other.behind, s.behind))
}

// highestPriorities has those above zero, by tenant.
type highestPriorities map[string]int

func (h *highestPriorities) note(p proto.Precedence) {
	if p.Priority <= 0 {
		return
	}
	if *h == nil {
		*h = highestPriorities{}
	}
	(*h)[p.Tenant] = max((*h)[p.Tenant], p.Priority)
}

func (h highestPriorities) standingOf(p proto.Precedence) standing {
	if p.Priority < 0 {
		return standing{acrossTenants: p.Priority}
	}
	return standing{behind: h[p.Tenant] - p.Priority}
}
