package wire

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/stats"
)

//msgp:vartuple Hello Settings Profile Usage Flag Request Reply Results Credit Chunk ChunkAck Shared

// Role is what one end of a link is there for.
type Role uint8

// A guest only asks where to gossip.
const (
	Guest Role = iota
	Client
	Scheduler
	Worker
)

// Hello is the first message each way. The end that dialled speaks first.
type Hello struct {
	Version int
	Role    Role
	ID      proto.NodeID
	To      proto.NodeID // the boot that the dialler wants, if it matters
	Refusal *job.Error
	Gossip  string

	// From a scheduler.
	Central   bool
	Settings  Settings
	MaxOutput int

	// From a worker.
	Worker proto.WorkerInfo
	Status proto.WorkerStatus
	Held   []proto.AttemptID

	Addr    string // a scheduler's
	Term    uint64 // of a journal's leader
	Durable bool   // a client wants that leader, and no other scheduler
}

// Settings is the cluster's one record of settings. Of two, the one written first holds.
type Settings struct {
	Policy  string
	Reserve float64
	Cutoff  time.Duration
	Written int64 // Unix nanoseconds
	Writer  proto.NodeID
	// Weights and Caps are the tenants', like "batch=0.5,web=3", in order of name.
	Weights string
	Caps    string
}

// Profile is an owner's recent work. It is gossiped, like the settings.
type Profile struct {
	Owner proto.NodeID
	Work  []float32
	Term  uint64 // of a journal's leader
}

// Usage is what an owner's tenants hold. It is gossiped too.
type Usage struct {
	Owner proto.NodeID
	Term  uint64
	Usage proto.Usage
}

// Flag is an owner's backlog, as gossiped by the member that it runs in.
type Flag struct {
	Owner proto.NodeID
	Flag  proto.Flag
}

// Op is what a Request asks.
type Op uint8

// Part, Seal and Release get no reply.
const (
	Part    Op = iota + 1 // tasks for the Submit or Add with this Ref that follows
	Submit                // its results follow under its Ref
	Add                   // tasks for an open job
	Seal                  // an open job has no more tasks
	Follow                // a job's results follow under this Ref
	Release               // no more results under this Ref
	Status
	Cancel
	Jobs
	Workers // also from a scheduler to each worker
	Peers   // the addresses of the journal's peers
	Explain
	CancelTask
	Watch // for workers that join or leave after the Cursor
	Tasks // up to Limit of them, from Index on
	Task  // the one at Index, with its output
	Peek  // some results, which stay unread
	Retry
	Drain   // also from a scheduler to the worker
	Stats   // the load, and the last Limit seconds
	Enquire // whether the worker whose boot is the Cursor, in decimal, still runs
	Move    // like Submit, for a job with a Past
	Claim   // from another scheduler: whether the Key is taken
)

// Request is a client's call. Ref is the client's number for it.
type Request struct {
	Ref      uint64
	Op       Op
	Job      string
	Spec     *job.Spec
	Tasks    []job.Task
	Open     bool
	Attached bool // cancel the job when its results are released or the link closes
	Streamed bool // send all output as chunks; implies Attached
	After    int
	Cursor   string
	Limit    int         // of a Part: the tasks in it and after it, so that room is made once
	Unread   bool        // of a Submit: no results follow
	Here     bool        // of a Submit with a key: no other scheduler can have that
	Index    int         // of a task
	States   []job.State // of the jobs to list, if not all
	Worker   string      // the name of the one to drain, or the address of the one to enquire after
	Movable  bool        // of a reading: the client takes the job elsewhere if this scheduler goes
	Past     *job.Past
	Key      string
	Claimant string // the address of the scheduler that would take the Key
}

// Reply answers a Request. One with Ref 0 answers a hello instead: it tells a worker that it has
// been taken in and a client, whenever they change, of the other schedulers and that this one
// is stopping. A further one with the Ref of a reading has a Memo, or ends the reading with its Error.
type Reply struct {
	Ref      uint64
	Error    *job.Error
	Job      string
	Ask      []string // the job's or its key's owner or, for a list of jobs, the other schedulers; or the peers
	Jobs     []job.Status
	Workers  []job.Worker       // of an Enquire, none if it has stopped
	Waiting  []job.Waiting      // of the one job in Jobs
	Changes  []job.WorkerChange // or, with none, Workers is all of them
	Cursor   string
	Tasks    []job.TaskStatus
	Results  []byte `msg:",zerocopy"` // of a Peek, each encoded as a job.Result
	Skipped  int    // results before those, which are no longer retained
	Stats    *stats.Report
	Stopping bool // the scheduler was told to stop, and may be started again
	Memo     *job.Memo
	KeyTaken bool // of a Claim, whose Ask is the other schedulers
}

// Results is some of a job's results, each encoded as a job.Result.
type Results struct {
	Ref   uint64
	Data  []byte    `msg:",zerocopy"`
	State job.State // the job's, if these are its last
}

// ResultWindow is how many bytes of a job's results may be sent and not yet read.
const ResultWindow = 4 << 20

// Credit says that a client has read so many bytes of results.
type Credit struct {
	Ref   uint64
	Bytes int
}

// Chunk is a piece of a command's output, from a worker to the owner and on to a client.
type Chunk struct {
	Ack     ChunkAck
	Ref     uint64
	Attempt proto.AttemptID
	Stream  job.Stream
	Data    []byte `msg:",zerocopy"`
}

// Shared carries a job's shared data to a worker. With none, it is the worker asking for that, or
// the owner saying that the job has ended.
type Shared struct {
	Job  proto.JobID
	Data []byte `msg:",zerocopy"`
}

// ChunkAck comes back from a chunk's last reader, and lets the worker send another.
type ChunkAck struct {
	Worker proto.NodeID
	Token  uint64
	Number int // of the chunk in its attempt's output, from 0
}
