package worker

import (
	"errors"
	"fmt"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
	core "github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/nest"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/proc"
)

// runner runs one attempt to its end, on the goroutine that calls it.
type runner struct {
	node      *daemon.Node
	core      *core.Worker
	out       *core.Outbox
	funcs     map[string]Func
	commands  bool     // whether it runs any
	runCode   []string // as in proto.WorkerInfo
	processes *proc.Runner
	desk      *nest.Desk // nil in a local cluster, whose commands cannot submit to it
	line      *line
	chunkers  *chunkers
	uploads   *uploads
	tally     *tally
}

// run returns an error, and no outcome, if the attempt has not begun because the worker lacks something.
func (r *runner) run(t work) (proto.Outcome, error) {
	if t.Audit.BarsCommands() && (t.Task.Command != nil || slices.Contains(r.runCode, t.Task.Func)) {
		return failure(job.FaultPermanent, t.Task.WhyBarred()), nil
	}
	if t.Task.Command != nil && r.commands {
		if shortage := r.line.reason.Load(); shortage != nil {
			return proto.Outcome{}, shortage // those that wait already go first
		}
		return r.runCommand(t, nil)
	}
	f := r.funcs[t.Task.Func]
	if f == nil {
		return failure(job.FaultStart, "this worker cannot run such a task"), nil
	}
	output, err := f(t.ctx, slices.Clip(t.Task.Input)) // the bytes after it are another task's
	if t.ctx.chunks != nil {
		t.ctx.chunks.finish()
		t.ctx.chunks = nil
	}
	switch {
	case err == nil && len(output) == 0:
		return proto.Outcome{State: job.Succeeded}, nil
	case proc.IsShortage(err): // an executor's
		return proto.Outcome{}, err
	}
	return outcomeOf(output, err), nil
}

func outcomeOf(output []byte, err error) proto.Outcome {
	switch {
	case err != nil && errors.As(err, new(permanentError)):
		return failure(job.FaultPermanent, err.Error())
	case err != nil && errors.As(err, new(filesError)):
		return failure(job.FaultFiles, err.Error())
	case err != nil:
		return failure(job.FaultError, err.Error())
	case len(output) > job.MaxTaskSize:
		return failure(job.FaultTooLarge, fmt.Sprintf("its output of %d bytes is over the limit of 16 MiB; store it, and return where", len(output)))
	}
	output = slices.Clone(output) // it may wait to be sent, while the function reuses its buffer
	return proto.Outcome{State: job.Succeeded, Output: output}
}

func failure(code, message string) proto.Outcome {
	return proto.Outcome{State: job.Failed, Fault: &job.Fault{Code: code, Message: clip(message)}}
}

func clip(message string) string {
	const maxMessage = 16 << 10
	if len(message) > maxMessage {
		return message[:maxMessage] + "..."
	}
	return message
}
