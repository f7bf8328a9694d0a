package owner

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"strconv"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/core/backlog"
	"github.com/harrier-sched/harrier/internal/core/central"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/plan"
)

var (
	seeds     = flag.Uint64("seeds", 400, "how many random clusters to run")
	firstSeed = flag.Uint64("from", 1, "the first seed")
	oneSeed   = flag.Uint64("seed", 0, "run this random cluster alone, and print its messages")
	digests   = flag.Bool("digests", false, "print a hash of each cluster's messages and results, to show that a change alters none")
)

func TestRandomClusters(t *testing.T) {
	var all yields
	forSeeds(t, *seeds, func(w *world) {
		w.populate(w.oneIn(3))
		w.run()
		all = yields{all.suspended + w.yields.suspended, all.restarted + w.yields.restarted, all.nested + w.yields.nested}
	})
	if t.Logf("%+v", all); min(all.suspended, all.restarted, all.nested) == 0 && *oneSeed == 0 {
		t.Error("some way of yielding was never tried")
	}
}

func TestRandomUnequalClusters(t *testing.T) {
	plans := 0
	forSeeds(t, *seeds/2, func(w *world) {
		w.unequal, w.planner = true, pick(w, "", "", central.NoPlanner, pick(w, plan.Names()...))
		w.populate(w.oneIn(3))
		w.run()
		must(w.planner != central.NoPlanner || w.plans == 0, "it planned, with no planner")
		plans += w.plans
	})
	if plans == 0 && *oneSeed == 0 {
		t.Error("nothing was planned")
	}
}

// forSeeds tries fresh worlds, and reports a panic with its seed.
func forSeeds(t *testing.T, count uint64, try func(*world)) {
	first, last, failed := *firstSeed, *firstSeed+count-1, 0
	var log func(string, ...any)
	if *oneSeed != 0 {
		first, last, log = *oneSeed, *oneSeed, t.Logf
	}
	for seed := first; seed <= last && failed < 10; seed++ {
		w := &world{rng: rand.New(rand.NewPCG(seed, 0)), log: log, jobs: map[jobKey]*trackedJob{}}
		func() {
			defer func() {
				if cause := recover(); cause != nil {
					failed++
					t.Errorf("-seed %d (%s, local %v), at %v: %v", seed, w.settings.Policy.Name, w.local, w.now, cause)
					if _, crashed := cause.(error); crashed {
						t.Logf("%s", debug.Stack())
					}
				}
			}()
			try(w)
			if *digests {
				fmt.Printf("%s seed %d: %x\n", t.Name(), seed, w.digest)
			}
		}()
	}
}

const (
	// busyFor is how long jobs and faults keep coming.
	busyFor = 10 * time.Second
	// longestIdle is how long a lone scheduler with no gossip may leave a useful slot idle.
	longestIdle = 100 * time.Millisecond
)

func (w *world) run() {
	// The older policies let a task wait at one worker while another is idle.
	watchIdle := w.local && w.leases == nil && !w.resumed && (w.settings.Policy.Pooled || len(w.workers()) == 1)
	w.after(3*busyFor, w.cancelHopeless)
	for steps, atOnce := 0, 0; ; steps++ {
		at, do := w.next()
		if do == nil {
			break
		}
		if atOnce++; at > w.now {
			atOnce = 0
			if watchIdle {
				w.checkNoSlotIdles(at)
			}
		}
		must(atOnce < 2000, "events loop while time stands still")
		if steps > 300_000 || at > 24*time.Hour {
			w.checkAtRest()
			must(false, "the cluster never comes to rest")
		}
		w.now = at
		do()
	}
	w.checkAtRest()
}

func (w *world) populate(local bool) {
	w.local, w.plain, w.sweeps = local, w.oneIn(5), w.oneIn(2)
	w.settings = proto.Settings{
		Policy:       proto.Policies[pick(w, 0, 0, 0, 1, 2, 3)],
		Reserve:      pick(w, 0, proto.DefaultReserve, proto.DefaultReserve, w.rng.Float64()),
		ReserveGiven: w.oneIn(3),
		Cutoff:       pick(w, 0, time.Second, 50*time.Millisecond),
		Tenants:      w.randomTenants(),
	}
	if w.oneIn(2) {
		w.variety = variety{Limits: backlog.Limits{Queues: w.rng.IntN(4), Backlogs: w.rng.IntN(4)}, eagerGroups: 1 + w.rng.IntN(3)}
	}
	w.latency = pick(w, 20*time.Microsecond, 500*time.Microsecond)
	schedulers, central := 1, proto.NodeID(1)
	if !local {
		schedulers, central = 1+w.rng.IntN(3), pick[proto.NodeID](w, 0, 1, 1)
		w.stalls, w.gossip = w.oneIn(2), pick(w, 0, 400*time.Millisecond, 5*time.Second)
		for range pick(w, 0, 2, 10) {
			w.after(w.moment(), w.fault)
		}
	}
	for i := range schedulers {
		if w.durable {
			central = 0
		}
		w.addScheduler(proto.NodeID(i+1), central)
	}
	if w.oneIn(8) && !w.sweeps {
		for i := range 64 { // so that the pools in use draw from the fleet's sampler
			w.nodes[0].scheduler.fleet.Pool(proto.Need{Func: strconv.Itoa(i)})
		}
	}
	w.join(true)
	for range pick(w, 0, w.rng.IntN(6), w.rng.IntN(6)) {
		w.join(false)
	}
	for range 1 + w.rng.IntN(8) {
		w.after(w.moment(), w.submit)
	}
	if !local {
		w.after(2*busyFor, func() { w.join(true) })
	}
}

