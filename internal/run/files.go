package run

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/harrier-sched/harrier/internal/files"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/sweep"
)

// A batch of tasks starts only once the scheduler holds all its files, so files add to a task's weight.
const (
	weightOfFiles = 16
	bytesAWeight  = 16 << 10
)

// checkStrayPaths catches --send *.txt, of which the shell makes several words. The second would be run as the command.
func (f *Flags) checkStrayPaths() error {
	if !f.MovesFiles() || slices.Index(f.Command, "--") < 1 {
		return nil
	}
	first := string(f.Command[0])
	if info, err := os.Stat(first); err != nil || info.Mode().IsRegular() && info.Mode()&fs.ModePerm&0o111 != 0 {
		return nil //nolint:nilerr // it is a program
	}
	return invalid("%s would be run as the command, since --send and --return take one path each; repeat the flag, or put a pattern in quotes, as in --send '*.txt'", files.Show(first))
}

// sendCommon gives the job what all its tasks are sent and return.
func (r *runner) sendCommon(ctx context.Context) (err error) {
	if r.sender, err = files.NewSender("."); err != nil {
		return err
	}
	if r.flags.DryRun {
		r.sender.DryRun()
	}
	r.target = files.NewTarget(".")
	if r.joblog != nil {
		r.protectEarlier(&r.joblog.earlier)
	}
	r.spec.Send, r.spec.Return, _, err = r.prepare(ctx, r.sweep.CommonPaths())
	return err
}

// protectEarlier keeps a resumed run from replacing what the inputs that it skips have returned.
func (r *runner) protectEarlier(h *history) {
	for path, by := range h.returned {
		row := h.records[by]
		switch {
		case !row.succeeded:
		case r.flags.Pipe:
			r.target.Protect(path, fmt.Sprintf("block %d in an earlier run", row.number))
		default:
			r.target.Protect(path, fmt.Sprintf("input %.200q in an earlier run", by.input))
		}
	}
	h.returned = nil // the target has them now
}

func (r *runner) prepare(ctx context.Context, paths sweep.Paths) (send []job.Blob, patterns []string, size int64, err error) {
	for _, pattern := range paths.Return {
		if err := r.target.Check(pattern); err != nil {
			return nil, nil, 0, invalid("--return: %v", err)
		}
	}
	if send, size, err = r.sender.Send(ctx, paths.Send); err != nil {
		return nil, nil, 0, invalid("--send: %v", err)
	}
	return send, paths.Return, size, nil
}

// sendOwn gives a task its own files. If they cannot be had, a command that fails at once stands in for it, so that the
// other inputs go on, and -k, --halt and the joblog treat it as any failure.
func (r *runner) sendOwn(ctx context.Context, t *task, in sweep.Input) {
	if r.sender == nil {
		return
	}
	var own job.Overrides
	var size int64
	paths, err := r.sweep.Paths(in, t.slot)
	if err == nil {
		own.Send, own.Return, size, err = r.prepare(ctx, paths)
	}
	switch {
	case err != nil:
		t.unsent = &job.Fault{Code: job.FaultFiles, Message: err.Error()}
		t.command, t.overrides = &job.Command{Args: []string{"false"}}, &job.Overrides{Retries: new(0)}
	case len(own.Send)+len(own.Return) > 0:
		t.overrides = &own
		t.weight += weightOfFiles + size/bytesAWeight
	}
}

// settleFiles lets go of a task's files, and gives the result of a stand-in its real cause.
func (r *runner) settleFiles(t *task) {
	if t.overrides != nil {
		r.sender.Remove(t.overrides.Send)
	}
	if t.unsent != nil && t.result.State != job.Cancelled {
		t.result = job.Result{Index: t.result.Index, State: job.Failed, Fault: t.unsent}
	}
}

// onReturned writes a task's files, before its result is printed or logged.
func (r *runner) onReturned(ctx context.Context, from files.Source, jobID string, result *job.Result) error {
	r.mu.Lock()
	t := r.tasks[result.Index]
	r.mu.Unlock()
	if t == nil {
		return nil
	}
	m, err := r.target.Receive(ctx, from, jobID, result, r.describe(t))
	_, ofCluster := errors.AsType[job.Code](err)
	switch {
	case err == nil:
		r.noteReturned(t, m)
		return nil
	case ctx.Err() != nil:
		return err
	case errors.Is(err, job.Invalid):
		result.State, result.Fault = job.Failed, &job.Fault{Code: job.FaultFiles, Message: err.Error()}
		return nil
	case ofCluster:
		return err
	}
	// A full disk would fail every later task too, after its work. So the run ends, and leaves them to --resume.
	if r.joblog != nil {
		err = fmt.Errorf("%w; --resume goes on from here", err)
	}
	return fmt.Errorf("%s: cannot write %w", r.describe(t), err)
}

// noteReturned keeps the paths of a task's files and links for the joblog.
func (r *runner) noteReturned(t *task, m files.Manifest) {
	if r.joblog == nil {
		return
	}
	var paths []string
	for i := range m {
		if m[i].Kind != files.Folder {
			paths = append(paths, m[i].Path)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	t.returned = paths
}
