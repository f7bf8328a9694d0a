package job

//msgp:vartuple Waiting Tally
//msgp:ignore Explanation

// Explanation says why a job's waiting tasks wait.
type Explanation struct {
	Status  Status
	Waiting []Waiting
}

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
	WaitAfter      = "after"       // for their parents
	WaitPaused     = "paused"      // for a reader of the results
	WaitMaxRunning = "max_running" // for the job's own tasks
	WaitTenantCap  = "tenant_cap"
	WaitNoWorker   = "no_worker" // none could run them
	WaitPrefer     = "prefer"    // for a worker that they prefer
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
	WorkerDraining     = "draining"
	WorkerSilent       = "silent"
	WorkerSpread       = "spread"   // another of the job's tasks runs at its label's value
	WorkerReserved     = "reserved" // its slots are kept for short tasks
	WorkerBusy         = "busy"
)
