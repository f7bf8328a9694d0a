package wire

import "github.com/harrier-sched/harrier/internal/job"

//msgp:vartuple WatchLease RenewLease LeaseState Added

// WatchLease gets a LeaseState, once that is newer than a version or the lease has ended. A Release ends the wait.
type WatchLease struct {
	Ref
	JobID
	After int
}

// RenewLease starts a lease's ttl anew, gives some of its slots back, and gets a LeaseState.
type RenewLease struct {
	Ref
	JobID
	GiveBack []int
}

// LeaseState answers WatchLease and RenewLease.
type LeaseState struct {
	Ref
	State job.LeaseState
}

// Added answers Add. Several clients may add to one lease, so none can count its tasks.
type Added struct {
	Ref
	First int // the index of the first task
}
