package ledger

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// These structs are stored, with those of package job inside them: a new field or kind goes last.
//
//msgp:vartuple Batch Entry Try SavedJob Archive Span

// EntryKind says what happened to a durable job.
type EntryKind uint8

// The kinds of entry. The shell writes Trimmed, Forgotten, Archived, ArchiveExpired and Spilled.
const (
	Begun      EntryKind = iota + 1 // with Spec
	Added                           // Number tasks, encoded in Data
	Sealed                          // a job without it was never acknowledged
	Tried                           // with Try
	TaskEnded                       // with Result
	JobStopped                      // Number is its cause
	JobEnded                        // Number is its state, and Data its class
	Trimmed                         // the results before Number have made room
	Forgotten
	Sited          // Data is the value of the label to keep together on
	Outlined       // Data is a pack of the outline, from the task Number on; they come ahead of JobEnded
	Archived       // Data is an Archive, whose jobs leave the ledger
	ArchiveExpired // Number is the archive's
	Spilled        // with Spill, whose results are in the store
	Preceded       // the job at the place Number of those that it comes after has ended; Data says how, unless it succeeded
	CancelledBy    // Data names the token
)

// stopCauses is how many causes a JobStopped may have: a cancel, a halt and a deadline, in that order.
const stopCauses = 3

// Entry is one change to a durable job. Any prefix of an owner's entries is a sound state.
type Entry struct {
	Kind    EntryKind
	Job     proto.JobID
	Number  int
	Data    []byte
	Spec    *job.Spec
	Try     *Try
	Result  *job.Result
	Task    *job.Task    // of a TaskEnded, if a retry would need it
	Outline *job.Outline // of a JobEnded, without its packs
	Spill   *job.Spill
}

// Try is where a task stands that has been granted and has not ended.
type Try struct {
	Index     int
	Attempt   int
	Failures  int
	Worker    proto.NodeID // zero if it waits
	Name      string       // the worker's
	Lane      StoredLane
	Ahead     bool
	LostOn    []string
	Site      string        // the worker's value of the label to spread over
	Granted   time.Duration // after the job's arrival
	Blamed    int           // how many of LostOn died while it ran alone
	Seclusion time.Duration
	Due       time.Duration // when its next attempt may start, after the job's arrival; zero for at once
	Issued    int           // the number of its last replica or second attempt, which the next owner must not use again
}

// StoredLane is a lane as it is stored: 0 for the two short ones, and then the others in order.
type StoredLane uint8

// StoreLane is the inverse of Lane.
func StoreLane(lane proto.Lane) StoredLane {
	return StoredLane(max(lane, proto.StatedLane) - proto.StatedLane)
}

// Lane does not take a short task to have been seen.
func (l StoredLane) Lane() proto.Lane { return proto.StatedLane + proto.Lane(l) }

// Batch is the entries that are committed together.
type Batch struct {
	At      int64 // Unix nanoseconds: deadlines and retention go on while no owner runs
	Entries []Entry
}

// SavedJob is what the entries of one job add up to.
type SavedJob struct {
	ID        proto.JobID
	Spec      job.Spec
	Submitted int64
	EndedAt   int64
	State     job.State // Pending until it ends
	Counts    job.Counts
	Sealed    bool
	Stopped   int      // one more than its cause, or zero
	Tasks     [][]byte // as they were added
	Ended     []byte   // a bit for each task
	Tries     []Try    // by index; filled in by Ledger.Jobs
	Results   job.Log
	Succeeded []byte // a bit for each task
	Site      *string
	Class     uint8
	Outline   job.Outline // once it has ended
	Setbacks  job.Setbacks
	// These are never true of a durable job.
	Open     bool // tasks may still be added
	Streamed bool // a client takes all of its output
}

// Archive is the summary of a batch of ended jobs that is in the store. Its times are Unix nanoseconds.
type Archive struct {
	Number         int
	Holder         string
	Jobs           []Span   // a JobSet
	Oldest, Newest int64    // submissions
	Ended          int64    // the last end of a job that has no retention of its own
	Expires        int64    // the last expiry of one that has
	States         uint8    // a bit for each that some job is in
	Failures       bool     // some job has
	Keys           []uint64 // a Bloom filter
}

// Span is the jobs from one to another.
type Span struct{ First, Last proto.JobID }
