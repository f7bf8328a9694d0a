package owner

import (
	"cmp"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/probe"
)

// requeue puts each group of a job where its class, its rank and its ready tasks say.
func (s *Scheduler) requeue(j *Job) {
	if !j.State.Ended() {
		j.Class = s.classifier.classOf(j)
	}
	if j.breadth != nil {
		s.requeueDistant(j)
	}
	for _, g := range j.closeGroups() {
		s.requeueGroup(g)
	}
}

func (s *Scheduler) requeueGroup(g *group) {
	j := g.job
	if g.misplaced && g.unbound.Len() > 0 {
		s.move(g, s.poolFor(j, g.need))
	}
	lane, room := laneOf(j), j.headroom()
	offered := s.policy.Pooled && (lane != proto.LongLane || !s.hasCentral(g))
	if assorted := g.listing != nil || s.needsAssorting(g); assorted && g.distant && offered && !j.Paused && j.fence == nil {
		room = cmp.Or(j.Spec.MaxRunning, room) // a search of its catalog passes over a job that is at its limit
	}
	ready := min(g.unbound.Len(), room)
	if lane != proto.ShortLane && g.pool.general == 0 {
		// It fits only reserved slots, and may borrow one.
		lane, ready, offered = proto.ShortLane, min(ready, max(0, 1-j.Counts.Running)), s.policy.Pooled
		if g.ready > 1 {
			g.covered = 0 // or the one that is left would seem covered, though its site has just come free
		}
	}
	if lane < g.lane || lane == proto.LongLane && g.lane != proto.LongLane {
		g.covered = 0 // what is out for it does not reach the slots that it may take now
	}
	j.tenant.ready, j.ready = j.tenant.ready+ready-g.ready, j.ready+ready-g.ready
	if g.ready, g.covered = ready, min(g.covered, ready); ready > 0 {
		g.path, g.rank = g.unbound.longestPath(), s.rankOf(g)
	}
	if !offered {
		ready = 0
	}
	if ready > 0 && s.needsAssorting(g) {
		s.assort(g)
	}
	s.count(g, lane, ready)
}

func (s *Scheduler) rankOf(g *group) probe.Rank {
	j := g.job
	r := ranked{
		priority: j.Spec.Priority, arrival: j.arrival, class: j.Class, tasks: j.Counts.Pending,
		mean: s.classifier.rankedMean(j), deadline: j.nearDeadline(), pool: g.pool,
	}
	if j.breadth != nil {
		r.tasks, r.mean = j.breadth.pending, j.breadth.mean
	}
	if g.spare {
		r.priority = sparePriority
	}
	return s.rank(r)
}

func laneOf(j *Job) proto.Lane {
	switch {
	case j.Class == hybrid.Short:
		return proto.ShortLane
	case j.Class == hybrid.Long:
		return proto.LongLane
	case j.Counts.Running == 0:
		return proto.PilotLane
	}
	return proto.UnprovenLane
}

// onClaim is late binding: tasks are chosen only now that slots are free, so a slow worker never
// holds back a task that another could run.
func (s *Scheduler) onClaim(now proto.Time, v *workerView, c proto.Claim, settled []proto.AttemptID, out *Outbox) {
	if c.RoundTrip > 0 {
		s.roundTrip = proto.Smooth(s.roundTrip, min(c.RoundTrip, proto.MaxClaimHold))
	}
	grant := &proto.Grant{Settled: settled}
	grant.Reservation.Group = c.Group
	if g := s.groups[c.Group]; g != nil {
		s.grantFromGroup(now, g, v, c, grant)
		g.backlog.at(v).count += 2 // what comes back of this grant leaves no reservation
	} else if b := s.backlogByID[c.Group]; b != nil {
		s.grantFromBacklog(now, b, v, c, grant)
	}
	out.Send(v.id, grant)
}

func (s *Scheduler) grantFromBacklog(now proto.Time, b *backlog, v *workerView, c proto.Claim, grant *proto.Grant) {
	var offer proto.Offer
	if c.Offer != nil {
		offer = *c.Offer
	}
	tasks, left := s.bind(now, b, v, c.Room, offer, c.Long)
	r, _ := s.reservationFor(now, b, v)
	told := b.at(v)
	version := told.version
	if b.assortment != nil {
		// A task that does not fit must not lend its rank to those that do.
		if next := s.bestListed(b, v, c.Room, &offer, c.Long); next != nil && !c.Long {
			r.Priority, r.Due = next.rank.Priority, next.rank.Due-now
		}
	}
	if s.noteTold(now, b, v, r); len(tasks) == 0 {
		told.refused, told.version = true, version
	}
	grant.Tasks, grant.Reservation = tasks, r
	s.noteHungry(now, v, left)
}

