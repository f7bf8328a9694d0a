package owner

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
)

// Extra attempts wait in groups of their own, whose needs keep them away from their tasks' other attempts.
// So they are found slots as any task is.

// tracks is the groups of a job's extra attempts.
type tracks struct {
	byGroup map[*group]*track
	all     []*track
	laidFor layout
}

// layout is what the needs of those groups depend on.
type layout struct {
	fleet uint64
	site  string
	aside int // workers
	slow  int // the version of those with stragglers
}

// track is where the extra attempts of one group's tasks wait.
type track struct {
	of     *group
	groups []*group    // one for stragglers, or one for each side that there has been
	seats  []task.Seat // of replicas
}

// need is the group's own, but an extra attempt does not wait for what its task prefers.
func (t *track) need() proto.Need {
	need := t.of.need
	need.Prefer = nil
	return need
}

func (u *upkeep) layoutOf(j *Job) layout {
	l := layout{fleet: u.fleet.Version(), site: j.affinity.site}
	if j.affinity.aside != nil {
		l.aside = len(j.affinity.aside.out)
	}
	if j.Spec.Speculate {
		l.slow = j.tasks.Race().SlowVersion()
	}
	return l
}

func (u *upkeep) trackOf(j *Job, number int) *track {
	if j.groups.tracks == nil {
		j.groups.tracks = &tracks{byGroup: map[*group]*track{}, laidFor: u.layoutOf(j)}
	}
	ts, of := j.groups.tracks, j.groups.all[number]
	if ts.byGroup[of] == nil {
		ts.byGroup[of] = &track{of: of}
		ts.all = append(ts.all, ts.byGroup[of])
	}
	return ts.byGroup[of]
}

func (u *upkeep) extend(t *track, need proto.Need) {
	g := u.grouper.newGroup(t.of.job, need)
	g.seconds, t.groups = true, append(t.groups, g)
}

// speculate gives stragglers their second attempts.
func (u *upkeep) speculate(now proto.Time, j *Job, out *Outbox) {
	added := j.tasks.Race().AddSeconds(now, u.fleet.RoundTrip(), func(group int) int {
		t := u.trackOf(j, group)
		if t.groups == nil {
			u.extend(t, t.need())
		}
		return t.groups[0].number
	})
	if added > 0 {
		u.avoidStragglers(now, j, out)
	}
}

// avoidStragglers leaves second attempts the workers that are farthest from the slow ones.
func (u *upkeep) avoidStragglers(now proto.Time, j *Job, out *Outbox) {
	slow := j.tasks.Race().SlowWorkers()
	for _, t := range j.groups.tracks.all {
		t.groups[0].need.Avoid = u.fleet.Near(poolFor(u.fleet, j, t.need()), slow)
	}
	u.siting.regroup(now, j, out)
}

// tendRace follows a change of workers, and queues the replicas of the tasks that have started.
// It reports whether slots must be sought again.
func (u *upkeep) tendRace(now proto.Time, j *Job, out *Outbox) (changed bool) {
	race := j.tasks.Race()
	if ts := j.groups.tracks; ts != nil && ts.laidFor != u.layoutOf(j) {
		ts.laidFor = u.layoutOf(j)
		if j.Spec.Speculate {
			u.avoidStragglers(now, j, out)
			return true
		}
		for _, t := range ts.all {
			moved := u.seat(t)
			changed = changed || moved
		}
		if changed {
			race.Unseat()
			u.siting.regroup(now, j, out)
		}
	}
	added := race.AddReplicas(func(group int) []task.Seat {
		t := u.trackOf(j, group)
		if t.groups == nil {
			u.seat(t)
		}
		return t.seats
	})
	if added {
		u.queuer.changed(j)
	}
	return changed || added
}

// seat gives a track a group for each side of its workers, and reports whether that has changed any.
func (u *upkeep) seat(t *track) (changed bool) {
	j, before := t.of.job, len(t.seats)
	if t.of.need.Seclusion > 0 { // a task that may kill its workers gets only one at a time
		return false
	}
	t.seats = t.seats[:0]
	for i, side := range u.fleet.Sides(poolFor(u.fleet, j, t.need()), j.Spec.Replicas) {
		need := t.need()
		need.Require = slices.Concat(need.Require, side)
		if i == len(t.groups) {
			u.extend(t, need)
		}
		g := t.groups[i]
		changed = changed || g.need.Key() != need.Key()
		g.need, t.seats = need, append(t.seats, task.Seat{Side: side, Group: g.number})
	}
	return changed || len(t.seats) != before
}
