package worker

import (
	"math/rand/v2"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/worker/fair"
	"github.com/harrier-sched/harrier/internal/job"
)

// Board is what gossip has told a worker. The shell changes it between calls; workers only read
// it, so a simulation may give all of them the same one.
type Board struct {
	Flags   []PostedFlag   // the raised ones
	General []proto.NodeID // the workers that have general slots
}

// PostedFlag is a scheduler's flag, and when it arrived.
type PostedFlag struct {
	Scheduler proto.NodeID
	At        proto.Time
	proto.Flag
}

// Config sets a worker up.
type Config struct {
	ID        proto.NodeID
	Name      string
	Labels    map[string]string
	Slots     int
	Lends     bool // if the policy does
	Resources job.Resources
	Policy    proto.Policy
	Board     *Board
	Rand      *rand.Rand
	// CanSuspend is false for a task that the shell cannot stop, which then only shares. Nil stands for all.
	CanSuspend func(*job.Task) bool
}

// Worker fills its slots from the reservations that schedulers leave with it.
type Worker struct {
	protocol   protocol
	capacity   capacity
	slots      slots
	hosts      hosts
	bids       bids
	yielding   yielding
	batches    batches
	queue      queue
	claims     claims
	leases     leases
	owners     owners
	tenants    fair.Tenants
	seclusion  seclusion
	quiet      quiet
	rest       rest
	clearances clearances
	occupancy  occupancy
	central    central
	longWork   longWork
	stealing   stealing

	info  *proto.WorkerInfo // its name and labels, and whether it lends
	board *Board
	rng   *rand.Rand
}

// New makes a worker that knows no scheduler.
func New(cfg Config) *Worker {
	w := &Worker{info: &proto.WorkerInfo{Name: cfg.Name, Labels: cfg.Labels, Lends: cfg.Lends}, board: cfg.Board, rng: cfg.Rand}
	w.tenants = fair.New(cfg.Slots, cfg.Resources)
	w.occupancy = occupancy{soughtUntil: proto.Never}
	w.capacity = capacity{total: cfg.Slots, resources: cfg.Resources, free: cfg.Resources, gpus: newGPUs(cfg.Resources.Of(job.GPU)), lending: lending{total: cfg.Slots, changesAt: proto.Never}, tenants: &w.tenants}
	w.rest = rest{until: proto.Never, capacity: &w.capacity}
	w.owners = owners{occupancy: &w.occupancy}
	w.seclusion = seclusion{until: proto.Never, capacity: &w.capacity}
	w.slots = slots{nextTimeout: proto.Never, nextOverdue: proto.Never, capacity: &w.capacity, occupancy: &w.occupancy, seclusion: &w.seclusion, owners: &w.owners, tenants: &w.tenants}
	w.hosts = hosts{changesAt: proto.Never, capacity: &w.capacity, slots: &w.slots}
	w.bids = bids{capacity: &w.capacity, hosts: &w.hosts}
	w.yielding = yielding{canSuspend: cfg.CanSuspend, capacity: &w.capacity, slots: &w.slots, hosts: &w.hosts, bids: &w.bids}
	w.batches = batches{expires: proto.Never, capacity: &w.capacity, yielding: &w.yielding, owners: &w.owners}
	w.quiet = quiet{due: proto.Never, capacity: &w.capacity, slots: &w.slots, batches: &w.batches}
	w.clearances = clearances{slots: &w.slots, owners: &w.owners}
	w.queue = queue{capacity: &w.capacity, occupancy: &w.occupancy, quiet: &w.quiet, central: &w.central, tenants: &w.tenants}
	w.claims = claims{capacity: &w.capacity, queue: &w.queue, owners: &w.owners, bids: &w.bids}
	w.leases = leases{granted: map[proto.JobRef]*lease{}, capacity: &w.capacity, slots: &w.slots, queue: &w.queue}
	w.longWork = longWork{slots: &w.slots, claims: &w.claims, queue: &w.queue}
	w.stealing = stealing{id: cfg.ID, board: cfg.Board, rng: cfg.Rand, queue: &w.queue, occupancy: &w.occupancy}
	w.SetPolicy(cfg.Policy)
	return w
}

// Status is what a scheduler must be told when its link opens.
func (w *Worker) Status() proto.WorkerStatus { return w.capacity.status() }

