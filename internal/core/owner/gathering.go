package owner

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/backoff"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/tenant"
	"github.com/harrier-sched/harrier/internal/job"
)

// reachPauses is for how long a lease lets others by, after it has found that the slots which it needs may never come free.
var reachPauses = backoff.Doubling{First: 250 * time.Millisecond, Longest: 2 * time.Second}

// waitPatience is for how long a lease waits for the slots of tasks that wait for a job. That job may need the lease's own slots,
// so the lease must let go in the end. But were it to do so at once, a stream of such tasks would starve it.
var waitPatience = backoff.Doubling{First: time.Second, Longest: time.Minute}

// gatherer decides which leases may gather, and asks workers for their slots. A lease asks the workers that seem free first, and
// twice as many each time that those have too little. The workers keep leases from deadlocking, so no central is needed.
type gatherer struct {
	fleet    *fleet.Fleet
	rng      *rand.Rand
	balancer *tenant.Balancer
	epoch    int64
}

// line is the leases that want the same slots for the same tenant, and at the same depth. Only the first gathers.
type line struct {
	pool   *fleet.Pool
	tenant *tenant.Tenant
	depth  int
}

// review lets a lease that has not been granted gather, or has it stand back. Lines has the first of each, so far.
// It reports whether only an event could help it.
func (g *gatherer) review(now proto.Time, j *Job, all []*Job, lines map[line]*Job, out *Outbox) (hopeless bool) {
	l, own := j.lease, line{j.leasePool(), j.held.tenant, j.Spec.Depth}
	standBack := func(asking bool, reason, message string) {
		j.letGo(queued, out)
		j.setAsking(asking)
		l.reason, l.message = reason, message
	}
	if l.phase != queued && l.underCap != j.held.tenant.Cap() {
		j.letGo(queued, out)
	}
	if problem := g.tooFew(j); problem != "" {
		standBack(false, job.WaitNoWorker, problem)
		return true
	}
	switch {
	case !j.mayGather():
		l.dormant = true
		standBack(false, job.WaitPaused, "the job is being handed over, its results are unread, or its last attempt has yet to stop")
		return true
	case now < l.retryAt:
	case lines[own] != nil:
		standBack(lines[own].lease.reason != job.WaitTenantCap, job.WaitLease, "an earlier gang or lease wants the same slots")
	case l.phase == queued && !g.admit(j, all):
		if l.reason != job.WaitTenantCap && j.Spec.Lease.Gang || l.message == atCapNow {
			lines[own] = j // its wait will end, and smaller ones must not prolong it
		}
	default:
		lines[own] = j
		g.gather(now, j, out)
	}
	return false
}

const atCapNow = "its tenant's other work leaves too little room under the tenant's cap"

// admit books a lease against its tenant, or says why not.
func (g *gatherer) admit(j *Job, all []*Job) bool {
	l, t := j.lease, j.held.tenant
	verdict, ceiling := g.balancer.Admits(t, j.leaseKind(), l.size, j.Spec.Lease.Gang)
	if verdict != tenant.Admitted && isDeepest(j, all) && t.Allowance(g.fleet, j.leaseKind(), nil) >= l.size {
		verdict, ceiling = tenant.Admitted, math.Inf(1)
	}
	j.setAsking(false)
	switch l.reason = job.WaitTenantCap; verdict {
	case tenant.BeyondCap:
		l.message = beyondCap(t)
	case tenant.AtCap:
		l.message = fmt.Sprintf("with its tenant's leases it is over the tenant's cap of %g of the cluster", t.Cap())
	case tenant.AtCapNow:
		l.message = atCapNow
	case tenant.BeyondShare:
		l.reason, l.message = job.WaitLease, "other work waits, and with it the tenant's gangs and leases would have more than their share"
	default:
		l.phase, l.ceiling, l.underCap, l.message = booked, ceiling, t.Cap(), atCapNow
		j.book(l.size)
	}
	return verdict == tenant.Admitted
}

// isDeepest reports whether a lease is nested below all that its tenant has booked. Those may be waiting for it, so it must not wait for them.
func isDeepest(j *Job, all []*Job) bool {
	return j.Spec.Depth > 0 && !slices.ContainsFunc(all, func(other *Job) bool {
		return other.held.tenant == j.held.tenant && other.lease.booking > 0 && other.Spec.Depth >= j.Spec.Depth
	})
}

func beyondCap(t *tenant.Tenant) string {
	return fmt.Sprintf("it is larger than its tenant's cap of %g of the cluster", t.Cap())
}

