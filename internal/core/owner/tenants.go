package owner

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// Each worker divides itself between the tenants that want it, by their weights. That alone is fair
// where all want every worker. Where they do not, the gossiped usage shows who is behind across
// the cluster, and its owners raise its weight until it has caught up.
const (
	usageInterval = 250 * time.Millisecond
	// Tenants contend once two have waited for so many intervals. Gossip has caught up after settled.
	contendAfter = 2
	settled      = 6
	// contentionLingers keeps long jobs from going back and forth between owner and central.
	contentionLingers = 5 * time.Second
	// The logarithm of a weight's boost moves by boostGain for each second of a share wholly missed,
	// and leaks, so that the owners of one tenant do not drift apart.
	boostGain = 0.7
	boostLeak = 0.03
	maxBoost  = 2.8
	// A boost under leastBoost is not passed on, which leaves exact a division that comes out even.
	leastBoost = 0.05
	// A weight acts only as tasks end. Where they last over briskPace, it moves that much more slowly.
	briskPace = 0.5 // seconds
	// maxReviewed is how many tenants, beside those that have settings, are held to their shares across
	// the cluster. Each worker still divides itself between all of them.
	maxReviewed = 256
)

type tenant struct {
	name string // empty for the default
	proto.TenantSettings
	users     int // jobs and backlogs
	jobs      int
	ready     int // tasks
	slots     int
	resources job.Resources
	turnover  int64 // in whole nanohertz, so that the sum does not depend on the order of a map

	boost     float64
	effective float64    // the weight that workers are told
	limit     float64    // this scheduler's part of the cap
	freed     bool       // it is capped, and has given something back
	starving  *group     // for which a part of the cap is kept
	contends  proto.Time // until when
	reviewed  bool

	inCrowd int           // groups that wait there
	turn    time.Duration // the last that it has booked there
}

// tenants is what a scheduler knows of the shares.
type tenants struct {
	settings   map[string]proto.TenantSettings
	byName     map[string]*tenant
	reviewed   []*tenant
	crowd      *tenant // stands for those that share an assorted backlog
	others     map[proto.NodeID]*proto.Usage
	shared     bool // there is more than the default tenant
	usage      proto.Usage
	usageAt    proto.Time
	turnoverAt proto.Time // the earliest for measuring that again
	contested  int        // intervals in a row
}

func (ts *tenants) settingsOf(name string) proto.TenantSettings {
	settings := ts.settings[cmp.Or(name, job.DefaultTenant)]
	settings.Weight = cmp.Or(settings.Weight, 1)
	return settings
}

func (ts *tenants) configure(settings proto.Settings) {
	if ts.settings = settings.Tenants; !settings.Policy.Pooled {
		ts.settings = nil
	}
	ts.shared = ts.shared || len(ts.settings) > 0
	for _, t := range ts.byName {
		if t.configure(ts.settingsOf(t.name)); !t.reviewed && ts.configured(t) {
			t.reviewed, ts.reviewed = true, append(ts.reviewed, t)
		}
	}
}

func (t *tenant) configure(settings proto.TenantSettings) {
	t.TenantSettings, t.effective, t.limit = settings, settings.Weight, settings.Cap
}

func (ts *tenants) named(name string) *tenant {
	if name == job.DefaultTenant {
		name = ""
	}
	t := ts.byName[name]
	if t == nil {
		t = &tenant{name: name}
		t.configure(ts.settingsOf(name))
		ts.byName[name], ts.shared = t, ts.shared || name != ""
	}
	return t
}

// configured reports whether a tenant is the default, or has a weight or a cap. There are few of those.
func (ts *tenants) configured(t *tenant) bool {
	_, has := ts.settings[t.name]
	return has || t.name == ""
}

// addJob has a tenant that was idle reviewed, if there is room or another is idle.
func (ts *tenants) addJob(t *tenant) {
	if t.users, t.jobs = t.users+1, t.jobs+1; t.reviewed || t.jobs > 1 {
		return
	}
	if len(ts.reviewed) >= maxReviewed && !ts.configured(t) {
		idle := slices.IndexFunc(ts.reviewed, func(other *tenant) bool { return other.jobs == 0 && !ts.configured(other) })
		if idle < 0 {
			return
		}
		last := ts.reviewed[idle]
		last.reviewed, last.boost, last.effective, last.contends = false, 0, last.Weight, 0
		ts.reviewed = slices.Delete(ts.reviewed, idle, idle+1)
	}
	t.reviewed, ts.reviewed = true, append(ts.reviewed, t)
}

