package will

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// These structs are stored, with those of packages ledger and job inside them: a new field goes last.
//
//msgp:vartuple Will Notes Archive Retry Passage Count Input Output Upload

// Will is all that an owner has, but for what is in the store already.
type Will struct {
	Owner proto.NodeID
	Term  uint64 // the one in which it goes on
	// Awaited says that workers may hold something for it.
	Awaited     bool
	Expires     int64 // when it has nothing more to keep, in Unix nanoseconds
	LastJob     proto.JobID
	Jobs        []ledger.SavedJob // in order
	Notes       []Notes           // one for each job
	LastArchive int
	Archives    []Archive
	Retries     []Retry
}

// Notes is what matters of an ordinary job, and is not in a ledger.
type Notes struct {
	Read          int           // how many of its results
	Deadline      time.Duration // as submitted, if it has moved with less
	Keyed         bool          // its caller chose its key, or may fetch its files later
	Commands      bool
	StoredOutput  bool
	StoredResults bool
	Attached      bool     // it is cancelled unless its caller follows
	Leased        bool     // it goes on only while somebody asks after it
	Passage       *Passage // nil unless it began as an open job, and has not ended
}

// Passage is who has a use for the files of an open job.
type Passage struct {
	Blobs, Manifests []Count    // the uses of what it was sent
	Inputs           []Input    // of the tasks that have no result
	Failed           []job.Blob // the manifests of those that have failed, and whose files may go
	Returned         []Upload
	Outputs          []Output // those that its client has yet to receive
}

// Count is the uses of a blob.
type Count struct {
	Blob job.Blob
	Uses int
}

// Input is what a task was sent.
type Input struct {
	Index     int
	Manifests []job.Blob
}

// Upload is what an attempt has returned, or has begun to.
type Upload struct {
	Index, Attempt int
	Blobs          []job.Blob
}

// Output is a result with files.
type Output struct {
	Index, Attempt int
	Place          int // among the job's results, from 1
}

// Archive is a summary, and the jobs in it that were read.
type Archive struct {
	Summary ledger.Archive
	Read    []ledger.Span
}

// Retry says as which job another was retried.
type Retry struct{ Of, As proto.JobID }
