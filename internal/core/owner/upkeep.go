package owner

import (
	"github.com/harrier-sched/harrier/internal/core/backlog"
	"github.com/harrier-sched/harrier/internal/core/central"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/tenant"
)

// upkeep ends each event, and does what falls due.
type upkeep struct {
	fleet     *fleet.Fleet
	backlogs  *backlog.Set
	balancer  *tenant.Balancer
	jobs      *roster
	queuer    *queuer
	grouper   *grouper
	siting    *siting
	judge     *judge
	outcomes  *outcomes
	holds     *holds
	recheck   *recheck
	stays     *stays
	sizing    *sizing
	forecasts *forecasts
	leasing   *leasing
	policy    *policy
}

// endEvent sees to every job that the event has touched. That may touch others.
func (u *upkeep) endEvent(now proto.Time, out *Outbox) {
	u.stays.age(now, out)
	u.recheck.followLowest(now, u.fleet.Lowest())
	if u.recheck.at <= now {
		u.recheck.run(now, out)
	}
	for i := 0; i < len(u.jobs.touched) || u.leasing.reviewAt <= now; {
		if i == len(u.jobs.touched) {
			u.leasing.review(now, out)
			continue
		}
		u.tend(now, u.jobs.touched[i], out)
		i++
	}
	u.jobs.endEvent(out)
	u.policy.endEvent(now, out)
	u.backlogs.Tidy(now)
}

// tend seeks slots for a job's tasks that have none in prospect, and then retires the job or sets its alarm.
func (u *upkeep) tend(now proto.Time, j *Job, out *Outbox) {
	if j.fence != nil {
		u.tendFence(now, j)
	}
	if j.lease != nil {
		u.leasing.tend(now, j, out)
	}
	over := j.over()
	u.stays.review(now, j, out)
	u.sizing.review(now, j)
	u.siting.renewWait(now, j, out)
	if over {
		j.groups.attendToAll()
	}
	u.policy.seek(now, j, out)
	for j.tasks.Race() != nil && !over && u.tendRace(now, j, out) {
		u.policy.seek(now, j, out)
	}
	u.jobs.untouch(j)
	if t := j.held.tenant; t.Freed() {
		u.queuer.wakeCapped()
		t.SetFreed(false)
	}
	u.policy.profile(now, j)
	if over {
		u.jobs.retire(j, out)
		u.policy.end(j)
		u.sizing.spreadNews(now)
		u.forecasts.learn(now, j)
		return
	}
	if j.products != nil {
		j.products.FreeUnused(&out.Mail)
	}
	if j.groups.attendsToAll() {
		u.forecasts.note(now, j)
	}
	u.jobs.countHeld(j, j.tasks.Held())
	u.setAlarm(now, j)
}

func (u *upkeep) tendFence(now proto.Time, j *Job) {
	j.fence.dropGone()
	if j.fence.fallsAt() <= now {
		j.fence = nil
		j.groups.attendToAll()
		u.queuer.requeue(j)
	}
}

func (u *upkeep) setAlarm(now proto.Time, j *Job) {
	at := min(j.deadline(), j.fence.fallsAt(), u.siting.alarmAt(j), u.policy.urgentAt(j), u.policy.reviseAt(j))
	if l := j.lease; l != nil {
		at = min(at, l.expiresAt, l.recallAt)
	}
	if j.footprint != nil {
		at = min(at, j.footprint.checkAt)
	}
	if race := j.tasks.Race(); race != nil {
		at = min(at, race.NextStraggler(u.fleet.RoundTrip()))
	}
	if j.tasks.Rests() {
		at = min(at, j.restEnds())
	}
	if j.Counts.Pending > 0 {
		at = min(at, j.affinity.aside.reconsiderAt())
	}
	u.jobs.setAlarm(j, min(at, j.groups.endEvent(now)))
}

func (u *upkeep) onAlarm(now proto.Time, j *Job, out *Outbox) {
	j.groups.startPassIfDue(now)
	if j.deadline() <= now {
		u.outcomes.stop(now, j, pastDeadline, true, out)
	}
	if j.tasks.Rests() {
		u.holds.onAlarm(now, j, out)
	}
	if j.lease != nil && j.lease.expiresAt <= now {
		u.outcomes.stop(now, j, cancelled, true, out)
		u.leasing.end(j, "it was not renewed within its ttl of "+j.Spec.Lease.TTL.String(), out)
	}
	if j.affinity.aside.reconsiderAt() <= now {
		u.judge.reconsider(now, j, out)
	}
	if j.footprint != nil {
		u.sizing.onAlarm(now, j)
	}
	u.policy.revise(now, j)
	u.siting.onAlarm(now, j, out)
	if j.tasks.Race() != nil {
		u.speculate(now, j, out)
	}
	if u.policy.urgentAt(j) <= now {
		j.urgent = true
		j.groups.attendToAll()
		for _, g := range j.groups.all {
			g.cover.drop() // its reservations have the old rank
		}
	}
	u.queuer.changed(j)
	for _, g := range j.groups.attended() {
		u.policy.onAlarm(now, g, out)
	}
}

// reviewShares gossips what the tenants hold, and acts on what all owners have said.
func (u *upkeep) reviewShares(now proto.Time, out *Outbox) {
	switched, changed := u.balancer.Review(now, u.jobs.passInterval(), u.jobs.running)
	out.UsageChanged = out.UsageChanged || changed
	if len(switched) > 0 {
		u.queuer.seekAgain(func(g *group) bool { return switched[g.job.held.tenant] && g.Lane() == proto.LongLane })
	}
	u.queuer.wakeCapped()
}

// keptIdle is about how many pools, queues and tenants are kept in case their need comes again.
const keptIdle = 128

// sweeper drops what no job or demand uses, once there is much of it.
type sweeper struct {
	fleet    *fleet.Fleet
	tenants  *tenant.Registry
	backlogs *backlog.Set
	central  *central.Central
	jobs     *roster
	sweepAt  int
}

// sweepIfDue runs before an event looks anything up.
func (s *sweeper) sweepIfDue() {
	kept := func() int { return s.fleet.Pools() + s.backlogs.Queues() + s.tenants.Len() }
	mostUsed := 3*len(s.jobs.groups) + s.central.Demands() + len(s.backlogs.Open())
	if kept() < min(s.sweepAt, 2*mostUsed)+keptIdle {
		return
	}
	s.backlogs.Sweep()
	s.tenants.Sweep()
	s.fleet.Sweep()
	s.sweepAt = kept() * 3 / 2
}
