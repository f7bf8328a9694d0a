package harrier

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// JobSpec is a set of tasks and the settings that they share. Only Tasks is required.
type JobSpec struct {
	Tasks []TaskSpec

	// Name labels the job. Recent jobs of the same name supply its estimate.
	Name string
	// Key makes submitting safe to repeat: while a job with this key is retained, submitting the
	// same tasks gives that job. Leaving the loop of [Map] does not cancel a job with a key.
	Key string
	// Durable keeps the job and its results on disk, so that they outlive any scheduler. The cluster
	// needs a central with a DataDir. Leaving the loop of [Map] does not cancel a durable job.
	Durable bool
	// Estimate is the expected run time of one task.
	Estimate time.Duration
	// Timeout limits one attempt.
	Timeout time.Duration
	// Deadline runs from acceptance; then the unfinished tasks end [TimedOut].
	Deadline time.Duration
	// Retries is the number of extra attempts after a failure or a timeout.
	Retries int
	// RetryDelay is the pause after a task's first failure. It doubles with each further one, up to 5 minutes.
	// It is 250 ms if nil; zero retries at once.
	RetryDelay *time.Duration
	// Delay runs from acceptance; until then no task starts.
	Delay time.Duration
	// After is the ids of jobs that must succeed first. If one does not, this job's tasks end [Skipped].
	After []string
	// Priority puts higher jobs first.
	Priority int
	// Tenant is whose share of the cluster the job counts against. The default is "default".
	Tenant string

	// Require is the labels that a worker must have. Each has "worker", with its name.
	Require map[string]string
	// Where is further constraints that a worker must meet, each written like "zone=a",
	// "model=t4|a10", "zone!=a", "gpu" (has the label), "!spot" (lacks it) or "cores>=8".
	Where []string
	// Resources is what each task holds while it runs: "slots" (1 by default), "cpu", "memory" in
	// bytes, and named counts such as "gpu". "cpu" may have a fraction, and "gpu" may be a part of one.
	// A command or an executor's process that passes its memory is ended. Nothing else is enforced.
	Resources map[string]float64
	// Prefer is names of workers, or constraints with a sign in them. Any one will do.
	Prefer []string
	// PreferWait is how long tasks wait for Prefer, PreferSpread and PreferTogether.
	PreferWait time.Duration
	// Spread names a label whose value no two running tasks share.
	// PreferSpread is the same until PreferWait has passed.
	Spread, PreferSpread string
	// Together names a label whose value all the tasks share.
	// PreferTogether is the same until PreferWait has passed.
	Together, PreferTogether string

	// Send is files and folders that every task finds at the same relative paths, in a folder of its own
	// that is removed afterwards. A worker is sent only what it lacks. They must not change until the job has ended.
	Send []string
	// SendFrom is the folder that Send's paths start from, also those of tasks. The default is the working directory.
	SendFrom string
	// Return is patterns, such as "out/*.csv", of the files that every task gives back from its folder if it succeeds.
	// The tasks that come After it get them too.
	Return []string
	// ReturnTo is a folder to which each task's returned files are written before its result is first given out.
	// Without it they stay with the scheduler, for [Job.Fetch].
	ReturnTo string

	// Shared is data for all the tasks, of up to 32 MiB, which each worker is sent once. A function
	// finds it in [RunningTask.Shared], and a command in its own copy, the file named by HARRIER_SHARED_FILE.
	Shared []byte
	// Speculate gives a task that runs far longer than the job's others a second attempt, in a free
	// slot of another worker. The first to succeed counts, and the other is stopped.
	Speculate bool
	// Replicas runs each task so many times at once, at most 16, on workers as far apart as their zones, racks and hosts allow.
	// The first to succeed counts, and the others are stopped.
	Replicas int
	// QoS weighs time, cost and reliability in placing a long job, within its Deadline.
	QoS QoS

	// Retain is how long the job, its results and its output are kept after its end, read or not.
	// If it is zero, the scheduler decides: by default a week, or 30 days for a durable job.
	Retain time.Duration
	// Gang starts all the tasks together, or none. If one fails or is lost the others are ended, and Retries counts for them all.
	// A command finds its place in HARRIER_RANK, HARRIER_SIZE and HARRIER_HOSTS, and a function in [RunningTask].
	Gang bool
	// WaitForWorkers accepts a job that no present worker could run.
	WaitForWorkers bool
	// MaxRunning caps the tasks that run at once.
	MaxRunning int
	// OnLost says what becomes of a task whose worker or scheduler is lost.
	OnLost OnLost
	// Yield says what the job's tasks give up for short ones, and for those of a higher Priority.
	// The default is [YieldShare], or [YieldRestart] for an Opportunistic job.
	Yield Yield
	// Opportunistic runs the job only on what other jobs leave, and beyond its tenant's cap.
	Opportunistic bool
}

// Yield is what a task gives up for a short or more urgent one, on a worker that lends. See [WorkerConfig.Lend].
type Yield string

const (
	// YieldShare lends the task's slot. The task goes on, at the lowest CPU priority unless it is a Go function.
	YieldShare Yield = job.YieldShare
	// YieldSuspend stops the task's processes, and continues them later. That time does not count against
	// its Timeout. A Go function cannot be stopped, so for one this is YieldShare.
	YieldSuspend Yield = job.YieldSuspend
	// YieldRestart ends the attempt, which frees its resources too. The task runs again later, at no cost in Retries.
	YieldRestart Yield = job.YieldRestart
	// YieldNever lends nothing.
	YieldNever Yield = job.YieldNever
)

