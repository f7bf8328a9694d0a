package owner

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/central"
	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/plan"
)

// Schedulers are numbered from 1, and workers from firstWorker.
const firstWorker proto.NodeID = 101

func nodeName(id proto.NodeID) string {
	if id >= firstWorker {
		return fmt.Sprintf("w%d", id-firstWorker+1)
	}
	return fmt.Sprintf("s%d", id)
}

// overTheWire is a copy of a message that has been through the codec.
func overTheWire(m proto.Message) proto.Message {
	received := reflect.New(reflect.TypeOf(m).Elem()).Interface().(proto.Message)
	data, err := m.MarshalMsg(nil)
	if err == nil {
		_, err = received.UnmarshalMsg(data)
	}
	if err != nil {
		panic(err)
	}
	return received
}

// node is a scheduler or a worker of a world.
type node struct {
	id        proto.NodeID
	scheduler *Scheduler
	worker    *worker.Worker
	info      proto.WorkerInfo
	board     *worker.Board
	links     map[proto.NodeID]*link
	central   proto.NodeID // as far as it has heard
	dead      bool
	slots     map[int]*execution
	waitedIn  map[int]*trackedJob // by slot, the last job whose task has waited there
	stopped   map[jobKey]bool     // jobs whose Stop has arrived
}

// effects is the outboxes of both roles. A call fills one of them.
type effects struct {
	Outbox
	worker worker.Outbox
}

func (e *effects) sends() []proto.Envelope { return slices.Concat(e.Sends, e.worker.Sends) }

func (n *node) nextWake() proto.Time {
	switch {
	case n.dead:
		return proto.Never
	case n.worker != nil:
		return n.worker.NextWake()
	}
	return n.scheduler.NextWake()
}

func (n *node) tick(now proto.Time, out *effects) {
	if n.worker != nil {
		n.worker.Tick(now, &out.worker)
	} else {
		n.scheduler.Tick(now, &out.Outbox)
	}
}

// link keeps order in each direction. Once broken it loses everything.
type link struct {
	broken bool
	busy   map[proto.NodeID]proto.Time // by sender, when its last message arrives
}

type execution struct {
	attempt *worker.Attempt
	lane    proto.Lane
	job     *trackedJob
	plan    *plannedTask
	killed  bool

	outcome   proto.Outcome // that it is to have
	ends      proto.Time    // unless it is suspended first
	began     proto.Time    // later by the time for which it was suspended
	suspended proto.Time    // since when, or Never
	waiting   bool
	waited    bool // it has waited for a job, and so may have come back to a slot that is taken
}

type event struct {
	at proto.Time
	do func()
}

// world is a shell around the cores, in which a seed picks the delays and the faults.
type world struct {
	rng      *rand.Rand
	settings proto.Settings
	// A local cluster is the one of `harrier run`: one scheduler, no gossip and no faults.
	local   bool
	plain   bool    // no job has a size, a tenant, an affinity or a graph
	sweeps  bool    // schedulers drop what is unused at every chance
	variety variety // the usual one, if zero
	unequal bool    // workers have speeds and costs, and jobs qos
	planner string
	durable bool
	resumed bool
	latency time.Duration
	stalls  bool          // some messages take longer than a claim holds its slots
	gossip  time.Duration // the longest delay; zero for no gossip
	log     func(format string, args ...any)

	now     proto.Time
	events  []event // in order of time
	nodes   []*node
	jobs    map[jobKey]*trackedJob
	entries []ledger.Entry
	idle    map[idleSlot]proto.Time
	plans   int
	yields  yields
	leases  *leaseEvents // nil unless some jobs have gangs or leases
	digest  uint32       // of all effects so far
}

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.rng.Int64N(int64(d) + 1)) }

func (w *world) oneIn(n int) bool { return w.rng.IntN(n) == 0 }

func pick[T any](w *world, from ...T) T { return from[w.rng.IntN(len(from))] }

func (w *world) after(d time.Duration, do func()) {
	at := w.now + d
	i := len(w.events)
	for i > 0 && w.events[i-1].at > at {
		i--
	}
	w.events = slices.Insert(w.events, i, event{at, do})
}

func (w *world) delay() time.Duration {
	if w.stalls && w.oneIn(20) {
		return w.upTo(pick(w, 20*time.Millisecond, 2*proto.MaxClaimHold))
	}
	return w.latency/2 + w.upTo(w.latency)
}

