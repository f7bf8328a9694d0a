package core

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

var (
	seeds   = flag.Uint64("seeds", 600, "how many random clusters to run")
	oneSeed = flag.Uint64("seed", 0, "run this random cluster alone, and print its messages")
)

func TestRandomClusters(t *testing.T) {
	if *oneSeed != 0 {
		runWorld(t, *oneSeed, t.Logf)
		return
	}
	for seed, failed := uint64(1), 0; seed <= *seeds && failed < 10; seed++ {
		if !runWorld(t, seed, nil) {
			failed++
		}
	}
}

const (
	// busyFor is how long jobs and faults keep coming.
	busyFor = 10 * time.Second
	// idlePatience is how long a lone scheduler with no gossip may leave a useful slot idle.
	idlePatience = 100 * time.Millisecond
)

func runWorld(t *testing.T, seed uint64, log func(string, ...any)) (passed bool) {
	w := &world{rng: rand.New(rand.NewPCG(seed, 0)), log: log, jobs: map[jobKey]*trackedJob{}}
	// A local cluster is the one of `harrier run`: one scheduler, no gossip and no faults.
	local := w.oneIn(3)
	defer func() {
		if cause := recover(); cause != nil {
			t.Errorf("-seed %d (%s, local %v), at %v: %v", seed, w.settings.Policy.Name, local, w.now, cause)
			if _, crashed := cause.(error); crashed {
				t.Logf("%s", debug.Stack())
			}
		}
	}()
	w.populate(local)
	// The older policies let a task wait at one worker while another is idle.
	watchIdle := local && (w.settings.Policy.pooled || len(w.workers()) == 1)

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
		must(steps < 200_000, "the cluster never comes to rest")
		w.now = at
		do()
	}
	w.checkAtRest()
	return true
}

func (w *world) populate(local bool) {
	w.settings = Settings{
		Policy:  policies[pick(w, 0, 0, 0, 1, 2, 3)],
		Reserve: pick(w, 0, DefaultReserve, DefaultReserve, w.rng.Float64()),
		Cutoff:  pick(w, 0, time.Second, 50*time.Millisecond),
	}
	w.latency = pick(w, 20*time.Microsecond, 500*time.Microsecond)
	schedulers, central := 1, NodeID(1)
	if !local {
		schedulers, central = 1+w.rng.IntN(3), pick[NodeID](w, 0, 1, 1)
		w.stalls, w.gossip = w.oneIn(2), pick(w, 0, 400*time.Millisecond, 5*time.Second)
		for range pick(w, 0, 2, 10) {
			w.after(w.moment(), w.fault)
		}
	}
	for i := range schedulers {
		n := &node{id: NodeID(i + 1), links: map[NodeID]*link{}, central: central}
		n.scheduler = NewScheduler(SchedulerConfig{ID: n.id, Settings: w.settings, Rand: w.rng, RoundTrip: time.Millisecond})
		for _, earlier := range w.nodes {
			w.after(0, func() { w.connect(earlier, n) })
		}
		w.nodes = append(w.nodes, n)
		w.chooseCentral(n)
	}
	w.join(true)
	for range pick(w, 0, w.rng.IntN(6), w.rng.IntN(6)) {
		w.join(false)
	}
	for range 1 + w.rng.IntN(8) {
		w.after(w.moment(), w.submit)
	}
	if !local {
		// Whatever has happened, in the end every task has a worker that can run it.
		w.after(3*busyFor, func() {
			for _, n := range w.workers() {
				if !n.worker.draining && len(n.info.Funcs) == 2 && n.info.Commands && n.info.Labels != nil {
					return
				}
			}
			w.join(true)
		})
	}
}

// moment is a random delay, drawn so that events often come close enough to race.
func (w *world) moment() time.Duration {
	return pick(w, 0, time.Second) + w.upTo(pick(w, 5*time.Millisecond, 200*time.Millisecond, busyFor))
}

var gpu = map[string]string{"gpu": "yes"}

func (w *world) join(runsAll bool) {
	id := firstWorker + NodeID(len(w.nodes)-w.firstWorkerIndex())
	n := &node{
		id: id, links: map[NodeID]*link{}, central: w.nodes[0].central, slots: map[int]*execution{}, stopped: map[jobKey]bool{},
		info: WorkerInfo{ID: id, Name: nodeName(id), Slots: 1 + w.rng.IntN(4), Funcs: []string{"f", "g"}, Labels: gpu, Commands: true},
	}
	if !runsAll {
		n.info.Funcs, n.info.Labels, n.info.Commands = n.info.Funcs[:1+w.rng.IntN(2)], pick(w, gpu, nil), w.oneIn(2)
	}
	n.worker = NewWorker(WorkerConfig{ID: id, Slots: n.info.Slots, Policy: w.settings.Policy, Board: &n.board, Rand: w.rng})
	w.nodes = append(w.nodes, n)
	w.divide()
	for _, s := range w.schedulers() {
		w.after(w.delay(), func() { w.connect(s, n) })
	}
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
	w.after(w.upTo(time.Second), w.divide)
}

