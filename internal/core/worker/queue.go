package worker

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/probe"
)

// reservation is a place in the worker's queue. The queue needs no bound of its own: it has one entry
// for a backlog, of which an owner has few, or under the policies that reserve by group one for a probe.
type reservation struct {
	owner     *owner
	group     proto.GroupID
	kind      *proto.Kind
	want      proto.Want
	withholds bool
	rank      probe.Rank
	mean      time.Duration
	overtaken time.Duration
	siblings  int // of a placement: its job's tasks at all workers
	refused   refusals
}

// refusals is the last offers for which an assorted backlog had nothing: of a short task, and of a long one.
type refusals struct{ short, long *proto.Offer }

func (r *refusals) of(long bool) **proto.Offer {
	if long {
		return &r.long
	}
	return &r.short
}

type claim struct {
	owner   *owner
	kind    *proto.Kind
	holds   int // room for so many tasks; none once it has expired
	long    bool
	sent    proto.Time
	expires proto.Time
	mean    time.Duration
	offer   *proto.Offer
}

func newReservation(now proto.Time, o *owner, r *proto.Reservation) reservation {
	return reservation{owner: o, group: r.Group, kind: r.Kind, want: r.Want, rank: probe.Rank{Priority: r.Priority, Due: now + r.Due}, mean: r.Mean}
}

// hold changes the number of tasks that a claim holds room for.
func (w *Worker) hold(c *claim, by int) {
	if c.holds += by; c.kind.SecludedFor() > 0 {
		w.seclusion.closedBy += by
	}
	if w.take(c.kind, by); w.accounts != nil {
		w.account(c.kind.TenantName()).claimed += by * c.kind.Width()
	}
	if w.held += by * c.kind.Width(); c.long {
		w.heldLong += by * c.kind.Width()
	}
}

// onProbe keeps a place in the queue. A carried task starts if a slot is free, which also means
// that nothing in the queue could use it; otherwise it is handed back and waited for.
func (w *Worker) onProbe(now proto.Time, o *owner, p *proto.Probe, out *Outbox) {
	if p.Refusals > 0 && w.refuses() {
		out.Send(o.id, &proto.Refusal{Group: p.Reservation.Group, Refusals: p.Refusals, Map: w.longMap, MapVersion: w.longMapVersion})
		return
	}
	r := p.Reservation
	w.meet(r.Kind)
	for lane, tasks := range w.accept(now, o, r.Kind, p.Tasks, nil, out) {
		r.Want[lane] += tasks
	}
	if r.Narrow && r.Want.Total() > 0 && (proto.Offer{Room: w.room(), Free: w.free}).Per(r.Kind).Slots == 0 {
		w.setSought(now+soughtFor, out)
	}
	w.reserve(now, o, r, refusals{})
}

// onGrant treats a late grant like carried tasks, since its slots may have gone to others.
func (w *Worker) onGrant(now proto.Time, o *owner, g *proto.Grant, out *Outbox) {
	var c claim
	var claimed *claim
	if i := slices.IndexFunc(w.claims, func(c claim) bool { return c.owner == o }); i >= 0 {
		c = w.claims[i]
		if w.claims = slices.Delete(w.claims, i, i+1); c.holds > 0 {
			claimed = &c
		}
		w.hold(&c, -c.holds)
		if sample := min(now-c.sent, proto.MaxClaimHold); w.roundTrip == 0 {
			w.roundTrip = sample
		} else {
			w.roundTrip = proto.Smooth(w.roundTrip, sample)
		}
	}
	o.overdue = false
	w.onSettled(o, g.Settled, out)
	r := g.Reservation
	if r.Group.IsBacklog() || len(g.Tasks) > 0 {
		w.meet(r.Kind)
	}
	returned := w.accept(now, o, r.Kind, g.Tasks, claimed, out)
	if r.Group.IsBacklog() {
		for lane, tasks := range returned {
			r.Want[lane] += tasks
		}
	}

	switch {
	case !r.Group.IsBacklog() && w.policy.Pooled: // a placement is spent by its claim
	case r.Want.Total() == 0:
		w.dropReservations(o, r.Group, c.sent)
	case w.stays(r.Group, r.Want):
		var refused refusals
		if c.offer != nil && len(g.Tasks) == 0 {
			if old := w.reserved(o, r.Group); old != nil {
				refused = old.refused
			}
			*refused.of(c.long) = c.offer
		}
		w.reserve(now, o, r, refused)
	}
	if len(g.Tasks) == 0 {
		w.maySteal = true
		w.answerFlags()
	}
}

