package worker

import (
	"math/rand/v2"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/reuse"
	"github.com/harrier-sched/harrier/probe"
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

// WorkerConfig sets a worker up.
type WorkerConfig struct {
	ID        proto.NodeID
	Name      string
	Labels    map[string]string
	Slots     int
	Resources job.Resources
	Policy    proto.Policy
	Board     *Board
	Rand      *rand.Rand
}

// Worker fills its slots from the reservations that schedulers leave with it.
type Worker struct {
	id          proto.NodeID
	policy      proto.Policy
	board       *Board
	rng         *rand.Rand
	share       hybrid.Share
	draining    bool
	withholding bool // the queue may have a reservation that withholds
	roundTrip   time.Duration

	owners    []knownOwner
	absent    []*owner // without a link, and with attempts
	reporting []*owner // those with a report to send
	queue     probe.Queue[reservation]
	claims    []claim // unanswered, oldest first
	held      int     // slots that they hold
	heldLong  int     // of those, the ones held for long tasks

	soughtUntil proto.Time

	seclusion  seclusion
	clearances []clearance

	slots
	longWork
	shares
	info *proto.WorkerInfo // its name and labels
}

// NewWorker makes a worker that knows no scheduler.
func NewWorker(cfg WorkerConfig) *Worker {
	return &Worker{
		id: cfg.ID, policy: cfg.Policy, board: cfg.Board, rng: cfg.Rand,
		soughtUntil: proto.Never, seclusion: seclusion{until: proto.Never, quietAt: proto.Never}, info: &proto.WorkerInfo{Name: cfg.Name, Labels: cfg.Labels},
		slots: slots{total: cfg.Slots, capacity: cfg.Resources, free: cfg.Resources, nextTimeout: proto.Never, holdUntil: proto.Never},
	}
}

// SetPolicy adopts the policy of the schedulers that link to this worker.
func (w *Worker) SetPolicy(policy proto.Policy) { w.policy = policy }

// Status is what a scheduler must be told when its link opens.
func (w *Worker) Status() proto.WorkerStatus {
	return proto.WorkerStatus{Reserved: w.share.Reserved, Pilots: w.share.Pilots, Draining: w.draining}
}

// SetShare sets how the slots are divided. Tasks that run go on.
func (w *Worker) SetShare(now proto.Time, share hybrid.Share, out *Outbox) {
	if share != w.share {
		w.share = share
		w.announce(out)
		w.settle(now, out)
	}
}

// Drain makes the worker start nothing more.
func (w *Worker) Drain(now proto.Time, out *Outbox) {
	w.draining = true
	w.queue = probe.Queue[reservation]{}
	w.announce(out)
	w.handBackAhead(proto.Never)
	w.settle(now, out)
}

// Evict stops the attempts that match, for a worker that is leaving. Each runs elsewhere once it has stopped.
func (w *Worker) Evict(match func(*Attempt) bool, out *Outbox) {
	for _, a := range w.attempts {
		if a.running && !a.killed && match(a) {
			a.owner = nil
			a.kill(out)
		}
	}
}

func (w *Worker) announce(out *Outbox) {
	status := w.Status()
	for _, o := range w.owners {
		out.Send(o.id, &status)
	}
}

// Receive handles a message from a scheduler, or a Steal from a worker.
func (w *Worker) Receive(now proto.Time, from proto.NodeID, m proto.Message, out *Outbox) {
	if steal, ok := m.(*proto.Steal); ok {
		w.onSteal(steal, out)
		return
	}
	o := w.owner(from)
	if o == nil {
		return
	}
	switch m := m.(type) {
	case *proto.Probe:
		w.onProbe(now, o, m, out)
	case *proto.Grant:
		w.onGrant(now, o, m, out)
	case *proto.Cancel:
		w.dropReservations(o, m.Group, 0)
	case *proto.Stop:
		w.writeOff(o, func(id proto.AttemptID) bool { return id.Job == m.Job }, out)
	case *proto.Settled:
		w.onSettled(o, m.Attempts, out)
	case *proto.Supersede:
		w.onSupersede(o, m, out)
	case *proto.Withhold:
		w.onWithhold(now, o, m.Reservation)
	case *proto.Place:
		w.onPlace(now, o, m, out)
	}
	w.settle(now, out)
}

// NextWake is when Tick is due.
func (w *Worker) NextWake() proto.Time {
	wake := min(w.nextTimeout, w.holdUntil, w.soughtUntil, w.seclusion.until, w.seclusion.quietAt)
	for _, c := range w.claims {
		if c.holds > 0 {
			wake = min(wake, c.expires)
		}
	}
	for _, o := range w.absent {
		wake = min(wake, o.awaited)
	}
	return wake
}

// Tick does what has fallen due.
func (w *Worker) Tick(now proto.Time, out *Outbox) {
	w.expireClaims(now)
	w.giveUp(func(o *owner) bool { return o.awaited <= now }, out)
	if w.nextTimeout <= now {
		w.timeOut(now, out)
	}
	if w.soughtUntil <= now {
		w.setSought(proto.Never, out)
	}
	if w.seclusion.until <= now {
		w.seclusion.end()
	}
	if w.holdUntil <= now {
		w.handBackAhead(now)
	}
	w.settle(now, out)
}

// settle ends each event: it finds work for the free slots, and sends each owner one report.
func (w *Worker) settle(now proto.Time, out *Outbox) {
	w.startAhead(now, out)
	if w.accounts == nil {
		w.claimFreeSlots(now)
	} else {
		w.accrue(now)
		w.claimFreeSlots(now)
		w.accrue(now)
	}
	if len(w.clearances) > 0 {
		w.reportCleared(out)
	}
	if w.seclusion.awaited {
		w.watchQuiet(now)
	}
	for _, o := range w.reporting {
		o.report.Room = w.unasked().Room
		if w.occupancy.Version > 0 {
			o.report.Occupancy = w.sharedOccupancy()
		}
		out.Send(o.id, o.report)
		o.report = nil
	}
	w.reporting = reuse.Emptied(w.reporting)
	w.tellCentral(now, out)
	w.stealIfIdle(out)
}

func (w *Worker) reportTo(o *owner) *proto.Report {
	if o.report == nil {
		o.report = &proto.Report{}
		w.reporting = append(w.reporting, o)
	}
	return o.report
}
