package worker

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"syscall"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/proc"
)

// runCommand is run for a command. Started may be nil.
func (r *runner) runCommand(t work, started func(pid int)) (proto.Outcome, error) {
	c, captured := t.Task.Command, r.outputs.capture(t)
	env := t.ctx.holds.environment(c.Env)
	if sh := t.ctx.shared; sh != nil {
		path, err := sh.file()
		if err != nil {
			return unstarted(fmt.Errorf("cannot write the job's shared data: %w", err))
		}
		env = append(slices.Clip(env), "HARRIER_SHARED_FILE="+path)
	}
	exit, err := r.processes.Run(t.ctx, proc.Command{
		Args: c.Args, Env: env, Dir: c.Dir, Stdin: c.Stdin,
		Stdout: &captured.streams[job.Stdout], Stderr: &captured.streams[job.Stderr],
		Started: started, Lingering: func(programs []string) { r.warnOfLingering(t, programs) },
	})
	if t.ctx.Err() == nil && diedOfSIGTERM(exit, err) {
		r.evictIfInterrupted(t)
	}
	outcome := proto.Outcome{State: job.Succeeded}
	switch {
	case errors.Is(err, proc.ErrShepherdKilled):
		outcome = failure(job.FaultExit, err.Error())
	case err != nil:
		return unstarted(err)
	case exit.Lingered:
		// Only a timeout's outcome is reported after that, and this is added to its message.
		outcome = failure(job.FaultTimeout, lingering)
	case exit.Signal != 0:
		outcome = failure(job.FaultExit, "signal: "+syscall.Signal(exit.Signal).String())
	case exit.Code != 0:
		outcome = failure(job.FaultExit, "exit status "+strconv.Itoa(exit.Code)+terminalHint(captured.streams[job.Stderr].buffered))
	}
	if captured.chunked() {
		r.node.Step(func(proto.Time) { t.Exited() })
	}
	outcome.Process = captured.finish()
	outcome.Process.ExitCode, outcome.Process.Signal, outcome.Process.Killed = exit.Code, exit.Signal, exit.Killed
	return outcome, nil
}

func unstarted(err error) (proto.Outcome, error) {
	if proc.IsShortage(err) {
		return proto.Outcome{}, err
	}
	return failure(job.FaultStart, err.Error()), nil
}

const lingering = "its command had exited, but what that left running still held its stdout, its stderr or a pipe; end such a process, or redirect it"

func (r *runner) warnOfLingering(t work, programs []string) {
	r.node.Step(func(now proto.Time) {
		r.tally.log.Warn(r.node.Log, now, "a task goes on after its command has exited, while what that left running holds its stdout, its stderr or a pipe",
			daemon.AttemptFields(t.Owner, t.ID, zap.Strings("programs", programs))...)
	})
}

// terminalHint explains the system's "No such device or address".
func terminalHint(stderr []byte) string {
	if bytes.Contains(stderr, []byte("/dev/tty")) {
		return "; a task has no terminal, so give it its answer in an argument, a file or a variable"
	}
	return ""
}
