package owner

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/backlog"
	"github.com/harrier-sched/harrier/internal/core/central"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
	"github.com/harrier-sched/harrier/internal/reuse"
)

const (
	// drawsPerProbe bounds the search for slots that are not known to be taken.
	drawsPerProbe = 64
	// calmTasks is how many carried tasks in a row must start before extra probes are left out. On an idle cluster they are wasted.
	calmTasks = 32
	// slowDown multiplies the pause, and divides the probes, after a round that bound few tasks.
	slowDown = 8
	// lendersPerGuest is from how many slots of long tasks a guest's is chosen.
	lendersPerGuest = 4

	// Plans fill the fast workers with long tasks, which would leave short ones the slow workers. So a task that
	// lasts choiceRoundTrips, and is worth a hand-back or two, is carried to the fastest of drawsPerChoice places.
	choiceRoundTrips = 20
	drawsPerChoice   = 16
	mostChoices      = 256
)

// rounds is a group's rounds of pooled probes.
type rounds struct {
	count     int
	pause     time.Duration
	lastReady int
	extra     bool // the last round had probes beyond those that carried tasks
	crowded   bool // carried tasks came back even so, and no task has ended since
}

func (r *rounds) noteCalm() { r.crowded = false }

// draws is the workers that one round of probes has drawn.
type draws struct {
	list []draw
	at   []int32 // by a worker's number: one more than its place in the list, or zero
}

type draw struct {
	worker  *fleet.Worker
	probes  int
	carried int // of those, the ones that carry a task
	lent    int // of those, the ones for the slot of a long task
}

func (d *draws) add(v *fleet.Worker) *draw {
	if v.Number >= len(d.at) {
		d.at = append(d.at, make([]int32, v.Number+1-len(d.at))...)
	}
	if d.at[v.Number] == 0 {
		d.list = append(d.list, draw{worker: v})
		d.at[v.Number] = int32(len(d.list))
	}
	drawn := &d.list[d.at[v.Number]-1]
	drawn.probes++
	return drawn
}

// take ends the round. The list is good until the next add.
func (d *draws) take() []draw {
	list := d.list
	for i := range list {
		d.at[list[i].worker.Number] = 0
	}
	d.list = list[:0]
	return list
}

// prober sends the probes of the pooled protocol.
type prober struct {
	fleet    *fleet.Fleet
	rng      *rand.Rand
	backlogs *backlog.Set
	jobs     *roster
	binder   *binder
	central  *central.Central
	calm     int // carried tasks since one was handed back
	draws    draws
	lenders  []*fleet.Worker // one for each place of a round that a long task would lend
	spared   []*fleet.Worker // the same, for probes without a task that a small job would pay for
}

// firstRound probes for the tasks that have become ready.
func (p *prober) firstRound(now proto.Time, g *group, out *Outbox) {
	tasks := g.cover.lacking(g.ready)
	if tasks <= 0 {
		return
	}
	g.OfferedIn().NoteNews()
	// A suspect waits for a claim, so that it is not blamed for a worker that was dead already.
	carry := !g.rounds.crowded && g.Lane() != proto.LongLane && g.need.Seclusion == 0
	p.round(now, g, tasks, carry, out)
	if r := &g.rounds; !g.cover.retries() {
		r.count, r.lastReady, r.pause = 1, max(g.ready, tasks), p.fleet.RoundTrip()*3/2
	}
	g.cover.retry(min(g.cover.retryAt, now+g.rounds.pause))
}

// nextRound probes again for tasks that are still unbound, so that progress never needs gossip.
// Rounds follow each other quickly while they pay, and then leave the search to the flag.
func (p *prober) nextRound(now proto.Time, g *group, out *Outbox) {
	r, tasks := &g.rounds, g.ready
	if r.count > 1 && 4*g.ready > 3*r.lastReady {
		tasks = (tasks + slowDown - 1) / slowDown
		mean, pass := g.job.times.RankedMean(g.job.Class), p.jobs.passInterval()
		r.pause = min(max(r.pause*slowDown, mean/slowDown, pass), max(2*time.Second, 4*mean, slowDown*pass))
	}
	if r.count > 1 {
		p.backlogs.RaiseFlag(now)
	}
	p.round(now, g, tasks, false, out)
	r.count, r.lastReady = r.count+1, g.ready
	g.cover.retry(now + r.pause)
}

