package proto

import (
	"math"
	"strings"

	"github.com/harrier-sched/harrier/internal/job"
)

// A tenant's opportunistic jobs are scheduled as those of another tenant, which has no cap, and at
// priorities below all usual ones. No real tenant's name can have the mark.
const (
	opportunisticMark = "~"
	// OpportunisticPriority is that of such a job which gives none.
	OpportunisticPriority = math.MinInt32 / 2
	opportunisticRange    = 1 << 28
)

// TenantOf is the tenant as which a job is scheduled.
func TenantOf(spec *job.Spec) string {
	if spec.Opportunistic {
		return opportunisticMark + spec.Tenant
	}
	return spec.Tenant
}

// RealTenant undoes TenantOf.
func RealTenant(name string) (_ string, opportunistic bool) {
	return strings.CutPrefix(name, opportunisticMark)
}

// PriorityOf is the priority at which a job is scheduled.
func PriorityOf(spec *job.Spec) int {
	if spec.Opportunistic {
		return OpportunisticPriority + max(-opportunisticRange, min(spec.Priority, opportunisticRange))
	}
	return max(spec.Priority, OpportunisticPriority+opportunisticRange+1)
}
