package owner

import (
	"iter"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// This file divides a job's tasks into groups, by what they need.

// maxNeedBytes bounds a job's needs together, each of which repeats what it takes from the job.
const maxNeedBytes = 256 << 20

// checkNeeds refuses tasks that no worker could run, or that are of too many kinds.
func (s *Scheduler) checkNeeds(j *Job, tasks []job.Task) *job.Error {
	var few [1]proto.Need
	var seen map[proto.NeedKey]bool
	needs, bytes := few[:0], 0
	for i, like := range alike(tasks) {
		if like < i {
			continue
		}
		need := proto.NeedOf(&j.Spec, &tasks[i])
		if i > 0 && seen == nil {
			seen = map[proto.NeedKey]bool{proto.NeedOf(&j.Spec, &tasks[0]).Key(): true}
		}
		key := need.Key()
		if bytes += len(key.Encoded); bytes > maxNeedBytes {
			return job.Errorf(job.TooLarge, "job: tasks: their combinations of func, require, resources and prefer are over %d MiB, "+
				"counting the job's own in each; shorten those, or split the job", maxNeedBytes>>20)
		}
		if seen[key] || j.groupOf(key) >= 0 {
			continue
		} else if seen != nil {
			seen[key] = true
		}
		if needs = append(needs, need); len(needs)+len(j.groups) > job.MaxNeeds {
			return job.Errorf(job.TooLarge, "job: tasks: they have over %d combinations of func, require, resources and prefer; split the job", job.MaxNeeds)
		}
		if hard := j.hard(need); !j.Spec.WaitForWorkers && s.fleet.pool(hard).workers == 0 {
			return s.refusal(len(j.tasks)+i, hard)
		}
	}
	return s.checkSites(j, needs)
}

// alike yields each task's place, and that of the first which asks for the same in its own words.
// So what a task takes from its job, which may be long, is not looked at again for each.
func alike(tasks []job.Task) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		var first map[proto.NeedKey]int
		like := 0
		for i := range tasks {
			if i > 0 && !sameNeed(tasks, i) {
				if first == nil {
					first = map[proto.NeedKey]int{ownKey(&tasks[0]): 0}
				}
				key, known := ownKey(&tasks[i]), false
				if like, known = first[key]; !known {
					like, first[key] = i, i
				}
			}
			if !yield(i, like) {
				return
			}
		}
	}
}

func ownKey(t *job.Task) proto.NeedKey {
	key := proto.NeedKey{Func: t.Func}
	if o := t.Overrides; o != nil {
		encoded, _ := (&job.Overrides{Require: o.Require, Resources: o.Resources, Prefer: o.Prefer}).MarshalMsg(nil) // plain fields cannot fail
		key.Encoded = string(encoded)
	}
	return key
}

// groupTasks gives some tasks, which are to be the job's next, their states.
func (s *Scheduler) groupTasks(j *Job, tasks []job.Task) {
	first := len(j.progress)
	j.progress = slices.Grow(j.progress, len(tasks))
	for i, like := range alike(tasks) {
		var t taskState
		if like < i {
			t.group = j.progress[first+like].group
		} else {
			t.group = int32(s.groupFor(j, proto.NeedOf(&j.Spec, &tasks[i])))
		}
		j.progress = append(j.progress, t)
	}
}

// groupOf is the number of the group with a need, or -1.
func (j *Job) groupOf(key proto.NeedKey) int {
	if number, known := j.byNeed[key]; known || j.byNeed == nil && len(j.groups) > 0 && j.groups[0].need.Key() == key {
		return number
	}
	return -1
}

func (s *Scheduler) groupFor(j *Job, need proto.Need) int {
	key := need.Key()
	if number := j.groupOf(key); number >= 0 {
		return number
	}
	if j.byNeed == nil && len(j.groups) > 0 {
		j.byNeed = map[proto.NeedKey]int{j.groups[0].need.Key(): 0}
	}
	if j.byNeed != nil {
		j.byNeed[key] = len(j.groups)
	}
	s.newGroup(j, need)
	return len(j.groups) - 1
}

func (s *Scheduler) newGroup(j *Job, need proto.Need) *group {
	s.lastGroup++
	g := &group{id: s.lastGroup, job: j, need: need, nextRound: proto.Never, starvation: starvation{starvesAt: proto.Never}}
	if j.soft = j.soft || len(need.Prefer) > 0; j.graph != nil {
		g.unbound.byPath = &byPath{paths: j.graph.Path}
	}
	s.enqueue(g, s.backlogOf(j, &need), s.poolFor(j, need))
	s.groups[g.id] = g
	j.addGroup(g, s.variety.groups)
	return g
}
