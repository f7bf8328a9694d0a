package tenant

import (
	"cmp"
	"maps"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// pressingReviews is for how many reviews in a row work must have waited before leases make way for it.
const pressingReviews = 4

// amount is some slots, and the resources that go with them.
type amount struct {
	slots     int
	resources job.Resources
}

func (a amount) plus(kind *proto.Kind, places int) amount {
	return amount{a.slots + places*kind.Width(), a.resources.Plus(kind.Amounts(), places)}
}

// leased is what a tenant's leases at this scheduler hold or are gathering.
type leased struct {
	all, open amount
	asks      int // slots, of those that may not gather yet
}

// Book counts so many slots of a lease as held or, if they are negative, as given back.
func (t *Tenant) Book(kind *proto.Kind, places int, gang bool) {
	t.Hold(kind, places)
	t.leased.all = t.leased.all.plus(kind, places)
	if !gang {
		t.leased.open = t.leased.open.plus(kind, places)
	}
}

// CountAsks changes the number of slots that its leases wait for without gathering them.
func (t *Tenant) CountAsks(by int) { t.leased.asks += by }

// WatchLeases is Watch for a scheduler that has leases. Those must make way also where there is only one tenant.
func (b *Balancer) WatchLeases(now proto.Time) {
	b.tenants.several = true
	b.Watch(now)
}

// share may be over one, for more slots than there are.
func (b *Balancer) share(a amount) float64 {
	return proto.DominantShare(a.slots, b.fleet.Slots(), a.resources, b.fleet.Resources())
}

// slack is lost in the rounding of shares.
const slack = 1e-6

// elsewhere is what a tenant holds at other schedulers, and what of that its open leases do.
func (b *Balancer) elsewhere(t *Tenant) (held, leased float64) {
	for _, id := range slices.Sorted(maps.Keys(b.others)) {
		for _, u := range b.others[id].Tenants {
			if u.Tenant == t.Name {
				held, leased = held+b.shareOf(&u), leased+float64(u.Leased)
			}
		}
	}
	return held, leased
}

// Verdict says whether a lease may begin to gather.
type Verdict uint8

// The verdicts.
const (
	Admitted  Verdict = iota
	BeyondCap         // by itself
	AtCap             // with the tenant's open leases, which may never end
	AtCapNow          // with what ends by itself
	BeyondShare
)

// Admits judges a lease that has not been booked. One that is admitted gathers once the tenant holds no more than the ceiling.
// As a task may be larger than the cap, so may a tenant's only slot. And a gang may be larger than the tenant's share, if it has no other.
func (b *Balancer) Admits(t *Tenant, kind *proto.Kind, places int, gang bool) (_ Verdict, ceiling float64) {
	held, leasedElsewhere := b.elsewhere(t)
	with := func(a amount) float64 { return b.share(a.plus(kind, places)) - slack }
	only, limit := places == 1 && t.leased.all.slots == 0 && leasedElsewhere == 0, t.settings.Cap
	switch {
	case limit == 0 || only && held == 0:
	case places > 1 && with(amount{}) > limit:
		return BeyondCap, 0
	case !only && with(t.leased.open)+leasedElsewhere > limit:
		return AtCap, 0
	case with(t.leased.all)+held > limit:
		return AtCapNow, 0
	}
	if exempt := only || gang && t.leased.all.slots == t.leased.open.slots; !exempt {
		if part, _ := b.part(t, kind, t.leased.all.slots > 0, false); with(t.leased.all)+leasedElsewhere > part {
			return BeyondShare, 0
		}
	}
	return Admitted, limit - held
}

// Within reports whether a tenant's tasks have left room under a ceiling for the leases that it has booked.
func (b *Balancer) Within(t *Tenant, ceiling float64) bool {
	return t.settings.Cap == 0 || t.slots <= t.leased.all.slots || b.share(amount{t.slots, t.resources}) <= ceiling+slack
}

// Excess is how many slots of a kind a tenant's open leases at this scheduler should give back: those beyond its cap, and those
// beyond its share that other work waits for.
func (b *Balancer) Excess(t *Tenant, kind *proto.Kind) int {
	_, leasedElsewhere := b.elsewhere(t)
	here := b.share(t.leased.open)
	beyond := func(part float64) int {
		over := (here + leasedElsewhere - part) * here / (here + leasedElsewhere)
		return max(0, int(over/b.share(amount{}.plus(kind, 1))+slack*job.MaxLeaseSlots))
	}
	if here == 0 {
		return 0
	}
	part, short := b.part(t, kind, true, true)
	excess := min(beyond(part), (short+kind.Width()-1)/kind.Width())
	if b.pressure.settling > 0 {
		excess = 0
	}
	if t.settings.Cap > 0 {
		excess = max(excess, beyond(t.settings.Cap))
	}
	return excess
}

// pressure is the usage of the whole cluster, while work waits.
type pressure struct {
	usage   []proto.TenantUsage // in order of name
	reviews int
	// settling is after how many more reviews the usage will show the slots that leases have last given back.
	settling int
}

// NoteLeaseFreed keeps work that has just been given slots from being given more.
func (b *Balancer) NoteLeaseFreed() { b.pressure.settling = pressingReviews }

func (p *pressure) review(all map[string]*proto.TenantUsage) {
	p.usage, p.settling = p.usage[:0], max(0, p.settling-1)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		p.usage = append(p.usage, *all[name])
	}
	if p.reviews++; !slices.ContainsFunc(p.usage, func(u proto.TenantUsage) bool { return u.Wants+u.Asks > 0 }) {
		p.reviews = 0
	}
}

