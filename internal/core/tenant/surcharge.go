package tenant

import "github.com/harrier-sched/harrier/internal/core/proto"

// Shares charge a tenant for the room that it holds. Some attempts delay others by more than that, and count as further slots.
const (
	// One that will not lend its slot leaves all guests to the others' tasks.
	unyieldingSurcharge = 1
	// One that repeats work, or stays on top of others' tasks, adds load. There are few of those, so a lesser charge would not be felt.
	wasteSurcharge = 7
	// maxPrice leaves a tenant that much of its weight, whatever it does.
	maxPrice = 4
	// overstayShare is the part of the slots on which a tenant's guests may stay, before it is lent no more on trust.
	overstayShare = 50
)

// Burden is the slots of a job's attempts that delay others by more than the room that they hold.
type Burden struct {
	Unyielding  int // they are long, and do not lend
	Repeating   int // second attempts, and those after a restart
	Overstaying int // they came as guests, and have turned long
}

func (t *Tenant) bear(b Burden) {
	t.surcharge += unyieldingSurcharge*b.Unyielding + wasteSurcharge*(b.Repeating+b.Overstaying)
	t.overstaying += b.Overstaying
}

// price is how many times over a tenant's usage counts against its share.
func price(u *proto.TenantUsage) float64 {
	return min(maxPrice, 1+float64(u.Surcharge)/float64(max(1, u.Slots)))
}

// charge follows a review. The usage is the tenant's in the whole cluster, or nil if it has none.
func (t *Tenant) charge(now proto.Time, u *proto.TenantUsage, clusterSlots int) {
	if u != nil {
		t.weight /= price(u)
	}
	if u != nil && u.Overstaying > clusterSlots/overstayShare {
		t.distrustedUntil = now + contentionLingers
	} else if t.distrustedUntil <= now {
		t.distrustedUntil = 0
	}
}

// Distrusted reports whether slots are lent only to those of its jobs that have been seen to be short.
func (t *Tenant) Distrusted() bool { return t.distrustedUntil > 0 }
