package worker

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/worker/fair"
	"github.com/harrier-sched/harrier/probe"
)

// pooled is the protocol of the policy "harrier". A reservation stands for a backlog of many jobs, and is
// served by its tenant's turn and its rank. The central places a long task only where it has been told of room.
type pooled struct {
	info      *proto.WorkerInfo
	board     *Board
	capacity  *capacity
	occupancy *occupancy
	queue     *queue
	claims    *claims
	owners    *owners
	central   *central
	longWork  *longWork
	tenants   *fair.Tenants
}

func (*pooled) refusal(proto.Time, *proto.Probe) *proto.Refusal { return nil }

// admit declines the tasks that counted on slots which short work has taken meanwhile, so that
// they do not wait here while another worker is idle.
func (p *pooled) admit(place *proto.Place) int {
	p.central.noteFilled(place)
	if place.Guaranteed {
		return place.Tasks
	}
	return min(place.Tasks, p.queue.unwithheld().Per(place.Kind).General)
}

// next serves short work first, except in the share that is guaranteed to long work.
func (p *pooled) next(s space) choice {
	var turn fair.Turn
	if p.tenants.Active() {
		turn = p.nextTurn(&s)
	}
	c := choice{long: p.occupancy.longSlots() < p.capacity.share.Guaranteed, contested: turn.Contested}
	c.reservation = p.bestRanked(&s, c.long, turn)
	if c.reservation == nil {
		c.long = !c.long
		c.reservation = p.bestRanked(&s, c.long, turn)
	}
	switch {
	case c.long: // the task would take the slot for longer anyway, and the central counts on it
		c.minHold = proto.MaxClaimHold
	case c.contested: // a moment's delay would cost the tenant the slot for a rival's whole task
		c.minHold = turn.LongestTask / 4
	}
	return c
}

// nextTurn lets the tenants of the reservations that fit contend.
func (p *pooled) nextTurn(s *space) fair.Turn {
	all := p.queue.all()
	crowded := p.queue.entries.First(func(r *reservation) bool { return r.kind.TenantName() == proto.Crowd }) != nil
	for i := range all {
		switch r := &all[i]; {
		case s.fit(r, false)+s.fit(r, true) == 0:
		case crowded:
			p.tenants.Contend(r.kind, r.rank.Priority)
		default:
			p.tenants.Contend(r.kind, proto.AcrossTenants(r.rank.Priority))
		}
	}
	return p.tenants.Decide(p.claims.roundTrip)
}

func (p *pooled) bestRanked(s *space, long bool, turn fair.Turn) *reservation {
	return p.queue.entries.Best(func(r *reservation) (probe.Rank, bool) {
		return r.rank, turn.Includes(r.kind) && s.fit(r, long) > 0
	})
}

// renews leaves out the reservations for one group. Those are the central's, and their claims use them up.
func (*pooled) renews(group proto.GroupID) bool { return group.IsBacklog() }

func (p *pooled) seekWork() {
	for i := range p.board.Flags {
		p.answerFlag(&p.board.Flags[i])
	}
}

// answerFlag queues the backlogs that the worker could serve, once for each version of the flag. So if the
// scheduler answers that it has no task, the worker stops asking until the scheduler announces new work.
func (p *pooled) answerFlag(f *PostedFlag) {
	o := p.owners.findLinked(f.Scheduler)
	if o == nil || o.flagVersion >= f.Version {
		return
	}
	if p.spared() && !slices.ContainsFunc(f.Backlogs, func(r proto.Reservation) bool { return r.Bid != nil }) {
		return
	}
	o.noteFlag(f.Version)
	for i := range f.Backlogs {
		if r := &f.Backlogs[i]; r.Group.IsBacklog() && r.Kind.Fits(p.capacity.total, p.capacity.resources) > 0 && f.Addresses(r.Group, p.info) {
			p.queue.noteTenant(r.Kind)
			p.queue.putFromFlag(f.At, o, *r)
		}
	}
}

// spared reports whether the worker has only slots to lend, and a small job would pay for that. It then waits to be probed.
func (p *pooled) spared() bool {
	return p.occupancy.longSlots() >= p.capacity.total && p.occupancy.current.SmallestJob < proto.SmallJob
}

// endEvent tells the central of room for long tasks.
func (p *pooled) endEvent(now proto.Time, out *Outbox) {
	if p.central.id == 0 || p.capacity.draining {
		return
	}
	guaranteed := p.capacity.share.Guaranteed - p.central.announced.guaranteed
	if guaranteed > 0 {
		guaranteed = max(0, guaranteed-p.longWork.load(now).Tasks)
	}
	offer := p.queue.unwithheld()
	p.central.announce(&offer, guaranteed, out)
}
