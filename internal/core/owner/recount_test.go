package owner

import (
	"maps"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// This file counts afresh, after every event, what the cores keep count of.

func checkWorker(n *node) {
	err := n.worker.Audit()
	must(err == nil, "%s: %v", n.info.Name, err)
	must(n.worker.Running() == int(n.uses(job.Slots)), "%s miscounts its running tasks", n.info.Name)
}

type recount struct {
	own      map[*workerView]int
	waiting  map[any]proto.Want // of queues and assorted backlogs
	users    map[any]int        // of queues, backlogs, pools and tenants
	slots    map[*tenant]int
	gpus     map[*tenant]int64
	ready    map[*tenant]int
	stopping map[*Job][]*workerView
}

func checkScheduler(s *Scheduler) {
	c := recount{map[*workerView]int{}, map[any]proto.Want{}, map[any]int{s.plain.tenant: 1}, map[*tenant]int{}, map[*tenant]int64{}, map[*tenant]int{}, map[*Job][]*workerView{}}
	for _, v := range slices.Concat(s.fleet.workers, slices.Collect(maps.Values(s.absent))) {
		for id, a := range v.stopping {
			plan := a.job.Tag.(*trackedJob).tasks[id.Index]
			c.users[a.job.tenant]++
			c.slots[a.job.tenant] += plan.slots()
			c.gpus[a.job.tenant] += plan.size["gpu"]
			c.stopping[a.job] = append(c.stopping[a.job], v)
		}
	}
	groups := 0
	for _, j := range s.jobs {
		c.job(s, j)
		groups += len(j.groups)
	}
	must(groups == len(s.groups), "%d groups are kept for jobs that have %d", len(s.groups), groups)
	for _, q := range s.queues {
		must(q.waiting == c.waiting[q] && q.users == c.users[q], "a queue miscounts its work")
		must(slices.Contains(q.backlog.queues, q) == (q.waiting.Total() > 0), "a queue is listed wrongly")
		must(q.starving == nil || q.starving.queue == q, "a queue withholds for a group that has left it")
		c.users[q.pool]++
		c.users[q.backlog]++
	}
	for _, d := range s.central.demands {
		c.users[d.pool]++
		must(d.place.Queued() == (d.tasks > 0 && d.advice == nil), "g%d is queued wrongly at the central", d.group)
		must(d.advice == nil || d.advice.demand == d && (d.tasks == 0 || s.central.nextWake() != proto.Never), "g%d keeps to a plan that is never renewed", d.group)
	}
	queues := 0
	for _, b := range s.backlogByID {
		must(b.users == c.users[b] && b.open == slices.Contains(s.open, b) && (b.open || !b.waits()), "a backlog is counted wrongly")
		must(b.assortment == nil || b.waiting == c.waiting[b], "an assorted backlog miscounts its work")
		queues += len(b.queues)
		if b != s.plain {
			c.users[b.tenant]++
		}
	}
	must(queues == s.waitingQueues, "the queues that wait are miscounted")
	for _, p := range s.fleet.pools {
		must(p.entry.listed == (p.demands.Len() > 0), "a pool is listed wrongly at the central")
		general := 0
		for n := range p.members.all() {
			general += p.placesIn(s.fleet.index.workers[n], s.fleet.index.workers[n].general())
		}
		must(p.users == c.users[p] && p.general == general, "a pool miscounts its users or places")
	}
	for _, t := range s.tenants.byName {
		must(t.starving == nil || s.groups[t.starving.id] != nil, "a cap is kept for a group that has ended")
		must(t.users == c.users[t] && t.slots == c.slots[t] && t.resources.Of("gpu") == c.gpus[t] && t.ready == c.ready[t], "the tenant %q is miscounted", t.name)
	}
	kinds, long := map[traits]int{}, 0
	for _, v := range s.fleet.workers {
		kinds[v.traits()]++
		long += v.occupancy.Long
	}
	must(maps.Equal(kinds, s.fleet.kinds) && long == s.fleet.long, "the fleet miscounts its kinds of worker, or its long tasks")
	for _, v := range s.fleet.workers {
		must(v.own == c.own[v], "%s is thought to have %d attempts, and has %d", v.info.Name, v.own, c.own[v])
	}
}

func (c *recount) job(s *Scheduler, j *Job) {
	plans, sites := j.Tag.(*trackedJob).tasks, map[string]int{}
	running, ended, waiting, unbound, ready := 0, 0, 0, 0, 0
	for i := range j.progress {
		switch t := &j.progress[i]; {
		case t.ended:
			ended++
		case t.worker != nil:
			running++
			c.attempt(s, j, t, plans[i], sites)
			if twin := j.twin(i); twin != nil && twin.worker != nil {
				must(twin.worker.id != t.worker.id && twin.attempt != t.attempt, "j%d/%d runs twice on one worker, or under one number", j.ID, i)
				c.attempt(s, j, twin, plans[i], sites)
			}
		case slices.ContainsFunc(plans[i].parents, func(parent int) bool { return plans[parent].state != job.Succeeded }):
			waiting++
		}
	}
	c.users[j.tenant]++
	for _, g := range j.groups {
		var in any = g.queue
		if g.listing != nil {
			in = g.listing.backlog
			c.users[in]++
		}
		want := c.waiting[in]
		want[g.lane] += g.counted
		c.waiting[in] = want
		unbound, ready = unbound+g.unbound.Len(), ready+g.ready
		c.users[g.queue]++
		c.ready[j.tenant] += g.ready
		if !g.spare {
			waiting += g.unbound.Len()
		}
		must(g.ready <= g.unbound.Len() && (g.place.Queued() || g.listing != nil && g.listing.listed) == (g.counted > 0), "g%d is queued wrongly", g.id)
		must(s.queues[queueKey{g.backlog, g.pool}] == g.queue && s.backlogByID[g.backlog.id] == g.backlog &&
			slices.Contains(s.fleet.pools, g.pool) && s.tenants.byName[j.tenant.name] == j.tenant, "what g%d uses was swept", g.id)
	}
	must(j.unbound == unbound && j.ready == ready, "j%d miscounts what waits", j.ID)
	n := j.Counts
	must(n.Running == running && n.Pending == waiting && n.Total == running+waiting+ended &&
		n.Succeeded+n.Cancelled+n.Skipped+j.Counts.Failures() == ended, "j%d miscounts its tasks: %+v", j.ID, n)
	must(j.Spec.MaxRunning == 0 || running <= j.Spec.MaxRunning, "j%d runs %d tasks, over its limit", j.ID, running)
	for _, v := range c.stopping[j] {
		if value, _ := labelOf(v.info, j.Spec.Spread.Label); j.running != nil {
			sites[value]++
		}
	}
	must(j.stopping == len(c.stopping[j]), "j%d miscounts the attempts that are stopping", j.ID)
	must(maps.Equal(sites, j.running), "j%d miscounts where it runs", j.ID)
}

func (c *recount) attempt(s *Scheduler, j *Job, t *taskState, plan *plannedTask, sites map[string]int) {
	must(!t.worker.gone || s.absent[t.worker.id] == t.worker, "j%d has an attempt on a worker that has gone", j.ID)
	if t.lane != proto.LongLane {
		c.own[t.worker]++
	}
	if !t.ahead {
		c.slots[j.tenant] += plan.slots()
		c.gpus[j.tenant] += plan.size["gpu"]
	}
	if label := j.Spec.Spread.Label; label != "" {
		value, _ := labelOf(t.worker.info, label)
		sites[value]++
	}
}

// checkNothingKept is for a scheduler whose jobs have all ended.
func checkNothingKept(s *Scheduler) {
	s.sweepAt = -keptIdle
	s.sweep()
	must(len(s.queues)+len(s.byKey)+len(s.fleet.pools)+len(s.fleet.byNeed) == 0 && len(s.backlogByID) == 1 && len(s.tenants.byName) == 1,
		"queues, backlogs, pools or tenants are kept")
	must(len(s.Usage().Tenants) == 0, "usage is still gossiped")
}