func (w *world) alive(workers bool) (nodes []*node) {
	for _, n := range w.nodes {
		if !n.dead && workers == (n.worker != nil) {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

func (w *world) schedulers() []*node { return w.alive(false) }

func (w *world) workers() []*node { return w.alive(true) }

func (w *world) node(id proto.NodeID) *node {
	return w.nodes[slices.IndexFunc(w.nodes, func(n *node) bool { return n.id == id })]
}

// next is the earliest event or wake-up, or nil if the world is at rest.
func (w *world) next() (at proto.Time, do func()) {
	at = proto.Never
	for _, n := range w.nodes {
		if wake := n.nextWake(); wake < at {
			at, do = wake, func() { w.step(n, func(out *effects) { n.tick(w.now, out) }) }
		}
	}
	if len(w.events) > 0 && w.events[0].at <= at {
		e := w.events[0]
		w.events = w.events[1:]
		return e.at, e.do
	}
	return max(at, w.now), do
}

// step makes one call of a core, and carries out its effects.
func (w *world) step(n *node, call func(*effects)) {
	if n.dead {
		return
	}
	var out effects
	if w.sweeps && n.scheduler != nil {
		n.scheduler.sweeper.sweepAt = -keptIdle
	}
	call(&out)
	if *digests {
		w.addToDigest(&out)
	}
	w.entries = append(w.entries, out.Entries...)
	for _, e := range out.sends() {
		w.send(n, w.node(e.To), overTheWire(e.Message))
	}
	if out.Plan != nil {
		w.solve(n, out.Plan)
	}
	for _, a := range out.worker.Suspends { // which make room for the starts
		if e := n.slots[a.Slot]; e != nil {
			w.suspend(e)
		}
	}
	for _, a := range out.worker.Starts {
		w.start(n, a)
	}
	for _, a := range out.worker.Suspends {
		if e := n.slots[a.Slot]; e.suspended == proto.Never {
			w.suspend(e)
		}
	}
	for _, a := range out.worker.Resumes {
		w.goOn(n, n.slots[a.Slot])
	}
	for _, a := range out.worker.Kills {
		w.checkKill(n.slots[a.Slot])
		if n.slots[a.Slot].killed = true; a.Task.Command != nil || !w.oneIn(4) || n.slots[a.Slot].suspended != proto.Never { // a function may ignore it
			n.slots[a.Slot].suspended = proto.Never
			w.finishAfter(w.upTo(time.Millisecond), n, n.slots[a.Slot], proto.Outcome{State: job.Failed})
		}
	}
	for _, m := range out.Mishaps {
		w.checkMishap(n.scheduler, m)
	}
	for _, d := range out.Results {
		d.Job.Tag.(*trackedJob).onResult(d.Result)
		w.checkSite(d.Job.Tag.(*trackedJob), d.Result)
	}
	for _, j := range out.Ended {
		j.Tag.(*trackedJob).onEnd()
	}
	if w.gossip > 0 {
		w.spread(n, &out)
	}
	if n.worker != nil {
		checkWorker(n)
	} else {
		checkScheduler(n.scheduler)
		w.followWaits(n, &out.Outbox)
		w.checkRests(n.scheduler)
		checkForecasts(w.now, n.scheduler)
	}
}

func (w *world) addToDigest(out *effects) {
	add := func(about any, m proto.Message) {
		data, _ := m.MarshalMsg(fmt.Append(nil, w.now, about))
		w.digest = crc32.Update(w.digest, crc32.IEEETable, data)
	}
	for _, e := range out.sends() {
		add(e.To, e.Message)
	}
	for _, d := range out.Results {
		add(d.Job.ID, &d.Result)
	}
	for _, e := range out.Entries {
		add(e.Job, &e)
	}
}

// solve answers a request for a plan: soon, or with stalls also late or never.
func (w *world) solve(n *node, r *central.PlanRequest) {
	w.plans++
	delay := w.delay()
	if w.stalls && w.oneIn(20) {
		if delay = w.upTo(3 * central.PlanTimeout); w.oneIn(2) {
			return
		}
	}
	w.after(delay, func() {
		r.Solve(plan.Budget{Steps: 50}, w.rng.Uint64())
		w.step(n, func(out *effects) { n.scheduler.Planned(w.now, r, &out.Outbox) })
	})
}

func (w *world) send(from, to *node, m proto.Message) {
	receive := func() {
		if w.log != nil {
			w.log("%v %s->%s %s", w.now, nodeName(from.id), nodeName(to.id), describe(m))
		}
		w.step(to, func(out *effects) {
			if to.worker == nil {
				w.noteOutcomes(to, from, m)
				to.scheduler.Receive(w.now, from.id, m, &out.Outbox)
				return
			}
			if stop, ok := m.(*proto.Stop); ok {
				to.stopped[jobKey{from.id, stop.Job}] = true
			}
			to.worker.Receive(w.now, from.id, m, &out.worker)
		})
	}
	if _, ok := m.(*proto.Steal); ok {
		w.after(w.delay(), receive)
	} else if l := from.links[to.id]; l != nil {
		w.carry(l, from, receive)
	}
}

func (w *world) carry(l *link, from *node, arrive func()) {
	l.busy[from.id] = max(l.busy[from.id], w.now+w.delay())
	w.after(l.busy[from.id]-w.now, func() {
		if !l.broken {
			arrive()
		}
	})
}

func (w *world) start(n *node, a *worker.Attempt) {
	key := jobKey{a.Owner, a.ID.Job}
	must(n.slots[a.Slot] == nil, "slot %d is overbooked", a.Slot)
	must(!n.stopped[key], "%v started after its Stop", a.ID)
	tracked := w.jobs[key]
	plan := tracked.tasks[a.ID.Index]
	e := &execution{attempt: a, lane: a.Lane, job: tracked, plan: plan, began: w.now, suspended: proto.Never}
	n.slots[a.Slot] = e
	if tracked.lease != nil {
		e.waited = n.waitedIn[a.Slot] == tracked // an earlier task may have lent the slot to one that still runs
		w.checkLeasedStart(n, e)
	} else {
		checkReserve(n, e)
	}
	w.checkStart(n, e)
	w.checkNoFormerRuns(e)

	if plan.kills {
		w.killAfter(plan.takes, n, e)
		return
	}
	// The output says which attempt a result came from.
	outcome := proto.Outcome{State: job.Succeeded, Output: fmt.Append(nil, a.ID.Number)}
	if a.ID.Number <= plan.failures {
		outcome.State = job.Failed
	}
	if spec := &e.job.job.Spec; !w.plain && !spec.AtMostOnce && spec.Lease == nil && !a.Tiny() && w.oneIn(40) {
		plan.crowded = true
		outcome = proto.Outcome{State: job.Failed, Crowded: true, Used: &job.Usage{PeakMemory: 1}}
	}
	if n.has(job.Memory) > 0 && !a.Tiny() {
		outcome.Used = &job.Usage{PeakMemory: pick[int64](w, 1, 50, 50, 150, 400) * mib}
	}
	finish := func() { w.finishAfter(proto.Scaled(plan.takes, 1/cmp.Or(n.info.Speed, 1)), n, e, outcome) }
	if plan.nests {
		w.after(w.upTo(time.Millisecond), func() { w.nest(n, e, finish) })
	} else {
		finish()
	}
}

func (w *world) finishAfter(d time.Duration, n *node, e *execution, outcome proto.Outcome) {
	slot, ends := e.attempt.Slot, w.now+d
	e.outcome, e.ends = outcome, ends
	w.after(d, func() {
		if n.slots[slot] == e && e.ends == ends && e.suspended == proto.Never {
			delete(n.slots, slot)
			w.step(n, func(out *effects) { n.worker.Finished(w.now, e.attempt, outcome, &out.worker) })
		}
	})
}

// spread gossips what has changed, late and in any order.
func (w *world) spread(from *node, out *effects) {
	for _, to := range w.nodes {
		if out.UsageChanged && to.worker == nil && to != from {
			w.after(w.upTo(w.gossip), func() {
				if !from.dead {
					to.scheduler.SetUsage(from.id, new(from.scheduler.Usage()))
				}
			})
		}
		switch {
		case out.FlagChanged && to.worker != nil:
			flag := from.scheduler.Flag()
			w.after(w.upTo(w.gossip), func() {
				w.step(to, func(out *effects) { post(w.now, to, from.id, flag, out) })
			})
		case out.worker.OccupancyChanged && to.worker == nil:
			occupancy := from.worker.Occupancy()
			w.after(w.upTo(w.gossip), func() { to.scheduler.SetOccupancy(w.now, from.id, occupancy) })
		case out.ProfileChanged && to.worker == nil && to != from:
			profile := from.scheduler.Profile()
			w.after(w.upTo(w.gossip), func() { to.scheduler.SetProfile(from.id, &profile) })
		}
	}
}

func post(now proto.Time, w *node, from proto.NodeID, flag proto.Flag, out *effects) {
	posted := worker.PostedFlag{Scheduler: from, At: now, Flag: flag}
	w.board.Flags = slices.DeleteFunc(w.board.Flags, func(f worker.PostedFlag) bool { return f.Scheduler == from })
	if flag.Raised() {
		w.board.Flags = append(w.board.Flags, posted)
		w.worker.FlagRaised(now, &posted, &out.worker)
	}
}
