package owner

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
	"github.com/harrier-sched/harrier/internal/core/tenant"
	"github.com/harrier-sched/harrier/internal/job"
)

// leaseReviewInterval is how often leases are looked at for what no event tells: caps, shares and their own pauses.
const leaseReviewInterval = 250 * time.Millisecond

// tenure is what gangs and open leases do differently, once they have their slots.
type tenure interface {
	// begin follows the grant, and tend ends each event that has touched the job.
	begin(now proto.Time, j *Job, out *Outbox)
	tend(now proto.Time, j *Job, out *Outbox)
	onOutcome(now proto.Time, j *Job, a *task.Attempt, outcome *proto.Outcome, out *Outbox)
	// onLost takes an attempt that will have no outcome, and onSlotLost a slot that its worker no longer has.
	onLost(now proto.Time, j *Job, a *task.Attempt, why string, out *Outbox)
	onSlotLost(now proto.Time, j *Job, number int, why string, out *Outbox)
}

// leasing takes the jobs that have leases from their submission to their grant, and follows their workers.
type leasing struct {
	fleet    *fleet.Fleet
	tenants  *tenant.Registry
	balancer *tenant.Balancer
	jobs     *roster
	gatherer gatherer
	gangs    gangs
	open     openLeases

	all      []*Job // whose leases are not over, by priority and then by arrival
	reviewAt proto.Time
}

func newLeasing(f *fleet.Fleet, tenants *tenant.Registry, balancer *tenant.Balancer, jobs *roster, rng *rand.Rand, epoch int64) *leasing {
	ls := &leasing{fleet: f, tenants: tenants, balancer: balancer, jobs: jobs, reviewAt: proto.Never}
	ls.gatherer, ls.gangs = gatherer{fleet: f, rng: rng, balancer: balancer, epoch: epoch}, gangs{fleet: f, jobs: jobs}
	ls.open = openLeases{fleet: f, balancer: balancer, jobs: jobs, freed: ls.noteFreed}
	return ls
}

func (ls *leasing) tenureOf(j *Job) tenure {
	if j.Spec.Lease.Gang {
		return &ls.gangs
	}
	return &ls.open
}

// leaseNeed is what each slot of a lease needs.
func leaseNeed(spec *job.Spec, tasks []job.Task) (_ proto.Need, size int) {
	if spec.Lease.Gang && len(tasks) > 0 {
		return proto.NeedOf(spec, &tasks[0]), len(tasks)
	}
	return proto.NeedOf(spec, &job.Task{Func: spec.Lease.Func}), spec.Lease.Slots
}

// check refuses a lease that the cluster could never grant.
func (ls *leasing) check(sub *Submission) *job.Error {
	spec, noun := &sub.Spec, sub.Spec.Lease.Noun()
	switch {
	case spec.Lease.Gang && (sub.Open || len(sub.Tasks) == 0):
		return job.Errorf(job.Invalid, "job: gang: its tasks start together, so submit them all at once")
	case !spec.Lease.Gang && !sub.Open:
		return job.Errorf(job.Invalid, "job: its tasks belong to the slots of a lease; take a new lease, and run them there")
	}
	if err := spec.CheckLeased(0, sub.Tasks); err != nil || spec.WaitForWorkers {
		return err
	}
	need, size := leaseNeed(spec, sub.Tasks)
	pool, kind := ls.fleet.Pool(hardNeed(spec, need)), need.Kind()
	if ls.fleet.Expects(&pool.Need) && couldGrow(ls.fleet, spec, pool.Need, size) {
		return nil
	}
	if ls.fleet.Expects(&pool.Need) && pool.Workers() == 0 {
		return job.Errorf(job.Unschedulable, "job: %s: it needs %d places at once, and the allocators may not start that many; make it smaller, or raise --max-workers", noun, size)
	}
	if pool.Workers() == 0 {
		return job.Errorf(job.Unschedulable, "job: %s: %s, or set wait_for_workers", noun, whyNoWorker(ls.fleet, pool.Need))
	}
	if places := ls.gatherer.capacity(pool, spec, size, true); places < size {
		return job.Errorf(job.Unschedulable, "job: %s: %s; make it smaller, start more workers, or set wait_for_workers", noun, describeTooFew(spec, size, places))
	}
	owner := ls.tenants.AddJob(spec.Tenant)
	defer owner.RemoveJob()
	if verdict, _ := ls.balancer.Admits(owner, &kind, size, spec.Lease.Gang); verdict == tenant.BeyondCap {
		return job.Errorf(job.Unschedulable, "job: %s: %s; make it smaller, or raise the cap", noun, beyondCap(owner))
	}
	return nil
}

// enter gives a job its lease, which waits.
func (ls *leasing) enter(now proto.Time, j *Job, size int) {
	j.lease = &lease{size: size, version: 1, reason: job.WaitLease, expiresAt: proto.Never, recallAt: proto.Never}
	j.renewLease(now)
	at, _ := slices.BinarySearchFunc(ls.all, j, func(a, b *Job) int {
		return cmp.Or(cmp.Compare(b.Spec.Priority, a.Spec.Priority), cmp.Compare(a.ID, b.ID))
	})
	ls.all = slices.Insert(ls.all, at, j)
	ls.reviewSoon()
}