// Idle reports whether a slot is free and unclaimed.
func (w *Worker) Idle() bool { return w.capacity.idle() }

// Running is the number of slots in use. One that is lent counts twice.
func (w *Worker) Running() int { return w.capacity.running }

// Lent is how many slots the attempts take beyond the worker's own.
func (w *Worker) Lent() int { return max(0, w.capacity.running-w.capacity.total) }

// Paused is the slots of the attempts that are suspended, wait for a job, or are being ended to make room.
func (w *Worker) Paused() int { return w.capacity.lending.parked.slots }

// Crowded reports whether some host has less than its whole time.
func (w *Worker) Crowded() bool { return w.capacity.lent() > 0 }

// Pace is the share of its time that an attempt has, while guests take the rest.
func (w *Worker) Pace(a *Attempt) float64 { return w.capacity.lending.pace(a, w.capacity.lent()) }

// SetCramped stops lending while the machine has no memory to spare.
func (w *Worker) SetCramped(now proto.Time, cramped bool, out *Outbox) {
	w.capacity.lending.cramped = cramped
	w.protocol.seekWork()
	w.endEvent(now, out)
}

// ResourcesInUse is the resources that running tasks hold.
func (w *Worker) ResourcesInUse() job.Resources {
	return w.slots.held(func(*Attempt) bool { return true })
}

// Occupancy is the long tasks to gossip.
func (w *Worker) Occupancy() proto.Occupancy { return w.occupancy.current }

// Reservations is the length of the worker's queue.
func (w *Worker) Reservations() int { return len(w.queue.all()) }

// Drained reports whether nothing runs, and the owners have every outcome that was kept for them.
func (w *Worker) Drained() bool { return w.capacity.running == 0 && w.owners.settled() }

// SetShare sets how the slots are divided. Tasks that run go on.
func (w *Worker) SetShare(now proto.Time, share hybrid.Share, out *Outbox) {
	if share != w.capacity.share {
		w.capacity.setShare(share)
		w.owners.announce(w.Status(), out)
		w.endEvent(now, out)
	}
}

// SetCentral names the linked scheduler that places long tasks, or zero for none.
func (w *Worker) SetCentral(now proto.Time, id proto.NodeID, out *Outbox) {
	if id != w.central.id {
		w.central.change(id, w.occupancy.longSlots() > 0)
		w.endEvent(now, out)
	}
}

// FlagRaised lets a worker with room answer a new flag, at the odds that the flag gives. A nested job may fit no other worker, so it is always answered.
func (w *Worker) FlagRaised(now proto.Time, f *PostedFlag, out *Outbox) {
	bids, nested := w.bids.inFlag(now, &f.Flag)
	if !w.Idle() && !bids {
		return
	}
	if nested || w.rng.Float64() < f.Odds {
		w.protocol.answerFlag(f)
		w.endEvent(now, out)
	}
}

// Drain makes the worker start nothing more.
func (w *Worker) Drain(now proto.Time, out *Outbox) {
	w.capacity.drain()
	w.leases.dropAll(func(l *lease) bool { return !l.granted }, out)
	w.queue.remove(func(*reservation) bool { return true })
	w.owners.announce(w.Status(), out)
	w.batches.expire(proto.Never)
	w.endEvent(now, out)
}

// Evict stops the attempts that match, for a worker that is leaving. Each runs elsewhere once it has stopped.
func (w *Worker) Evict(match func(*Attempt) bool, out *Outbox) {
	w.leases.evict(match, "", out)
	w.slots.evict(match, out)
}

// StartClock gives an attempt its whole timeout, from now. It undoes [Attempt.StopClock].
func (w *Worker) StartClock(now proto.Time, a *Attempt) { w.slots.restartClock(now, a) }

// ResumeClock undoes [Attempt.StopClock], and lengthens the timeout by the time since.
func (w *Worker) ResumeClock(a *Attempt, stopped time.Duration) {
	a.resumeClock(stopped)
	w.slots.nextTimeout = min(w.slots.nextTimeout, a.deadline())
}

// GiveBack stops an attempt for which the worker's store has no room. Its job avoids the worker for a while, if it
// has another. One that has not begun costs nothing, and any other counts as lost.
func (w *Worker) GiveBack(a *Attempt, begun bool, out *Outbox) {
	if a.live() {
		a.decline(begun, out)
	}
}

