package job

import (
	"fmt"
	"time"
)

//msgp:vartuple Status Counts Worker WorkerChange

// Status is a job as its owner sees it.
type Status struct {
	ID        string
	Name      string
	State     State
	Class     string
	Scheduler string
	Counts    Counts
	Paused    bool      // too many results are unread, so no task starts
	Submitted time.Time // by the owner's clock
	Elapsed   time.Duration
	Durable   bool
	Tenant    string
	Forecast  *Forecast // nil once it has ended, while it is paused or suspended, and while nothing is known of its tasks' times
	Command   string    // as in Spec
	// RetryOf is the job whose tasks this one took up, and FirstJob the one in which they first ran.
	RetryOf, FirstJob string
	RetriedAs         string // the job that took up this one's
	// Suspended and Awaiting count the running tasks that have each kind of Pause.
	Suspended, Awaiting      int
	Hold                     *Hold  // nil unless tasks wait for a time or for other jobs, or waited for one in vain
	SubmittedBy, CancelledBy string // as in Audit
	Replicas                 int    // as in Spec
}

// Pause is why a task that has started does not run at present.
type Pause uint8

// The pauses.
const (
	NoPause   Pause = iota
	Suspended       // it has given way to another task
	Awaiting        // it waits for a job that it has submitted
)

func (p Pause) String() string { return [...]string{"", "suspended", "awaiting"}[min(p, Awaiting)] }

// Finish is when a job that has a forecast is expected to end.
func (s *Status) Finish() time.Time { return s.Submitted.Add(s.Elapsed + s.Forecast.Remaining) }

// Counts is the number of a job's tasks in each state.
type Counts struct {
	Total, Pending, Running, Succeeded, Failed, Cancelled, TimedOut, Lost, Skipped int
}

// Add counts a task that has ended.
func (c *Counts) Add(state State) {
	switch state {
	case Succeeded:
		c.Succeeded++
	case Cancelled:
		c.Cancelled++
	case TimedOut:
		c.TimedOut++
	case Lost:
		c.Lost++
	case Skipped:
		c.Skipped++
	default:
		c.Failed++
	}
}

// Failures counts the tasks that failed, timed out or were lost.
func (c *Counts) Failures() int { return c.Failed + c.TimedOut + c.Lost }

// Outcome is the state of a job whose tasks have all ended, and which was or was not cancelled as a whole.
func (c *Counts) Outcome(cancelled bool) State {
	switch {
	case c.Succeeded == c.Total && (c.Total > 0 || !cancelled):
		return Succeeded
	case cancelled, c.Failures() == 0:
		return Cancelled
	}
	return Failed
}

// Ended counts the tasks that neither wait nor run.
func (c *Counts) Ended() int { return c.Total - c.Pending - c.Running }

// AllocLabel has the name of the allocator that has started a worker.
const AllocLabel = "alloc"

// Worker is a worker as a scheduler sees it.
type Worker struct {
	Name     string
	Addr     string
	Slots    int
	Running  int // slots in use, for all schedulers; a lent one counts once
	Long     int // slots that long tasks take, which with lending may be more than Running
	Reserved int // slots kept from long tasks
	Labels   map[string]string
	Funcs    []string
	Commands bool
	Draining bool
	// Resources is what it has, and Held what its tasks hold of that.
	Resources Resources
	Held      Resources
	Boot      uint64
	Speed     float64
	Cost      float64 // of a slot-second
	Silent    bool    // it did not say in time what it runs
	Lends     bool    // it is set to lend, and the cluster's policy does
	Lent      int     // slots that two tasks share
	Paused    int     // slots of tasks that are suspended, or wait for a job
	// TimeLeft is for how long its tasks may still run, or zero if it has no time limit.
	TimeLeft time.Duration
}

// Short is the slots that the tasks which are not long take.
func (w *Worker) Short() int { return w.Running + w.Lent - w.Long }

// WorkerChange is a worker's joining or leaving.
type WorkerChange struct {
	Worker Worker
	Left   bool
}

// Total adds up the workers that take tasks, and counts them.
func Total(workers []Worker) (sum Worker, count int) {
	for _, w := range workers {
		if !w.Draining {
			sum.Slots, sum.Running, sum.Reserved = sum.Slots+w.Slots, sum.Running+w.Running, sum.Reserved+w.Reserved
			sum.Lent += w.Lent
			sum.Resources, count = sum.Resources.Plus(w.Resources, 1), count+1
		}
	}
	return sum, count
}

// Cursor orders jobs by submission, as text, across schedulers.
func (s *Status) Cursor() string { return fmt.Sprintf("%016x-%s", s.Submitted.UnixNano(), s.ID) }
