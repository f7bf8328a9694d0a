package job

import (
	"fmt"
	"time"
)

//msgp:vartuple Waiting Tally Learned
//msgp:ignore Explanation

// Explanation says why a job's waiting tasks wait.
type Explanation struct {
	Status  Status
	Waiting []Waiting
	Learned Learned
}

// Learned is what the tenant's earlier jobs say of a job's tasks.
type Learned struct {
	From      string // empty if no job says anything
	Jobs      int    // in the class
	Sure      bool   // if not, Memory is the worst of all classes
	Took, CPU time.Duration
	Memory    int64
	Reserved  int64 // for each waiting task that declares no memory, also by what the job's own tasks have used
}

// What earlier jobs have in common with one.
const (
	FromLike    = "alike"
	FromName    = "name"
	FromProgram = "program"
)

// Waiting is tasks that wait for one reason.
type Waiting struct {
	Tasks   int
	Indexes []int // of the first MaxShown
	Reason  string
	Message string
	Workers []Tally  // every worker once, unless the reason has nothing to do with workers
	IDs     []string // of the tasks in Indexes
}

// MaxShown is how many of the tasks that wait for one reason are named.
const MaxShown = 20

// Why tasks wait.
const (
	WaitAfter      = "after"      // for their parents
	WaitAfterJobs  = "after_jobs" // for the jobs that theirs comes after
	WaitDelay      = "delay"
	WaitRetryDelay = "retry_delay"
	WaitPaused     = "paused"      // for a reader of the results
	WaitMaxRunning = "max_running" // for the job's own tasks
	WaitTenantCap  = "tenant_cap"
	WaitNoWorker   = "no_worker"  // none could run them
	WaitTimeLimit  = "time_limit" // for a worker that stays long enough
	WaitPrefer     = "prefer"     // for a worker that they prefer
	WaitLease      = "lease"      // for the slots of a gang or a lease
	WaitSpread     = "spread"
	WaitBusy       = "busy" // for room on a worker that could run them
)

// Tally is the workers that do not run some tasks now for one reason.
type Tally struct {
	Reason  string
	Detail  string // the constraint, the resource or the function
	Workers int
}

// Why a worker does not run a task now. The first that applies counts.
const (
	WorkerNoCommands   = "no_commands"
	WorkerMissingFunc  = "missing_func"
	WorkerMissingLabel = "missing_label"
	WorkerTooSmall     = "too_small"
	WorkerSetAside     = "set_aside"
	WorkerNotPreferred = "not_preferred"
	WorkerLeavesSoon   = "leaves_soon" // its time limit would cut the task short
	WorkerDraining     = "draining"
	WorkerSilent       = "silent"
	WorkerSpread       = "spread"   // another of the job's tasks runs at its label's value
	WorkerReserved     = "reserved" // its slots are kept for short tasks
	WorkerBusy         = "busy"
)

// Phrase is the reason in words that can follow a number of workers.
func (t Tally) Phrase() string {
	switch t.Reason {
	case WorkerNoCommands:
		return "with --no-commands"
	case WorkerMissingFunc:
		return fmt.Sprintf("without the function %.100q", t.Detail)
	case WorkerMissingLabel:
		return fmt.Sprintf("without a label that meets %.200s", t.Detail)
	case WorkerTooSmall:
		return "with less than " + t.Detail
	case WorkerSetAside:
		return "set aside after failing this job's tasks"
	case WorkerNotPreferred:
		return "not preferred"
	case WorkerLeavesSoon:
		return "with less than " + t.Detail + " left of its time limit"
	case WorkerSilent:
		return "not answering"
	case WorkerSpread:
		return "where the job already runs a task at the same " + t.Detail
	case WorkerReserved:
		return "kept for short tasks"
	}
	return t.Reason
}
