package core

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/probe"
)

// requeue puts each group of a job where its class, its rank and its ready tasks say.
func (s *Scheduler) requeue(j *Job) {
	if !j.State.Ended() {
		j.Class = s.classifier.classOf(j)
	}
	for _, g := range j.groups {
		p, lane, ready := g.pool, laneOf(j), min(g.unbound.Len(), j.headroom())
		if lane != ShortLane && p.general == 0 {
			// It fits only reserved slots, and may borrow one.
			lane, ready = ShortLane, min(ready, max(0, 1-j.Counts.Running))
		}
		if lane != g.lane || ready == 0 {
			p.lanes[g.lane].Remove(g)
		}
		if lane < g.lane || lane == LongLane && g.lane != LongLane {
			g.covered = 0 // what is out for it does not reach the slots that it may take now
		}
		p.waiting[g.lane] -= g.counted
		g.lane, g.ready, g.counted, g.covered = lane, ready, ready, min(g.covered, ready)
		if s.leftToCentral(g) {
			g.counted = 0
		}
		p.waiting[lane] += g.counted
		if g.counted == 0 {
			p.lanes[lane].Remove(g)
			continue
		}
		g.rank = probe.Rank{
			Priority: j.Spec.Priority,
			Due:      hybrid.Due(j.arrival, j.Class, j.Counts.Pending, s.classifier.rankedMean(j), s.fleet.slots),
		}
		p.lanes[lane].Set(g)
	}
}

func laneOf(j *Job) Lane {
	switch {
	case j.Class == hybrid.Short:
		return ShortLane
	case j.Class == hybrid.Long:
		return LongLane
	case j.Counts.Running == 0:
		return PilotLane
	}
	return UnprovenLane
}

// onClaim is late binding: tasks are chosen only now that slots are free, so a slow worker never
// holds back a task that another could run.
func (s *Scheduler) onClaim(now Time, v *workerView, c Claim, settled []AttemptID, out *Outbox) {
	if c.RoundTrip > 0 {
		s.roundTrip = smooth(s.roundTrip, min(c.RoundTrip, maxClaimHold))
	}
	grant := &Grant{Settled: settled}
	if c.Group != 0 {
		s.grantFromGroup(now, v, c, grant)
		v.tellings += 2 // what comes back of this grant leaves no reservation
	} else {
		var left Room
		grant.Tasks, left = s.bind(now, v, c.Room, c.Long)
		grant.Reservation = s.backlogFor(now, v)
		s.noteTold(now, v, grant.Reservation)
		s.noteHungry(now, v, left)
	}
	out.send(v.id, grant)
}

func (s *Scheduler) grantFromGroup(now Time, v *workerView, c Claim, grant *Grant) {
	grant.Reservation.Group = c.Group
	g := s.groups[c.Group]
	if g == nil || !g.pool.admits(v) {
		return
	}
	size := 0
	for room := c.Room; g.ready > 0 && room.forLane(g.lane) > 0 && size < grantBytes; room = room.take(g.lane) {
		grant.Tasks = s.assign(now, g, v, 1, grant.Tasks, &size)
	}
	if !s.policy.pooled {
		s.spend(g, v, c, grant)
	}
}

// bind fills the room with the best-ranked tasks that the worker can run.
func (s *Scheduler) bind(now Time, v *workerView, room Room, long bool) (tasks []Assignment, left Room) {
	for size := 0; room.Slots > 0 && size < grantBytes; {
		g := s.best(v, room, long)
		if g == nil {
			break
		}
		room = room.take(g.lane)
		tasks = s.assign(now, g, v, s.perSlot(g), tasks, &size)
	}
	return tasks, room
}

func (s *Scheduler) best(v *workerView, room Room, long bool) (best *group) {
	for _, p := range s.fleet.pools {
		if p.waiting.total() == 0 || !p.admits(v) {
			continue
		}
		for lane := ShortLane; lane <= LongLane; lane++ {
			g := p.lanes[lane].First()
			if g != nil && long == (lane == LongLane) && room.forLane(lane) > 0 && (best == nil || g.Before(best)) {
				best = g
			}
		}
	}
	return best
}

func (g *group) mean() time.Duration { return max(g.pool.mean, g.job.estimate.Mean()) }

// tiny reports whether a group's tasks have been measured to be shorter than a round trip.
func (s *Scheduler) tiny(g *group) bool {
	return g.mean() < min(s.roundTrip, aheadWork) && g.lane != LongLane
}

// perSlot is how many tasks a slot gets at once. A job that may halt gets none ahead, since those
// would start after the failure; nor does one that runs at most once, since a loss would end them all.
func (s *Scheduler) perSlot(g *group) int {
	if !s.tiny(g) || g.job.Spec.HaltAfter > 0 || g.job.Spec.AtMostOnce {
		return 1
	}
	return max(1, int(aheadWork/(g.mean()+aheadOverhead)))
}

// assign binds up to limit tasks of a group to one slot, and adds their bytes to size.
func (s *Scheduler) assign(now Time, g *group, v *workerView, limit int, tasks []Assignment, size *int) []Assignment {
	j, lane := g.job, g.lane
	if j.Counts.Running == 0 {
		j.busySince = now
	}
	j.State = job.Running
	limit = min(limit, g.ready)
	tasks = slices.Grow(tasks, limit)
	for n := 0; n < limit && (n == 0 || *size < grantBytes); n++ {
		index, _ := g.unbound.Bind()
		t, task := &j.progress[index], &j.tasks[index]
		t.lane, t.ahead, t.telling = lane, n > 0, v.tellings+1
		t.attempt++
		t.bindTo(v)
		j.noteTry(index)
		j.Counts.Pending--
		j.Counts.Running++
		g.covered = max(0, g.covered-1)
		*size += task.Size()
		tasks = append(tasks, Assignment{
			ID:   AttemptID{Job: j.ID, Index: index, Number: int(t.attempt)},
			Lane: lane, Ahead: t.ahead, Streamed: j.streamed, Timeout: j.Spec.TimeoutOf(task), Task: *task,
		})
	}
	s.changed(j)
	return tasks
}
