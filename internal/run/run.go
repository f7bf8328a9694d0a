package run

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize/english"
	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/files"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/sweep"
)

// Job is an open job on a cluster. Next is called while Add, Seal or Cancel is under way.
type Job interface {
	// Add appends tasks, and may keep the slice. Indexes count from 0 in the order added.
	Add(ctx context.Context, tasks []job.Task) error
	// Seal says that no more tasks will come.
	Seal()
	// Next waits for results, in order of completion. It returns io.EOF once the job is
	// sealed and all of them are delivered.
	Next(ctx context.Context) ([]job.Result, error)
	// Cancel ends the unfinished tasks. Their results still come through Next.
	Cancel(ctx context.Context) error
	// Slots is how many the cluster's workers have now.
	Slots(ctx context.Context) (int, error)
}

// OutputFunc receives a chunk of a large output. The data is valid only during the call.
// A task's later attempts have higher numbers.
type OutputFunc = func(index, attempt int, stream job.Stream, data []byte)

// Hooks is how a job reaches the run.
type Hooks struct {
	OnOutput OutputFunc
	// Supplier has the files that are sent. It and OnReturned are nil unless the run moves files.
	Supplier *files.Supplier
	// OnReturned is called for a result that has files, before Next gives it. It may change the result.
	OnReturned func(ctx context.Context, from files.Source, jobID string, r *job.Result) error
	// Log is for a worker on this machine.
	Log *zap.Logger
}

// Opener starts a job that has no tasks yet.
type Opener func(ctx context.Context, spec job.Spec, hooks Hooks) (Job, error)

// ErrTasksFailed says that the run worked but not every input succeeded. The details are on stderr already.
var ErrTasksFailed = errors.New("some tasks did not succeed")

// cancelWait limits the wait for a cancelled job's last results.
const cancelWait = 3 * time.Second

// Run does what the flags ask. Wrong usage or input is a *job.Error with the code job.Invalid.
// If ctx ends, Run cancels the job and returns ctx.Err(). A read of stdin that is under way
// when a run ends early is left behind.
func Run(ctx context.Context, f *Flags, open Opener, stdin io.Reader, stdout, stderr io.Writer) error {
	done := make(chan error, 1)
	go func() { done <- execute(ctx, f, open, stdin, newConsole(stdout, stderr)) }()
	select {
	case err := <-done:
		return cmp.Or(ctx.Err(), err)
	case <-ctx.Done():
	}
	// A write to a pipe that nobody reads cannot be interrupted, only abandoned.
	select {
	case <-done:
	case <-time.After(cancelWait + time.Second):
	}
	return ctx.Err()
}

// runner is the state of one run.
type runner struct {
	flags    *Flags
	spec     job.Spec
	sweep    *sweep.Sweep
	joblog   *joblog       // nil without --joblog
	sieve    *sieve        // likewise
	sender   *files.Sender // nil unless the run moves files
	target   *files.Target // likewise
	console  *console
	spool    spool
	tally    tally
	window   *window
	slots    *slotNumbers // nil unless the command has a {%}
	abort    context.CancelCauseFunc
	stopping <-chan struct{} // closed by abort, or an interrupt

	failedEarlier atomic.Int64 // inputs that --resume skipped although they had failed

	mu    sync.Mutex
	tasks map[int]*task // by index in the job, until printed

	nextInOrder  int // for -k
	printedTasks int // needs the console's lock
}