func (ts *tenants) sweep() {
	maps.DeleteFunc(ts.byName, func(_ string, t *tenant) bool { return t.users == 0 })
	ts.reviewed = slices.DeleteFunc(ts.reviewed, func(t *tenant) bool { return t.users == 0 })
}

// hold counts some tasks as taking slots or, if they are negative, as giving them back.
func (t *tenant) hold(kind *proto.Kind, tasks int) {
	t.slots, t.resources = t.slots+tasks*kind.Width(), t.resources.Plus(kind.Amounts(), tasks)
	t.freed = t.freed || tasks < 0 && t.Cap > 0
}

// probesItself reports whether the tenant's long jobs do without the central, which knows nothing of shares.
func (t *tenant) probesItself() bool { return t.Cap > 0 || t.contends > 0 || !t.reviewed }

// Usage is what this scheduler's tenants hold, to gossip.
func (s *Scheduler) Usage() proto.Usage { return s.tenants.usage }

// SetUsage takes another scheduler's usage, or nil when that one has left. It counts from the
// next event.
func (s *Scheduler) SetUsage(from proto.NodeID, usage *proto.Usage) {
	ts := &s.tenants
	if ts.others[from] = usage; usage == nil || len(usage.Tenants) == 0 {
		delete(ts.others, from)
	}
	ts.shared = ts.shared || len(ts.others) > 0
}

func (s *Scheduler) watchUsage(now proto.Time) {
	if ts := &s.tenants; ts.shared && ts.usageAt == proto.Never && len(s.jobs) > 0 && s.policy.Pooled {
		ts.usageAt = now + usageInterval
	}
}

func (s *Scheduler) shareOf(u *proto.TenantUsage) float64 {
	return proto.DominantShare(u.Slots, s.fleet.slots, u.Resources, s.fleet.resources)
}

func (s *Scheduler) measureTurnover() {
	for _, t := range s.tenants.reviewed {
		t.turnover = 0
	}
	for _, j := range s.jobs {
		if j.Counts.Running > 0 && j.tenant.reviewed {
			j.tenant.turnover += int64(j.Counts.Running) * max(1, j.Spec.Resources.Of(job.Slots)) * int64(1e18/max(j.estimate.Mean(), usageInterval))
		}
	}
}

// measureUsage lists as many tenants as fit a gossiped value: those that wait first, then the largest.
func (s *Scheduler) measureUsage(now proto.Time, out *Outbox) (all []proto.TenantUsage) {
	if ts := &s.tenants; ts.turnoverAt <= now {
		ts.turnoverAt = now + s.passInterval()
		s.measureTurnover()
	}
	for _, t := range s.tenants.reviewed {
		if t.slots+t.ready > 0 {
			all = append(all, proto.TenantUsage{
				Tenant: t.name, Slots: t.slots, Resources: t.resources, Waiting: t.ready > 0,
				Turnover: float32(t.turnover) / 1e9,
			})
		}
	}
	weight := func(u *proto.TenantUsage) float64 {
		if u.Waiting {
			return 1 + s.shareOf(u)
		}
		return s.shareOf(u)
	}
	slices.SortFunc(all, func(a, b proto.TenantUsage) int {
		return cmp.Or(cmp.Compare(weight(&b), weight(&a)), cmp.Compare(a.Tenant, b.Tenant))
	})
	var encoded []byte
	fitting := slices.DeleteFunc(slices.Clone(all), func(u proto.TenantUsage) bool {
		encoded, _ = u.MarshalMsg(encoded) // plain fields cannot fail
		return len(encoded) > proto.GossipBytes
	})
	if !slices.EqualFunc(fitting, s.tenants.usage.Tenants, func(a, b proto.TenantUsage) bool {
		return a.Tenant == b.Tenant && a.Slots == b.Slots && a.Waiting == b.Waiting && a.Turnover <= 2*b.Turnover && b.Turnover <= 2*a.Turnover &&
			slices.Equal(a.Resources, b.Resources)
	}) {
		s.tenants.usage, out.UsageChanged = proto.Usage{Tenants: fitting}, true
	}
	return all
}

