package core

import (
	"iter"

	"github.com/harrier-sched/harrier/internal/job"
)

// This file divides a job's tasks into groups, by what they need.

// checkNeeds refuses tasks that no worker could run, or that are of too many kinds.
func (s *Scheduler) checkNeeds(j *Job, tasks []job.Task) *job.Error {
	var few [1]Need
	var seen map[needKey]bool
	needs := few[:0]
	for i := range tasks {
		if sameNeed(tasks, i) {
			continue
		}
		need := needOf(&j.Spec, &tasks[i])
		if i > 0 && seen == nil {
			seen = map[needKey]bool{needOf(&j.Spec, &tasks[0]).key(): true}
		}
		if key := need.key(); seen[key] || j.groupOf(key) >= 0 {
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

// grouped yields each task's place, and the number of its group in the job.
func (s *Scheduler) grouped(j *Job, tasks []job.Task) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		number := 0
		for i := range tasks {
			if !sameNeed(tasks, i) {
				number = s.groupFor(j, needOf(&j.Spec, &tasks[i]))
			}
			if !yield(i, number) {
				return
			}
		}
	}
}

// groupOf is the number of the group with a need, or -1.
func (j *Job) groupOf(key needKey) int {
	if number, known := j.byNeed[key]; known || j.byNeed == nil && len(j.groups) > 0 && j.groups[0].need.key() == key {
		return number
	}
	return -1
}

func (s *Scheduler) groupFor(j *Job, need Need) int {
	key := need.key()
	if number := j.groupOf(key); number >= 0 {
		return number
	}
	if j.byNeed == nil && len(j.groups) > 0 {
		j.byNeed = map[needKey]int{j.groups[0].need.key(): 0}
	}
	if j.byNeed != nil {
		j.byNeed[key] = len(j.groups)
	}
	s.newGroup(j, need)
	return len(j.groups) - 1
}

func (s *Scheduler) newGroup(j *Job, need Need) *group {
	s.lastGroup++
	g := &group{id: s.lastGroup, job: j, need: need, nextRound: Never, starvation: starvation{starvesAt: Never}}
	if j.soft = j.soft || len(need.Prefer) > 0; j.graph != nil {
		g.unbound.byPath = &byPath{paths: j.graph.Path}
	}
	s.enqueue(g, s.backlogOf(j, &need), s.poolFor(j, need))
	s.groups[g.id] = g
	j.groups = append(j.groups, g)
	return g
}
