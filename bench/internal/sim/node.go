package sim

import (
	"reflect"
	"time"

	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/job"
)

// node is a scheduler or a worker.
type node struct {
	id     proto.NodeID
	wake   proto.Time // when it wants its next tick
	alarm  proto.Time // its earliest entry in simulation.timers
	daemon *daemon    // nil without faults

	scheduler *owner.Scheduler
	owned     []int // the workload's jobs, in the order of this scheduler's ids

	worker *worker.Worker
	host   *workload.Node
	speed  float64
	cost   float64
	holds  job.Resources // by the shell's own count
	share  hybrid.Share
	idleAt int // in simulation.idle, from 1
	busy   int // the shell's own count of slots in use
	long   int // and of those that long tasks use
}

// run is an attempt in a slot.
type run struct {
	node    *node
	attempt *worker.Attempt
}

func (s *simulation) deliver(p packet) { s.receive(&s.nodes[p.To], p.from, p.Message) }

func (s *simulation) receive(n *node, from proto.NodeID, m proto.Message) {
	if n.worker != nil {
		n.worker.Receive(s.now, from, m, &s.workerOut)
	} else {
		n.scheduler.Receive(s.now, from, m, &s.out)
	}
	s.carryOut(n)
}

func (s *simulation) tick(n *node) {
	if n.alarm > s.now {
		return // an earlier entry has replaced this one
	}
	if n.alarm = proto.Never; n.daemon != nil && !n.daemon.awake() {
		return
	}
	if n.wake > s.now {
		s.setTimer(n, n.wake)
		return
	}
	if n.worker != nil {
		n.worker.Tick(s.now, &s.workerOut)
	} else {
		n.scheduler.Tick(s.now, &s.out)
	}
	s.carryOut(n)
}

// carryOut does what a node's last event asked for. It is the one way out of a node.
func (s *simulation) carryOut(n *node) {
	if n.daemon != nil {
		s.faults.carryOut(n.daemon)
		return
	}
	for _, e := range s.sends() {
		s.count(e.Message)
		s.network.push(s.now, packet{n.id, e})
	}
	s.publish(n, func(r rumour) { s.gossip.push(s.now, r) })
	if n.worker != nil {
		for _, a := range s.workerOut.Starts {
			s.start(n, a)
		}
		if len(s.workerOut.Kills) > 0 {
			s.fail("worker %d kills a task, though nothing was cancelled", n.id)
		}
		s.setIdle(n, n.worker.Idle())
		s.setTimer(n, n.worker.NextWake())
	} else {
		s.account()
		s.solve(n)
		s.setTimer(n, n.scheduler.NextWake())
	}
	s.out.Reset()
	s.workerOut.Reset()
}

func (s *simulation) count(m proto.Message) {
	kind := reflect.TypeOf(m)
	count := s.sent[kind]
	if count == nil {
		count = new(int)
		s.sent[kind] = count
	}
	*count++
}

// setTimer leaves an alarm that is too early in place, since most wake-ups are called off.
func (s *simulation) setTimer(n *node, wake proto.Time) {
	if n.wake = max(wake, s.now); n.wake < n.alarm {
		n.alarm = n.wake
		s.timers.push(n.alarm, n)
	}
}

func (s *simulation) setIdle(n *node, idle bool) {
	switch {
	case idle && n.idleAt == 0:
		s.idle = append(s.idle, n)
		n.idleAt = len(s.idle)
	case !idle && n.idleAt != 0:
		last := s.idle[len(s.idle)-1]
		s.idle[n.idleAt-1], last.idleAt = last, n.idleAt
		s.idle, n.idleAt = s.idle[:len(s.idle)-1], 0
	}
}

// book gives an attempt its slot. Long tasks that run may outlast the share that let them start.
func (s *simulation) book(n *node, a *worker.Attempt) {
	n.occupy(a, 1)
	if general := n.host.Slots - n.share.Reserved; n.busy > n.host.Slots || a.Lane == proto.LongLane && n.long > general {
		s.fail("worker %d is overbooked: %d tasks in %d slots, %d long ones in %d", n.id, n.busy, n.host.Slots, n.long, general)
	}
}

func (s *simulation) start(n *node, a *worker.Attempt) {
	s.book(n, a)
	number := s.jobOf(a)
	s.noteStart(number, a.ID.Index)
	end := s.now + s.charge(n, s.jobs[number].Tasks[a.ID.Index])
	s.running.push(end, run{n, a})
	s.occupancy.Add(s.now-s.origin, end-s.origin)
	if s.meter != nil {
		s.meterStart(n, number, a.ID.Index)
	}
}

// charge pays for a task, and returns how long it takes on the worker.
func (s *simulation) charge(n *node, length time.Duration) time.Duration {
	length = n.takes(length)
	s.cost += n.cost * length.Seconds()
	return length
}

func (n *node) takes(length time.Duration) time.Duration {
	if n.speed == 1 {
		return length
	}
	return time.Duration(min(float64(length)/n.speed, float64(Horizon)/4))
}

func (s *simulation) jobOf(a *worker.Attempt) int { return s.nodes[a.Owner].owned[a.ID.Job-1] }

func (s *simulation) finish(r run) {
	if s.progress = s.now; s.meter != nil {
		s.meterStop(r.node, s.jobOf(r.attempt), r.attempt.ID.Index, true)
	}
	r.node.occupy(r.attempt, -1)
	r.node.worker.Finished(s.now, r.attempt, proto.Outcome{State: job.Succeeded}, &s.workerOut)
	s.carryOut(r.node)
}

func (n *node) occupy(a *worker.Attempt, by int) {
	n.busy += by
	if a.Lane == proto.LongLane {
		n.long += by
	}
}

// sends is the messages of the last event, which was a scheduler's or a worker's.
func (s *simulation) sends() []proto.Envelope {
	if len(s.workerOut.Sends) > 0 {
		return s.workerOut.Sends
	}
	return s.out.Sends
}
