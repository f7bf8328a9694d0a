package wire

import (
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

//msgp:vartuple Submit Move Part Add Seal Follow Release Credit GetStatus Cancel CancelTask Explain ListTasks GetTask Peek Retry
//msgp:vartuple ListJobs GetStats ListPeers ClaimKey ListWorkers WatchWorkers Drain Enquire Inherit Trade UnknownRequest FindValue ReleaseValues Received Keep
//msgp:vartuple AwaitEnd

// This file has what a client sends to a scheduler. Each request names its reply, in place of which
// any may get Failed. One about a job gets a Referral from a scheduler that does not own the job.

// Submit starts a job, and gets Accepted. Its Results follow under the same Ref.
// It gets a Referral if another scheduler has the job's key.
type Submit struct {
	Ref
	Spec      job.Spec
	Tasks     []job.Task
	Open      bool // more tasks come by Add, until Seal
	Attached  bool // cancel the job when its results are released or the link closes
	Streamed  bool // send all output as chunks; implies Attached
	Unread    bool // send no results
	Movable   bool // the client follows the job to an heir; send memos, since it may also move it
	KeyIsFree bool // no other scheduler can have the job's key or nonce
	Looking   bool // the results that are sent do not count as read
	Relayed   bool // the client serves an HTTP request, whose caller can come back for the job elsewhere
}

// Move is a Submit of a job that has begun at another scheduler.
type Move struct {
	Submit
	Past   job.Past
	Proofs []string // that came with its former ids
}

// Part carries tasks ahead of the Submit, Move or Add with its Ref, which would not fit a frame.
// It gets no reply.
type Part struct {
	Ref   Ref
	Tasks []job.Task
	Left  int // the tasks in it and after it, so that room is made once
}

// Add gives an open job more tasks, and gets Added.
type Add struct {
	Ref
	JobID
	Tasks []job.Task
}

// Seal says that an open job has no more tasks. It gets no reply.
type Seal struct {
	Job string
}

// Follow gets Following, and then the job's Results under the same Ref.
type Follow struct {
	Ref
	JobID
	After   int  // so many results are passed over
	Movable bool // as in Submit
	Looking bool // likewise
}

// Release says that the client wants nothing more under a Ref. It gets no reply.
type Release struct {
	Ref Ref
}

// Credit says that a client has read so many bytes of results. It gets no reply.
type Credit struct {
	Ref   Ref
	Bytes int
}

// Received says that the client of a streamed job has the files that a task returned, and will not ask for them again.
// It gets no reply.
type Received struct {
	Job   string
	Index int
}

// GetStatus gets a JobStatus.
type GetStatus struct {
	Ref
	JobID
}

// AwaitEnd gets a JobStatus once the job has ended. A Release ends the wait.
type AwaitEnd struct {
	Ref
	JobID
}

// Cancel ends a job's unfinished tasks, and gets a JobStatus.
type Cancel struct {
	Ref
	JobID
}

// CancelTask ends one task, and gets a JobStatus.
type CancelTask struct {
	Ref
	JobID
	Index int
}

// Explain asks why a job's tasks wait, and gets an Explanation.
type Explain struct {
	Ref
	JobID
}

// ListTasks gets a TaskList.
type ListTasks struct {
	Ref
	JobID
	First  int
	Limit  int
	States []job.State // any, if empty
	TaskID string      // only the task with this id, unless it is empty
}

// GetTask gets a TaskList of one task, with its output.
type GetTask struct {
	Ref
	JobID
	Index int
}

// Peek gets a Glimpse of some results, which stay unread.
type Peek struct {
	Ref
	JobID
	After int
}

// Retry submits what failed in a job as a new one, and gets that one's JobStatus. If the job was
// retried before, it goes on from the latest retry.
type Retry struct {
	Ref
	JobID
	Nonce   string // makes the request safe to repeat
	Changes job.Changes
	DryRun  bool // submit nothing, and get a RetryPlan
}

// FindValue gets FoundValue once a value exists. While the job runs, the scheduler then relays that blob from
// a worker to whoever gets it under the job's id. A Release ends the wait.
type FindValue struct {
	Ref
	JobID
	Value job.ValueID
}

// ReleaseValues says that the caller of an open job has no more use for the values of some tasks, and gets Done.
type ReleaseValues struct {
	Ref
	JobID
	Tasks []int
}

// Keep has an open job hold some blobs of the scheduler's cache for any of its tasks, and let go of others. It gets Done.
type Keep struct {
	Ref
	JobID
	Blobs, Dropped []job.Blob
}

// ListJobs gets a JobList of the scheduler's own jobs.
type ListJobs struct {
	Ref
	Cursor string // only jobs before it, unless it is empty
	Limit  int
	Filter job.Filter
}

// GetStats gets Stats.
type GetStats struct {
	Ref
	Seconds int // how far back
}

// ListPeers gets a PeerList.
type ListPeers struct {
	Ref
}

// ClaimKey comes from another scheduler that would take a job's key, and gets a KeyVerdict.
type ClaimKey struct {
	Ref
	Key      string
	Claimant string // that scheduler's address
}

// Inherit comes from a scheduler that is stopping, and gets Done once this one has copied what its owners have in its store.
type Inherit struct {
	Ref
	From   string // that scheduler's address
	Owners []proto.NodeID
	// Final says that they have stopped and written their wills, and go on here. It is safe to repeat.
	Final bool
}

// Trade comes from another scheduler, and gets Traded.
type Trade struct {
	Ref
	Own   Notice // empty if it only asks
	Heard Notices
	// Stopping says that it will miss a later notice, and so wants the one that this scheduler would give if it stopped now.
	Stopping bool
}

// ListWorkers gets a WorkerList.
type ListWorkers struct {
	Ref
}

// WatchWorkers gets RosterChanges, once a worker has joined or left after the Cursor.
// It gets the whole Roster if the scheduler does not know the Cursor.
type WatchWorkers struct {
	Ref
	Cursor string
}

// Drain has the workers of a name finish their tasks and stop, and gets a WorkerList of them.
type Drain struct {
	Ref
	Name string
}

// Enquire asks whether a worker still runs, and gets a Presence.
type Enquire struct {
	Ref
	Worker proto.NodeID
	Addr   string
}

// UnknownRequest is what Decode makes of a request that only a later release knows, so that it can
// be refused and its client does not wait for ever.
type UnknownRequest struct {
	Ref
}
