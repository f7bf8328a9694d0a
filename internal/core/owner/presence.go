package owner

import (
	"maps"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/backlog"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

// presence follows the workers' links. When one closes, the worker is absent: its attempts wait a moment
// to be adopted over the next link, and are lost if none comes.
type presence struct {
	fleet    *fleet.Fleet
	backlogs *backlog.Set
	jobs     *roster
	outcomes *outcomes
	central  *centralLink
	recheck  *recheck
	stays    *stays
	leasing  *leasing
	policy   *policy

	absent   map[proto.NodeID]absence
	giveUpAt proto.Time // the earliest of theirs
}

type absence struct {
	worker *fleet.Worker
	until  proto.Time
}

func (p *presence) up(now proto.Time, info *proto.WorkerInfo, status proto.WorkerStatus, held []proto.AttemptID, out *Outbox) {
	p.stays.age(now, out)
	p.away(now, info.ID, out)
	v := p.fleet.Add(info, status)
	p.central.own.WorkerUp(now, v)
	p.stays.beginIfDue(now, out)

	before := p.absent[v.ID].worker
	var unwanted []proto.AttemptID
	for _, id := range held {
		if j, a := p.jobs.find(before, id); a != nil {
			j.tasks.Adopt(a, v)
		} else {
			unwanted = append(unwanted, id)
			p.jobs.stopping.adopt(before, v, id)
		}
	}
	if unwanted != nil {
		out.Send(v.ID, &proto.Settled{Attempts: unwanted})
	}
	p.giveUp(now, v.ID, false, out)
	p.jobs.supersedeAll(v, out)
	p.leasing.onWorkerUp(v, out)
	p.policy.welcome(now, v, out)
}

func (p *presence) away(now proto.Time, id proto.NodeID, out *Outbox) {
	v := p.fleet.Worker(id)
	if v == nil {
		return
	}
	p.fleet.Remove(now, v)
	if hasLeases := p.leasing.onWorkerAway(v, out); hasLeases || v.Attempts() > 0 {
		p.await(v, now+proto.AdoptionTimeout)
	}
	p.stopped(now, v, out)
}

func (p *presence) await(v *fleet.Worker, until proto.Time) {
	p.absent[v.ID] = absence{v, until}
	p.giveUpAt = min(p.giveUpAt, until)
}

// stopped is for a worker that has dropped its queue, since it is gone or draining.
func (p *presence) stopped(now proto.Time, v *fleet.Worker, out *Outbox) {
	p.backlogs.ForgetReservations(v)
	p.recheck.probeAgain(now, v)
	p.central.own.WorkerStopped(now, v, &out.Mail)
	p.central.hearOwn(now)
}

func (p *presence) giveUpOnLate(now proto.Time, out *Outbox) {
	p.giveUpAt = proto.Never
	for _, id := range slices.Sorted(maps.Keys(p.absent)) {
		if until := p.absent[id].until; until <= now {
			p.giveUp(now, id, true, out)
		} else {
			p.giveUpAt = min(p.giveUpAt, until)
		}
	}
}

// giveUp loses the attempts that are left on an absent worker. One that was draining has left, not died.
func (p *presence) giveUp(now proto.Time, id proto.NodeID, died bool, out *Outbox) {
	v := p.absent[id].worker
	if v == nil {
		return
	}
	delete(p.absent, id)
	why := workerLeft
	if died && !v.Draining() {
		why = workerDied
	}
	for _, j := range p.jobs.inOrder() {
		for index := 0; index < j.Counts.Total && v.Granted() > 0 && j.Counts.Running > 0; index++ {
			if a := j.tasks.On(v, index); a != nil {
				p.outcomes.lose(now, j, a, why, out)
			}
		}
	}
	if p.fleet.Worker(id) == nil {
		p.leasing.onWorkerLost(now, v, out)
	}
	for _, id := range p.jobs.stopping.on(v) {
		p.outcomes.onStopped(v, id)
	}
}

func (p *presence) onStatus(now proto.Time, v *fleet.Worker, status proto.WorkerStatus, out *Outbox) {
	p.fleet.SetStatus(v, status)
	p.leasing.reviewSoon()
	if status.Draining {
		p.stopped(now, v, out)
	} else {
		p.policy.welcome(now, v, out)
	}
}

func (p *presence) setOverdue(now proto.Time, v *fleet.Worker, overdue bool, out *Outbox) {
	p.central.own.WorkersChanged(now)
	v.SetOverdue(overdue)
	if !overdue {
		p.policy.welcome(now, v, out)
		p.central.own.Fill(now, v, &out.Mail)
		p.central.hearOwn(now)
	}
}

// recheckInterval is the least time between two rechecks.
const recheckInterval = 50 * time.Millisecond

// recheck is the pass over all jobs that follows a change of workers. Changes come in floods, as
// when a network fails, so they share one.
type recheck struct {
	jobs   *roster
	queuer *queuer
	siting *siting

	at, earliest proto.Time
	workers      []*proto.WorkerInfo // whose pools need probes anew
	lowest       int                 // the fleet's, when it was last looked at
}

// followLowest has the jobs looked at again if other ones may now bid.
func (r *recheck) followLowest(now proto.Time, lowest int) {
	if lowest != r.lowest && len(r.jobs.byID) > 0 && r.jobs.highest > min(lowest, r.lowest) {
		r.soon(now)
	}
	r.lowest = lowest
}

func (r *recheck) soon(now proto.Time) { r.at = max(now, r.earliest) }

func (r *recheck) probeAgain(now proto.Time, v *fleet.Worker) {
	if len(r.jobs.byID) > 0 {
		r.soon(now)
		r.workers = append(r.workers, v.Info)
	}
}

func (r *recheck) run(now proto.Time, out *Outbox) {
	workers := r.workers
	r.at, r.earliest, r.workers = proto.Never, now+max(recheckInterval, r.jobs.passInterval()), nil
	r.queuer.seekAgain(func(g *group) bool {
		return slices.ContainsFunc(workers, func(w *proto.WorkerInfo) bool { return w.Admits(&g.Pool().Need) })
	})
	for _, j := range r.jobs.touched {
		if j.mayResite() && j.groups.all[0].Pool().Workers() == 0 {
			r.siting.chooseSite(now, j, out)
		}
	}
}
