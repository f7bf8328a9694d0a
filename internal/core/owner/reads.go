package owner

import (
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/central"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
	"github.com/harrier-sched/harrier/internal/job"
)

// listPause is the least time between two lists of what a group reads, for each task and input in the first.
const listPause = 10 * time.Microsecond

// reading is what the central has heard of the inputs of a group's tasks.
type reading struct {
	listed   bool
	outdated bool       // a task has been granted since
	renewAt  proto.Time // the soonest time for the next list
}

// noteFiles takes the files that a job's manifests list. Only the planner flow has a use for their sizes.
func (s *supply) noteFiles(j *Job, listed map[job.Blob][]job.Blob) {
	if s.flows && len(listed) > 0 {
		s.productsOf(j).NoteFiles(listed)
	}
}

// flowsFor reports whether a job's long tasks are placed by what they read. One that minds its cost or its workers is planned for those.
func (s *supply) flowsFor(j *Job) bool {
	return s.flows && j.products != nil && j.products.HasLarge() && !j.Spec.QoS.Choosy()
}

func (g *group) flows() bool { return g.job.roster.supply.flowsFor(g.job) && !g.seconds }

func (*pooled) listsReads(j *Job) bool { return j.roster.supply.flowsFor(j) }

func (*perGroup) listsReads(*Job) bool { return false }

// placesByData reports whether the central places a group's tasks by what they read.
func (p *policy) placesByData(g *group) bool {
	return p.listsReads(g.job) && !g.seconds && g.job.lane == proto.LongLane && p.usesCentral(g)
}

// classOf is the ranking's, but a cutoff that has set itself high must not take a job that reads much away from the central.
func (p *policy) classOf(j *Job) hybrid.Class {
	if j.products != nil && p.listsReads(j) {
		return j.times.ClassIfPlanned()
	}
	return p.ranking.classOf(j)
}

// updateReads tells the central of the first of a group's tasks, and again whenever those change.
func (d *demands) updateReads(now proto.Time, g *group, out *Outbox) {
	j, told := g.job, &g.demand.reading
	switch {
	case told.listed && !told.outdated && g.cover.lacking(g.ready) <= 0:
		return
	case told.listed && now < told.renewAt:
		told.outdated = true
		g.cover.complete(g.ready)
		g.cover.retry(min(g.cover.retryAt, told.renewAt))
		return
	}
	listing := j.products.List()
	for _, index := range g.line.First(min(g.ready, central.MaxFlowTasks)) {
		t := j.tasks.Task(index)
		takes := max(1, j.times.Expected(t))
		listing.Add(&j.Spec, t, proto.Reader{Index: index, Takes: takes, Path: max(takes, j.tasks.PathOf(index))})
	}
	reads, work := listing.Reads()
	*told, g.demand.listed = reading{listed: true, renewAt: now + time.Duration(work)*listPause}, false
	d.central.demand(now, g, &proto.Demand{Tasks: len(reads.Tasks), Reads: reads, News: d.trials.TakeNews()}, out)
}

// leadWith makes the task that the central meant for a slot the next to be granted. If that no longer waits, the slot is
// better left to the next plan.
func (g *group) leadWith(index int) (waits bool) {
	attempts := g.job.tasks.Attempts()
	if index < 0 || index >= len(attempts) || attempts[index].State() != task.Waiting || attempts[index].Group() != g.number {
		g.demand.reading.outdated = true
		g.attend()
		g.job.roster.touch(g.job)
		return false
	}
	g.line.Lead(index)
	return true
}

// noteRead is called for each task that is granted.
func (g *group) noteRead(t *job.Task, worker proto.NodeID) {
	if g.flows() {
		g.job.products.NoteReader(&g.job.Spec, t, worker)
		g.demand.reading.outdated = true
	}
}
