package will

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

// These structs are stored, with those of packages ledger and job inside them: a new field goes last.
//
//msgp:vartuple Will Notes Archive Retry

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
	Attached      bool // it is cancelled unless its caller follows
	Leased        bool // it goes on only while somebody asks after it
}

// Archive is a summary, and the jobs in it that were read.
type Archive struct {
	Summary ledger.Archive
	Read    []ledger.Span
}

// Retry says as which job another was retried.
type Retry struct{ Of, As proto.JobID }
