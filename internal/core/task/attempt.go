// Package task is the tasks of a job at its owner: where each stands, and its attempts.
// It sees to it that each task gets exactly one result. Where tasks go is for the owner to decide.
package task

import (
	"fmt"
	"math"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// State is where an attempt stands. Every change goes by way of Idle, and only a lost value leads out of Ended.
type State uint8

// The states.
const (
	// Idle is neither in a line nor on a worker. A task is idle only during an event, until its owner has decided what is next.
	Idle State = iota
	// Blocked waits for the tasks that it comes after, or for a slot of its job's lease.
	Blocked
	// Resting waits for a time, or for the jobs that its job comes after.
	Resting
	// Waiting is in the line of its group.
	Waiting
	// Granted is on a worker, which owes an outcome or a hand-back.
	Granted
	// Ended has its result.
	Ended
)

func (s State) String() string {
	return [...]string{"idle", "blocked", "resting", "waiting", "granted", "ended"}[s]
}

// Terms is how an attempt was granted.
type Terms struct {
	Lane  proto.Lane
	Ahead bool // it waits at the worker for another's slot, and so holds none of its own
	// Stamp tells the message that carried it from later ones to the same worker. The owner reads it on a hand-back.
	Stamp   uint16
	Overrun Overrun
	Pause   job.Pause
}

// Overrun says whether an attempt has turned long while it ran.
type Overrun uint8

// The overruns.
const (
	InTime Overrun = iota
	Overdue
	Overstaying // it is overdue, and its worker then had more long tasks than slots
)

// Long reports whether its worker counts it as long.
func (t Terms) Long() bool { return t.Lane == proto.LongLane || t.Overrun != InTime }

// InShortSlot reports whether it is not long, and has a slot of its own.
func (t Terms) InShortSlot() bool { return !t.Long() && !t.Ahead }

// Attempt is a task's latest try, or its next. The same value is used again for each retry, and keeps the tallies.
// A pointer to one is good until the table next changes.
type Attempt struct {
	worker    *fleet.Worker // while it is granted
	grantedAt proto.Time
	index     int32
	group     int32
	number    int32
	terms     Terms
	failures  uint16
	handBacks uint8
	roomless  uint8
	state     State
}

// State is where it stands.
func (a *Attempt) State() State { return a.state }

// Index is its task's place in the job.
func (a *Attempt) Index() int { return int(a.index) }

// Number counts the task's attempts from 1. It is zero before the first.
func (a *Attempt) Number() int { return int(a.number) }

// Group is the number, within the job, of the group in whose line it waits.
func (a *Attempt) Group() int { return int(a.group) }

// Worker is nil unless it is granted.
func (a *Attempt) Worker() *fleet.Worker { return a.worker }

// GrantedAt is when it was last granted.
func (a *Attempt) GrantedAt() proto.Time { return a.grantedAt }

// Terms is how it was last granted.
func (a *Attempt) Terms() Terms { return a.terms }

// CountFailure uses up one of the task's tries, and returns how many have failed.
func (a *Attempt) CountFailure() int {
	a.failures++
	return int(a.failures)
}

// Failures is how many of the task's attempts have failed.
func (a *Attempt) Failures() int { return int(a.failures) }

// Interruptions is how many attempts before this one were lost or restarted.
func (a *Attempt) Interruptions() int { return a.Number() - 1 - int(a.failures) }

// CountRoomless notes an attempt that its worker's store had no room to finish, and returns how many there have been.
func (a *Attempt) CountRoomless() int {
	a.roomless = min(a.roomless, math.MaxUint8-1) + 1
	return int(a.roomless)
}

// CountHandBack returns how often the task has been handed back, up to a most.
func (a *Attempt) CountHandBack(most uint8) uint8 {
	a.handBacks = min(a.handBacks+1, most)
	return a.handBacks
}

// Regroup has an idle attempt wait in another group from here on.
func (a *Attempt) Regroup(group int) {
	a.mustBe(Idle)
	a.group = int32(group)
}

// block is for a task that has just been added.
func (a *Attempt) block() { a.move(Idle, Blocked) }

// unblock is for when the last of the tasks that it comes after has succeeded, or it is to end without them.
func (a *Attempt) unblock() { a.move(Blocked, Idle) }

// rest is for a task that may not start yet, and rise for when it may, or is to end.
func (a *Attempt) rest() { a.move(Idle, Resting) }
func (a *Attempt) rise() { a.move(Resting, Idle) }

// joinLine and leaveLine go with the changes to the line itself.
func (a *Attempt) joinLine()  { a.move(Idle, Waiting) }
func (a *Attempt) leaveLine() { a.move(Waiting, Idle) }

// bind is the only way onto a worker, and unbind the only way off.
func (a *Attempt) bind(v *fleet.Worker) {
	a.move(Idle, Granted)
	a.worker = v
}

func (a *Attempt) unbind() {
	a.move(Granted, Idle)
	a.worker = nil
}

// reopen is for a task whose values must be made again. It starts with all its tries.
func (a *Attempt) reopen() {
	a.move(Ended, Idle)
	a.failures, a.roomless = 0, 0
}

// end cannot happen while a worker has the task, nor twice unless it was reopened. So a task has exactly one result.
func (a *Attempt) end() { a.move(Idle, Ended) }

func (a *Attempt) move(from, to State) {
	a.mustBe(from)
	a.state = to
}

func (a *Attempt) mustBe(state State) {
	if a.state != state {
		panic(wrongState{a, state})
	}
}

type wrongState struct {
	attempt *Attempt
	wanted  State
}

func (w wrongState) Error() string {
	return fmt.Sprintf("task %d is %v, and must be %v", w.attempt.index, w.attempt.state, w.wanted)
}
