package owner

import (
	"errors"
	"maps"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/backlog"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
	"github.com/harrier-sched/harrier/internal/core/tenant"
	"github.com/harrier-sched/harrier/internal/job"
)

// This file counts afresh, after every event, what the cores keep count of.

func checkWorker(n *node) {
	err := n.worker.Audit()
	must(err == nil, "%s: %v", n.info.Name, err)
	deferred := false // a task that waits for a restarted one to stop has its slot, but has not started
	for _, e := range n.slots {
		deferred = deferred || e.killed && e.attempt.Yield == proto.RestartYield
	}
	held, _ := n.worker.Holding()
	checkBookings(n)
	must(n.worker.Running() == held+int(n.uses(job.Slots)) || deferred, "%s miscounts its running tasks", n.info.Name)
}

type recount struct {
	s        *Scheduler
	groups   []*backlog.Group
	short    map[*fleet.Worker]int
	users    map[*tenant.Tenant]int
	slots    map[*tenant.Tenant]int
	gpus     map[*tenant.Tenant]int64
	ready    map[*tenant.Tenant]int
	stopping map[*Job][]*fleet.Worker
}

func checkScheduler(s *Scheduler) {
	c := recount{
		s: s, short: map[*fleet.Worker]int{}, stopping: map[*Job][]*fleet.Worker{},
		users: map[*tenant.Tenant]int{}, slots: map[*tenant.Tenant]int{}, gpus: map[*tenant.Tenant]int64{}, ready: map[*tenant.Tenant]int{},
	}
	for v, attempts := range s.jobs.stopping {
		c.mustAwait(v)
		for id, p := range attempts {
			c.users[p.job.held.tenant]++
			c.hold(p.job, id.Index, job.NoPause)
			c.stopping[p.job] = append(c.stopping[p.job], v)
		}
	}
	for _, j := range s.jobs.byID {
		if j.lease != nil {
			c.lease(j)
		} else {
			c.job(j)
		}
	}
	must(len(c.groups) == len(s.jobs.groups), "%d groups are kept for jobs that have %d", len(s.jobs.groups), len(c.groups))
	pools := map[*fleet.Pool]int{}
	err := errors.Join(s.backlogs.Audit(c.groups, pools, c.users), s.central.own.Audit(pools), s.fleet.Audit(pools))
	must(err == nil, "%v", err)
	tenants := s.admission.tenants
	delete(c.users, tenants.Crowd())
	for t := range tenants.All() {
		users, ready, slots, resources := t.Counts()
		must(users == c.users[t] && slots == c.slots[t] && resources.Of("gpu") == c.gpus[t] && ready == c.ready[t], "the tenant %q is miscounted", t.Name)
		delete(c.users, t)
	}
	must(len(c.users) == 0, "a tenant was swept while it was in use")
	for _, v := range s.fleet.Workers() {
		must(v.ShortAttempts() == c.short[v], "%s is thought to have %d attempts, and has %d", v.Info.Name, v.ShortAttempts(), c.short[v])
	}
}

func (c *recount) mustAwait(v *fleet.Worker) {
	must(!v.Gone() || c.s.presence.absent[v.ID].worker == v, "an attempt is on %s, which has gone", v.Info.Name)
}

func (c *recount) hold(j *Job, index int, pause job.Pause) {
	plan := j.Tag.(*trackedJob).tasks[index]
	if pause != job.Awaiting {
		c.slots[j.held.tenant] += plan.slots()
	}
	c.gpus[j.held.tenant] += plan.size["gpu"]
}

