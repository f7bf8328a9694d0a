package core

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/job"
)

// requeue puts each group of a job where its class, its rank and its ready tasks say.
func (s *Scheduler) requeue(j *Job) {
	if !j.State.Ended() {
		j.Class = s.classifier.classOf(j)
	}
	for _, g := range j.groups {
		lane, ready := laneOf(j), min(g.unbound.Len(), j.headroom())
		if lane != ShortLane && g.pool.general == 0 {
			// It fits only reserved slots, and may borrow one.
			if lane, ready = ShortLane, min(ready, max(0, 1-j.Counts.Running)); g.ready > 1 {
				g.covered = 0 // or the one that is left would seem covered, though its site has just come free
			}
		}
		if lane < g.lane || lane == LongLane && g.lane != LongLane {
			g.covered = 0 // what is out for it does not reach the slots that it may take now
		}
		j.tenant.ready += ready - g.ready
		if g.ready, g.covered = ready, min(g.covered, ready); ready > 0 {
			g.path = g.unbound.longestPath()
			g.rank = s.rank(ranked{
				priority: j.Spec.Priority, arrival: j.arrival, class: j.Class, tasks: j.Counts.Pending,
				mean: s.classifier.rankedMean(j), deadline: j.nearDeadline(), pool: g.pool,
			})
			if g.spare {
				g.rank.Priority = sparePriority
			}
		}
		if lane == LongLane && s.hasCentral(g) {
			ready = 0
		}
		s.count(g, lane, ready)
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
	grant.Reservation.Group = c.Group
	if g := s.groups[c.Group]; g != nil {
		s.grantFromGroup(now, g, v, c, grant)
		g.backlog.at(v).count += 2 // what comes back of this grant leaves no reservation
	} else if b := s.backlogByID[c.Group]; b != nil {
		var left Room
		grant.Tasks, left = s.bind(now, b, v, c.Room, c.Long)
		grant.Reservation, _ = s.reservationFor(now, b, v)
		s.noteTold(now, b, v, grant.Reservation)
		s.noteHungry(now, v, left)
	}
	out.send(v.id, grant)
}

func (s *Scheduler) grantFromGroup(now Time, g *group, v *workerView, c Claim, grant *Grant) {
	if !g.pool.admits(v) {
		return
	}
	grant.Reservation.Kind = g.backlog.describe()
	size := 0
	for room := c.Room; g.ready > 0 && room.forLane(g.lane) > 0 && size < grantBytes && s.mayBind(g.backlog, v); room = room.take(g.lane) {
		g.bringForward(c.Size)
		grant.Tasks = s.assign(now, g, v, 1, false, grant.Tasks, &size)
	}
	if !s.policy.pooled {
		s.spend(g, v, c, grant)
	}
}

func (s *Scheduler) mayBind(b *backlog, v *workerView) bool { return b.allows(v) && s.allowance(b) > 0 }

// bind fills the room with the best-ranked tasks of a backlog that the worker can run. If they are
// all tiny, and their jobs too small to keep a slot busy, those of further jobs are granted ahead.
func (s *Scheduler) bind(now Time, b *backlog, v *workerView, room Room, long bool) (tasks []Assignment, left Room) {
	batch := job.MaxTasks
	left = room
	for size := 0; size < grantBytes && s.mayBind(b, v); {
		ahead := left.Slots == 0
		if ahead && (len(tasks) == 0 || len(tasks) >= batch) {
			break
		}
		within := left
		if ahead {
			within = room
		}
		g := b.best(v, within, long)
		if g == nil {
			break
		}
		limit := s.perSlot(g)
		if batch = min(batch, limit); !ahead {
			left = left.take(g.lane)
		} else if limit = batch - len(tasks); limit < g.ready {
			break
		}
		tasks = s.assign(now, nearest(g, v), v, limit, ahead, tasks, &size)
	}
	return tasks, left
}

func (b *backlog) best(v *workerView, room Room, long bool) (best *group) {
	for _, q := range b.queues {
		if !q.pool.admits(v) {
			continue
		}
		for lane := ShortLane; lane <= LongLane; lane++ {
			g := q.lanes[lane].First()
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
// Nor do tasks whose number matters to resources, to spreading or to a cap, or that may be run twice at once.
// While a task is suspected of killing a worker, each gets a slot, so that the next death makes few suspects.
func (s *Scheduler) perSlot(g *group) int {
	j := g.job
	if !s.tiny(g) || j.Spec.HaltAfter > 0 || j.Spec.AtMostOnce || g.pool.size != nil || j.running != nil || j.tenant.Cap > 0 ||
		j.speculation != nil || len(j.suspects) > 0 {
		return 1
	}
	return max(1, int(aheadWork/(g.mean()+aheadOverhead)))
}

// assign binds up to limit tasks of a group to one slot, and adds their bytes to size.
func (s *Scheduler) assign(now Time, g *group, v *workerView, limit int, ahead bool, tasks []Assignment, size *int) []Assignment {
	j, lane := g.job, g.lane
	if j.Counts.Running == 0 {
		j.busySince = now
	}
	if j.State != job.Running {
		j.started = now
	}
	j.State, g.served, g.servedAt = job.Running, true, now
	telling := g.backlog.at(v).count + 1
	limit = min(limit, g.ready)
	if tasks == nil {
		tasks = s.spareTasks.get(limit)
	}
	tasks = slices.Grow(tasks, limit)
	for n := 0; n < limit && (n == 0 || *size < grantBytes); n++ {
		index, _ := g.unbound.take()
		t, task := j.nextAttempt(now, g, index), &j.tasks[index]
		t.lane, t.ahead, t.telling, t.granted = lane, ahead || n > 0, telling, now
		if j.bind(t, v); !g.spare {
			j.noteTry(index)
			j.Counts.Pending--
			j.Counts.Running++
		}
		if n == 0 {
			j.expectEnd(now, scaled(j.expected(index), 1/v.speed()))
		}
		g.covered = max(0, g.covered-1)
		*size += task.Size()
		tasks = append(tasks, Assignment{
			ID:   AttemptID{Job: j.ID, Index: index, Number: int(t.attempt)},
			Lane: lane, Ahead: t.ahead, Streamed: j.streamed, Shares: len(j.Spec.Shared) > 0, Timeout: j.Spec.TimeoutOf(task), Task: *task,
		})
	}
	s.changed(j)
	return tasks
}
