package proto

import (
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// These methods also work on a nil Kind.

// Width is the slots that one task takes.
func (k *Kind) Width() int {
	if k == nil {
		return 1
	}
	return max(1, k.Slots)
}

// Amounts is the resources that one task takes.
func (k *Kind) Amounts() job.Resources {
	if k == nil {
		return nil
	}
	return k.Resources
}

// CPU is how much of that one task declares.
func (k *Kind) CPU() int64 { return k.Amounts().Of(job.CPU) }

// TenantName is empty for the default tenant.
func (k *Kind) TenantName() string {
	if k == nil {
		return ""
	}
	return k.Tenant
}

// SecludedFor is zero unless the task is suspected of killing workers.
func (k *Kind) SecludedFor() time.Duration {
	if k == nil {
		return 0
	}
	return k.Seclusion
}

// Sized reports whether a task takes more than a slot.
func (k *Kind) Sized() bool {
	return k != nil && (k.Slots > 1 || len(k.Resources) > 0 || k.Seclusion > 0)
}

// Fits is how many tasks fit so many slots and resources.
func (k *Kind) Fits(slots int, resources job.Resources) int {
	if !k.Sized() {
		return slots
	}
	if k.Seclusion > 0 {
		slots = min(slots, k.Width())
	}
	return resources.Holds(k.Resources, slots/k.Width())
}

// DominantShare is the largest fraction that is used of any resource.
func DominantShare(slots, ofSlots int, used, of job.Resources) float64 {
	share := float64(slots) / float64(max(1, ofSlots))
	for _, a := range used {
		share = max(share, float64(a.Count)/float64(max(a.Count, of.Of(a.Name))))
	}
	return share
}
