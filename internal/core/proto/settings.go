package proto

import (
	"fmt"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
)

// Policy is a combination of mechanisms.
type Policy struct {
	Name string

	// Pooled chooses the protocol. With it, a reservation stands for a backlog of many jobs, and the central
	// waits for free slots. Without it, a reservation is for one group of one job, as in the three papers.
	// The owner, the central and the worker each read it once.
	Pooled bool
	// Lends lets a worker run short tasks on top of long ones.
	Lends bool
	// Classes divides jobs into short and long, with a reserve and a central.
	Classes bool

	// The rest vary the protocol of the papers.

	// Sticky keeps a short reservation while it has tasks, instead of spending it on one.
	Sticky bool
	// Steals lets an idle worker take reservations that are stuck behind long work.
	Steals bool
	// Refusals is how often workers with long work may turn a short probe away.
	Refusals int
	// LeastRemaining reorders a worker's queue by the work that jobs have left.
	LeastRemaining bool
	// MinProbes is the fewest probes for a short job.
	MinProbes int
}

// Policies is all of them, with the default first.
var Policies = []Policy{
	{Name: "harrier", Pooled: true, Lends: true, Classes: true},
	{Name: "sparrow"},
	{Name: "hawk", Classes: true, Steals: true},
	{Name: "eagle", Classes: true, Sticky: true, Refusals: 2, LeastRemaining: true, MinProbes: 20},
}

// PolicyNamed looks a policy up.
func PolicyNamed(name string) (Policy, error) {
	for _, p := range Policies {
		if p.Name == name {
			return p, nil
		}
	}
	return Policy{}, fmt.Errorf("policy: %q is unknown; choose harrier, sparrow, hawk or eagle", name)
}

// Stays reports whether a reservation for one group outlives the claims that it causes.
func (p *Policy) Stays(lane Lane) bool { return p.Sticky && lane != LongLane }

// DefaultReserve is the fraction of slots kept from long tasks unless a setting says otherwise.
const DefaultReserve = 0.1

// Settings are the same on every node of a cluster.
type Settings struct {
	Policy  Policy
	Reserve float64
	// ReserveGiven says that a user has asked for the reserve. Otherwise only workers that do not lend keep one.
	ReserveGiven bool
	Cutoff       time.Duration // zero: it sets itself
	Tenants      map[string]TenantSettings
}

// TenantSettings is one tenant's part of the cluster.
type TenantSettings struct {
	Weight float64 // 1 if zero
	Cap    float64 // the greatest fraction of any resource; none if zero
}

// Shares divides the reserve, and what may be lent, over the cluster's workers.
func (s Settings) Shares(workers []hybrid.Worker) []hybrid.Share {
	if !s.Policy.Classes {
		return make([]hybrid.Share, len(workers))
	}
	keepers := slices.Clone(workers)
	if !s.Policy.Lends {
		for i := range keepers {
			keepers[i].Lends = false
		}
	}
	if s.ReserveGiven || !slices.ContainsFunc(keepers, func(w hybrid.Worker) bool { return w.Lends }) {
		return hybrid.Spread(keepers, s.Reserve)
	}
	lenders := slices.Clone(workers)
	for i, w := range workers {
		if w.Lends {
			keepers[i].Slots = 0
		} else {
			lenders[i].Slots = 0
		}
	}
	shares := hybrid.Spread(keepers, s.Reserve)
	for i, share := range hybrid.Spread(lenders, 0) {
		if workers[i].Lends {
			shares[i] = share
		}
	}
	return shares
}