func (w *Worker) stays(group proto.GroupID, want proto.Want) bool {
	return group.IsBacklog() || w.policy.Stays(proto.ShortLane) && want[proto.LongLane] == 0
}

// reserve adds a reservation, or updates in its place one that stays.
func (w *Worker) reserve(now proto.Time, o *owner, r proto.Reservation, refused refusals) {
	if w.draining {
		return
	}
	if r.Want.Total() <= 0 {
		w.dropReservations(o, r.Group, proto.Never)
		return
	}
	added := newReservation(now, o, &r)
	if added.refused = refused; w.stays(r.Group, r.Want) {
		if old := w.reserved(o, r.Group); old != nil {
			old.kind, old.want, old.rank, old.refused = r.Kind, r.Want, added.rank, refused
			return
		}
	}
	w.enqueue(added)
}

func (w *Worker) reserved(o *owner, group proto.GroupID) *reservation {
	return w.queue.First(func(r *reservation) bool { return r.owner == o && r.group == group })
}

func (w *Worker) enqueue(r reservation) {
	w.queue.Add(r)
	w.seclusion.awaited = w.seclusion.awaited || r.kind.SecludedFor() > 0
}

// dropReservations spares the placements that came at or after a time. They come by way of the
// central, so they may be for tasks that are newer than the owner's word that it has none.
func (w *Worker) dropReservations(o *owner, group proto.GroupID, placedBefore proto.Time) {
	w.queue.Remove(func(r *reservation) bool {
		match := r.owner == o && r.group == group && (r.siblings == 0 || r.rank.Due < placedBefore)
		w.loadChanged = w.loadChanged || match && r.want[proto.LongLane] > 0
		return match
	})
}

// fit is how many of a reservation's tasks, the long ones or the others, the space could take.
func (w *Worker) fit(r *reservation, s *space, long bool) int {
	if refused := *r.refused.of(long); r.owner.overdue || refused != nil && s.offerTo(r).Within(refused) {
		return 0
	}
	room := w.roomFor(r, s)
	if long {
		return min(room.General, r.want[proto.LongLane])
	}
	restricted := min(room.Pilots, r.want[proto.PilotLane]+min(room.General, r.want[proto.UnprovenLane]))
	return min(room.Slots, r.want[proto.ShortLane]+restricted)
}

func (w *Worker) roomFor(r *reservation, s *space) proto.Room {
	if r.kind == nil && s.large == nil {
		return s.all.Room
	}
	return w.places(s.now, s.offerTo(r), r.kind)
}

func (w *Worker) claimFreeSlots(now proto.Time) {
	for len(w.queue.All()) > 0 && w.Idle() {
		room := w.space(now)
		r, long, contested := w.next(&room)
		if r == nil {
			return
		}
		tasks := w.fit(r, &room, long)
		if contested {
			tasks = (tasks + 3) / 4 // the next may be another tenant's turn
		}
		var offer *proto.Offer
		holds := tasks
		if r.group.IsAssorted() { // a task may take any of the slots
			offer = new(room.offerTo(r))
			holds = offer.Room.Slots
		}
		report := w.reportTo(r.owner)
		report.Claims = append(report.Claims, proto.Claim{Group: r.group, Long: long, Room: w.roomFor(r, &room).Limit(tasks), RoundTrip: w.roundTrip, Size: r.mean, Offer: offer})
		hold := max(claimRoundTrips*w.roundTrip, minClaimHold)
		if contested {
			hold = max(hold, w.longest/4) // a moment's delay would cost the tenant the slot for a rival's whole task
		}
		if long && w.policy.Pooled || hold > proto.MaxClaimHold {
			hold = proto.MaxClaimHold // a long task would take the slot for longer, and the central counts on it
		}
		hold = max(hold, r.kind.SecludedFor()) // or a suspect on its way would be blamed for what started meanwhile
		w.claims = append(w.claims, claim{owner: r.owner, kind: r.kind, long: long, sent: now, expires: now + hold, mean: r.mean, offer: offer})
		w.hold(&w.claims[len(w.claims)-1], holds)

		stays := w.stays(r.group, r.want)
		for lane := proto.ShortLane; lane <= proto.LongLane; lane++ {
			if long == (lane == proto.LongLane) {
				spent := min(tasks, r.want[lane])
				r.want[lane] -= spent
				tasks -= spent
			}
		}
		if !stays && r.want.Total() == 0 {
			w.queue.Remove(func(other *reservation) bool { return other == r })
		}
	}
}

