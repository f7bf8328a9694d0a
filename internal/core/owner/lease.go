package owner

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// phase is how far a lease has got. A gang that is tried again starts over.
type phase uint8

const (
	queued    phase = iota // it holds nothing
	booked                 // it counts against its tenant, whose tasks have yet to leave it room under the cap
	gathering              // workers hold slots for it, which it may have to give up again
	granted
	over
)

// lease is the slots of a job that takes them all at once.
type lease struct {
	phase    phase
	size     int
	since    int64 // its place in the cluster's order, from when it first gathers
	booking  int   // the slots that count against its tenant
	asks     int   // those that the tenant is known to wait for
	ceiling  float64
	underCap float64 // its tenant's, when it was booked
	borrows  bool    // it may take the reserve
	dormant  bool    // it waits for its own job, whose events wake it

	// Why it has not been granted, or has ended.
	reason, message string
	// After it has found that it is out of reach, it lets later leases by until retryAt.
	retryAt proto.Time
	pause   time.Duration
	// While it needs the slots of tasks that wait for a job, it keeps its own for so long, until doubtsAt.
	patience time.Duration
	doubtsAt proto.Time

	stakes    stakes
	slots     []slot      // once it is granted
	taken     map[int]int // by task: the slot that it runs or is stopping in
	due       []int       // slots that may be able to start a task
	finished  int         // a gang's tasks that have succeeded
	version   int         // of its state
	expiresAt proto.Time
	recallAt  proto.Time // no recalled slot is lost before this
}

// slot is one place of a granted lease.
type slot struct {
	state      job.SlotState
	worker     proto.NodeID
	name, host string
	why        string     // it is recalled or gone
	lostAt     proto.Time // if it is recalled

	task    proto.AttemptID // the last that was sent; its Number is zero before the first
	waiting []int           // tasks
	outcome *proto.Outcome  // of a gang's task that has succeeded, until all have
}

func newSlot(v *fleet.Worker) slot {
	return slot{worker: v.ID, name: v.Info.Name, host: hostOf(v.Info.Addr)}
}

// hostOf gives loopback for a worker of a local cluster, which has no address.
func hostOf(addr string) string {
	return cmp.Or(strings.Trim(addr[:max(0, strings.LastIndexByte(addr, ':'))], "[]"), "127.0.0.1")
}

// stake is what a worker has been asked for a lease, and its last answer.
type stake struct {
	worker           *fleet.Worker
	version          int
	answered         bool
	has, reach, sure int   // as in proto.Held
	slots            []int // their numbers, once the lease is granted
}

// stakes is those of one lease, in the order in which the workers were asked.
type stakes struct {
	all        []*stake
	byWorker   map[proto.NodeID]*stake
	version    int // of the last question
	has        int // the sum of theirs
	unanswered int
}

func (ss *stakes) add(v *fleet.Worker) *stake {
	if ss.byWorker == nil {
		ss.byWorker = map[proto.NodeID]*stake{}
	}
	s := &stake{worker: v, answered: true}
	ss.all, ss.byWorker[v.ID] = append(ss.all, s), s
	return s
}

// ask sends a worker a question that replaces all earlier ones.
func (ss *stakes) ask(s *stake, m *proto.Hold, out *Outbox) {
	ss.note(s, false, 0)
	ss.version++
	s.version, m.Version = ss.version, ss.version
	out.Send(s.worker.ID, m)
}

func (ss *stakes) note(s *stake, answered bool, has int) {
	switch {
	case s.answered && !answered:
		ss.unanswered++
	case answered && !s.answered:
		ss.unanswered--
	}
	ss.has += has - s.has
	s.answered, s.has = answered, has
}

// drop has the workers that match hold nothing more for a job.
func (ss *stakes) drop(id proto.JobID, match func(*stake) bool, out *Outbox) {
	ss.all = slices.DeleteFunc(ss.all, func(s *stake) bool {
		if !match(s) {
			return false
		}
		ss.note(s, true, 0)
		delete(ss.byWorker, s.worker.ID)
		if !s.worker.Gone() {
			out.Send(s.worker.ID, &proto.Hold{Job: id})
		}
		return true
	})
}

func (j *Job) mayGather() bool { return !j.heldBack() && !j.tasks.Rests() && j.held.stopping == 0 }

func (j *Job) leaseKind() *proto.Kind { return j.groups.all[0].Kind() }

func (j *Job) leasePool() *fleet.Pool { return j.groups.all[0].Pool() }

// book sets how many of a lease's slots count against its tenant.
func (j *Job) book(places int) {
	j.held.tenant.Book(j.leaseKind(), places-j.lease.booking, j.Spec.Lease.Gang)
	j.lease.booking = places
}

// setAsking says whether others should make way for a lease that does not gather.
func (j *Job) setAsking(asking bool) {
	asks := 0
	if asking {
		asks = j.lease.size * j.leaseKind().Width()
	}
	j.held.tenant.CountAsks(asks - j.lease.asks)
	j.lease.asks = asks
}

// letGo gives back all that a lease holds or has asked for.
func (j *Job) letGo(next phase, out *Outbox) {
	j.lease.stakes.drop(j.ID, func(*stake) bool { return true }, out)
	j.book(0)
	j.lease.phase = next
}

// noteLeaseChanged has the shell tell those who watch the lease.
func (j *Job) noteLeaseChanged(out *Outbox) {
	j.lease.version++
	if !j.Spec.Lease.Gang && (len(out.Leases) == 0 || out.Leases[len(out.Leases)-1] != j) {
		out.Leases = append(out.Leases, j)
	}
}

// wake notes that a task may have left its slot.
func (l *lease) wake(index int) {
	if number, known := l.taken[index]; known {
		l.due = append(l.due, number)
	}
}

// hasFinished reports whether a gang's task is granted only because it waits for the others.
func (l *lease) hasFinished(index int) bool {
	return l != nil && index < len(l.slots) && l.slots[index].outcome != nil
}

// LeaseState describes the job's lease, which it must have.
func (j *Job) LeaseState(now proto.Time) job.LeaseState {
	l := j.lease
	if l == nil { // it was saved after its end
		const last = math.MaxInt32 // its own version is not kept, and a watcher must not see one that goes back
		return job.LeaseState{Version: last, Ended: "it was given back, cancelled or not renewed, or its scheduler was stopped", TTL: j.Spec.Lease.TTL}
	}
	state := job.LeaseState{Version: l.version, Granted: len(l.slots) > 0, TTL: j.Spec.Lease.TTL}
	switch {
	case l.phase == over:
		state.Ended = l.message
	case l.phase < granted:
		state.Waiting = l.describeWait()
	}
	for _, s := range l.slots {
		shown := job.LeasedSlot{State: s.state, Worker: s.name, Host: s.host, Why: s.why}
		if s.state == job.SlotRecalled {
			shown.Due = max(0, s.lostAt-now)
		}
		state.Slots = append(state.Slots, shown)
	}
	return state
}
