// Package fair divides one worker between tenants, by start-time fair queueing.
//
// A tenant's share is the greatest fraction that it holds of any of the worker's resources, slots included.
// Its service is that share over its weight, added up over time. A free slot goes to the tenant that
// will have had the least service once its task has run.
package fair

import (
	"cmp"
	"fmt"
	"maps"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// minAccounts is about how many accounts there are before the idle ones are dropped.
const minAccounts = 64

// account is what one tenant holds and has had.
type account struct {
	tenant    string
	weight    float64
	slots     int // running and claimed
	claimed   int
	resources job.Resources
	service   float64       // in seconds
	rate      float64       // at which that has grown since the last Accrue
	typical   time.Duration // the run time of its recent tasks
	lastHeld  proto.Time    // when it last held something
	contended uint64        // the last decision that it contended for
	newcomer  bool          // it did not contend for the decision before that one
}

// Tenants has the accounts of one worker's tenants. Until Activate it counts nothing, so a cluster
// with only the default tenant does not pay for it.
type Tenants struct {
	slots     int // the worker's
	resources job.Resources

	accounts   map[string]*account
	survivors  int     // the accounts that the last DropIdle left
	floor      float64 // the least service at the last decision; a tenant that was idle starts there, so it has saved nothing up
	accrued    proto.Time
	typical    time.Duration // the run time of recent tasks
	decisions  uint64
	contenders []contender // for the next decision
}

// New is for a worker with so many slots and resources.
func New(slots int, resources job.Resources) Tenants {
	return Tenants{slots: slots, resources: resources}
}

// Active reports whether Activate has been called.
func (t *Tenants) Active() bool { return t.accounts != nil }

// Activate begins the counting. The slots and resources that are taken already are the default tenant's.
func (t *Tenants) Activate(running, claimed int, taken job.Resources) {
	t.accounts = map[string]*account{"": {weight: 1, slots: running + claimed, claimed: claimed, resources: taken}}
}

// open is the account of a kind's tenant, which it makes if there is none.
func (t *Tenants) open(kind *proto.Kind) *account {
	tenant := kind.TenantName()
	a := t.accounts[tenant]
	if a == nil {
		a = &account{tenant: tenant, weight: 1}
		t.accounts[tenant] = a
	}
	return a
}

// SetWeight gives a kind's tenant the weight that the kind carries. The accounts must be active.
func (t *Tenants) SetWeight(kind *proto.Kind) {
	weight := 1.0
	if kind != nil && kind.Weight > 0 {
		weight = kind.Weight
	}
	t.open(kind).weight = weight
}

// Crowded reports whether it is time for DropIdle.
func (t *Tenants) Crowded() bool { return len(t.accounts) > 2*t.survivors+minAccounts }

// DropIdle forgets the tenants that neither hold a slot nor wait for one.
func (t *Tenants) DropIdle(waiting map[string]bool) {
	maps.DeleteFunc(t.accounts, func(tenant string, a *account) bool { return a.slots == 0 && !waiting[tenant] })
	t.survivors = len(t.accounts)
}

// AddRunning counts tasks that start or, if they are negative, have stopped.
func (t *Tenants) AddRunning(kind *proto.Kind, tasks int) {
	if t.Active() {
		t.add(kind, tasks, 0)
	}
}

// AddClaimed counts tasks that room is held for or, if they are negative, is held for no longer.
func (t *Tenants) AddClaimed(kind *proto.Kind, tasks int) {
	if t.Active() {
		t.add(kind, tasks, tasks)
	}
}

func (t *Tenants) add(kind *proto.Kind, tasks, claimed int) {
	a := t.open(kind)
	a.slots += tasks * kind.Width()
	a.claimed += claimed * kind.Width()
	a.resources = a.resources.Plus(kind.Amounts(), tasks)
}

// NoteRunTime learns how long tasks take.
func (t *Tenants) NoteRunTime(kind *proto.Kind, ran time.Duration) {
	if t.Active() {
		t.learn(kind, ran)
	}
}

func (t *Tenants) learn(kind *proto.Kind, ran time.Duration) {
	a := t.open(kind)
	a.typical = proto.Smooth(cmp.Or(a.typical, ran), ran)
	t.typical = proto.Smooth(cmp.Or(t.typical, ran), ran)
}

// Accrue brings each tenant's service up to now. From here on it grows by what the tenant holds now.
func (t *Tenants) Accrue(now proto.Time) {
	if t.Active() {
		t.accrue(now)
	}
}

func (t *Tenants) accrue(now proto.Time) {
	for _, a := range t.accounts {
		a.service += a.rate * (now - t.accrued).Seconds()
		if a.slots > 0 || a.rate > 0 {
			a.lastHeld = now
		}
		// Claimed slots do not count: they do no work, and a tenant with shorter tasks has more of them.
		a.rate = t.share(a) * float64(a.slots-a.claimed) / float64(max(1, a.slots)) / a.weight
	}
	t.accrued = now
}

func (t *Tenants) share(a *account) float64 {
	return proto.DominantShare(a.slots, t.slots, a.resources, t.resources)
}

// Audit compares the accounts with the slots that each tenant was found to hold.
func (t *Tenants) Audit(slots map[string]int) error {
	for _, a := range t.accounts {
		if a.slots != slots[a.tenant] || a.slots == 0 && len(a.resources) > 0 {
			return fmt.Errorf("it miscounts the tenant %q", a.tenant)
		}
	}
	return nil
}