// round samples places for some tasks of a group and probes their workers, one message each.
func (p *prober) round(now proto.Time, g *group, tasks int, carry bool, out *Outbox) {
	b, pool, lane, rank, perSlot := g.OfferedIn(), g.Pool(), g.Lane(), g.Rank(), p.binder.perSlot(g)
	tasks = min(tasks, g.Allowance(), g.job.headroom())
	var drawn []draw
	if tasks > 0 {
		measure := p.fleet.NoteSampling(now, pool)
		if measure {
			p.fleet.MeasureScarcity(now, p.jobs.passInterval(), p.jobs.loads)
		}
		drawn = p.sample(g, (tasks+perSlot-1)/perSlot, carry)
	}

	first := len(out.Sends)
	for _, d := range drawn {
		v, message := d.worker, &proto.Probe{}
		if d.carried > 0 {
			general := min(d.carried-d.lent, g.Pool().PlacesIn(v, v.General()))
			room := proto.Room{Slots: d.carried, Stated: d.carried, General: general, Pilots: general + min(d.lent, v.LendsTo(proto.PilotLane))}
			message.Tasks, _ = p.binder.bind(now, b, v, room, proto.Offer{Room: room.Times(g.Kind().Width()), Free: v.Info.Resources}, false, nil)
			p.calm += max(d.carried, len(message.Tasks))
		}
		out.Send(v.ID, message)
	}
	// Only now is it known what is left to reserve for.
	for i, d := range drawn {
		r := &out.Sends[first+i].Message.(*proto.Probe).Reservation
		*r, _ = b.ReservationFor(now, d.worker)
		if extra := d.probes - d.carried; extra > 0 {
			if r.Want.Total() == 0 {
				r.Priority, r.Due = rank.Priority, rank.Due-now
			}
			r.Want[lane] = max(r.Want[lane], min(extra, fleet.ProbesPerTask*tasks))
		}
		r.Narrow = p.fleet.Narrow(g.Pool())
		b.Told(now, d.worker, r)
	}
	g.cover.complete(g.ready)
}