// restore takes a job from another owner. Only a gang's slots can be told from its tasks, so any other lease ends.
func (ls *leasing) restore(now proto.Time, j *Job, out *Outbox) {
	if j.Spec.Lease.Gang {
		ls.gangs.restore(now, j, out)
		return
	}
	ls.end(j, "its scheduler has stopped", out)
	for index := range j.Counts.Total {
		j.tasks.End(now, index, j.lease.ending(), &out.Mail)
	}
}

func (j *Job) renewLease(now proto.Time) {
	if ttl := j.Spec.Lease.TTL; ttl > 0 && j.lease.phase != over {
		j.lease.expiresAt = now + ttl
	}
}

// reviewSoon has the leases reviewed at the end of this event.
func (ls *leasing) reviewSoon() {
	if len(ls.all) > 0 {
		ls.reviewAt = 0
	}
}

// review lets the first leases gather, and asks for slots back.
func (ls *leasing) review(now proto.Time, out *Outbox) {
	ls.all = slices.DeleteFunc(ls.all, func(j *Job) bool { return j.lease.phase == over })
	ls.reviewAt = proto.Never
	lines, again := map[line]*Job{}, false
	for _, j := range ls.all {
		if j.lease.phase == granted {
			again = again || recallable(j)
			continue
		}
		hopeless := ls.gatherer.review(now, j, ls.all, lines, out)
		again = again || !hopeless
		if chosen := j.enough(); chosen != nil { // a silent worker has spoken again
			ls.grant(now, j, chosen, out)
		}
		if j.held.tenant.Freed() {
			ls.jobs.touch(j)
		}
	}
	ls.open.recall(now, ls.all, out)
	if again {
		ls.reviewAt = min(ls.reviewAt, now+max(leaseReviewInterval, time.Duration(len(ls.all))*passPause))
		ls.balancer.WatchLeases(now)
	}
}

// grant makes the chosen slots the lease's for good, and gives back the others.
func (ls *leasing) grant(now proto.Time, j *Job, chosen []*fleet.Worker, out *Outbox) {
	l := j.lease
	l.phase, l.pause, l.patience, l.doubtsAt, l.slots = granted, 0, 0, 0, nil
	var hosts []string
	for number, v := range chosen {
		s := l.stakes.byWorker[v.ID]
		l.slots, s.slots = append(l.slots, newSlot(v)), append(s.slots, number)
		if j.Spec.Lease.Gang {
			hosts = append(hosts, l.slots[number].host)
		}
	}
	l.stakes.drop(j.ID, func(s *stake) bool { return len(s.slots) == 0 }, out)
	for _, s := range l.stakes.all {
		l.stakes.ask(s, &proto.Hold{Job: j.ID, Slots: slices.Clone(s.slots), Hosts: hosts}, out)
	}
	j.noteGranting(now)
	j.noteLeaseChanged(out)
	ls.tenureOf(j).begin(now, j, out)
	ls.jobs.touch(j)
	ls.reviewSoon()
}

// onHeld takes what a worker holds for a job.
func (ls *leasing) onHeld(now proto.Time, v *fleet.Worker, m *proto.Held, out *Outbox) {
	j := ls.jobs.byID[m.Job]
	var s *stake
	if j != nil && j.lease != nil {
		s = j.lease.stakes.byWorker[v.ID]
	}
	switch {
	case s == nil && m.Version == 0: // the lease gave them up while there was no link
		out.Send(v.ID, &proto.Hold{Job: m.Job})
	case s == nil || s.version != m.Version: // the answer to a later question follows
	case j.lease.phase == granted:
		ls.loseAllBut(now, j, s, m.Slots, cmp.Or(m.Why, "its worker, "+v.Info.Name+", has stopped or has given it up"), out)
	default:
		if chosen := ls.gatherer.onHeld(now, j, s, m, out); chosen != nil {
			ls.grant(now, j, chosen, out)
		} else if j.lease.phase == queued {
			ls.reviewSoon()
		}
	}
}

func (ls *leasing) loseAllBut(now proto.Time, j *Job, s *stake, kept []int, why string, out *Outbox) {
	for _, number := range slices.Clone(s.slots) {
		if j.lease.phase == granted && !slices.Contains(kept, number) {
			ls.tenureOf(j).onSlotLost(now, j, number, why, out)
			ls.jobs.touch(j)
		}
	}
}

// stakesAt calls a function for the granted leases that have slots at a worker.
func (ls *leasing) stakesAt(id proto.NodeID, use func(*Job, *stake)) {
	for _, j := range ls.all {
		if s := j.lease.stakes.byWorker[id]; s != nil && j.lease.phase == granted {
			use(j, s)
		}
	}
}