func execute(ctx context.Context, f *Flags, open Opener, stdin io.Reader, c *console) (err error) {
	r := &runner{flags: f, console: c, tasks: map[int]*task{}}
	if r.spec, err = f.spec(); err != nil {
		return err
	}
	r.sweep, err = command.Interruptibly(ctx, func() (*sweep.Sweep, error) { return sweep.Open(&f.Flags, f.words(), stdin) })
	if err != nil {
		return err
	}
	defer r.sweep.Close()
	r.spec.Command = r.sweep.Title()
	if f.Joblog != "" {
		described, err := describeCommand(f, r.sweep)
		if err != nil {
			return err
		}
		if r.joblog, err = openJoblog(f, described, c); err != nil {
			return err
		}
		defer r.joblog.close() //nolint:errcheck // drive has closed it, if anything was written
		r.sieve = newSieve(r.joblog.earlier.records, f.ResumeFailed, r.sweep.UsesNumber())
	} else if f.resumes() {
		return invalid("resuming needs the log of the earlier run; add --joblog FILE")
	}
	for _, remark := range r.sweep.Remarks {
		c.announce("%s", remark)
	}
	r.tally.total.Store(int64(r.sweep.Count))
	r.tally.growing.Store(r.sweep.Count == 0)

	ctx, r.abort = context.WithCancelCause(ctx)
	defer r.abort(nil)
	r.stopping = ctx.Done()
	if f.MovesFiles() {
		if err := r.sendCommon(ctx); err != nil {
			return err
		}
	}
	if f.DryRun {
		return r.dryRun(ctx)
	}
	defer r.spool.close()
	defer r.forgetTasks()
	log, stopLog := r.workerLog()
	defer stopLog()
	hooks := Hooks{OnOutput: r.onOutput, Log: log}
	if f.MovesFiles() {
		hooks.Supplier, hooks.OnReturned = &r.sender.Supplier, r.onReturned
	}
	j, err := open(ctx, r.spec, hooks)
	if err != nil {
		return err
	}
	atOnce := f.Jobs
	if atOnce == 0 && (f.Pipe || r.sweep.UsesSlot()) {
		if atOnce, err = j.Slots(ctx); err != nil {
			return err
		}
	}
	r.pace(max(1, atOnce))
	return r.drive(ctx, j)
}

// pace fits the reading to the number of tasks that can run at once.
func (r *runner) pace(atOnce int) {
	r.window = newWindow(atOnce)
	if r.sweep.UsesSlot() {
		r.slots = newSlotNumbers(atOnce)
	}
}

// drive feeds the job and collects its results. If ctx ends, whether by an interrupt or by
// abort, the job is cancelled. A bad input only ends the feeding: the tasks before it finish.
func (r *runner) drive(ctx context.Context, j Job) error {
	// lingering outlasts ctx by cancelWait.
	lingering, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	cancelled := make(chan struct{})
	keepJob := context.AfterFunc(ctx, func() {
		defer close(cancelled)
		time.AfterFunc(cancelWait, giveUp)
		if j.Cancel(lingering) != nil {
			giveUp()
		}
	})

	// Only now, so that a cluster out of reach leaves the old log in its place.
	if r.joblog != nil {
		if err := r.joblog.begin(r.console.announce); err != nil {
			r.abort(err)
		}
	}
	stopProgress := showProgress(r.flags.Progress, r.console, &r.tally)
	reading, stopReading := context.WithCancel(ctx)
	defer stopReading()
	if r.spec.Deadline > 0 {
		defer time.AfterFunc(r.spec.Deadline, stopReading).Stop()
	}
	fed := make(chan error, 1)
	go func() { fed <- r.feed(ctx, reading, j) }()

	if err := r.collect(lingering, j, stopReading); err != nil {
		r.abort(err)
	}
	stopReading()
	feedErr := <-fed
	if ctx.Err() != nil || !keepJob() {
		<-cancelled
	}
	stopProgress()
	if r.joblog != nil {
		if err := r.joblog.close(); err != nil {
			r.abort(err)
		}
	}
	return r.conclude(context.Cause(ctx), feedErr)
}

// conclude says what was left undone, and picks the run's error.
func (r *runner) conclude(aborted, feedErr error) error {
	r.console.Lock()
	defer r.console.Unlock()
	if n := r.failedEarlier.Load(); n > 0 {
		r.console.say("skipped %s that failed earlier; use --resume-failed to try again", english.Plural(int(n), "input", ""))
	}
	cancelled := r.tally.cancelled.Load()
	if cancelled > 0 {
		r.console.say("%s cancelled", english.Plural(int(cancelled), "task was", "tasks were"))
	}
	stoppedEarly := errors.Is(feedErr, errStoppedReading)
	if stoppedEarly {
		feedErr = nil
		if aborted == nil {
			r.console.say("the job halted, was cancelled or passed its deadline before the input ended; the rest was not read")
		}
	}
	if err := cmp.Or(aborted, feedErr, r.console.flush()); err != nil {
		return err
	}
	if stoppedEarly || cancelled > 0 || r.tally.failed.Load() > 0 || r.failedEarlier.Load() > 0 {
		return ErrTasksFailed
	}
	return nil
}