// sample draws two places for each that is needed, passing over those known to be of no use. If tasks may be
// carried, it marks up to the needed number of places that may be free. While the cluster is calm, it stops at those.
func (p *prober) sample(g *group, needed int, carry bool) []draw {
	pool, b := g.Pool(), g.OfferedIn()
	probes, drawsLeft, toCarry := fleet.ProbesPerTask*needed, drawsPerProbe*fleet.ProbesPerTask*needed, 0
	if carry {
		toCarry = needed
	}
	// Once chance has failed, asking all of a small pool costs little.
	everyone := pool.Places() <= fleet.SmallPool && (!carry || g.cover.retries())
	if everyone {
		probes = max(probes, pool.Places()+toCarry)
	}
	extra := everyone || !carry || p.calm < calmTasks
	// Work that has a choice first leaves alone the workers that other work is short of.
	steer := carry && !everyone && !p.fleet.Narrow(pool)
	// What is known of long tasks is gossip, so the later rounds do without it. So does a small pool,
	// for the tasks that are never offered to the room that a worker reports.
	avoidLong := (g.cover.retries() || g.rounds.count < 4) && (!everyone || g.Lane() != proto.LongLane && pool.Size == nil)
	slowest := 0.0
	if carry && !everyone && p.central.WeighsWorkers() {
		slowest = p.slowestFor(g, needed)
	}
	for v, place := range p.fleet.SamplerOf(pool).Draw(p.rng) {
		if !pool.Has(v, place) || slowest > 0 && toCarry > 0 && v.Speed() < slowest {
			continue
		}
		if drawsLeft == 0 || toCarry == 0 && (probes <= 0 || !extra) {
			break
		}
		drawsLeft--
		long := pool.UnderLong(v)
		lends := place < long && place < pool.PlacesIn(v, v.LendsTo(g.Lane()))
		if avoidLong && place < long && !lends && !g.mayDisplace(v) || !v.Usable() || place >= pool.PlacesIn(v, v.SlotsFor(g.Lane())) || steer && v.PassedOver(p.rng) || !g.Own().Allows(v) {
			continue
		}
		if lends && carry && !b.Full(v, g.Lane()) { // only if too few are free
			if len(p.lenders) < lendersPerGuest*toCarry {
				p.lenders = append(p.lenders, v)
			}
			continue
		}
		if lends && avoidLong && !everyone && !g.mayDisplace(v) && v.SmallestJob() < proto.SmallJob { // only if too few others are found
			if len(p.spared) < probes && !b.Knows(v, &g.Group) {
				p.spared = append(p.spared, v)
			}
			continue
		}
		seemsFree := place >= long+v.ShortAttempts() && (g.Lane() <= proto.StatedLane || place < pool.PlacesIn(v, v.General()))
		switch {
		case toCarry > 0 && seemsFree && !b.Reserved(v):
			p.draws.add(v).carried++
			toCarry--
			probes--
		case probes > toCarry && !b.Knows(v, &g.Group):
			p.draws.add(v)
			probes--
		}
	}
	for _, v := range p.spared[:max(0, min(probes-toCarry, len(p.spared)))] {
		p.draws.add(v)
	}
	for _, v := range p.chooseLenders(toCarry) {
		d := p.draws.add(v)
		d.carried, d.lent = d.carried+1, d.lent+1
		toCarry--
	}
	reuse.Empty(&p.lenders)
	reuse.Empty(&p.spared)
	g.rounds.extra = extra
	drawn := p.draws.take()
	if extra || toCarry > 0 {
		return drawn
	}
	for i := range drawn {
		drawn[i].probes = drawn[i].carried
	}
	return slices.DeleteFunc(drawn, func(d draw) bool { return d.carried == 0 })
}

// chooseLenders prefers the hosts of large jobs. A job of one task loses all the time that a guest takes,
// while one of a thousand spreads many guests over its tasks, and ends little later for each.
func (p *prober) chooseLenders(guests int) []*fleet.Worker {
	if guests > 0 && guests < len(p.lenders) {
		slices.SortStableFunc(p.lenders, func(a, b *fleet.Worker) int { return cmp.Compare(b.SmallestJob(), a.SmallestJob()) })
	}
	return p.lenders[:min(guests, len(p.lenders))]
}

// slowestFor is the speed from which a sample has enough places that seem free, or zero for any.
func (p *prober) slowestFor(g *group, needed int) float64 {
	if g.job.times.Mean() < choiceRoundTrips*p.fleet.RoundTrip() || needed > mostChoices {
		return 0
	}
	var speeds []float64
	pool, drawsLeft := g.Pool(), drawsPerChoice*needed
	for v, place := range p.fleet.SamplerOf(pool).Draw(p.rng) {
		if drawsLeft == 0 {
			break
		}
		drawsLeft--
		if pool.Has(v, place) && g.reaches(v, place) && !g.OfferedIn().Reserved(v) && place >= pool.UnderLong(v)+v.ShortAttempts() {
			speeds = append(speeds, v.Speed())
		}
	}
	if len(speeds) <= needed {
		return 0
	}
	slices.Sort(speeds)
	return speeds[len(speeds)-needed]
}

// onNoRoom takes a carried task that came back.
func (p *prober) onNoRoom(now proto.Time, g *group, a *task.Attempt) {
	p.calm = 0
	g.OfferedIn().HandedBack(a.Worker(), &g.Group, a.Terms().Lane, a.Terms().Stamp)
	if !g.rounds.extra {
		return
	}
	// The extra probes may yet serve it, so it waits for the next round.
	g.rounds.crowded = true
	g.cover.refund()
	if !g.cover.retries() {
		g.cover.retry(now + p.fleet.RoundTrip()/2)
	}
}