// tooFew says why the workers could not hold a lease even if they were empty, or nothing.
func (g *gatherer) tooFew(j *Job) string {
	places := g.capacity(j.leasePool(), &j.Spec, j.lease.size, true)
	if places >= j.lease.size {
		return ""
	}
	return describeTooFew(&j.Spec, j.lease.size, places)
}

func describeTooFew(spec *job.Spec, size, places int) string {
	var how string
	if spec.Spread.Label != "" {
		how += fmt.Sprintf(", one at each value of %.100q", spec.Spread.Label)
	}
	if spec.Together.Label != "" {
		how += fmt.Sprintf(", all at one value of %.100q", spec.Together.Label)
	}
	return fmt.Sprintf("it needs %d places at once%s, and the workers that suit it have %d", size, how, places)
}

// capacity is how many of a lease's slots the workers of a pool could hold, if that is less than its size.
func (g *gatherer) capacity(pool *fleet.Pool, spec *job.Spec, size int, withReserve bool) int {
	switch {
	case spec.Spread.Label != "" || spec.Together.Label != "":
	case withReserve:
		return pool.Places()
	default:
		return pool.General()
	}
	_, places := choose(spec, size, slices.Collect(g.fleet.Members(pool)), func(v *fleet.Worker) int { return placesIn(pool, v, withReserve) })
	return places
}

func placesIn(pool *fleet.Pool, v *fleet.Worker, withReserve bool) int {
	if withReserve {
		return pool.PlacesIn(v, v.Slots)
	}
	return pool.PlacesIn(v, v.General())
}

// choose takes so many places from the first workers that have some, as far as the job's spread and together allow. It gives the
// worker of each place, or else none and the most that it could find.
func choose(spec *job.Spec, size int, workers []*fleet.Worker, has func(*fleet.Worker) int) (chosen []*fleet.Worker, most int) {
	bySite, spreadOver := map[string][]*fleet.Worker{}, map[[2]string]bool{}
	for _, v := range workers {
		site, _ := v.Info.Label(spec.Together.Label)
		places := min(has(v), size-len(bySite[site]))
		if spec.Spread.Label != "" && places > 0 {
			value, _ := v.Info.Label(spec.Spread.Label)
			if places = 1; spreadOver[[2]string{site, value}] {
				continue
			}
			spreadOver[[2]string{site, value}] = true
		}
		for range places {
			bySite[site] = append(bySite[site], v)
		}
		if most = max(most, len(bySite[site])); most == size {
			return bySite[site], most
		}
	}
	return nil, most
}

// gather is for the first lease of its line.
func (g *gatherer) gather(now proto.Time, j *Job, out *Outbox) {
	l := j.lease
	if l.phase == booked && !g.balancer.Within(j.held.tenant, l.ceiling) {
		return
	}
	// The task that waits for a nested lease may itself be in the reserve.
	borrows := j.Spec.Depth > 0 || g.capacity(j.leasePool(), &j.Spec, l.size, false) < l.size
	l.stakes.drop(j.ID, func(s *stake) bool { return s.worker.Gone() || s.worker.Draining() || borrows != l.borrows }, out)
	l.phase, l.since, l.borrows, l.reason = gathering, cmp.Or(l.since, g.epoch+int64(now)+1), borrows, job.WaitLease
	if !slices.ContainsFunc(l.stakes.all, func(s *stake) bool { return !s.answered && !s.worker.Overdue() }) {
		g.widen(now, j, out)
	}
}

// widen asks further workers. If there are none and the lease is out of reach, it has it stand back for a while.
func (g *gatherer) widen(now proto.Time, j *Job, out *Outbox) {
	l, pool := j.lease, j.leasePool()
	var unasked []*fleet.Worker
	for v := range g.fleet.Members(pool) {
		if v.Usable() && l.stakes.byWorker[v.ID] == nil && placesIn(pool, v, l.borrows) > 0 {
			unasked = append(unasked, v)
		}
	}
	if len(unasked) == 0 {
		g.checkReach(now, j, out)
		return
	}
	seemsFree := func(v *fleet.Worker) int {
		return max(0, min(g.wantFrom(j, v), placesIn(pool, v, l.borrows)-pool.UnderLong(v)-v.ShortAttempts()))
	}
	g.rng.Shuffle(len(unasked), func(a, b int) { unasked[a], unasked[b] = unasked[b], unasked[a] })
	slices.SortStableFunc(unasked, func(a, b *fleet.Worker) int { return seemsFree(b) - seemsFree(a) })
	least, lacking := len(l.stakes.all), l.size-l.stakes.has
	for i := 0; i < len(unasked) && (i < least || i == 0 || lacking > 0); i++ {
		lacking -= max(1, seemsFree(unasked[i]))
		g.ask(j, l.stakes.add(unasked[i]), 0, out)
	}
}

