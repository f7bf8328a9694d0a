package wire

import "github.com/harrier-sched/harrier/internal/core/proto"

//msgp:vartuple Provide Provided Parting Parted

// Provide is an allocator's word of the workers that it could start, and gets Provided. With no workers it takes that back.
type Provide struct {
	Ref
	Provider proto.Provider
}

// Provided is the tasks that wait at one scheduler, and that such workers could run.
type Provided struct {
	Ref
	Waiting []proto.Unserved
	Others  []string // the addresses of the other schedulers
}

// Parting comes from a worker that thinks of leaving, and gets Parted.
type Parting struct {
	Round uint64 // the worker's number for the question
}

// Parted follows every task that the owner has sent before it.
type Parted struct {
	Round  uint64
	Relies bool // the worker has values that a job may yet read
}
