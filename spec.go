package harrier

import (
	"maps"
	"slices"
	"strings"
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
	// Priority puts higher jobs first.
	Priority int
	// Require is the labels that a worker must have.
	Require map[string]string
	// WaitForWorkers accepts a job that no present worker could run.
	WaitForWorkers bool
	// MaxRunning caps the tasks that run at once.
	MaxRunning int
	// OnLost says what becomes of a task whose worker or scheduler is lost.
	OnLost OnLost
}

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
	// Dir is the command's folder on the worker.
	Dir   string
	Stdin []byte

	// Func names a function that a worker has.
	Func  string
	Input []byte

	// These replace the job's settings for this task.
	Estimate time.Duration
	Timeout  *time.Duration
	Retries  *int
	Require  map[string]string
}

func (s *JobSpec) settings() job.Spec {
	return job.Spec{
		Name: s.Name, Estimate: s.Estimate, Timeout: s.Timeout, Deadline: s.Deadline, Retries: s.Retries,
		Priority: s.Priority, Require: job.Equal(s.Require), WaitForWorkers: s.WaitForWorkers, MaxRunning: s.MaxRunning,
		AtMostOnce: s.OnLost == FailLost, Key: s.Key, Durable: s.Durable,
	}
}

func (s *JobSpec) tasks() ([]job.Task, error) {
	tasks := make([]job.Task, len(s.Tasks))
	for i := range s.Tasks {
		from, to := &s.Tasks[i], &tasks[i]
		to.ID, to.Func, to.Input = from.ID, from.Func, from.Input
		if from.Estimate != 0 || from.Timeout != nil || from.Retries != nil || len(from.Require) > 0 {
			to.Overrides = &job.Overrides{Estimate: from.Estimate, Timeout: from.Timeout, Retries: from.Retries}
			if len(from.Require) > 0 {
				to.Overrides.Require = job.Equal(from.Require)
			}
		}
		if len(from.Command) == 0 && len(from.Env) == 0 && from.Dir == "" && len(from.Stdin) == 0 {
			continue
		}
		if from.Func != "" && len(from.Command) == 0 {
			return nil, job.Errorf(job.Invalid, "job: tasks[%d]: Env, Dir and Stdin are for a command; give a function its data as Input", i)
		}
		to.Command = &job.Command{Args: from.Command, Dir: from.Dir, Stdin: from.Stdin}
		for _, name := range slices.Sorted(maps.Keys(from.Env)) {
			if strings.Contains(name, "=") {
				return nil, job.Errorf(job.Invalid, `job: tasks[%d].env: the name %q holds "="; make the rest its value`, i, name)
			}
			to.Command.Env = append(to.Command.Env, name+"="+from.Env[name])
		}
	}
	return tasks, nil
}
