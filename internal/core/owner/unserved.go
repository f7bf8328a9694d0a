package owner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/tenant"
	"github.com/harrier-sched/harrier/internal/job"
)

// maxUnserved is how many kinds of waiting task an allocator is told of. It hears of the others as those start.
const maxUnserved = 256

// SetProvider takes an allocator's word, which holds until the given time. Meanwhile jobs that its workers could run are accepted.
func (s *Scheduler) SetProvider(now proto.Time, p *proto.Provider, until proto.Time, out *Outbox) {
	s.stays.age(now, out)
	s.fleet.SetProvider(p, until)
	s.stays.beginIfDue(now, out)
	s.upkeep.endEvent(now, out)
}

// Unserved is the tasks that lack only a slot, and that an allocator's workers could run. The most numerous come first.
func (s *Scheduler) Unserved(p *proto.Provider) (all []proto.Unserved) {
	byPool := map[*fleet.Pool]*proto.Unserved{} // nil for those that it cannot serve
	counted := map[*tenant.Tenant]int{}         // against their caps
	for _, j := range s.jobs.byID {
		if j.lease != nil {
			all = append(all, s.unservedLease(j, p)...)
			continue
		}
		room := j.roomForWorkers()
		for _, g := range j.groups.all {
			tasks := min(g.line.Len(), room, g.Allowance()-counted[j.held.tenant])
			if tasks <= 0 || g.seconds {
				continue
			}
			u, known := byPool[g.Pool()]
			if !known {
				if need := g.needOfNewWorker(); p.Serves(&need) {
					u = &proto.Unserved{Need: need}
				}
				byPool[g.Pool()] = u
			}
			if u == nil {
				continue
			}
			room -= tasks
			if j.seeksSite() { // all of it may go to one worker, so the others would start in vain
				tasks, room = 1, 0
			}
			counted[j.held.tenant] += tasks
			u.Tasks, u.Takes = u.Tasks+tasks, max(u.Takes, cmp.Or(g.need.Lasts, j.times.Takes(), job.MaxDuration))
		}
	}
	for _, u := range byPool {
		if u != nil {
			all = append(all, *u)
		}
	}
	slices.SortFunc(all, func(a, b proto.Unserved) int {
		if a.Tasks != b.Tasks {
			return b.Tasks - a.Tasks
		}
		one, other := a.Need.Key(), b.Need.Key()
		return cmp.Or(cmp.Compare(one.Func, other.Func), cmp.Compare(one.Encoded, other.Encoded), cmp.Compare(a.Takes, b.Takes))
	})
	return all[:min(len(all), maxUnserved)]
}

// unservedLease is the slots that a lease has yet to gather, unless it could never have them all.
func (s *Scheduler) unservedLease(j *Job, p *proto.Provider) []proto.Unserved {
	if !j.awaitsLease() {
		return nil
	}
	l, need := j.lease, j.groups.all[0].needOfNewWorker()
	if l.stakes.has >= l.size || !p.Serves(&need) || !couldGrow(s.fleet, &j.Spec, need, l.size) {
		return nil
	}
	return []proto.Unserved{{Need: need, Tasks: l.size - l.stakes.has, Takes: job.MaxDuration, Apart: j.Spec.Spread.Label == job.WorkerLabel}}
}

func (j *Job) awaitsLease() bool { return j.lease.phase < granted && !j.heldBack() && !j.tasks.Rests() }

// couldGrow reports whether the present workers, and the most that allocators could add, might hold so many tasks at once.
func couldGrow(f *fleet.Fleet, spec *job.Spec, need proto.Need, size int) bool {
	places, kind := 0, need.Kind()
	add := func(w *proto.WorkerInfo, count int) {
		switch fits := kind.Fits(w.Slots, w.Resources); {
		case spec.Spread.Label != "":
			places += count * min(1, fits)
		case spec.Together.Label == job.WorkerLabel:
			places = max(places, fits)
		default:
			places += count * fits
		}
	}
	providers := f.Providers()
	for v := range f.Members(f.Pool(need)) {
		if !slices.ContainsFunc(providers, func(p *proto.Provider) bool { return p.Name == v.Info.Labels[job.AllocLabel] }) {
			add(v.Info, 1)
		}
	}
	for _, p := range providers {
		left := p.Most
		for i := range p.Workers { // its sites may each have one worker, or one site all
			if w := &p.Workers[i]; w.Admits(&need) && left > 0 {
				count := min(left, max(1, p.Most/len(p.Workers)))
				add(w, count)
				left -= count
			}
		}
	}
	return places >= size
}