func (c *recount) job(j *Job) {
	plans, byState, sites := j.Tag.(*trackedJob).tasks, map[task.State]int{}, map[string]int{}
	site := func(v *fleet.Worker) {
		if value, _ := labelOf(v.Info, j.Spec.Spread.Label); j.spreads() {
			sites[value]++
		}
	}
	extras := 0
	for index, lead := range j.tasks.Attempts() {
		byState[lead.State()]++
		unmet := slices.ContainsFunc(plans[index].parents, func(parent int) bool { return plans[parent].state != job.Succeeded })
		must(lead.State() == task.Ended || unmet == (lead.State() == task.Blocked), "j%d/%d is %v before its parent has succeeded, or after", j.ID, index, lead.State())
		granted := []*task.Attempt{&lead}
		for _, extra := range j.tasks.Race().Extras(index) {
			if extra.State() == task.Idle {
				continue
			}
			clashes := func(a *task.Attempt) bool {
				return a.Worker() != nil && extra.Worker() != nil && (a.Worker().ID == extra.Worker().ID || a.Number() == extra.Number())
			}
			must(lead.State() == task.Granted && !slices.ContainsFunc(granted, clashes),
				"j%d/%d has an extra attempt without a first, on the same worker as another, or under the same number", j.ID, index)
			granted = append(granted, extra)
			if extra.State() == task.Granted {
				extras++
			}
		}
		must(len(granted) <= max(2, j.Spec.Replicas), "j%d/%d has %d attempts at once", j.ID, index, len(granted))
		for _, a := range slices.DeleteFunc(granted, func(a *task.Attempt) bool { return a.State() != task.Granted }) {
			c.mustAwait(a.Worker())
			site(a.Worker())
			if !a.Terms().Long() && !a.Terms().Ahead {
				c.short[a.Worker()]++
			}
			if !a.Terms().Ahead {
				c.hold(j, index, a.Terms().Pause)
			}
		}
	}
	must(extras == j.tasks.Race().Running(), "j%d miscounts its extra attempts", j.ID)
	c.users[j.held.tenant]++
	inLines, firsts, ready := 0, 0, 0
	for _, g := range j.groups.all {
		c.groups = append(c.groups, &g.Group)
		inLines, ready = inLines+g.line.Len(), ready+g.ready
		if !g.seconds {
			firsts += g.line.Len()
		}
		must(g.ready <= g.line.Len(), "g%d has more tasks ready than it has", g.ID)
	}
	c.ready[j.held.tenant] += ready
	must(j.tasks.Waiting() == inLines && firsts == byState[task.Waiting] && j.groups.ready == ready, "j%d miscounts what waits", j.ID)
	n := j.Counts
	must(byState[task.Idle] == 0 && n.Running == byState[task.Granted] && n.Pending == byState[task.Waiting]+byState[task.Blocked]+byState[task.Resting] &&
		n.Total == len(j.tasks.Attempts()) && n.Succeeded+n.Cancelled+n.Skipped+n.Failures() == byState[task.Ended], "j%d miscounts its tasks: %+v", j.ID, n)
	must(j.Resting() == byState[task.Resting] || j.tasks.Held() && byState[task.Waiting]+n.Running == 0, "j%d miscounts what rests", j.ID)
	must(j.Spec.MaxRunning == 0 || n.Running <= j.Spec.MaxRunning, "j%d runs %d tasks, over its limit", j.ID, n.Running)
	for _, v := range c.stopping[j] {
		site(v)
	}
	must(j.held.stopping == len(c.stopping[j]), "j%d miscounts the attempts that are stopping", j.ID)
	must(maps.Equal(sites, j.held.bySite), "j%d miscounts where it runs", j.ID)
}

// checkNothingKept is for a scheduler whose jobs have all ended.
func checkNothingKept(s *Scheduler) {
	s.sweeper.sweepAt = -keptIdle
	s.sweeper.sweepIfDue()
	must(s.backlogs.Queues()+s.fleet.Pools() == 0 && s.admission.tenants.Len() == 1, "queues, pools or tenants are kept")
	users := map[*tenant.Tenant]int{}
	must(s.backlogs.Audit(nil, nil, users) == nil && len(users) == 1 && users[s.admission.tenants.Default()] == 1, "backlogs are kept")
	must(len(s.jobs.stopping)+len(s.policies.pooled.withholding.byWorker) == 0, "workers are thought to stop or withhold")
	must(len(s.policies.learning.alike.jobs) == 0, "jobs are thought to await their like")
	must(s.AllHeld(), "jobs are thought to be held")
	must(len(s.leasing.all) == 0, "leases are kept")
	must(len(s.Usage().Tenants) == 0, "usage is still gossiped")
}
