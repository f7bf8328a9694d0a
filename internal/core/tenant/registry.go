package tenant

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

const (
	// maxReviewed is how many tenants, beside those that have settings, are held to their shares across
	// the cluster. Each worker still divides itself between all of them.
	maxReviewed = 256
	// maxCrowdWeight bounds the weight of the crowd, so that it never shuts out the other tenants.
	maxCrowdWeight = 256
)

// Registry is the tenants that have jobs here, or had some lately.
type Registry struct {
	settings map[string]proto.TenantSettings
	byName   map[string]*Tenant
	reviewed []*Tenant
	several  bool // there has been more than the default tenant

	crowd   Tenant
	inCrowd int // the tenants that wait there
}

// NewRegistry has the default tenant, which is always kept and reviewed.
func NewRegistry() *Registry {
	r := &Registry{byName: map[string]*Tenant{}, crowd: Tenant{Name: proto.Crowd, weight: 1}}
	r.AddJob("")
	return r
}

// Configure adopts weights and caps.
func (r *Registry) Configure(settings map[string]proto.TenantSettings) {
	r.settings = settings
	r.several = r.several || len(settings) > 0
	for _, t := range r.byName {
		t.configure(r.settingsOf(t.Name))
		if !t.reviewed && r.Configured(t) {
			r.review(t)
		}
	}
}

func (r *Registry) settingsOf(name string) proto.TenantSettings {
	settings := r.settings[cmp.Or(name, job.DefaultTenant)]
	settings.Weight = cmp.Or(settings.Weight, 1)
	return settings
}

// Configured reports whether a tenant is the default, or has a weight or a cap. There are few of those.
func (r *Registry) Configured(t *Tenant) bool {
	_, has := r.settings[t.Name]
	return has || t.Name == ""
}

// Default is the tenant of the jobs that name none.
func (r *Registry) Default() *Tenant { return r.byName[""] }

// AddJob counts a job of the named tenant.
func (r *Registry) AddJob(name string) *Tenant {
	if name == job.DefaultTenant {
		name = ""
	}
	t := r.byName[name]
	if t == nil {
		t = &Tenant{Name: name}
		_, t.opportunistic = proto.RealTenant(name)
		t.configure(r.settingsOf(name))
		r.byName[name] = t
		r.several = r.several || name != ""
	}
	t.users++
	t.jobs++
	if !t.reviewed && t.jobs == 1 && !t.opportunistic {
		r.reviewIfRoom(t)
	}
	return t
}

// RemoveJob is for a job that has ended.
func (t *Tenant) RemoveJob() {
	t.users--
	t.jobs--
}

// reviewIfRoom makes room by dropping a tenant that is idle.
func (r *Registry) reviewIfRoom(t *Tenant) {
	if len(r.reviewed) >= maxReviewed && !r.Configured(t) {
		at := slices.IndexFunc(r.reviewed, func(other *Tenant) bool { return other.jobs == 0 && !r.Configured(other) })
		if at < 0 {
			return
		}
		idle := r.reviewed[at]
		idle.reviewed, idle.boost, idle.weight, idle.contendedUntil, idle.distrustedUntil = false, 0, idle.settings.Weight, 0, 0
		r.reviewed = slices.Delete(r.reviewed, at, at+1)
	}
	r.review(t)
}

func (r *Registry) review(t *Tenant) {
	t.reviewed = true
	r.reviewed = append(r.reviewed, t)
}

// Crowd stands, at the workers, for the tenants that are too many to have a backlog each.
func (r *Registry) Crowd() *Tenant { return &r.crowd }

// CountInCrowd counts in, or with -1 out, a group of a tenant that waits in the crowd.
// Each tenant that waits adds to the crowd's weight.
func (r *Registry) CountInCrowd(t *Tenant, by int) {
	r.inCrowd += min(1, t.inCrowd+by) - min(1, t.inCrowd)
	t.inCrowd += by
	r.crowd.weight = float64(max(1, min(r.inCrowd, maxCrowdWeight)))
}

// BookTurn gives a tenant of the crowd a turn after the present one, and after all that it has booked so far.
// This is self-clocked fair queueing.
func (t *Tenant) BookTurn(present, cost time.Duration) time.Duration {
	t.lastTurn = max(t.lastTurn, present) + cost
	return t.lastTurn
}

// Len is how many tenants are kept.
func (r *Registry) Len() int { return len(r.byName) }

// All yields them, in no order.
func (r *Registry) All() iter.Seq[*Tenant] { return maps.Values(r.byName) }

// Sweep drops the tenants that have no user.
func (r *Registry) Sweep() {
	maps.DeleteFunc(r.byName, func(_ string, t *Tenant) bool { return t.users == 0 })
	r.reviewed = slices.DeleteFunc(r.reviewed, func(t *Tenant) bool { return t.users == 0 })
}
