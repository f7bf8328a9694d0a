package owner

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/core/backlog"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
	"github.com/harrier-sched/harrier/internal/core/tenant"
)

// pooled is the protocol of the policy harrier. A reservation stands for a whole backlog, probes carry tasks to slots
// that seem free, and more probes follow in rounds. Long tasks wait at the central until a slot is free.
type pooled struct {
	fleet       *fleet.Fleet
	backlogs    *backlog.Set
	balancer    *tenant.Balancer
	jobs        *roster
	queuer      *queuer
	binder      *binder
	recheck     *recheck
	prober      prober
	demands     demands
	withholding withholding
	bidding     bidding
	hungry      []hunger
}

// hunger is a claim that found too few tasks.
type hunger struct {
	worker *fleet.Worker
	room   proto.Room
	at     proto.Time
}

func (p *pooled) usesCentral(g *group) bool { return !g.Bids() && p.suitsCentral(g) }

func (p *pooled) suitsCentral(g *group) bool {
	return p.demands.central.mayPlace(g) && !g.job.held.tenant.AvoidsCentral()
}

func (p *pooled) offers(g *group, lane proto.Lane) bool {
	return lane != proto.LongLane || !p.usesCentral(g)
}

func (p *pooled) seek(now proto.Time, j *Job, out *Outbox) {
	p.queuer.catchUpJob(j)
	for _, g := range j.groups.attended() {
		p.bidding.review(now, g, p.suitsCentral(g))
		if p.offers(g, g.Lane()) {
			p.withdraw(now, g, out)
			p.prober.firstRound(now, g, out)
		} else {
			p.demands.update(now, g, out)
		}
	}
	for _, g := range j.groups.attended() {
		if g.Pool().Size != nil {
			p.withholding.watch(now, g, out)
		}
	}
}

func (p *pooled) endEvent(now proto.Time, out *Outbox) {
	p.backlogs.InviteToRoom(now, p.prober.rng, &out.Mail)
	if len(p.jobs.byID) > 0 {
		p.balancer.Watch(now)
	}
}

func (p *pooled) onAlarm(now proto.Time, g *group, out *Outbox) {
	planned := !p.offers(g, g.Lane())
	if g.starvation.at <= now {
		p.withholding.onStarving(now, g, planned, out)
	}
	if g.cover.retryAt > now {
		return
	}
	g.cover.retry(proto.Never)
	switch {
	case g.ready == 0:
	case planned:
		g.cover.drop() // its placements have come to nothing
	default:
		p.prober.nextRound(now, g, out)
	}
}

func (p *pooled) withdraw(now proto.Time, g *group, out *Outbox) { p.demands.withdraw(now, g, out) }

func (p *pooled) leavePool(now proto.Time, g *group, out *Outbox) {
	p.withdraw(now, g, out)
	p.withholding.stop(g, out)
}

// handOver tidies up what another protocol never would.
func (p *pooled) handOver(now proto.Time, out *Outbox) {
	p.backlogs.CancelReservations(proto.Never, &out.Mail)
	p.backlogs.RaiseFlag(now)
	for _, j := range p.jobs.inOrder() {
		for _, g := range j.groups.all {
			p.withholding.stop(g, out)
			g.SetBids(false)
			g.bidsFrom = proto.Never
		}
	}
}

// A claim for one group follows a placement or a Withhold, which it uses up.
func (*pooled) onGroupGrant(*group, *fleet.Worker, proto.Claim, *proto.Grant) {}

// No worker refuses or steals a pooled reservation.
func (*pooled) onTurnedAway(*fleet.Worker, proto.Message, *Outbox) {}

func (p *pooled) onNoRoom(now proto.Time, g *group, a *task.Attempt) {
	if a.Terms().Lane != proto.LongLane {
		p.prober.onNoRoom(now, g, a)
	}
}

func (p *pooled) onBacklogGrant(now proto.Time, v *fleet.Worker, unused proto.Room) {
	p.forgetOldHunger(now)
	if unused.Slots > 0 {
		p.hungry = append(p.hungry, hunger{v, unused, now})
	}
}

func (p *pooled) forgetOldHunger(now proto.Time) {
	for len(p.hungry) > 0 && now-p.hungry[0].at > p.fleet.RoundTrip() {
		p.hungry = p.hungry[1:]
	}
}

// onRoom also sends tasks that came back to the workers that were just told that there are none.
func (p *pooled) onRoom(now proto.Time, v *fleet.Worker, r *proto.Report, out *Outbox) {
	p.offer(now, v, r.Room, out)
	if len(r.Returned) == 0 {
		return
	}
	p.forgetOldHunger(now)
	for len(p.hungry) > 0 && slices.ContainsFunc(p.backlogs.Open(), (*backlog.Backlog).Waits) {
		h := p.hungry[len(p.hungry)-1]
		p.hungry = p.hungry[:len(p.hungry)-1]
		p.offer(now, h.worker, h.room, out)
	}
}

// offer carries waiting tasks to slots that a worker has just said are free. Sized tasks wait for
// claims, since only the worker knows what resources are left; an assorted backlog invites one.
func (p *pooled) offer(now proto.Time, v *fleet.Worker, room proto.Room, out *Outbox) {
	for i := 0; i < len(p.backlogs.Open()) && room.Slots > 0 && v.Usable(); i++ {
		b := p.backlogs.Open()[i]
		if !b.Waits() || b.Kind().Sized() {
			continue
		}
		var tasks []proto.Assignment
		tasks, room = p.binder.bind(now, b, v, room, proto.Offer{Room: room}, false, nil)
		if len(tasks) > 0 {
			r, _ := b.ReservationFor(now, v)
			b.Told(now, v, &r)
			out.Send(v.ID, &proto.Probe{Tasks: tasks, Reservation: r})
		} else if b.Assorted() && room.Slots > 0 && !b.Reserved(v) {
			b.Invite(now, v, &out.Mail)
		}
	}
}

func (p *pooled) welcome(now proto.Time, v *fleet.Worker, out *Outbox) {
	if len(p.jobs.byID) == 0 {
		return
	}
	p.recheck.soon(now)
	// Secluded tasks are offered first, while the worker is still empty.
	for _, secluded := range [...]bool{true, false} {
		for _, b := range p.backlogs.Open() {
			if v.Usable() && secluded == (b.Kind().SecludedFor() > 0) {
				b.Invite(now, v, &out.Mail)
			}
		}
	}
}