// standings adds up the usage of all schedulers.
type standings map[string]*proto.TenantUsage

func (st standings) add(usage []proto.TenantUsage) {
	for _, u := range usage {
		sum := cmp.Or(st[u.Tenant], &proto.TenantUsage{Tenant: u.Tenant})
		sum.Slots, sum.Resources, sum.Waiting = sum.Slots+u.Slots, sum.Resources.Plus(u.Resources, 1), sum.Waiting || u.Waiting
		sum.Turnover += u.Turnover
		st[u.Tenant] = sum
	}
}

// reviewShares publishes this scheduler's usage, and sets its tenants' weights and limits by everyone's.
func (s *Scheduler) reviewShares(now proto.Time, out *Outbox) {
	ts, all := &s.tenants, standings{}
	all.add(s.measureUsage(now, out))
	for _, id := range slices.Sorted(maps.Keys(ts.others)) {
		all.add(ts.others[id].Tenants)
	}
	contenders, shares, weights := map[string]float64{}, 0.0, 0.0
	var slots, turnover float64
	// A tenant may lack nothing only because it has another's part, so those that are ahead contend too.
	least := s.leastStanding(all)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if share, settings := s.shareOf(all[name]), ts.settingsOf(name); share/settings.Weight >= least {
			contenders[name], shares, weights = share/settings.Weight, shares+share, weights+settings.Weight
			slots, turnover = slots+float64(all[name].Slots), turnover+float64(all[name].Turnover)
		}
	}
	if ts.contested++; len(contenders) < 2 || shares == 0 {
		ts.contested = 0
	}
	pace := briskPace
	if turnover > 0 {
		pace = max(pace, slots/turnover)
	}
	moved := map[*tenant]bool{}
	for _, t := range ts.reviewed {
		before := t.probesItself()
		standing, contends := contenders[t.name]
		t.review(now, contends, ts.contested, 1-standing*weights/shares, pace)
		if moved[t] = t.probesItself() != before; t.Cap > 0 {
			t.limit, t.freed = s.limitOf(t), true
		}
	}
	if slices.Contains(slices.Collect(maps.Values(moved)), true) {
		s.solicitAgain(func(g *group) bool { return moved[g.backlog.tenant] && g.lane == proto.LongLane })
	}
	s.wakeCapped()
	if ts.usageAt = proto.Never; len(ts.usage.Tenants) > 0 {
		ts.usageAt = now + usageInterval
	}
}

// leastStanding is the lowest share over weight of the tenants that want more.
func (s *Scheduler) leastStanding(all standings) float64 {
	least := math.Inf(1)
	for name, u := range all {
		if share, settings := s.shareOf(u), s.tenants.settingsOf(name); u.Waiting && (settings.Cap == 0 || share < 0.9*settings.Cap) {
			least = min(least, share/settings.Weight)
		}
	}
	return least
}

// review takes the part of its fair share that the tenant lacks, and how long the contenders' tasks last.
func (t *tenant) review(now proto.Time, contends bool, contested int, lack, pace float64) {
	if contends && contested >= contendAfter {
		t.contends = now + contentionLingers
	} else if t.contends <= now {
		t.contends = 0
	}
	// The tasks that started before there was a contest say nothing about it.
	if interval := usageInterval.Seconds(); contends && float64(contested) >= settled+(pace-briskPace)/interval {
		t.boost += interval * briskPace / pace * (boostGain*max(-1, lack) - boostLeak*t.boost)
		t.boost = max(-maxBoost, min(t.boost, maxBoost))
	} else if t.boost /= 2; math.Abs(t.boost) < 0.01 {
		t.boost = 0
	}
	if t.effective = t.Weight; math.Abs(t.boost) >= leastBoost {
		t.effective *= math.Exp(t.boost)
	}
}
