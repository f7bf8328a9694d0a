package owner

import (
	"maps"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// WorkerUp adds a worker whose link has opened, and adopts the attempts that it still holds.
// The scheduler keeps info, and does not change it.
func (s *Scheduler) WorkerUp(now proto.Time, info *proto.WorkerInfo, status proto.WorkerStatus, held []proto.AttemptID, out *Outbox) {
	s.unlink(now, info.ID, out)
	v := &workerView{id: info.ID, slots: info.Slots, info: info, WorkerStatus: status, outlook: outlook{accounted: now}}
	s.fleet.add(v)
	s.central.workersChanged(now)

	before := s.absent[v.id]
	var unwanted []proto.AttemptID
	for _, id := range held {
		if j := s.jobs[id.Job]; j.live(before, id) != nil {
			j.bind(j.live(before, id), v)
			continue
		}
		if unwanted = append(unwanted, id); before != nil && before.stopping[id].job != nil {
			v.addStopping(id, before.stopping[id])
		}
	}
	if unwanted != nil {
		out.Send(v.id, &proto.Settled{Attempts: unwanted})
	}
	s.writeOff(now, before, false, out)
	s.welcome(now, v, out)
	s.settle(now, out)
}

// welcome lets a worker that has become usable take part in the work that already waits.
func (s *Scheduler) welcome(now proto.Time, v *workerView, out *Outbox) {
	if len(s.jobs) == 0 {
		return
	}
	s.reviewSoon(now, v, !s.policy.Pooled)
	if !s.policy.Pooled || !v.usable() {
		return
	}
	// Secluded tasks are offered first, while the worker is still empty.
	for _, secluded := range [...]bool{true, false} {
		for _, b := range s.open {
			if secluded == (b.kind.SecludedFor() > 0) {
				s.invite(now, b, v, out)
			}
		}
	}
}

// review is the going over of all jobs that follows a change of workers. Changes come in floods, as
// when a network fails, so they share one.
type review struct {
	reviewAt   proto.Time
	nextReview proto.Time          // the earliest for another
	reprobe    []*proto.WorkerInfo // whose pools need probes anew
}

func (s *Scheduler) reviewSoon(now proto.Time, v *workerView, reprobe bool) {
	if len(s.jobs) == 0 {
		return
	}
	if s.reviewAt = max(now, s.nextReview); reprobe {
		s.reprobe = append(s.reprobe, v.info)
	}
}

func (s *Scheduler) reviewJobs(now proto.Time, out *Outbox) {
	changed := s.reprobe
	s.review = review{reviewAt: proto.Never, nextReview: now + max(reviewInterval, s.passInterval())}
	s.solicitAgain(func(g *group) bool {
		return slices.ContainsFunc(changed, func(w *proto.WorkerInfo) bool { return w.Admits(&g.pool.need) })
	})
	for _, j := range s.dirty {
		if j.mayResite() && j.groups[0].pool.workers == 0 {
			s.chooseSite(now, j, out)
		}
	}
}

// WorkerAway notes that a worker's link has closed. Its attempts wait a moment for the next one.
func (s *Scheduler) WorkerAway(now proto.Time, id proto.NodeID, out *Outbox) {
	s.unlink(now, id, out)
	s.settle(now, out)
}

// WorkerDown runs the attempts of a worker elsewhere, since it is dead or has been silent for too long.
func (s *Scheduler) WorkerDown(now proto.Time, id proto.NodeID, out *Outbox) {
	s.unlink(now, id, out)
	s.writeOff(now, s.absent[id], true, out)
	s.settle(now, out)
}

func (s *Scheduler) unlink(now proto.Time, id proto.NodeID, out *Outbox) {
	v := s.fleet.byID[id]
	if v == nil {
		return
	}
	s.fleet.remove(v)
	if v.unlinked = now; v.attempts > 0 {
		s.awaitReturn(v, now+proto.AdoptionTimeout)
	}
	s.reservationsLost(now, v)
	s.central.workerDown(now, v, out)
}

func (s *Scheduler) awaitReturn(v *workerView, until proto.Time) {
	s.absent[v.id], v.awaited, s.returnBy = v, until, min(s.returnBy, until)
}

func (s *Scheduler) giveUpOnAbsent(now proto.Time, out *Outbox) {
	s.returnBy = proto.Never
	for _, id := range slices.Sorted(maps.Keys(s.absent)) {
		if v := s.absent[id]; v.awaited <= now {
			s.writeOff(now, v, true, out)
		} else {
			s.returnBy = min(s.returnBy, v.awaited)
		}
	}
}

// writeOff loses the attempts that are left on an absent worker. One that was draining has left, not died.
func (s *Scheduler) writeOff(now proto.Time, v *workerView, died bool, out *Outbox) {
	if v == nil {
		return
	}
	delete(s.absent, v.id)
	for _, j := range s.jobsInOrder() {
		for index := 0; index < len(j.progress) && v.attempts > len(v.stopping) && j.Counts.Running > 0; index++ {
			t := &j.progress[index]
			if twin := j.twin(index); twin != nil && twin.worker == v {
				t = twin
			}
			if t.worker == v {
				s.writeOffAttempt(now, j, index, t, died && !v.Draining, out)
			}
		}
	}
	for _, id := range v.stoppingInOrder() {
		s.onStopped(v, id)
	}
}

func (s *Scheduler) writeOffAttempt(now proto.Time, j *Job, index int, t *taskState, died bool, out *Outbox) {
	out.Mishaps = append(out.Mishaps, Mishap{Attempt: proto.AttemptID{Job: j.ID, Index: index, Number: int(t.attempt)}, Worker: t.worker.info.Name, Lost: true})
	if !j.dropOneOfTwo(index, t, false) {
		s.lose(now, j, index, died, out)
	}
	s.changed(j)
}

func (s *Scheduler) reservationsLost(now proto.Time, v *workerView) {
	v.told.want, v.vacant = proto.Want{}, [2]int{}
	s.central.workersChanged(now)
	for _, b := range s.byKey {
		if told := b.told[v]; told != nil && told.listed {
			told.want = proto.Want{}
		} else if v.gone {
			delete(b.told, v)
		}
	}
	s.reviewSoon(now, v, true)
}

func (s *Scheduler) onStatus(now proto.Time, v *workerView, status proto.WorkerStatus, out *Outbox) {
	s.fleet.setStatus(v, status)
	if status.Draining {
		s.reservationsLost(now, v)
		return
	}
	s.welcome(now, v, out)
}

// SetOverdue notes that a worker's link has gone quiet, or speaks again.
// Meanwhile the worker is offered nothing.
func (s *Scheduler) SetOverdue(now proto.Time, id proto.NodeID, overdue bool, out *Outbox) {
	v := s.fleet.byID[id]
	if v == nil || v.overdue == overdue {
		return
	}
	s.central.workersChanged(now)
	if v.overdue = overdue; !overdue {
		s.welcome(now, v, out)
		s.central.fill(now, v, out)
		s.settle(now, out)
	}
}

// SetOccupancy takes a worker's gossip, unless its link has brought a fresher copy.
func (s *Scheduler) SetOccupancy(id proto.NodeID, occupancy proto.Occupancy) {
	if v := s.fleet.byID[id]; v != nil {
		s.fleet.observe(v, occupancy)
	}
}

func (f *fleet) observe(v *workerView, occupancy proto.Occupancy) {
	if occupancy.Version > v.occupancy.Version {
		f.long, v.occupancy = f.long+occupancy.Long-v.occupancy.Long, occupancy
	}
}