// onWorkerUp asks a worker over its new link whether it still has its slots.
func (ls *leasing) onWorkerUp(v *fleet.Worker, out *Outbox) {
	ls.stakesAt(v.ID, func(j *Job, s *stake) {
		s.worker = v
		j.lease.stakes.ask(s, &proto.Hold{Job: j.ID, Slots: slices.Clone(s.slots)}, out)
		for _, number := range s.slots {
			j.lease.slots[number].host = hostOf(v.Info.Addr)
		}
		j.lease.due = append(j.lease.due, s.slots...)
		ls.jobs.touch(j)
	})
	ls.reviewSoon()
}

// onWorkerAway forgets what a worker has said while leases gather, and reports whether it has slots of granted ones.
func (ls *leasing) onWorkerAway(v *fleet.Worker, out *Outbox) (hasSlots bool) {
	for _, j := range ls.all {
		if l := j.lease; l.phase == gathering && l.stakes.byWorker[v.ID] != nil {
			l.stakes.drop(j.ID, func(s *stake) bool { return s.worker == v }, out)
		}
	}
	ls.stakesAt(v.ID, func(*Job, *stake) { hasSlots = true })
	ls.reviewSoon()
	return hasSlots
}

// onWorkerLost is for one that has not come back.
func (ls *leasing) onWorkerLost(now proto.Time, v *fleet.Worker, out *Outbox) {
	ls.stakesAt(v.ID, func(j *Job, s *stake) { ls.loseAllBut(now, j, s, nil, lostWith(v), out) })
}

func lostWith(v *fleet.Worker) string { return "its worker, " + v.Info.Name + ", has gone" }

// lose takes an attempt of which its worker has no more to say. One that a worker lacks on its new link never reached it.
func (ls *leasing) lose(now proto.Time, j *Job, a *task.Attempt, out *Outbox) {
	v := a.Worker()
	switch relinked := v.Gone() && ls.fleet.Worker(v.ID) != nil; {
	case relinked && !j.Spec.Lease.Gang && j.lease.phase == granted:
		ls.open.sendAgain(now, j, a, out)
	case v.Gone():
		ls.onLost(now, j, a, lostWith(v), out)
	default:
		ls.onLost(now, j, a, "its worker, "+v.Info.Name+", had to stop it", out)
	}
}

func (ls *leasing) onLost(now proto.Time, j *Job, a *task.Attempt, why string, out *Outbox) {
	out.Mishaps = append(out.Mishaps, Mishap{Attempt: j.tasks.ID(a), Worker: a.Worker().Info.Name, Lost: true})
	ls.tenureOf(j).onLost(now, j, a, why, out)
	ls.jobs.touch(j)
}

// tend ends each event that has touched a job with a lease.
func (ls *leasing) tend(now proto.Time, j *Job, out *Outbox) {
	l := j.lease
	ls.tenureOf(j).tend(now, j, out)
	switch stopped := j.tasks.Stopped(); {
	case l.phase == over:
	case stopped != nil:
		ls.end(j, stopped.Fault.Message, out)
	case j.over():
		ls.end(j, "it was given back", out)
	case l.dormant && j.mayGather():
		l.dormant = false
		ls.reviewSoon()
	}
}

// end gives back all that a lease holds, for good.
func (ls *leasing) end(j *Job, why string, out *Outbox) {
	l := j.lease
	j.letGo(over, out)
	j.setAsking(false)
	l.message, l.expiresAt, l.recallAt, l.taken, l.due = why, proto.Never, proto.Never, nil, nil
	for i := range l.slots {
		s := &l.slots[i]
		if s.outcome != nil {
			out.leaveOver(s.outcome)
		}
		s.state, s.waiting, s.outcome = max(s.state, job.SlotReturned), nil, nil
	}
	j.sealed = j.sealed || j.Spec.Lease.TTL > 0 // it has no link, whose end would do that
	j.noteLeaseChanged(out)
	ls.noteFreed()
}

// noteFreed lets the leases that were out of reach try again at once.
func (ls *leasing) noteFreed() {
	ls.balancer.NoteLeaseFreed()
	for _, j := range ls.all {
		j.lease.retryAt = 0
	}
	ls.reviewSoon()
}

// run sends a task to its slot.
func run(now proto.Time, j *Job, number, index int, v *fleet.Worker, out *Outbox) {
	a := j.tasks.Start(now, index, v)
	t := j.tasks.Task(index)
	given := proto.Assignment{ID: j.tasks.ID(a), Task: *t, Files: filesOf(j, t), Terms: j.commonTerms(proto.LongLane)}
	given.Timeout, given.Yield, given.Priority, given.JobTasks = j.Spec.TimeoutOf(t), leaseYield(&j.Spec), proto.PriorityOf(&j.Spec), j.lease.size
	given.Expected = proto.Scaled(j.Spec.EstimateOf(t), 1/v.Speed())
	j.lease.slots[number].task = given.ID
	out.Send(v.ID, &proto.Run{Slot: number, Task: given})
}

// explainLease says why a lease's tasks wait.
func (j *Job) explainLease(w *job.Waiting) {
	l := j.lease
	if w.Reason, w.Message = job.WaitLease, "earlier tasks of their slots have not ended"; l.phase < granted {
		w.Reason, w.Message = l.reason, l.describeWait()
	}
}
