package workload

import (
	"cmp"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/pq"
)

// This file is the yardstick for graphs. It shares no code with the scheduler's own.

// paths is the time from each task's start to the end of the last that depends on it.
func (j *Job) paths() []time.Duration {
	paths := slices.Clone(j.Tasks)
	for task, parents := range slices.Backward(j.After) {
		for _, parent := range parents {
			paths[parent] = max(paths[parent], min(j.Tasks[parent]+paths[task], MaxTime))
		}
	}
	return paths
}

// listed is a task in a queue, the least key first.
type listed struct {
	key   time.Duration
	task  int
	place pq.Place
}

func (l *listed) Place() *pq.Place { return &l.place }

func (l *listed) Before(other *listed) bool {
	return cmp.Or(cmp.Compare(l.key, other.key), cmp.Compare(l.task, other.task)) < 0
}

// ListSchedule is how long the job takes if each free slot at once starts the ready task with the
// longest remaining path.
func (j *Job) ListSchedule(slots int) (now time.Duration) {
	var ready, running pq.Queue[*listed]
	paths, children, lacks := j.paths(), make([][]int, len(j.Tasks)), make([]int, len(j.Tasks))
	for task := range j.Tasks {
		for _, parent := range j.Parents(task) {
			children[parent] = append(children[parent], task)
		}
		if lacks[task] = len(j.Parents(task)); lacks[task] == 0 {
			ready.Set(&listed{key: -paths[task], task: task})
		}
	}
	for {
		for next := ready.First(); next != nil && slots > 0; next = ready.First() {
			ready.Remove(next)
			running.Set(&listed{key: now + j.Tasks[next.task], task: next.task})
			slots--
		}
		if running.First() == nil {
			return now
		}
		now = running.First().key
		for ended := running.First(); ended != nil && ended.key == now; ended = running.First() {
			running.Remove(ended)
			slots++
			for _, child := range children[ended.task] {
				if lacks[child]--; lacks[child] == 0 {
					ready.Set(&listed{key: -paths[child], task: child})
				}
			}
		}
	}
}