// part is the share of the cluster that a tenant's leases may have, and by how many slots the work that waits is short.
// Tasks always count as such work, and the leases of other tenants and of this one if asked. The tenant's own work gets half of its share.
func (b *Balancer) part(t *Tenant, kind *proto.Kind, othersAsks, ownAsks bool) (share float64, short int) {
	const unlimited = job.MaxLeaseSlots
	if b.pressure.reviews < pressingReviews {
		return unlimited, 0
	}
	var rivals []rival
	wanted, ownWants, idle := 0, false, amount{b.fleet.Slots(), b.fleet.Resources()}
	for i := range b.pressure.usage {
		u := &b.pressure.usage[i]
		own, wants := u.Tenant == t.Name, u.Wants
		if own && ownAsks || !own && othersAsks {
			wants += u.Asks
		}
		wanted, idle = wanted+wants, amount{idle.slots - u.Slots, idle.resources.Plus(u.Resources, -1)}
		if own {
			ownWants = wants > 0
			continue
		}
		settings := b.tenants.settingsOf(u.Tenant)
		r := rival{weight: settings.Weight, demand: b.shareOf(u) + b.share(amount{slots: wants})}
		if settings.Cap > 0 {
			r.demand = min(r.demand, settings.Cap)
		}
		rivals = append(rivals, r)
	}
	short = wanted - kind.Fits(max(0, idle.slots), idle.resources)*kind.Width()
	if short <= 0 {
		return unlimited, 0
	}
	share = fairShare(t.settings.Weight, rivals)
	if ownWants {
		share /= 2
	}
	return share, short
}

type rival struct{ weight, demand float64 }

// fairShare is the weighted max-min share of one that would take everything.
func fairShare(weight float64, rivals []rival) float64 {
	left, weights := 1.0, weight
	for _, r := range rivals {
		weights += r.weight
	}
	slices.SortStableFunc(rivals, func(a, b rival) int { return cmp.Compare(a.demand/a.weight, b.demand/b.weight) })
	for _, r := range rivals {
		if r.demand < left*r.weight/weights {
			left, weights = left-r.demand, weights-r.weight
		}
	}
	return left * weight / weights
}
