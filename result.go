package harrier

import (
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// State is where a job or a task stands, in the words of the HTTP API.
type State string

// A task ends in any state from Succeeded on; a job in Succeeded, Failed or Cancelled.
const (
	Pending   State = "pending"
	Running   State = "running"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Cancelled State = "cancelled"
	TimedOut  State = "timed_out"
	Lost      State = "lost"
	Skipped   State = "skipped"
)

// Result is how one task ended.
type Result struct {
	// Index is the task's place in [JobSpec.Tasks], or among all those of an [OpenJob].
	Index int
	ID    string
	State State

	// Output is what a function returned.
	Output []byte

	// ExitCode is a command's status, 128 plus the signal that ended it, or -1 if no process ran.
	ExitCode int
	Stdout   []byte
	Stderr   []byte
	// StdoutSize and StderrSize are those of the whole streams.
	StdoutSize, StderrSize int64
	// Truncated says that Stdout is only the start of its stream, or Stderr only the end of its,
	// since that is over the scheduler's MaxOutput. [Job.Stdout] and [Job.Stderr] give all of them.
	Truncated bool
	// Killed names the programs that a command left running when it exited, and that had to be ended.
	Killed []string

	// Added is the indexes of the tasks that it added to its [OpenJob].
	Added []int

	// Error says why the task did not succeed, and ErrorCode says it in one word.
	Error     string
	ErrorCode string

	Worker string
	// BootID is that of the worker's run, as in [WorkerStatus].
	BootID uint64
	// Attempt counts from 1. It is 0 if the task never started.
	Attempt int
	// Queued is the time from the job's acceptance to the start of this attempt.
	Queued time.Duration
	Ran    time.Duration
	// PeakMemory, in bytes, and CPU are what the attempt's processes used. Both are zero if it was not measured,
	// as a Go function is not, nor an executor's call that is over within 10 ms.
	PeakMemory int64
	CPU        time.Duration
}

func (r *Result) set(from *job.Result) {
	*r = Result{
		Index: from.Index, ID: from.ID, State: State(from.State.String()), Output: from.Output, ExitCode: -1,
		Worker: from.Worker, BootID: from.Boot, Attempt: from.Attempt, Queued: from.Queued, Ran: from.Ran,
	}
	if p := from.Process; p != nil {
		r.ExitCode, r.Stdout, r.Stderr, r.Truncated, r.Killed = p.ExitCode, p.Stdout, p.Stderr, p.Truncated, p.Killed
		r.StdoutSize, r.StderrSize = p.Size(job.Stdout), p.Size(job.Stderr)
	}
	if u := from.Used; u != nil {
		r.PeakMemory, r.CPU = u.PeakMemory, u.CPU
	}
	if f := from.Fault; f != nil {
		r.Error, r.ErrorCode = f.Message, f.Code
	}
}

// JobStatus is a job at one moment.
type JobStatus struct {
	ID     string
	Name   string
	Tenant string
	State  State
	// Class is "short", "long" or "unproven".
	Class  string
	Counts Counts
	// Scheduler names the job's owner.
	Scheduler string
	Durable   bool
	// Paused says that no task starts because too many results are neither read nor stored.
	Paused    bool
	Submitted time.Time
	Elapsed   time.Duration
	// Forecast is nil once the job has ended, while it is paused or waits for other jobs, and while nothing is known of its tasks' times.
	Forecast *Forecast
	// Hold is nil unless tasks wait for a time or for other jobs, or have waited for one in vain.
	Hold *Hold
	// Command is the command line of a job of "harrier run", and empty for any other.
	Command string
	// RetryOf is the id of the job whose tasks this one took up, and FirstJob of the one in which they first ran.
	// Both are empty unless it comes from [Job.Retry].
	RetryOf, FirstJob string
	// RetriedAs is the id of the job that took up this one's tasks, if one has.
	RetriedAs string
	// SubmittedBy is the id of a tenant's token, or "cluster" for the cluster's own. CancelledBy is likewise
	// the last that cancelled the job or one of its tasks, and empty if none has.
	SubmittedBy, CancelledBy string
}

// Hold is what keeps some of a job's tasks from starting, however many slots are free.
type Hold struct {
	// Reason is "after_jobs", "delay" or "retry_delay".
	Reason string
	Tasks  int
	// Left is what is left of the delay, or of the pause that ends first.
	Left time.Duration
	// Jobs is the first 20 of the jobs that have yet to succeed.
	Jobs []string
	// Error says why the job never started, if one of those did not succeed.
	Error string
}

// Counts is the number of a job's tasks in each state.
type Counts struct {
	Total, Pending, Running, Succeeded, Failed, Cancelled, TimedOut, Lost, Skipped int
}

// Waiting is the tasks of a job that wait for one reason.
type Waiting struct {
	Tasks int
	// Indexes and IDs name the first 20 of them.
	Indexes []int
	IDs     []string
	// Message says why they wait, and Reason says it in one word, such as "busy", "after" or "no_worker".
	Reason  string
	Message string
	// Workers counts every worker once. It is empty if the reason has nothing to do with workers.
	Workers []WorkerCount
}

// WorkerCount is the workers that do not run some waiting tasks, for one reason.
type WorkerCount struct {
	// Reason is a word such as "busy", "missing_label" or "too_small".
	Reason string
	// Detail is the constraint, the resource or the function, if the reason has one.
	Detail string
	Count  int
}

// WorkerStatus is a worker at one moment.
type WorkerStatus struct {
	Name string
	// BootID is new each time that a worker starts.
	BootID uint64
	Addr   string
	Slots  int
	// Running is the slots in use, for all schedulers. A lent one counts once, so it is never more than Slots.
	Running int
	// Lends says that the worker lends the slots of long tasks to short ones, and Lent is the slots that two tasks share.
	Lends bool
	Lent  int
	// Long is how much long tasks take of Running plus Lent.
	Long int
	// Reserved is the slots kept from long tasks.
	Reserved int
	Labels   map[string]string
	Funcs    []string
	// Commands says that the worker runs OS commands.
	Commands bool
	Draining bool
	// TimeLeft is for how long its tasks may still run, or zero if it has no time limit.
	TimeLeft time.Duration
	// Speed and Cost are as in [WorkerConfig].
	Speed, Cost float64
	// Resources is what the worker has, and Held what its tasks hold of that, as in [JobSpec.Resources].
	Resources, Held map[string]float64
}