func (g *gatherer) wantFrom(j *Job, v *fleet.Worker) int {
	if j.spreads() {
		return 1
	}
	return min(j.lease.size, j.leasePool().PlacesIn(v, v.Slots))
}

func (g *gatherer) ask(j *Job, s *stake, keep int, out *Outbox) {
	l := j.lease
	l.stakes.ask(s, &proto.Hold{Job: j.ID, Want: g.wantFrom(j, s.worker), Keep: keep, Terms: proto.HoldTerms{
		Kind: j.groups.all[0].Own().Describe(), Priority: proto.PriorityOf(&j.Spec), Since: l.since, Size: l.size,
		Yield: leaseYield(&j.Spec), Borrows: l.borrows, Open: !j.Spec.Lease.Gang, Depth: j.Spec.Depth, Rank: leaseRank(&j.Spec),
	}}, out)
}

// leaseRank orders the leases of all tenants, so a tenant's token must not be able to raise it.
func leaseRank(spec *job.Spec) int {
	if spec.Audit.Confined() {
		return proto.AcrossTenants(proto.PriorityOf(spec))
	}
	return proto.PriorityOf(spec)
}

func leaseYield(spec *job.Spec) proto.Yield {
	if spec.Yield == job.YieldNever {
		return proto.NoYield
	}
	return proto.ShareYield
}

// fromStakes chooses among the workers that have been asked.
func (j *Job) fromStakes(has func(*stake) int) ([]*fleet.Worker, int) {
	l := j.lease
	var workers []*fleet.Worker
	for _, s := range l.stakes.all {
		if s.worker.Usable() {
			workers = append(workers, s.worker)
		}
	}
	return choose(&j.Spec, l.size, workers, func(v *fleet.Worker) int { return has(l.stakes.byWorker[v.ID]) })
}

// checkReach is called once every worker has been asked.
func (g *gatherer) checkReach(now proto.Time, j *Job, out *Outbox) {
	l := j.lease
	places := func(answer func(*stake) int) int {
		_, most := j.fromStakes(func(s *stake) int {
			if !s.answered {
				return g.wantFrom(j, s.worker)
			}
			return answer(s)
		})
		return most
	}
	reach, sure := places(func(s *stake) int { return s.reach }), places(func(s *stake) int { return s.sure })
	switch {
	case sure >= l.size:
		l.doubtsAt = 0
		return
	case reach < l.size:
	case l.doubtsAt == 0:
		l.patience = waitPatience.After(l.patience)
		l.doubtsAt = now + l.patience
		return
	case now < l.doubtsAt:
		return
	}
	l.doubtsAt = 0
	j.letGo(queued, out)
	j.setAsking(true)
	l.pause = reachPauses.After(l.pause)
	l.retryAt = now + l.pause
	l.message = fmt.Sprintf("it needs %d places at once, and only %d will come free by themselves; the others are held by leases, "+
		"by actors or by tasks that wait for a job, or are on workers that are leaving or silent", l.size, sure)
	if l.size == 1 {
		l.message = "every slot that suits it is held by a lease, an actor or a task that waits for a job, or is on a worker that is leaving or silent"
	}
}

// onHeld takes a worker's answer. It gives the worker of each slot, once the lease has enough.
func (g *gatherer) onHeld(now proto.Time, j *Job, s *stake, m *proto.Held, out *Outbox) []*fleet.Worker {
	l := j.lease
	if m.Has > m.Allotted { // an earlier lease needs them
		g.ask(j, s, m.Allotted, out)
		return nil
	}
	wasOpen, shrank := !s.answered, m.Reach < s.reach
	l.stakes.note(s, true, m.Has)
	s.reach, s.sure = m.Reach, m.Sure
	if chosen := j.enough(); chosen != nil {
		return chosen
	}
	if l.stakes.unanswered == 0 && (wasOpen || shrank) {
		g.widen(now, j, out)
	}
	return nil
}

// enough gives the worker of each slot, if a lease that gathers has them all.
func (j *Job) enough() []*fleet.Worker {
	if l := j.lease; l.phase != gathering || l.stakes.has < l.size || !j.mayGather() {
		return nil
	}
	chosen, _ := j.fromStakes(func(s *stake) int { return s.has })
	return chosen
}

func (l *lease) describeWait() string {
	if l.phase == gathering && l.size == 1 {
		return "it takes the next slot that comes free and suits it"
	}
	if l.phase == gathering {
		return fmt.Sprintf("it holds %d of the %d places that it needs at once, and takes others as they come free", min(l.stakes.has, l.size-1), l.size)
	}
	return l.message
}