func (w *world) fault() {
	s := pick(w, w.schedulers()...)
	if len(w.workers()) == 0 {
		w.join(false)
	}
	n := pick(w, w.workers()...)
	switch w.rng.IntN(9) {
	case 0:
		w.join(false)
	case 1:
		w.kill(n)
	case 2:
		w.note(nodeName(n.id), "drains")
		w.step(n, func(out *Outbox) { n.worker.Drain(w.now, out) })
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
		w.step(s, func(out *Outbox) { s.scheduler.SetOverdue(w.now, n.id, true, out) })
		w.after(w.moment(), func() {
			w.step(s, func(out *Outbox) { s.scheduler.SetOverdue(w.now, n.id, false, out) })
		})
	case 7:
		if s != w.nodes[0] {
			w.kill(s)
		}
	case 8:
		w.changePolicy(pick(w, policies...))
	}
}

// changePolicy drops every link first, as a shell must.
func (w *world) changePolicy(policy Policy) {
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
	w.settings.Policy = policy
	for _, s := range w.schedulers() {
		w.step(s, func(out *Outbox) { s.scheduler.Configure(w.now, w.settings, out) })
	}
	for _, n := range w.workers() {
		n.worker.SetPolicy(policy)
	}
	w.divide()
}

// elect changes the central. Each node hears of it in its own time, and all agree in the end.
func (w *world) elect(id NodeID) {
	w.note("elect", nodeName(id))
	for _, n := range w.nodes {
		n.central = id
		w.after(w.upTo(time.Second), func() { w.chooseCentral(n) })
	}
}

func (w *world) submit() {
	n := pick(w, w.schedulers()...)
	s := n.scheduler
	mean := pick(w, 5*time.Microsecond, 2*time.Millisecond, 100*time.Millisecond, 3*time.Second)
	spec := job.Spec{
		Name:           pick(w, "", "a", "b"),
		Estimate:       pick(w, 0, 0, mean, mean, time.Millisecond, time.Minute),
		Timeout:        pick(w, 0, 0, 0, mean),
		Deadline:       pick(w, 0, 0, 0, 0, 1+w.moment()),
		Retries:        pick(w, 0, 2),
		Priority:       pick(w, 0, 0, 1),
		MaxRunning:     pick(w, 0, 0, 0, 1, 3),
		HaltAfter:      pick(w, 0, 0, 0, 0, 2),
		AtMostOnce:     w.oneIn(6),
		HaltNow:        w.oneIn(2),
		WaitForWorkers: !w.oneIn(4),
	}
	tracked := &trackedJob{}
	tasks, plans := w.randomTasks(mean)
	open := w.oneIn(4)
	w.step(n, func(out *Outbox) {
		if tracked.job, _ = s.Submit(w.now, Submission{Spec: spec, Tasks: tasks, Open: open, Tag: tracked}, out); tracked.job != nil {
			tracked.tasks, w.jobs[jobKey{n.id, tracked.job.ID}] = plans, tracked
			w.note(nodeName(n.id), fmt.Sprintf("j%d: %d tasks of %v, %+v", tracked.job.ID, len(tasks), mean, spec))
		}
	})
	j := tracked.job
	if j == nil {
		return
	}
	later := func(d time.Duration, call func(*Outbox)) { w.after(d, func() { w.step(n, call) }) }
	if open {
		sealAt := w.moment()
		for range w.rng.IntN(4) {
			later(w.upTo(sealAt), func(out *Outbox) {
				if tasks, plans := w.randomTasks(mean); s.Add(w.now, j, tasks, out) == nil {
					tracked.tasks = append(tracked.tasks, plans...)
				}
			})
		}
		later(sealAt, func(out *Outbox) { s.Seal(w.now, j, out) })
	}
	if w.oneIn(5) {
		at := w.moment()
		later(at, func(out *Outbox) { s.SetPaused(w.now, j, true, out) })
		later(at+w.moment(), func(out *Outbox) { s.SetPaused(w.now, j, false, out) })
	}
	if w.oneIn(6) {
		later(w.moment(), func(out *Outbox) { s.Cancel(w.now, j, out) })
	}
}

func (w *world) randomTasks(mean time.Duration) (tasks []job.Task, plans []*plannedTask) {
	kinds := []job.Task{{Func: "f"}, {Func: "g"}, {Command: &job.Command{}}, {Func: "f", Overrides: &job.Overrides{Require: job.Equal(gpu)}}}
	kinds = pick(w, kinds[:1], kinds, []job.Task{pick(w, kinds...)})
	flaky, stragglers := w.oneIn(3), w.oneIn(4)
	for range 1 + w.rng.IntN(pick(w, 2, 10, 40)) {
		plan := &plannedTask{takes: w.upTo(2 * mean)}
		if flaky {
			plan.failures = pick(w, 0, 0, 1, 5)
		}
		if stragglers && w.oneIn(8) {
			plan.takes = w.upTo(5 * time.Second)
		}
		tasks, plans = append(tasks, pick(w, kinds...)), append(plans, plan)
	}
	return tasks, plans
}
