package owner

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// This file is the owner's part in planning: what it tells the central, and which task it then binds.

// sizes is kept for a job whose tasks have estimates of their own.
type sizes struct {
	usual, largest time.Duration // of those estimates
	stated, took   float64       // of the finished tasks, and of a usual one that took as stated
}

func sizesOf(j *Job, tasks []job.Task) *sizes {
	own := func(t job.Task) bool { return t.Overrides != nil && t.Overrides.Estimate > 0 }
	if !j.estimate.Known() || !slices.ContainsFunc(tasks, own) {
		return nil
	}
	usual := j.estimate.Mean()
	z := &sizes{usual: usual, stated: float64(usual), took: float64(usual)}
	for i := range tasks {
		z.largest = max(z.largest, j.Spec.EstimateOf(&tasks[i]))
	}
	return z
}

func (z *sizes) scale() float64 { return z.took / z.stated }

// sizeOf is the estimate that an unfinished task of such a job came with.
func (j *Job) sizeOf(index int) time.Duration {
	return cmp.Or(j.Spec.EstimateOf(&j.tasks[index]), j.sizes.usual)
}

// expected is what an unfinished task should take at speed 1.
func (j *Job) expected(index int) time.Duration {
	if j.sizes == nil {
		return j.estimate.Mean()
	}
	return proto.Scaled(j.sizeOf(index), j.sizes.scale())
}

// learn corrects a job's estimates by a task that ran to its end, as if on a worker of speed 1.
func (j *Job) learn(index int, v *workerView, ran time.Duration) {
	ran = proto.Scaled(ran, v.speed())
	if j.estimate.Finished(ran); j.sizes != nil {
		j.sizes.stated, j.sizes.took = j.sizes.stated+float64(j.sizeOf(index)), j.sizes.took+float64(ran)
	}
}

// spending is what a job with a budget has cost.
type spending struct {
	spent float64
	rate  float64 // of its running tasks, for each second of their estimate
}

func (j *Job) budgeted() bool { return j.Spec.QoS != nil && j.Spec.QoS.Budget > 0 }

// aimed reports whether a job asks more of its plan than speed.
func (j *Job) aimed() bool { return j.Spec.QoS != nil || j.Spec.Deadline > 0 }

// dearestFor is the highest price of a worker that may withhold for a group. What is withheld is
// taken whatever the plan says, so a job that minds its cost asks only the cheapest.
func (s *Scheduler) dearestFor(g *group) float64 {
	dearest, j := math.Inf(1), g.job
	if !s.leftToCentral(g) || j.Spec.QoS == nil || j.Spec.QoS.Cost == 0 && !j.budgeted() {
		return dearest
	}
	for n := range g.pool.members.all() {
		if v := s.fleet.index.workers[n]; v.usable() && v.general() >= g.backlog.kind.Width() {
			dearest = min(dearest, v.price())
		}
	}
	return dearest
}

// listsSizes reports whether the central should know each of a group's waiting tasks. Those of a
// graph go by their paths instead.
func (s *Scheduler) listsSizes(g *group) bool {
	j := g.job
	return j.sizes != nil && j.graph == nil && g.unbound.Len() <= maxPlanTasks && s.policy.Pooled && (j.aimed() || s.fleet.unequal())
}

// aimsFor gives a group its part of the job's budget, and of its time if tasks must wait for others.
func (s *Scheduler) aimsFor(now proto.Time, g *group) *proto.Aims {
	j, aims := g.job, proto.Aims{Scale: 1}
	if g.listed = s.listsSizes(g); g.listed {
		for _, index := range g.unbound.list() {
			aims.Sizes = append(aims.Sizes, j.sizeOf(index))
		}
		aims.Scale = j.sizes.scale()
	} else if !j.aimed() {
		return nil
	}
	pending := float64(max(1, j.Counts.Pending))
	if j.Spec.QoS != nil {
		aims.QoS, aims.Budgeted = *j.Spec.QoS, j.budgeted()
		aims.QoS.Budget = (aims.QoS.Budget - j.spent - j.rate*j.estimate.Mean().Seconds()) * min(1, float64(g.ready)/pending)
	}
	if j.Spec.Deadline > 0 {
		running := float64(j.Counts.Running)
		share := (float64(min(j.ready, j.headroom())) + running) / (pending + running)
		aims.Within = max(1, proto.Scaled(j.arrival+j.Spec.Deadline-now, min(1, share)))
	}
	return new(aims)
}

// bringForward makes the waiting task that is nearest to a planned size the next to be bound.
// The plan may be stale, so there need be none of that very size.
func (g *group) bringForward(size time.Duration) {
	if size == 0 || !g.listed || g.unbound.Len() > maxPlanTasks {
		return
	}
	off := func(index int) time.Duration { return (g.job.sizeOf(index) - size).Abs() }
	g.unbound.lead(slices.MinFunc(g.unbound.list(), func(a, b int) int { return cmp.Compare(off(a), off(b)) }))
}

// list is the tasks, in their order.
func (u *unbound) list() (indexes []int) {
	for index, ok := u.take(); ok; index, ok = u.take() {
		indexes = append(indexes, index)
	}
	for _, index := range indexes {
		u.put(index, true)
	}
	return indexes
}

// lead puts one of the tasks first.
func (u *unbound) lead(index int) {
	others := slices.DeleteFunc(u.list(), func(other int) bool { return other == index })
	*u = unbound{}
	for _, index := range slices.Insert(others, 0, index) {
		u.put(index, true)
	}
}
