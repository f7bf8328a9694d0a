package core

import (
	"fmt"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// must panics, so that a broken promise and a crash of a core are reported alike, with the seed.
func must(ok bool, format string, args ...any) {
	if !ok {
		panic(fmt.Sprintf(format, args...))
	}
}

type jobKey struct {
	owner NodeID
	id    JobID
}

// trackedJob is what a client knows of its job.
type trackedJob struct {
	job   *Job
	tasks []*plannedTask
	ended bool
}

type plannedTask struct {
	takes    time.Duration
	failures int // of its first attempts
	reported int // attempts whose outcome has reached the owner in time
	done     bool
}

// noteOutcomes counts what reaches an owner, and repeats some of it later, when it must be refused.
func (w *world) noteOutcomes(to, from *node, m Message) {
	if r, ok := m.(*Report); ok {
		for _, o := range r.Outcomes {
			if to.scheduler.Awaits(from.id, o.ID) != nil {
				w.jobs[jobKey{to.id, o.ID.Job}].tasks[o.ID.Index].reported++
			}
			if w.stalls && w.oneIn(4) {
				w.after(w.moment(), func() {
					w.step(to, func(out *Outbox) { to.scheduler.Receive(w.now, from.id, &Report{Outcomes: []Outcome{o}}, out) })
				})
			}
		}
	}
}

func (t *trackedJob) onResult(r job.Result) {
	task, spec := t.tasks[r.Index], &t.job.Spec
	must(!t.ended && !task.done, "j%d/%d has a second result", t.job.ID, r.Index)
	task.done = true
	must(r.State.Ended(), "j%d/%d has a result in state %v", t.job.ID, r.Index, r.State)
	must(len(r.Output) == 0 || string(r.Output) == fmt.Sprint(r.Attempt), "attempt %d has the output of attempt %s", r.Attempt, r.Output)
	must(task.reported <= spec.Retries+1, "j%d/%d ran %d times with %d retries", t.job.ID, r.Index, task.reported, spec.Retries)
	if r.State == job.Failed && t.job.stopped == nil {
		must(task.reported == spec.Retries+1, "j%d/%d failed with retries left", t.job.ID, r.Index)
	}
}

func (t *trackedJob) onEnd() {
	must(!t.ended, "j%d ended twice", t.job.ID)
	t.ended = true
	for index, task := range t.tasks {
		must(task.done, "j%d ended with no result for task %d", t.job.ID, index)
	}
}

// checkReserve is for the moment when a task starts: a share that shrinks later stops nothing.
func checkReserve(n *node, lane Lane) {
	restricted := 0
	for _, e := range n.slots {
		if e.lane != ShortLane {
			restricted++
		}
	}
	allowed := n.info.Slots - n.worker.share.Reserved
	if lane == PilotLane {
		allowed += n.worker.share.Pilots
	}
	must(lane == ShortLane || restricted <= allowed, "%d tasks are in the %d slots outside the reserve", restricted, allowed)
}

func checkWorker(n *node) {
	w := n.worker
	held, long, batched := 0, 0, 0
	for _, c := range w.claims {
		held += c.holds
	}
	for _, e := range n.slots {
		if e.lane == LongLane {
			long++
		}
		if e.attempt.batched {
			batched++
		}
	}
	for _, b := range w.batches {
		batched += len(b.tasks)
	}
	must(w.running == len(n.slots) && w.held == held && w.occupancy.Long == long && w.batched == batched, "%s miscounts its slots", nodeName(n.id))
	must(w.running+w.held <= w.total, "%s runs %d and holds %d of %d slots", nodeName(n.id), w.running, w.held, w.total)
}

// checkScheduler counts afresh what the scheduler keeps count of.
func checkScheduler(s *Scheduler) {
	own, waiting, users := map[*workerView]int{}, map[*queue]Want{}, map[*queue]int{}
	groups := 0
	for _, j := range s.jobs {
		running, ended, unbound := 0, 0, 0
		for i := range j.progress {
			if t := &j.progress[i]; t.ended {
				ended++
			} else if t.worker != nil {
				must(!t.worker.gone || s.absent[t.worker.id] == t.worker, "j%d/%d is on a worker that has gone", j.ID, i)
				running++
				if t.lane != LongLane {
					own[t.worker]++
				}
			}
		}
		for _, g := range j.groups {
			want := waiting[g.queue]
			want[g.lane] += g.counted
			waiting[g.queue] = want
			users[g.queue]++
			groups++
			unbound += g.unbound.Len()
			must(g.ready <= g.unbound.Len() && g.place.Queued() == (g.counted > 0), "g%d is queued wrongly", g.id)
		}
		c := j.Counts
		must(c.Running == running && c.Pending == unbound && c.Total == running+unbound+ended &&
			c.Succeeded+c.Cancelled+j.failures() == ended, "j%d miscounts its tasks: %+v", j.ID, c)
		must(j.Spec.MaxRunning == 0 || running <= j.Spec.MaxRunning, "j%d runs %d tasks, over its limit", j.ID, running)
	}
	must(groups == len(s.groups), "%d groups are kept for jobs that have %d", len(s.groups), groups)
	for _, q := range s.queues {
		must(q.waiting == waiting[q] && q.users == users[q], "the queue of %v miscounts its work", q.pool.need)
	}
	for _, v := range s.fleet.workers {
		must(v.own == own[v], "%s is thought to have %d attempts, and has %d", nodeName(v.id), v.own, own[v])
	}
}

type idleSlot struct {
	worker NodeID
	group  GroupID
}

// checkNoSlotIdles fails if a slot and a task that fits it will both have waited too long by then.
func (w *world) checkNoSlotIdles(until Time) {
	idle := map[idleSlot]Time{}
	for _, n := range w.workers() {
		for _, g := range w.nodes[0].scheduler.groups {
			if g.ready == 0 || n.worker.room().forLane(g.lane) == 0 || !n.info.admits(&g.pool.need) {
				continue
			}
			key := idleSlot{n.id, g.id}
			since, known := w.idle[key]
			if !known {
				since = w.now
			}
			must(until-since <= idlePatience, "%s idles from %v to %v while g%d waits in lane %d", nodeName(n.id), since, until, g.id, g.lane)
			idle[key] = since
		}
	}
	w.idle = idle
}

func (w *world) checkAtRest() {
	for _, n := range w.schedulers() {
		s := n.scheduler
		for _, j := range s.jobsInOrder() {
			must(false, "%s j%d (%v) waits for ever: %+v", nodeName(n.id), j.ID, j.Class, j.Counts)
		}
		must(len(s.central.demands) == 0, "%s keeps %d demands", nodeName(n.id), len(s.central.demands))
		must(s.timers.Len() == 0 && len(s.open)+len(s.absent) == 0, "%s keeps timers or workers", nodeName(n.id))
		must(!s.flag.Raised(), "%s leaves its flag raised", nodeName(n.id))
	}
	for _, n := range w.workers() {
		worker := n.worker
		must(worker.running+worker.restricted+worker.held+worker.heldLong+worker.batched == 0, "%s keeps slots", nodeName(n.id))
		must(len(worker.claims)+len(worker.reporting) == 0, "%s keeps claims or reports", nodeName(n.id))
		must(worker.Drained(), "%s keeps outcomes", nodeName(n.id))
		for _, r := range worker.queue.All() {
			// One that no slot here may ever serve costs only its entry.
			must(worker.fit(&r, worker.room(), r.long()) == 0, "%s keeps a reservation: %+v", nodeName(n.id), r)
		}
	}
	for key, tracked := range w.jobs {
		must(tracked.ended || w.node(key.owner).dead, "%s forgot j%d", nodeName(key.owner), key.id)
	}
}
