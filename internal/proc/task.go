package proc

import (
	"context"
	"slices"
	"syscall"
	"time"

	"github.com/harrier-sched/harrier/internal/proc/shepherd"
)

var exitOfKill = Exit{Code: 128 + int(syscall.SIGKILL), Signal: int(syscall.SIGKILL)}

// task is a command that has started.
type task struct {
	shepherd *handle
	leader   int
	streams  *streams
	grace    time.Duration
	abort    context.Context // ends when the shepherd is told to kill at once
	deadline *time.Timer     // runs from TERM to KILL

	suspension suspension
}

// member is one of a task's processes.
type member struct {
	pid, parent, group, session int
	name                        string
	busy                        bool // it is not waiting for anything
	stopped                     bool
	draining                    bool // it reads from a pipe, or an ancestor does, and so should end when that does
}

// await returns when nothing is left of the task, and reports whether its shepherd can take another.
func (t *task) await(ctx context.Context, lingering func([]string)) (exit Exit, reusable bool, err error) {
	defer func() {
		if t.deadline != nil {
			t.deadline.Stop()
		}
	}()
	report, stopped, err := t.awaitLeader(ctx)
	if err != nil {
		_ = syscall.Kill(-t.leader, syscall.SIGKILL) // all that can still be found
		return exitOfKill, false, ErrShepherdKilled
	}
	alone := report.Event == shepherd.Ended
	if stopped {
		if !alone {
			t.shepherd.awaitExit()
		}
	} else if !alone || t.streams.isHeld() {
		exit = t.awaitLeftovers(ctx, alone, lingering)
	}
	own := exitOf(report)
	exit.Code, exit.Signal = own.Code, own.Signal
	return exit, alone && t.deadline == nil, nil
}

func exitOf(ended shepherd.Report) Exit {
	status := syscall.WaitStatus(ended.Value)
	if status.Signaled() {
		return Exit{Code: 128 + int(status.Signal()), Signal: int(status.Signal())}
	}
	return Exit{Code: status.ExitStatus()}
}

// awaitLeader waits for the command's own process, and stops the task if ctx ends first.
func (t *task) awaitLeader(ctx context.Context) (report shepherd.Report, stopped bool, err error) {
	signalled := make(chan struct{})
	disarm := context.AfterFunc(ctx, func() {
		defer close(signalled)
		t.stop(true)
	})
	report, err = t.shepherd.reports.next()
	if stopped = !disarm(); stopped {
		<-signalled
	}
	return report, stopped, err
}

// stop asks all the members to end, and has them killed after the grace period.
func (t *task) stop(leaderRuns bool) (members []member) {
	t.barSuspension()
	members = t.members()
	// A signal to the group also reaches a child that is being forked. Its id is good while it has a member.
	inGroup := func(m member) bool { return m.group == t.leader }
	hasGroup := leaderRuns && !canListMembers() || slices.ContainsFunc(members, inGroup)
	if hasGroup {
		_ = syscall.Kill(-t.leader, syscall.SIGTERM)
	}
	t.terminate(slices.DeleteFunc(slices.Clone(members), inGroup))
	if hasGroup {
		_ = syscall.Kill(-t.leader, syscall.SIGCONT)
	}
	t.deadline = time.AfterFunc(t.grace, t.shepherd.hangUp)
	return members
}

func (t *task) terminate(members []member) {
	for _, m := range members {
		_ = t.signal(m, syscall.SIGTERM)
	}
	// A stopped process cannot act on TERM. Children go first, since the system hangs up on a stopped group whose parent exits.
	for _, m := range slices.Backward(members) {
		_ = t.signal(m, syscall.SIGCONT)
	}
}
