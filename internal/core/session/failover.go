package session

import (
	"errors"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// The silences after which a client closes a link.
const (
	// HomeTimeout takes a scheduler for dead. It is long, since a move may repeat tasks.
	HomeTimeout = 10 * time.Second
	// LeaderTimeout starts a search for another owner of the durable jobs, which loses nothing.
	LeaderTimeout = 2 * time.Second
)

const (
	// maxCrashes stops a job that brings down each scheduler before it has a result.
	maxCrashes = 10
	// crashWindow is the time without a crash after which the count starts anew.
	crashWindow = time.Minute
)

// ErrClosed is the error of a client that its caller has closed. Nothing is tried again after it.
var ErrClosed = job.Errorf(job.Unavailable, "the client is closed")

// Unavailable reports whether an error says that a scheduler is gone, out of reach or leaving.
func Unavailable(err error) bool {
	return errors.Is(err, job.Unavailable) && !errors.Is(err, ErrClosed)
}

// Displaced reports whether an error says that a job's link was lost, or that its scheduler has given it up.
func Displaced(err error) bool { return Unavailable(err) || errors.Is(err, job.JobLost) }

// Tie is how a job is tied to a client.
type Tie struct {
	Remote    bool // the scheduler is in another process, and so may die without the client
	Submitter bool // the client has submitted the job, and reads its results from the first
	Attached  bool // the job is cancelled when its link closes
	Streamed  bool // the same, since the client takes all of its output
}

// CanMove reports whether the client keeps a [Backup]. A durable job needs none, and one that may
// run at most once is never sent twice.
func (t Tie) CanMove(spec *job.Spec) bool {
	return t.Remote && t.Submitter && !spec.Durable && !spec.AtMostOnce
}

// NeedsNonce reports whether a job would be left running if its link broke before the answer, to be
// made again elsewhere. A lone call of a function does without, since any task may run twice.
func (t Tie) NeedsNonce(spec *job.Spec, tasks []job.Task) bool {
	loneCall := len(tasks) == 1 && tasks[0].Command == nil
	return !loneCall && spec.Key == "" && !t.Attached && t.Remote
}

// Unanswered is the error of a submission whose link broke before the answer, so that the scheduler
// may have taken the job. It is [Unavailable] only if the job may be sent again.
func Unanswered(spec *job.Spec, cause error) error {
	if spec.AtMostOnce {
		return job.Errorf(job.JobLost, "the job may have started, and on_lost is fail, so it is not sent again: %v", cause)
	}
	return cause
}

// Recovery is how a client goes on with a job whose results have stopped coming.
type Recovery uint8

const (
	// GiveUp passes the error on to the caller.
	GiveUp Recovery = iota
	// AwaitLeader reads on from whichever peer leads next. The job is safe, so there is no time limit.
	AwaitLeader
	// Resume asks any scheduler for the job, which may have outlived its link or been handed over, and reads on if it has.
	Resume
	// Move takes the job's [Backup] to another scheduler.
	Move
)

// Reading is a client's place in a job's results, from one link or scheduler to the next.
type Reading struct {
	onLinkLoss, onJobLoss Recovery

	read      int
	displaced bool // the present link's loss has been counted
	crashes   int  // links lost in quick succession, with no result in between
	lastCrash proto.Time
}

// NewReading starts a reading that passes over so many results.
func NewReading(tie Tie, spec *job.Spec, after int) Reading {
	r := Reading{read: after}
	switch {
	case spec.Durable:
		r.onJobLoss = AwaitLeader
	case tie.CanMove(spec):
		r.onJobLoss = Move
	}
	r.onLinkLoss = r.onJobLoss
	if !spec.Durable && !tie.Attached && !tie.Streamed {
		r.onLinkLoss = Resume
	}
	return r
}

// Read counts the results so far. A reading that resumes passes over them, so none comes twice.
func (r *Reading) Read() int { return r.read }

// Advance counts a result.
func (r *Reading) Advance() { r.read, r.crashes = r.read+1, 0 }

// Recover decides what follows an error in place of the next result. If the recovery is
// interrupted it may be called again, and the crash counts once. HandedOver says that the job's
// scheduler has said that it leaves its jobs to an heir, so that even an attached one has outlived its link.
func (r *Reading) Recover(now proto.Time, cause error, handedOver bool) Recovery {
	switch {
	case !Displaced(cause):
		return GiveUp
	case !Unavailable(cause), r.onLinkLoss == AwaitLeader:
		return r.onJobLoss
	case handedOver:
		return Resume
	}
	if !r.displaced {
		if now-r.lastCrash > crashWindow {
			r.crashes = 0
		}
		r.displaced, r.crashes, r.lastCrash = true, r.crashes+1, now
	}
	if r.crashes > maxCrashes {
		return GiveUp
	}
	return r.onLinkLoss
}

// NotResumed decides what follows a Resume at which a scheduler answered, but not with the job.
func (r *Reading) NotResumed() Recovery { return r.onJobLoss }

// Resumed ends a recovery that has found the job.
func (r *Reading) Resumed() { r.displaced = false }

// Moved ends a recovery that has moved the job. Its new owner numbers results on from its past.
func (r *Reading) Moved(past *job.Past) { r.displaced, r.read = false, past.Ended() }
