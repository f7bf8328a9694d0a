package wire

import (
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/stats"
)

//msgp:vartuple Failed Referral Done Accepted JobStatus Explanation TaskList Glimpse JobList Stats PeerList KeyVerdict
//msgp:vartuple WorkerList Roster RosterChanges Presence Results Memo News RetryPlan Following Traded FoundValue

// This file has what a scheduler sends to a client.

// Failed refuses a request, or ends the reading of results that a request began.
type Failed struct {
	Ref
	Error job.Error
}

// Referral names the scheduler that has a job or its key.
type Referral struct {
	Ref
	Addr string
}

// Done is the reply that has nothing to add.
type Done struct {
	Ref
}

// Accepted gives the id of a job that was submitted.
type Accepted struct {
	Ref
	Job string
	// Proof is for a tenant's token, which must show it to move the job.
	Proof string
}

// JobStatus describes a job.
type JobStatus struct {
	Ref
	Status job.Status
}

// Explanation says why a job's tasks wait.
type Explanation struct {
	Ref
	Status  job.Status
	Waiting []job.Waiting
	Learned job.Learned
}

// TaskList is a page of a job's tasks.
type TaskList struct {
	Ref
	Status job.Status
	Tasks  []job.TaskStatus
	Next   int // the index at which the following page starts, and 0 after the last
}

// RetryPlan says what a retry would take up.
type RetryPlan struct {
	Ref
	Plan job.RetryPlan
}

// FoundValue names the bytes of a value.
type FoundValue struct {
	Ref
	Blob job.Blob
}

// Glimpse is some of a job's results.
type Glimpse struct {
	Ref
	Status  job.Status
	Skipped int    // results before these, which are no longer retained
	Results []byte `msg:",zerocopy"` // each encoded as a job.Result
}

// JobList is a page of one scheduler's jobs, newest first.
type JobList struct {
	Ref
	Jobs   []job.Status
	Others []string // the addresses of the other schedulers
}

// Stats is one scheduler's load and its last seconds.
type Stats struct {
	Ref
	Report stats.Report
	Others []string // the addresses of the other schedulers
}

// PeerList has the addresses of the journal's peers.
type PeerList struct {
	Ref
	Addrs []string
}

// KeyVerdict says whether a scheduler has a key, or is ahead in claiming it.
type KeyVerdict struct {
	Ref
	Taken  bool
	Others []string // the addresses of other schedulers that may have it
}

// Traded is a scheduler's notice, and those that it has heard.
type Traded struct {
	Ref
	Own   Notice
	Heard Notices
}

// WorkerList describes workers, in order of name.
type WorkerList struct {
	Ref
	Workers []job.Worker
}

// Roster is all the workers that are present.
type Roster struct {
	Ref
	Cursor  string // for the next WatchWorkers
	Workers []job.Worker
}

// RosterChanges is the workers that have joined or left.
type RosterChanges struct {
	Ref
	Cursor  string // for the next WatchWorkers
	Changes []job.WorkerChange
}

// Presence says whether a worker still runs.
type Presence struct {
	Ref
	Running bool
}

// Results is some of a job's results.
type Results struct {
	Ref   Ref
	Data  []byte    `msg:",zerocopy"` // each encoded as a job.Result
	State job.State // the job's, if these are its last
	// AwaitsRelease says, with the last, that a scheduler that drains waits for a Release, since stored output has yet to be fetched.
	AwaitsRelease bool
}

// ResultWindow is how many bytes of a job's results may be sent and not yet read.
const ResultWindow = 4 << 20

// Memo tells the reader of a movable job what the next scheduler would have to know.
type Memo struct {
	Ref  Ref
	Memo job.Memo
}

// News goes to a client when its link opens, and whenever it changes.
type News struct {
	Others   []string // the addresses of the other schedulers
	Stopping bool     // this one was told to stop, and may be started again
	Leaving  bool     // its jobs go on at an heir, or after its restart
}

// Following answers Follow.
type Following struct {
	Ref
	Tasks int // how many the job has
}
