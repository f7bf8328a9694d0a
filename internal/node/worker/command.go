package worker

import (
	"bytes"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"unicode"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core/proto"
	core "github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/proc"
	"github.com/harrier-sched/harrier/internal/wire"
)

// runCommand is run for a command. Started may be nil.
func (r *runner) runCommand(t work, started func(pid int)) (proto.Outcome, error) {
	c, captured := t.Task.Command, r.capture(t)
	env := t.ctx.holds.environment(c.Env)
	env = t.ctx.leased.environment(env, t.ID.Index)
	if shared := t.ctx.sharedCopy; shared != nil {
		env = append(slices.Clip(env), "HARRIER_SHARED_FILE="+shared.path)
	}
	ticket := r.desk.Issue()
	defer ticket.Revoke()
	ticket.Bind(t.ctx)
	command := proc.Command{
		Args: c.Args, Env: ticket.AddTo(env), Dir: c.Dir, Stdin: c.Stdin, Control: &t.ctx.control, Meter: &proc.Meter{Limit: t.ctx.holds.memory()},
		Stdout: &captured.streams[job.Stdout], Stderr: &captured.streams[job.Stderr],
		Started: started, Exited: captured.noteExit, Lingering: func(programs []string) { r.warnOfLingering(t, programs) },
	}
	if f := t.ctx.folder; f != nil {
		f.settle(&command)
	}
	gauge := t.ctx.measure(command.Meter)
	exit, err := r.processes.Run(t.ctx, command)
	gauge.end()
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
		outcome = exitFailure("signal: "+syscall.Signal(exit.Signal).String(), captured.endOfStderr())
	case exit.Code != 0:
		outcome = exitFailure("exit status "+strconv.Itoa(exit.Code), captured.endOfStderr())
	}
	process, err := captured.finish()
	if err != nil {
		outcome = failure(job.FaultStore, "its output could not be kept: "+err.Error())
	}
	outcome.Process = process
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

// sendLeftover has the owner keep the small output of an attempt that was written off. It needs the lock.
func (r *runner) sendLeftover(a *core.Attempt, p *job.Process) {
	if owner := r.node.Links.To(a.Owner); owner != nil && !p.Truncated && len(p.Stdout)+len(p.Stderr) > 0 {
		r.node.Send(owner, &wire.Leftover{Attempt: a.ID, Stdout: p.Stdout, Stderr: p.Stderr})
	}
}

// exitFailure ends its message with the command's last words, which most often are the reason.
func exitFailure(how string, stderr []byte) proto.Outcome {
	if bytes.Contains(stderr, []byte("/dev/tty")) { // the system only says "No such device or address"
		how += " (a task has no terminal, so give it its answer in an argument, a file or a variable)"
	}
	if line := lastLine(stderr); line != "" {
		how += ": " + line
	}
	return failure(job.FaultExit, how)
}

// maxReason is how many characters of a line a fault quotes.
const maxReason = 200

// escapes are the sequences that colour text, move the cursor or set a title.
var escapes = regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[ -/]*[0-~])`)

// lastLine is the last one that is not blank, made short and safe to print.
func lastLine(text []byte) string {
	plain := strings.TrimSpace(strings.Map(func(c rune) rune {
		switch {
		case c == '\n', c == '\r':
			return '\n'
		case unicode.IsSpace(c):
			return ' '
		case unicode.IsGraphic(c):
			return c
		}
		return -1
	}, string(escapes.ReplaceAll(text, nil))))
	line := []rune(strings.TrimSpace(plain[strings.LastIndexByte(plain, '\n')+1:]))
	if len(line) > maxReason {
		return string(line[:maxReason]) + "..."
	}
	return string(line)
}
