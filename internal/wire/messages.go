package wire

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

//msgp:vartuple Hello Settings Share Profile Usage Flag Chunk ChunkAck Leftover
//msgp:vartuple Welcome Rouse Describe Leave Description AwaitHeir AwaitingHeir Inherited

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
	Term    uint64 // of a journal's leader, or of an inherited owner
	Durable bool   // a client wants that leader, and no other scheduler

	Inherited proto.NodeID // the inherited owner that a client wants
	Host      proto.NodeID // the daemon that an owner or a client runs in

	Share *Share // from a scheduler that lists the worker
}

// Share is a worker's part of the reserve and of what is lent, as a scheduler has worked it out from its list of all workers.
type Share struct {
	Reserved, Pilots, Guaranteed, Stated int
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

	ReserveGiven bool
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

// Inherited is some of the owners that a scheduler has inherited, as it gossips them. An id is zero where one has gone.
type Inherited struct {
	Owners []proto.NodeID
	Terms  []uint64
}

// Ref is a client's number for a request. All that answers the request bears it.
type Ref uint64

// Number is the Ref of the message that embeds it.
func (r Ref) Number() Ref { return r }

// SetNumber sets the Ref of the message that embeds it.
func (r *Ref) SetNumber(ref Ref) { *r = ref }

// JobID names the job that a request is about.
type JobID string

// Job is the JobID of the message that embeds it.
func (id JobID) Job() string { return string(id) }

// Chunk is a piece of a command's output, from a worker to the owner and on to a client.
type Chunk struct {
	Ack     ChunkAck
	Ref     Ref
	Attempt proto.AttemptID
	Stream  job.Stream
	Data    []byte `msg:",zerocopy"`
}

// ChunkAck comes back from a chunk's last reader, and lets the worker send another.
type ChunkAck struct {
	Worker proto.NodeID
	Token  uint64
	Number int // of the chunk in its attempt's output, from 0
}

// Leftover is the small output of an attempt that was stopped, and so has no outcome to carry it. The owner stores it.
type Leftover struct {
	Attempt proto.AttemptID
	Stdout  []byte `msg:",zerocopy"`
	Stderr  []byte `msg:",zerocopy"`
}

// Welcome tells a worker that a scheduler has taken it in.
type Welcome struct{}

// AwaitHeir tells a worker that an owner is being handed over, so that its attempts must go on. It answers with AwaitingHeir.
type AwaitHeir struct{}

// AwaitingHeir is the last message on a worker's link. It keeps all later outcomes for the heir.
type AwaitingHeir struct{}

// Rouse ends the rest of a link between daemons, so that silence on it counts from now.
type Rouse struct{}

// Describe asks a worker for its Description.
type Describe struct {
	Census uint64 // the scheduler's number for the question
}

// Leave has a worker finish its tasks and stop. It answers with its Description.
type Leave struct {
	Census uint64
}

// Description is a worker's account of itself.
type Description struct {
	Census uint64
	Worker job.Worker
}