func (w *world) addScheduler(id, central proto.NodeID) *node {
	n := &node{id: id, links: map[proto.NodeID]*link{}, central: central}
	if w.durable {
		id = proto.JournalID(uint64(id)) // only the scheduler itself knows it by this
	}
	n.scheduler = NewScheduler(SchedulerConfig{ID: id, Settings: w.settings, Rand: w.rng, RoundTrip: time.Millisecond, Planner: w.planner, variety: w.variety})
	for _, earlier := range w.nodes {
		w.after(0, func() { w.connect(earlier, n) })
	}
	w.nodes = append(w.nodes, n)
	w.chooseCentral(n)
	return n
}

// moment is a random delay, drawn so that events often come close enough to race.
func (w *world) moment() time.Duration {
	return pick(w, 0, time.Second) + w.upTo(pick(w, 5*time.Millisecond, 200*time.Millisecond, busyFor))
}

func (w *world) join(runsAll bool) {
	info := w.randomWorker(w.nextWorkerID(), runsAll)
	info.Lends = !w.oneIn(3)
	w.joinAs(info)
}

func (w *world) nextWorkerID() proto.NodeID {
	return firstWorker + proto.NodeID(len(w.nodes)-w.firstWorkerIndex())
}

func (w *world) joinAs(info proto.WorkerInfo) {
	info.ID = w.nextWorkerID()
	info.Name = nodeName(info.ID)
	n := w.addWorker(info)
	for _, s := range w.schedulers() {
		w.after(w.delay(), func() { w.connect(s, n) })
	}
}

func (w *world) addWorker(info proto.WorkerInfo) *node {
	n := &node{id: info.ID, info: info, board: &worker.Board{}, links: map[proto.NodeID]*link{}, central: w.nodes[0].central, slots: map[int]*execution{}, stopped: map[jobKey]bool{}}
	n.worker = worker.New(worker.Config{
		ID: n.id, Name: info.Name, Labels: info.Labels, Slots: info.Slots, Lends: info.Lends, Resources: info.Resources,
		Policy: w.settings.Policy, Board: n.board, Rand: w.rng,
	})
	w.note(fmt.Sprintf("%+v joins", info))
	w.nodes = append(w.nodes, n)
	w.divide()
	return n
}

func (w *world) firstWorkerIndex() (i int) {
	for i < len(w.nodes) && w.nodes[i].worker == nil {
		i++
	}
	return i
}

func (w *world) kill(n *node) {
	w.note(nodeName(n.id), "dies")
	for _, other := range w.nodes {
		if other.id < n.id {
			w.disconnect(other, n)
		} else {
			w.disconnect(n, other)
		}
	}
	n.dead = true
	for _, s := range w.schedulers() {
		w.after(w.upTo(time.Second), func() { s.scheduler.SetUsage(n.id, nil) })
	}
	w.after(w.upTo(time.Second), w.divide)
}

func (w *world) fault() {
	s := pick(w, w.schedulers()...)
	if len(w.workers()) == 0 {
		w.join(false)
	}
	n := pick(w, w.workers()...)
	switch w.rng.IntN(10) {
	case 0:
		w.join(false)
	case 1:
		w.kill(n)
	case 2:
		w.note(nodeName(n.id), "drains")
		w.step(n, func(out *effects) { n.worker.Drain(w.now, &out.worker) })
		w.after(w.moment(), func() { w.kill(n) })
	case 3:
		w.disconnect(s, n)
	case 4:
		if other := pick(w, w.schedulers()...); s.id < other.id {
			w.disconnect(s, other)
		}
	case 5:
		w.elect(pick(w, 0, s.id))
	case 6:
		w.step(s, func(out *effects) { s.scheduler.SetOverdue(w.now, n.id, true, &out.Outbox) })
		w.after(w.moment(), func() {
			w.step(s, func(out *effects) { s.scheduler.SetOverdue(w.now, n.id, false, &out.Outbox) })
		})
	case 7:
		if s != w.nodes[0] {
			w.kill(s)
		}
	case 8:
		w.changePolicy(pick(w, proto.Policies...))
	case 9:
		w.changeSettings()
	}
}

// changePolicy drops every link first, as a shell must.
func (w *world) changePolicy(policy proto.Policy) {
	w.note("policy", policy.Name)
	for _, s := range w.schedulers() {
		for _, peer := range w.nodes {
			if peer.id > s.id {
				w.disconnect(s, peer)
				w.unlink(s, peer.id)
				w.unlink(peer, s.id)
			}
		}
	}
	w.settings.Policy, w.settings.Tenants = policy, w.randomTenants()
	for _, s := range w.schedulers() {
		w.step(s, func(out *effects) { s.scheduler.Configure(w.now, w.settings, &out.Outbox) })
	}
	for _, n := range w.workers() {
		n.worker.SetPolicy(policy)
	}
	w.divide()
}

// elect changes the central. Each node hears of it in its own time, and all agree in the end.
func (w *world) elect(id proto.NodeID) {
	w.note("elect", nodeName(id))
	for _, n := range w.nodes {
		n.central = id
		w.after(w.upTo(time.Second), func() { w.chooseCentral(n) })
	}
}