// OnLost chooses between running a task at least once and at most once.
type OnLost uint8

const (
	// RetryLost runs the task again elsewhere. It is the default.
	RetryLost OnLost = iota
	// FailLost ends the task [Lost] if it may have started, and keeps the job from moving to another scheduler.
	FailLost
)

// TaskSpec is a command or a call of a function: set either Command or Func.
type TaskSpec struct {
	// ID is the caller's own name for the task, which comes back in its result.
	ID string

	// Command is a program and its arguments. No shell is involved.
	Command []string
	// Env is set on top of the worker's environment.
	Env map[string]string
	// Dir is the command's folder on the worker. If the task has files, a relative one is within their folder.
	Dir   string
	Stdin []byte

	// Func names a function that a worker has.
	Func  string
	Input []byte

	// After is the ids of the tasks that must succeed first. If one does not, this task ends [Skipped].
	After []string
	// Needs is the values that the task reads. They are kept for it and fetched before it starts, and it goes where most
	// of them are. [Func.Task] lists those in the input.
	Needs []Ref
	// Send and Return add to the job's.
	Send, Return []string

	// These replace the job's settings for this task.
	Estimate time.Duration
	Timeout  *time.Duration
	Retries  *int
	// So do these, unless they are nil: an empty one lifts the job's. Require and Where count as one.
	Require   map[string]string
	Where     []string
	Resources map[string]float64
	Prefer    []string
}

// settings is all but the tasks. The job's files are nil if it is not open, and has none to send or to write.
func (s *JobSpec) settings(ctx context.Context, open bool) (spec job.Spec, files *jobFiles, err error) {
	if spec, err = s.plainSettings(); err != nil {
		return spec, nil, err
	}
	if err := checkReturn(s.Return); err != nil {
		return spec, nil, inField("return: ", err)
	}
	if open || len(s.Send) > 0 || s.ReturnTo != "" || slices.ContainsFunc(s.Tasks, func(t TaskSpec) bool { return len(t.Send) > 0 }) {
		if files, err = newJobFiles(s); err != nil {
			return spec, nil, err
		}
	}
	if spec.Send, err = (&batch{files: files}).send(ctx, s.Send); err != nil {
		return spec, nil, inField("send: ", err)
	}
	return spec, files, nil
}

func (s *JobSpec) plainSettings() (job.Spec, error) {
	placed, err := placement(s.Require, s.Where, s.Resources, s.Prefer)
	spec := job.Spec{
		Name: s.Name, Estimate: s.Estimate, Timeout: s.Timeout, Deadline: s.Deadline, Retries: s.Retries,
		Priority: s.Priority, WaitForWorkers: s.WaitForWorkers, MaxRunning: s.MaxRunning, Retain: s.Retain,
		AtMostOnce: s.OnLost == FailLost, Key: s.Key, Durable: s.Durable, Tenant: s.Tenant, Shared: s.Shared, Speculate: s.Speculate,
		Require: placed.Require, Resources: placed.Resources, Prefer: placed.Prefer, PreferWait: s.PreferWait, QoS: job.QoS(s.QoS).OrNil(),
		Opportunistic: s.Opportunistic, Replicas: s.Replicas, Return: s.Return,
	}
	timing := job.Timing{Delay: s.Delay, AfterJobs: slices.Clone(s.After)}
	if s.RetryDelay != nil {
		timing.RetryDelay = new(*s.RetryDelay)
	}
	spec.SetTimes(timing)
	if err != nil {
		return spec, job.Errorf(job.Invalid, "job: %v", err)
	}
	spec.SetGang(s.Gang)
	if err := spec.SetYield(string(s.Yield)); err != nil {
		return spec, job.Errorf(job.Invalid, "job: yield: %v", err)
	}
	if err := cmp.Or(spec.Spread.Set(s.Spread, false), spec.Spread.Set(s.PreferSpread, true)); err != nil {
		return spec, job.Errorf(job.Invalid, "job: Spread, PreferSpread: %v", err)
	}
	if err := cmp.Or(spec.Together.Set(s.Together, false), spec.Together.Set(s.PreferTogether, true)); err != nil {
		return spec, job.Errorf(job.Invalid, "job: Together, PreferTogether: %v", err)
	}
	return spec, nil
}

// placement reads the fields that a job and a task share. What is nil stays nil, and what is empty, empty.
func placement(require map[string]string, where []string, resources map[string]float64, prefer []string) (o job.Overrides, err error) {
	if require != nil || where != nil {
		if o.Require, err = job.ParseEach(append([]job.Constraint{}, job.Equal(require)...), where, job.ParseConstraint); err != nil {
			return o, fmt.Errorf("where: %w", err)
		}
	}
	if prefer != nil {
		if o.Prefer, err = job.ParseEach([]job.Constraint{}, prefer, job.ParsePreference); err != nil {
			return o, fmt.Errorf("prefer: %w", err)
		}
	}
	if resources != nil {
		amounts := job.Resources{}
		for _, name := range slices.Sorted(maps.Keys(resources)) {
			if err := amounts.Set(name, resources[name]); err != nil {
				return o, fmt.Errorf("resources: %w", err)
			}
		}
		o.Resources = amounts
	}
	return o, nil
}