// SetWaiting says that an attempt waits for a job that it has submitted, or no longer does. Meanwhile its slot
// is open to short guests, and to jobs of a greater depth. Were it open to all, every task of its own job would start.
func (w *Worker) SetWaiting(now proto.Time, a *Attempt, waiting bool, out *Outbox) {
	if a.waiting != waiting {
		if a.LearnedMemory {
			w.slots.releaseLearned(a, out)
		}
		w.capacity.reclass(a, func() { a.waiting = waiting })
		w.owners.reportPause(a)
		w.protocol.seekWork()
		w.endEvent(now, out)
	}
}

// Finished frees the slot of an attempt that has stopped. The worker fills in the outcome's ID,
// and Ran unless the shell has measured it.
func (w *Worker) Finished(now proto.Time, a *Attempt, outcome proto.Outcome, out *Outbox) {
	if a.overran() {
		outcome.State, outcome.Fault, outcome.Output, outcome.Crowded = job.TimedOut, a.timeoutFault(outcome.Fault), nil, false
	}
	if outcome.Used != nil {
		w.rest.noteOutcome(now, &outcome)
	}
	if a.long {
		w.central.noteLoadFell()
	}
	if a.tenancy != nil && a.state >= restarted { // its owner must not take it for a task that never arrived
		w.leases.evict(func(other *Attempt) bool { return other == a }, "", out)
	}
	tiny := a.tiny
	w.slots.finish(now, a, &outcome, w.batches.tasks, out)
	if tiny {
		w.batches.noteStopped()
		if w.batches.gathers(now, &outcome) {
			w.batches.startNext(now, out)
			return
		}
	}
	w.protocol.seekWork()
	w.endEvent(now, out)
}

// Reuse takes back the memory of a message that the shell has encoded, and keeps no longer.
func (w *Worker) Reuse(m proto.Message) {
	if r, ok := m.(*proto.Report); ok {
		w.owners.recycle(r)
	}
}

// NextWake is when Tick is due.
func (w *Worker) NextWake() proto.Time {
	return min(w.claims.nextExpiry(), w.owners.nextExpiry(), w.slots.nextTimeout, w.slots.nextOverdue, w.capacity.lending.changesAt, w.hosts.changesAt,
		w.occupancy.soughtUntil, w.seclusion.until, w.quiet.due, w.rest.until, w.batches.expires)
}

// Tick does what has fallen due.
func (w *Worker) Tick(now proto.Time, out *Outbox) {
	w.claims.expire(now)
	w.giveUp(func(o *owner) bool { return o.graceEnds <= now }, out)
	w.slots.timeOut(now, out)
	w.slots.turnLong(now, out)
	w.occupancy.expire(now, out)
	if w.seclusion.until <= now {
		w.seclusion.end()
	}
	if w.rest.until <= now {
		w.rest.end()
		w.protocol.seekWork()
	}
	w.batches.expire(now)
	w.endEvent(now, out)
}

// tendHosts follows the starts, the ends and the claims of an event.
func (w *Worker) tendHosts(now proto.Time, out *Outbox) {
	l := &w.capacity.lending
	w.yielding.settle(now, out)
	l.reckon(now, w.capacity.lent())
	w.hosts.survey(now)
	w.occupancy.setLends(l.of(l.longHosts()), out)
	w.occupancy.setLowest(w.hosts.yields, w.hosts.lowest, out)
	if w.occupancy.foreseen != w.occupancy.current.Version {
		w.occupancy.foresee(now, w.slots.attempts)
	}
}

// endEvent finds work for the free slots, and sends each owner one report.
func (w *Worker) endEvent(now proto.Time, out *Outbox) {
	if len(w.leases.gathering) > 0 {
		w.leases.gather(now, out)
	}
	w.batches.startNext(now, out)
	w.capacity.lending.reckon(now, w.capacity.lent())
	w.tenants.Accrue(now) // for the turns that the claims follow
	w.claims.fill(now, w.protocol)
	w.tenants.Accrue(now) // for what the claims have taken
	w.tendHosts(now, out)
	if len(w.clearances.waiting) > 0 {
		w.clearances.send(out)
	}
	if w.quiet.wanted {
		w.quiet.setTimer(now, w.queue.all())
	}
	if len(w.owners.reporting) > 0 {
		w.owners.sendReports(w.queue.unwithheld().Room, out)
	}
	w.protocol.endEvent(now, out)
}
