package proto

// Crowd stands, at the workers, for the tenants that are too many to have a backlog each. No real tenant can have its name.
// Its waiting work may be of any tenant, so priorities count in full beside it, or a tenant's own would not.
const Crowd = "*"

// Precedence is the priority of some tenant's work.
type Precedence struct {
	Tenant   string
	Priority int
}

// AcrossTenants is what a priority counts for against another tenant's work. A tenant may stand back, but
// not push in: that would cost it nothing, so every tenant would do it.
func AcrossTenants(priority int) int { return min(priority, 0) }

// Outranks reports whether the work goes before some other, and may take its room.
func (p Precedence) Outranks(other Precedence) bool {
	if p.Tenant == other.Tenant || p.Tenant == Crowd || other.Tenant == Crowd {
		return p.Priority > other.Priority
	}
	return AcrossTenants(p.Priority) > other.Priority
}