// next picks the reservation to serve, and says whether for long tasks, and whether other tenants wait.
func (w *Worker) next(room *space) (r *reservation, long, contested bool) {
	switch {
	case w.policy.Pooled:
		var deserving *account
		if w.accounts != nil {
			deserving, contested = w.mostDeserving(room)
		}
		// Short work goes first, except in the share that is guaranteed to long work.
		long = w.occupancy.Long < w.share.Guaranteed
		if r = w.bestRanked(room, long, deserving); r != nil {
			return r, long, contested
		}
		return w.bestRanked(room, !long, deserving), !long, contested
	case w.policy.LeastRemaining:
		r = w.leastRemaining(room)
	default:
		r = w.queue.First(func(r *reservation) bool { return w.fit(r, room, r.long()) > 0 })
	}
	return r, r != nil && r.long(), false
}

func (r *reservation) long() bool { return r.want[proto.LongLane] > 0 }

// lane is that of a reservation for one group.
func (r *reservation) lane() proto.Lane {
	return proto.Lane(max(0, slices.IndexFunc(r.want[:], func(tasks int) bool { return tasks > 0 })))
}

func (w *Worker) bestRanked(room *space, long bool, of *account) *reservation {
	return w.queue.Best(func(r *reservation) (probe.Rank, bool) {
		return r.rank, (of == nil || of.tenant == r.kind.TenantName()) && w.fit(r, room, long) > 0
	})
}

func (w *Worker) leastRemaining(room *space) *reservation {
	queue, waiting := w.queue.All(), w.waiting()
	for i := range queue {
		if w.fit(&queue[i], room, queue[i].long()) == 0 {
			waiting[i].Tasks = 0
		}
	}
	pick := hybrid.LeastRemaining(waiting)
	if pick < 0 {
		return nil
	}
	for i := 0; i < pick && !queue[pick].long(); i++ {
		queue[i].overtaken += queue[pick].mean
	}
	return &queue[pick]
}

func (w *Worker) waiting() []hybrid.Waiting {
	w.scratch = w.scratch[:0]
	for _, r := range w.queue.All() {
		w.scratch = append(w.scratch, hybrid.Waiting{Long: r.long(), Tasks: max(r.want.Total(), r.siblings), Mean: r.mean, Overtaken: r.overtaken})
	}
	return w.scratch
}

// expireClaims frees slots held for a scheduler that does not answer, and skips it until it does.
func (w *Worker) expireClaims(now proto.Time) {
	for i := range w.claims {
		if c := &w.claims[i]; c.holds > 0 && c.expires <= now {
			w.hold(c, -c.holds)
			c.owner.overdue = true
		}
	}
}

// answerFlags turns flags into reservations, once for each version: a grant of none ends the
// reservation, and so mutes that version.
func (w *Worker) answerFlags() {
	for i := range w.board.Flags {
		w.answer(&w.board.Flags[i])
	}
}

func (w *Worker) answer(f *PostedFlag) {
	o := w.owner(f.Scheduler)
	if o == nil || !w.policy.Pooled || o.flagVersion >= f.Version {
		return
	}
	o.flagVersion = f.Version
	for _, r := range f.Backlogs {
		if r.Group.IsBacklog() && r.Kind.Fits(w.total, w.capacity) > 0 && f.Addresses(r.Group, w.info) {
			w.meet(r.Kind)
			w.reserve(f.At, o, r, refusals{})
		}
	}
}

// FlagRaised lets an idle worker answer a new flag, at the odds that the flag gives.
func (w *Worker) FlagRaised(now proto.Time, f *PostedFlag, out *Outbox) {
	if w.Idle() && w.rng.Float64() < f.Odds {
		w.answer(f)
		w.settle(now, out)
	}
}