// roomForWorkers is how many more of its tasks would start if there were slots. No worker is started for an opportunistic job.
func (j *Job) roomForWorkers() int {
	switch {
	case j.heldBack(), j.Spec.Opportunistic:
		return 0
	case j.Spec.MaxRunning > 0:
		return max(0, j.Spec.MaxRunning-j.Counts.Running)
	}
	return job.MaxTasks
}

func (j *Job) seeksSite() bool { return !j.Spec.Together.Soft && j.mayResite() }

// needOfNewWorker is the need of its pool without the wishes.
func (g *group) needOfNewWorker() proto.Need {
	j := g.job
	need := hardNeed(&j.Spec, g.need)
	need.Lasts, need.Avoid = cmp.Or(need.Lasts, j.affinity.lasts), j.affinity.aside.workers()
	if together := j.Spec.Together; together.Label != "" && !together.Soft && !j.mayResite() {
		need = need.With(j.affinity.atSite(together.Label))
	}
	return need
}

// awaitsWorkers reports whether a job may wait for a worker that meets a need.
func awaitsWorkers(f *fleet.Fleet, j *Job, need proto.Need) bool {
	need.Lasts = 0 // a job is not refused for its time, which may be no more than a guess
	return j.Spec.WaitForWorkers || !j.Spec.Opportunistic && f.Expects(&need)
}

const noneTakes = "no worker in the cluster can take them"

// whyNoneTakes is for a group that no present worker would take, however idle.
func whyNoneTakes(f *fleet.Fleet, g *group, someLeaveTooSoon bool) (reason, message string) {
	need := g.needOfNewWorker()
	reason, message = job.WaitNoWorker, noneTakes
	untimed := need
	untimed.Lasts = 0
	if someLeaveTooSoon || f.Expects(&untimed) && !f.Expects(&need) {
		reason = job.WaitTimeLimit
		message = fmt.Sprintf("each may take %v, %s, and the workers' time limits leave less", need.Lasts, sourceOfTime(g))
	}
	for _, p := range f.Providers() {
		if p.Serves(&need) && !g.job.Spec.Opportunistic {
			return reason, strings.TrimSuffix(fmt.Sprintf("%s; the allocator %q starts workers for them: %s", message, p.Name, p.Note), ": ")
		}
	}
	if reason == job.WaitTimeLimit {
		return reason, message + "; start a worker with more time, or give the job a lower estimate"
	}
	return reason, message + "; start one that can"
}

func sourceOfTime(g *group) string {
	stated := func(d time.Duration) bool { return d > 0 && roundUp(d) == g.job.affinity.lasts }
	switch spec := &g.job.Spec; {
	case g.need.Lasts > 0:
		return "by its own estimate or timeout, or since a time limit has cut it short"
	case g.job.affinity.leastLasts == g.job.affinity.lasts:
		return "since a time limit has cut it short"
	case stated(spec.Estimate):
		return "by the job's estimate"
	case stated(spec.Timeout):
		return "by the job's timeout"
	}
	return "by what such tasks have taken"
}

// explainTooFew adds time limits and allocators to the explanation of a lease that has too few workers.
func explainTooFew(f *fleet.Fleet, j *Job, w *job.Waiting) {
	g := j.groups.all[0]
	untimed := g.Pool().Need
	untimed.Lasts = 0
	if reason, remedy := whyNoneTakes(f, g, f.Pool(untimed).Workers() > g.Pool().Workers()); reason == job.WaitTimeLimit || len(f.Providers()) > 0 {
		w.Reason, w.Message = reason, w.Message+"; "+strings.TrimPrefix(remedy, noneTakes+"; ")
	}
}