func (s *Scheduler) grantFromGroup(now proto.Time, g *group, v *workerView, c proto.Claim, grant *proto.Grant) {
	if s.catchUp(g); !g.pool.admits(v) {
		return
	}
	grant.Reservation.Kind = g.backlog.describe()
	size := 0
	for room := c.Room; g.ready > 0 && room.ForLane(g.lane) > 0 && size < proto.MessageBytes && s.mayGrant(g, v); room = room.Take(g.lane) {
		g.bringForward(c.Size)
		grant.Tasks = s.assign(now, g.backlog, g, v, 1, false, grant.Tasks, &size)
	}
	if !s.policy.Pooled {
		s.spend(g, v, c, grant)
	}
}

func (s *Scheduler) mayGrant(g *group, v *workerView) bool {
	return g.backlog.allows(v) && g.job.headroom() > 0 && s.allowanceOf(g) > 0
}

func (s *Scheduler) mayBind(b *backlog, v *workerView) bool { return b.allows(v) && s.allowance(b) > 0 }

// bind fills the room with the best-ranked tasks of a backlog that the worker can run. If they are
// all tiny, and their jobs too small to keep a slot busy, those of further jobs are granted ahead.
// The room counts tasks. Those of an assorted backlog must also fit the offer.
func (s *Scheduler) bind(now proto.Time, b *backlog, v *workerView, room proto.Room, offer proto.Offer, long bool) (tasks []proto.Assignment, left proto.Room) {
	batch := job.MaxTasks
	left, unused := room, offer
	for size := 0; size < proto.MessageBytes && s.mayBind(b, v); {
		ahead := left.Slots == 0
		if ahead && (len(tasks) == 0 || len(tasks) >= batch) {
			break
		}
		within, free := left, &unused
		if ahead {
			within, free = room, &offer
		}
		var g *group
		if b.assortment != nil {
			g = s.bestListed(b, v, within, free, long)
		} else {
			g = b.best(v, within, long)
		}
		if g == nil {
			break
		}
		if !s.catchUp(g) {
			continue
		}
		limit := s.perSlot(g)
		if batch = min(batch, limit); !ahead {
			if left = left.Take(g.lane); b.assortment != nil {
				unused = unused.Without(g.backlog.kind, g.lane)
			}
		} else if limit = batch - len(tasks); limit < g.ready {
			break
		}
		tasks = s.assign(now, b, nearest(g, v), v, limit, ahead, tasks, &size)
	}
	return tasks, left
}

func (b *backlog) best(v *workerView, room proto.Room, long bool) (best *group) {
	for _, q := range b.queues {
		if !q.pool.admits(v) {
			continue
		}
		for lane := proto.ShortLane; lane <= proto.LongLane; lane++ {
			g := q.lanes[lane].First()
			if g != nil && long == (lane == proto.LongLane) && room.ForLane(lane) > 0 && (best == nil || g.Before(best)) {
				best = g
			}
		}
	}
	return best
}

func (g *group) mean() time.Duration { return max(g.pool.mean, g.job.estimate.Mean()) }

// tiny reports whether a group's tasks have been measured to be shorter than a round trip.
func (s *Scheduler) tiny(g *group) bool {
	return g.mean() < min(s.roundTrip, proto.AheadWork) && g.lane != proto.LongLane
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
	return max(1, int(proto.AheadWork/(g.mean()+aheadOverhead)))
}

// assign binds up to limit tasks of a group to one slot that was claimed of a backlog, and adds their bytes to size.
func (s *Scheduler) assign(now proto.Time, b *backlog, g *group, v *workerView, limit int, ahead bool, tasks []proto.Assignment, size *int) []proto.Assignment {
	j, lane := g.job, g.lane
	if j.Counts.Running == 0 {
		j.busySince = now
	}
	if j.State != job.Running {
		j.started = now
	}
	j.State, g.served, g.servedAt = job.Running, true, now
	telling, before := b.stamp(b.at(v).count+1), len(tasks)
	limit = min(limit, g.ready, j.headroom())
	var own *proto.Kind
	if b.assortment != nil {
		own = g.backlog.kind
	}
	if tasks == nil {
		tasks = s.spareTasks.Get(limit)
	}
	tasks = slices.Grow(tasks, limit)
	for n := 0; n < limit && (n == 0 || *size < proto.MessageBytes); n++ {
		index, _ := g.take()
		t, task := j.nextAttempt(now, g, index), &j.tasks[index]
		t.lane, t.ahead, t.telling, t.granted = lane, ahead || n > 0, telling, now
		if j.bind(t, v); !g.spare {
			j.noteTry(index)
			j.Counts.Pending--
			j.Counts.Running++
		}
		if n == 0 {
			j.expectEnd(now, proto.Scaled(j.expected(index), 1/v.speed()))
		}
		g.covered = max(0, g.covered-1)
		*size += task.Size()
		tasks = append(tasks, proto.Assignment{
			ID:   proto.AttemptID{Job: j.ID, Index: index, Number: int(t.attempt)},
			Lane: lane, Ahead: t.ahead, Streamed: j.streamed, Shares: len(j.Spec.Shared) > 0, Timeout: j.Spec.TimeoutOf(task), Task: *task, Kind: own,
		})
	}
	if b.tenant == s.tenants.crowd && g.offeredIn() == b {
		s.spendTurn(g, len(tasks)-before)
	}
	s.changed(j)
	return tasks
}
