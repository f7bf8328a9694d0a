package core

import (
	"fmt"
	"strings"

	"github.com/harrier-sched/harrier/internal/job"
)

// WorkerUp adds a worker whose link has opened. The scheduler keeps info, and does not change it.
func (s *Scheduler) WorkerUp(now Time, info *WorkerInfo, status WorkerStatus, out *Outbox) {
	s.WorkerDown(now, info.ID, out)
	v := &workerView{id: info.ID, slots: info.Slots, info: info, WorkerStatus: status}
	s.fleet.add(v)
	s.welcome(now, v, out)
	s.settle(now, out)
}

// welcome lets a worker that has become usable take part in the work that already waits.
func (s *Scheduler) welcome(now Time, v *workerView, out *Outbox) {
	if len(s.jobs) == 0 {
		return
	}
	s.solicitAgain(func(g *group) bool { return !s.policy.pooled && g.pool.admits(v) })
	if backlog := s.backlogFor(now, v); s.policy.pooled && backlog.Want.total() > 0 && v.usable() {
		s.noteTold(now, v, backlog)
		out.send(v.id, &Probe{Reservation: backlog})
	}
}

// WorkerDown runs a worker's attempts elsewhere, after its link has closed.
func (s *Scheduler) WorkerDown(now Time, id NodeID, out *Outbox) {
	v := s.fleet.byID[id]
	if v == nil {
		return
	}
	s.fleet.remove(v)
	for _, j := range s.jobsInOrder() {
		for index := range j.progress {
			if j.progress[index].worker == v {
				s.lose(now, j, index, out)
			}
		}
	}
	s.reservationsLost(v)
	s.central.workerDown(now, v, out)
	s.settle(now, out)
}

func (s *Scheduler) reservationsLost(v *workerView) {
	v.told, v.vacant = Want{}, [2]int{}
	s.solicitAgain(func(g *group) bool { return g.pool.admits(v) })
}

// lose writes an attempt off. Losses have a budget of their own, so that a task that kills its
// workers ends, while one that only waited there is not charged.
func (s *Scheduler) lose(now Time, j *Job, index int, out *Outbox) {
	t := &j.progress[index]
	worker := t.worker.info.Name
	j.release(t)
	if !t.ahead {
		if j.lostOn == nil {
			j.lostOn = map[int][]string{}
		}
		j.lostOn[index] = append(j.lostOn[index], worker)
	}
	if len(j.lostOn[index]) < lossBudget && !j.Spec.AtMostOnce {
		j.putBack(now, index, out)
		return
	}
	message := fmt.Sprintf("it was lost with the workers that had it: %s", strings.Join(j.lostOn[index], ", "))
	j.finish(now, index, job.Result{State: job.Lost, Worker: worker, Fault: &job.Fault{Code: job.FaultLost, Message: message}}, out)
	s.haltIfDue(now, j, out)
}

func (s *Scheduler) onStatus(now Time, v *workerView, status WorkerStatus, out *Outbox) {
	s.fleet.setStatus(v, status)
	if status.Draining {
		s.reservationsLost(v)
		return
	}
	s.welcome(now, v, out)
}

// SetOverdue notes that a worker's link has gone quiet, or speaks again.
// Meanwhile the worker is offered nothing.
func (s *Scheduler) SetOverdue(now Time, id NodeID, overdue bool, out *Outbox) {
	v := s.fleet.byID[id]
	if v == nil || v.overdue == overdue {
		return
	}
	if v.overdue = overdue; !overdue {
		s.welcome(now, v, out)
		s.central.fill(now, v, out)
		s.settle(now, out)
	}
}

// SetOccupancy takes a worker's gossip, unless its link has brought a fresher copy.
func (s *Scheduler) SetOccupancy(id NodeID, occupancy Occupancy) {
	if v := s.fleet.byID[id]; v != nil {
		v.observe(occupancy)
	}
}

func (v *workerView) observe(occupancy Occupancy) {
	if occupancy.Version > v.occupancy.Version {
		v.occupancy = occupancy
	}
}
