package wire

import "github.com/harrier-sched/harrier/internal/core/proto"

// These structs are also stored: a new field goes last.
//
//msgp:vartuple Notices Notice Estate

// Notices is what a scheduler knows of ordinary jobs that no running scheduler can answer for.
type Notices struct {
	Kept    []Notice
	Expired []proto.NodeID // inherited owners that have gone with their last job
}

// Notice says which jobs the scheduler at an address keeps for its restart. Most often that is none.
type Notice struct {
	Addr    string
	Written int64 // by that scheduler, in Unix nanoseconds
	// FirstHand says that the sender has it from that scheduler and has run ever since, so it would have been told of a polite stop.
	FirstHand bool
	Estates   []Estate
}

// Estate sums up the jobs of one owner.
type Estate struct {
	Owner   proto.NodeID
	Term    uint64     // the one in which they go on
	Expires int64      // in Unix nanoseconds
	Keys    [][]uint64 // Bloom filters, like those of archives
}
