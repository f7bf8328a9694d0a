// Package tenant is what one scheduler knows of the tenants: what each holds, how much more its cap allows,
// and the weight that workers should give it.
package tenant

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// Tenant is one of those between whom the cluster is shared.
type Tenant struct {
	Name string // empty for the default

	opportunistic bool // it stands for another's opportunistic jobs, and so has no share to be held to

	settings  proto.TenantSettings
	users     int // jobs, backlogs and stopping attempts
	jobs      int
	ready     int // tasks
	slots     int
	resources job.Resources
	wants     int // slots that its ready tasks could use, as of the last review
	leased    leased
	misstated int // running tasks that were said to be short, and have turned long

	limit         float64 // this scheduler's part of the cap
	runsElsewhere bool    // it has a cap, and holds slots at another scheduler
	freed         bool    // it has a cap, and there may be room under it that no task has been offered

	reviewed       bool    // the Balancer holds it to its share across the cluster
	weight         float64 // the one that workers are told
	boost          float64 // the logarithm of that over its setting
	turnover       int64   // in whole nanohertz, so that the sum does not depend on the order of a map
	contendedUntil proto.Time

	surcharge, overstaying int // slots, as of the last review
	distrustedUntil        proto.Time

	inCrowd  int           // its groups that wait there
	lastTurn time.Duration // that it has booked there
}

// Misstated is how many of its running tasks were said to be short, and have turned long.
func (t *Tenant) Misstated() int { return t.misstated }

// CountMisstated counts one in, or with -1 out.
func (t *Tenant) CountMisstated(by int) { t.misstated += by }

func (t *Tenant) configure(settings proto.TenantSettings) {
	t.settings, t.weight, t.limit = settings, settings.Weight, settings.Cap
}

// Weight is what workers should divide themselves by.
func (t *Tenant) Weight() float64 { return t.weight }

// Cap is the greatest fraction of any resource that it may hold, or zero for no limit.
func (t *Tenant) Cap() float64 { return t.settings.Cap }

// Use counts a user in, or with -1 out. [Registry.Sweep] drops a tenant that has none.
func (t *Tenant) Use(by int) { t.users += by }

// Ready is how many of its tasks may be granted now.
func (t *Tenant) Ready() int { return t.ready }

// CountReady changes that number.
func (t *Tenant) CountReady(by int) { t.ready += by }

// Hold counts some tasks as taking slots or, if they are negative, as giving them back.
func (t *Tenant) Hold(kind *proto.Kind, tasks int) {
	t.slots += tasks * kind.Width()
	t.resources = t.resources.Plus(kind.Amounts(), tasks)
	t.freed = t.freed || tasks < 0 && t.settings.Cap > 0
}

// HoldWaiting is Hold for tasks that wait for a job, which could otherwise never start under the cap.
func (t *Tenant) HoldWaiting(kind *proto.Kind, tasks int) {
	t.resources = t.resources.Plus(kind.Amounts().With(job.CPU, 0), tasks)
	t.freed = t.freed || tasks < 0 && t.settings.Cap > 0
}

// Freed reports whether room may have opened under its cap.
func (t *Tenant) Freed() bool { return t.freed }

// SetFreed notes that room may have opened, or that its tasks have been offered that room.
func (t *Tenant) SetFreed(freed bool) { t.freed = freed }

// AvoidsCentral reports whether its long jobs do without the central, which knows nothing of shares.
func (t *Tenant) AvoidsCentral() bool {
	return t.settings.Cap > 0 || t.contendedUntil > 0 || !t.reviewed && !t.opportunistic
}

// Allowance is how many more tasks of a kind its cap lets start. It leaves room for one task of the kind
// that is kept, if there is one. A task that is larger than the cap may run alone.
func (t *Tenant) Allowance(f *fleet.Fleet, kind, kept *proto.Kind) int {
	if t.settings.Cap == 0 {
		return job.MaxTasks
	}
	slots, resources := t.slots, t.resources
	if kept != nil {
		slots, resources = slots+kept.Width(), resources.Plus(kept.Resources, 1)
	}
	fitting := func(all, used, each int64) int { return int((int64(t.limit*float64(all)+1e-6) - used) / each) }
	tasks := fitting(int64(f.Slots()), int64(slots), int64(kind.Width()))
	for _, a := range kind.Amounts() {
		tasks = min(tasks, fitting(f.Resources().Of(a.Name), resources.Of(a.Name), a.Count))
	}
	// With no slot in use, whatever is held belongs to tasks that wait for a job, perhaps for this very task.
	needsOnlySlots := len(kind.Amounts().With(job.CPU, 0)) == 0
	if slots == 0 && (t.limit > 0 && len(resources) == 0 || needsOnlySlots && (t.limit > 0 || !t.runsElsewhere)) {
		return max(1, tasks)
	}
	return max(0, tasks)
}

// Counts is what the tenant keeps count of, for tests to count afresh.
func (t *Tenant) Counts() (users, ready, slots int, resources job.Resources) {
	return t.users, t.ready, t.slots, t.resources
}
