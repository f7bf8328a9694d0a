// Package yardstick models the four schedulers that Sparrow's paper compares itself with. They
// bind each task when its job arrives and serve first come, first served, so a task's end is
// known as soon as it is placed, and they need no events.
package yardstick

import (
	"cmp"
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/bench/internal/sim"
	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/internal/pq"
)

// Names lists the yardsticks.
var Names = []string{"random", "per-task", "batch", "omniscient"}

const probesPerTask = 2

type slot struct {
	free  time.Duration
	place pq.Place
}

func (s *slot) Before(other *slot) bool { return s.free < other.free }
func (s *slot) Place() *pq.Place        { return &s.place }

// stay is the time that a task spends at a worker, waiting or running.
type stay struct{ from, until time.Duration }

type worker struct {
	slots pq.Queue[*slot]
	stays []stay
}

func newWorker(slots int) *worker {
	w := &worker{}
	for range slots {
		w.slots.Set(&slot{})
	}
	return w
}

// run gives a task the first slot that is free, and returns when it ends.
func (w *worker) run(arrival, length time.Duration) time.Duration {
	s := w.slots.First()
	s.free = max(s.free, arrival) + length
	w.slots.Set(s)
	return s.free
}

// load is what a probe sees: not the tasks that are still on their way.
func (w *worker) load(now time.Duration) int {
	w.stays = slices.DeleteFunc(w.stays, func(s stay) bool { return s.until <= now })
	load := len(w.stays)
	for load > 0 && w.stays[load-1].from > now {
		load--
	}
	return load
}

type model struct {
	workers []*worker
	rng     *rand.Rand
	probes  int
}

// sample draws workers, none twice before all were drawn once.
func (m *model) sample(count int) []*worker {
	drawn := make([]*worker, count)
	for i := range drawn {
		at := i % len(m.workers)
		other := at + m.rng.IntN(len(m.workers)-at)
		m.workers[at], m.workers[other] = m.workers[other], m.workers[at]
		drawn[i] = m.workers[at]
	}
	return drawn
}

// leastLoaded probes two workers a task, and takes the less loaded half.
func (m *model) leastLoaded(now time.Duration, tasks int) []*worker {
	type reply struct {
		worker *worker
		load   int
	}
	drawn := m.sample(probesPerTask * tasks)
	m.probes += len(drawn)
	replies := make([]reply, len(drawn))
	for i, w := range drawn {
		replies[i] = reply{w, w.load(now)}
		// A worker that is drawn again would by then have the task of each earlier draw.
		replies[i].load += i / len(m.workers)
	}
	slices.SortStableFunc(replies, func(a, b reply) int { return cmp.Compare(a.load, b.load) })
	for i := range tasks {
		drawn[i] = replies[i].worker
	}
	return drawn[:tasks]
}

// Run schedules the jobs as the named yardstick would.
func Run(ctx context.Context, name string, cluster sim.Cluster, jobs []workload.Job) (sim.Result, error) {
	m := &model{rng: rand.New(rand.NewPCG(cluster.Seed, 0))}
	if name == "omniscient" {
		cluster.Workers, cluster.Slots = 1, cluster.Workers*cluster.Slots
	}
	for range cluster.Workers {
		m.workers = append(m.workers, newWorker(cluster.Slots))
	}

	result, tasks := sim.Result{Responses: make([]time.Duration, len(jobs))}, 0
	for i, j := range jobs {
		if err := ctx.Err(); err != nil {
			return sim.Result{}, err
		}
		probed, arrival := j.Due+cluster.Delay, j.Due+cluster.Delay
		if name == "per-task" || name == "batch" {
			arrival += 2 * cluster.Delay
		}
		var batch []*worker
		if name == "batch" {
			batch = m.leastLoaded(probed, len(j.Tasks))
		}
		for index, length := range j.Tasks {
			var w *worker
			switch name {
			case "batch":
				w = batch[index]
			case "per-task":
				w = m.leastLoaded(probed, 1)[0]
			default:
				w = m.workers[m.rng.IntN(len(m.workers))]
			}
			end := w.run(arrival, length)
			if end > sim.Horizon {
				return sim.Result{}, sim.ErrHorizon
			}
			result.Occupancy.Add(end-length, end)
			if m.probes > 0 {
				w.stays = append(w.stays, stay{arrival, end})
			}
			result.Responses[i] = max(result.Responses[i], end+cluster.Delay-j.Due)
		}
		tasks += len(j.Tasks)
	}
	result.Messages = map[string]int{"Grant": tasks, "Report": tasks}
	if m.probes > 0 {
		result.Messages["Probe"], result.Messages["Load"] = m.probes, m.probes
	}
	return result, nil
}
