package owner

import (
	"cmp"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/central"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// demands is what the pooled protocol tells the central. Each demand stands until it is replaced or withdrawn.
type demands struct {
	fleet   *fleet.Fleet
	trials  *fleet.Trials
	central *centralLink
}

// update keeps the central's picture of a group good enough. Too high a count costs only claims
// that find nothing, so a falling one is not reported until it reaches zero.
func (d *demands) update(now proto.Time, g *group, out *Outbox) {
	if g.ready == 0 {
		d.withdraw(now, g, out)
		return
	}
	if g.flows() {
		d.updateReads(now, g, out)
		return
	}
	mean, told := g.job.times.Mean(), &g.demand
	outdated := mean > told.mean*3/2 || mean < told.mean*2/3
	if g.job.Spec.QoS != nil || told.plannedEnd != 0 {
		outdated = (mean - told.mean).Abs() > told.mean/10 // its plan leaves little room for error
	}
	listed := d.listsSizes(g)
	if outdated || listed && !told.listed || g.cover.lacking(g.ready) > 0 {
		told.listed = listed
		d.central.demand(now, g, &proto.Demand{Tasks: g.ready, Aims: aimsOf(now, g), News: d.trials.TakeNews()}, out)
	}
}

func (d *demands) withdraw(now proto.Time, g *group, out *Outbox) {
	if g.demand.made() {
		d.central.send(now, &proto.Demand{Group: g.ID}, out)
	}
	g.demand.forget()
}

// aimed reports whether a job asks more of its plan than speed.
func aimed(spec *job.Spec) bool { return spec.QoS != nil || spec.Deadline > 0 }

// listsSizes reports whether the central should know each of a group's waiting tasks. Those of a
// graph go by their paths instead.
func (d *demands) listsSizes(g *group) bool {
	j := g.job
	return j.times.Largest() > 0 && !j.tasks.IsGraph() && g.line.Len() <= central.MaxPlanTasks && (aimed(&j.Spec) || d.fleet.Unequal())
}

// aimsOf gives a group its part of the job's budget, and of its time if tasks must wait for others.
func aimsOf(now proto.Time, g *group) *proto.Aims {
	j := g.job
	if !g.demand.listed && !aimed(&j.Spec) {
		return nil
	}
	aims := &proto.Aims{Scale: 1}
	if g.demand.listed {
		for _, index := range g.line.Indexes() {
			aims.Sizes = append(aims.Sizes, j.times.SizeOf(j.tasks.Task(index)))
		}
		aims.Scale = j.times.Scale()
	}
	pending := float64(max(1, j.Counts.Pending))
	if j.Spec.QoS != nil {
		aims.QoS, aims.Budgeted = *j.Spec.QoS, j.budgeted()
		aims.QoS.Budget = (aims.QoS.Budget - j.held.spent - j.held.rate*j.times.Mean().Seconds()) * min(1, float64(g.ready)/pending)
	}
	if j.Spec.Deadline > 0 {
		running := float64(j.Counts.Running)
		share := (float64(min(j.groups.ready, j.headroom())) + running) / (pending + running)
		aims.Within = max(1, proto.Scaled(j.arrival+j.Spec.Deadline-now, min(1, share)))
	}
	return aims
}

// bringForward makes the waiting task that is nearest to a planned size the next to be granted.
// The plan may be stale, so there need be none of that very size.
func (g *group) bringForward(size time.Duration) {
	if size == 0 || !g.demand.listed || g.line.Len() > central.MaxPlanTasks {
		return
	}
	off := func(index int) time.Duration { return (g.job.times.SizeOf(g.job.tasks.Task(index)) - size).Abs() }
	g.line.Lead(slices.MinFunc(g.line.Indexes(), func(a, b int) int { return cmp.Compare(off(a), off(b)) }))
}
