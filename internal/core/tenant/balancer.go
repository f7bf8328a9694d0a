package tenant

import (
	"cmp"
	"iter"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

const (
	reviewInterval = 250 * time.Millisecond
	// Tenants contend once two have waited for so many reviews. Gossip has caught up after gossipReviews.
	contendAfter  = 2
	gossipReviews = 6
	// contentionLingers keeps long jobs from going back and forth between owner and central.
	contentionLingers = 5 * time.Second
	// A boost moves by boostGain for each second of a share that is wholly missed. It also leaks,
	// so that the owners of one tenant do not drift apart.
	boostGain = 0.7
	boostLeak = 0.03
	maxBoost  = 2.8
	// A boost under leastBoost is not passed on, which leaves exact a division that comes out even.
	leastBoost = 0.05
	// A weight acts only as tasks end. Where they last over briskTask, it moves that much more slowly.
	briskTask = 0.5 // seconds
)

// Balancer holds tenants to their shares across the cluster.
//
// Each worker divides itself between the tenants that want it, by their weights. That alone is fair where
// all want every worker. Where they do not, the gossiped usage shows which tenant is behind, and its owners
// boost its weight until it has caught up. The same gossip divides each cap between the owners.
type Balancer struct {
	tenants    *Registry
	fleet      *fleet.Fleet
	usage      proto.Usage
	others     map[proto.NodeID]*proto.Usage
	reviewAt   proto.Time
	turnoverAt proto.Time // the earliest for measuring that again
	pressure   pressure
	contested  int // reviews in a row
}

// Running is the running tasks of one job.
type Running struct {
	Tenant *Tenant
	Slots  int64
	Mean   time.Duration
	Wants  int // slots, for its ready tasks
	Burden Burden
}

// NewBalancer has no review due.
func NewBalancer(tenants *Registry, f *fleet.Fleet) *Balancer {
	return &Balancer{tenants: tenants, fleet: f, others: map[proto.NodeID]*proto.Usage{}, reviewAt: proto.Never}
}

// Usage is what this scheduler's tenants hold, to gossip.
func (b *Balancer) Usage() proto.Usage { return b.usage }

// SetUsage takes another scheduler's usage, or nil when that one has left.
func (b *Balancer) SetUsage(from proto.NodeID, usage *proto.Usage) {
	if usage == nil || len(usage.Tenants) == 0 {
		delete(b.others, from)
		return
	}
	b.others[from] = usage
	b.tenants.several = true
}

// Watch is called while there are jobs. It starts the reviews, once there are several tenants.
func (b *Balancer) Watch(now proto.Time) {
	if b.tenants.several && b.reviewAt == proto.Never {
		b.reviewAt = now + reviewInterval
	}
}

// ReviewAt is when Review is due.
func (b *Balancer) ReviewAt() proto.Time { return b.reviewAt }

// Review brings the usage up to date, and sets the tenants' weights and limits by everyone's. It goes
// through the jobs at most once in a pause. Switched is the tenants for which AvoidsCentral or Distrusted has changed.
func (b *Balancer) Review(now proto.Time, pause time.Duration, jobs iter.Seq[Running]) (switched map[*Tenant]bool, usageChanged bool) {
	if b.turnoverAt <= now {
		b.turnoverAt = now + pause
		b.measureTurnover(jobs)
	}
	own := b.measureUsage()
	usageChanged = b.publish(own)
	all := b.sumUsage(own)
	b.pressure.review(all)
	c := b.contest(all)
	b.contested++
	if len(c.standings) < 2 || c.shares == 0 {
		b.contested = 0
	}

	switched = map[*Tenant]bool{}
	for _, t := range b.tenants.reviewed {
		avoided, distrusted := t.AvoidsCentral(), t.Distrusted()
		t.review(now, &c, b.contested)
		t.charge(now, all[t.Name], b.fleet.Slots())
		if t.AvoidsCentral() != avoided || t.Distrusted() != distrusted {
			switched[t] = true
		}
		if t.settings.Cap > 0 {
			t.limit, t.runsElsewhere = b.limitOf(t)
			t.freed = true
		}
	}
	b.reviewAt = proto.Never
	if len(b.usage.Tenants) > 0 {
		b.reviewAt = now + reviewInterval
	}
	return switched, usageChanged
}

func (b *Balancer) shareOf(u *proto.TenantUsage) float64 {
	return proto.DominantShare(u.Slots, b.fleet.Slots(), u.Resources, b.fleet.Resources())
}

func (b *Balancer) measureTurnover(jobs iter.Seq[Running]) {
	for _, t := range b.tenants.reviewed {
		t.turnover, t.wants, t.surcharge, t.overstaying = 0, 0, 0, 0
	}
	shared := len(b.pressure.usage) > 1 // a tenant that is alone delays nobody else
	for r := range jobs {
		if r.Tenant.reviewed {
			r.Tenant.wants += r.Wants
			r.Tenant.turnover += r.Slots * int64(1e18/max(r.Mean, reviewInterval))
			if shared {
				r.Tenant.bear(r.Burden)
			}
		}
	}
}

// measureUsage lists the tenants that wait first, and then the largest.
func (b *Balancer) measureUsage() (all []proto.TenantUsage) {
	for _, t := range b.tenants.reviewed {
		if t.slots+t.ready+t.leased.asks > 0 {
			all = append(all, proto.TenantUsage{
				Tenant: t.Name, Slots: t.slots, Resources: t.resources, Waiting: t.ready+t.leased.asks > 0, Turnover: float32(t.turnover) / 1e9,
				Wants: t.wants, Asks: t.leased.asks, Leased: float32(b.share(t.leased.open)), Surcharge: t.surcharge, Overstaying: t.overstaying,
			})
		}
	}
	importance := func(u *proto.TenantUsage) float64 {
		if u.Waiting {
			return 1 + b.shareOf(u)
		}
		return b.shareOf(u)
	}
	slices.SortFunc(all, func(x, y proto.TenantUsage) int {
		return cmp.Or(cmp.Compare(importance(&y), importance(&x)), cmp.Compare(x.Tenant, y.Tenant))
	})
	return all
}

// publish keeps as many tenants as fit a gossiped value, unless they are much as they were.
func (b *Balancer) publish(all []proto.TenantUsage) (changed bool) {
	var encoded []byte
	var fitting []proto.TenantUsage
	for _, u := range all {
		encoded, _ = u.MarshalMsg(encoded) // plain fields cannot fail
		if len(encoded) > proto.GossipBytes {
			break
		}
		fitting = append(fitting, u)
	}
	changed = !slices.EqualFunc(fitting, b.usage.Tenants, func(x, y proto.TenantUsage) bool {
		return x.Tenant == y.Tenant && x.Slots == y.Slots && x.Waiting == y.Waiting && slices.Equal(x.Resources, y.Resources) &&
			x.Turnover <= 2*y.Turnover && y.Turnover <= 2*x.Turnover &&
			x.Wants <= 2*y.Wants && y.Wants <= 2*x.Wants && x.Asks == y.Asks && x.Leased == y.Leased &&
			x.Surcharge == y.Surcharge && x.Overstaying == y.Overstaying
	})
	if changed {
		b.usage = proto.Usage{Tenants: fitting}
	}
	return changed
}

// contest is the tenants that contend for the cluster.
type contest struct {
	standings       map[string]float64 // each one's share, at its price, over its weight
	shares, weights float64            // of them all
	taskTime        float64            // how long their tasks last, in seconds, and at least briskTask
}

func (b *Balancer) contest(all map[string]*proto.TenantUsage) contest {
	// A tenant may lack nothing only because it has another's part. So the contenders are
	// the tenant that wants more and stands lowest, and all that stand higher.
	lowest := math.Inf(1)
	for name, u := range all {
		share, settings := b.shareOf(u), b.tenants.settingsOf(name)
		if u.Waiting && (settings.Cap == 0 || share < 0.9*settings.Cap) {
			lowest = min(lowest, share*price(u)/settings.Weight)
		}
	}
	c := contest{standings: map[string]float64{}, taskTime: briskTask}
	var slots, turnover float64
	for _, name := range slices.Sorted(maps.Keys(all)) {
		u, weight := all[name], b.tenants.settingsOf(name).Weight
		if share := b.shareOf(u) * price(u); share/weight >= lowest {
			c.standings[name] = share / weight
			c.shares, c.weights = c.shares+share, c.weights+weight
			slots, turnover = slots+float64(u.Slots), turnover+float64(u.Turnover)
		}
	}
	if turnover > 0 {
		c.taskTime = max(briskTask, slots/turnover)
	}
	return c
}

// sumUsage adds up the usage of all schedulers, by tenant.
func (b *Balancer) sumUsage(own []proto.TenantUsage) map[string]*proto.TenantUsage {
	all := map[string]*proto.TenantUsage{}
	add := func(usage []proto.TenantUsage) {
		for _, u := range usage {
			sum := cmp.Or(all[u.Tenant], &proto.TenantUsage{Tenant: u.Tenant})
			sum.Slots += u.Slots
			sum.Resources = sum.Resources.Plus(u.Resources, 1)
			sum.Waiting = sum.Waiting || u.Waiting
			sum.Turnover += u.Turnover
			sum.Surcharge, sum.Overstaying = sum.Surcharge+u.Surcharge, sum.Overstaying+u.Overstaying
			sum.Wants, sum.Asks = sum.Wants+u.Wants, sum.Asks+u.Asks
			all[u.Tenant] = sum
		}
	}
	add(own)
	for _, id := range slices.Sorted(maps.Keys(b.others)) {
		add(b.others[id].Tenants)
	}
	return all
}

// review moves the tenant's boost by the part of its fair share that it lacks.
func (t *Tenant) review(now proto.Time, c *contest, contested int) {
	standing, contends := c.standings[t.Name]
	if contends && contested >= contendAfter {
		t.contendedUntil = now + contentionLingers
	} else if t.contendedUntil <= now {
		t.contendedUntil = 0
	}
	// The tasks that started before there was a contest say nothing about it.
	interval := reviewInterval.Seconds()
	if contends && float64(contested) >= gossipReviews+(c.taskTime-briskTask)/interval {
		lack := 1 - standing*c.weights/c.shares
		t.boost += interval * briskTask / c.taskTime * (boostGain*max(-1, lack) - boostLeak*t.boost)
		t.boost = max(-maxBoost, min(t.boost, maxBoost))
	} else {
		t.boost /= 2
		if math.Abs(t.boost) < 0.01 {
			t.boost = 0
		}
	}
	t.weight = t.settings.Weight
	if math.Abs(t.boost) >= leastBoost {
		t.weight *= math.Exp(t.boost)
	}
}

// limitOf is what other schedulers leave of a tenant's cap. Each that has tasks waiting is left an equal part.
func (b *Balancer) limitOf(t *Tenant) (limit float64, runsElsewhere bool) {
	var theirs []*proto.TenantUsage
	waiting := 1
	for _, id := range slices.Sorted(maps.Keys(b.others)) {
		usage := b.others[id].Tenants
		if i := slices.IndexFunc(usage, func(u proto.TenantUsage) bool { return u.Tenant == t.Name }); i >= 0 {
			theirs = append(theirs, &usage[i])
			if usage[i].Waiting {
				waiting++
			}
		}
	}
	limit = t.settings.Cap
	for _, u := range theirs {
		runsElsewhere = runsElsewhere || u.Slots > 0
		if u.Waiting {
			limit -= max(b.shareOf(u), t.settings.Cap/float64(waiting))
		} else {
			limit -= b.shareOf(u)
		}
	}
	return limit, runsElsewhere
}
