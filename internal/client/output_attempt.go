package client

import (
	"errors"
	"fmt"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/wire"
)

// An attempt that is cancelled or lost ends at its owner before its worker has sent the last of its output.
const (
	// tailTimeout is how long such a stream may stand still before its end counts as lost.
	tailTimeout = 10 * time.Second
	// firstByteTimeout is how long it takes to conclude that such an attempt wrote nothing at all.
	firstByteTimeout = 2 * time.Second
)

// sighting is a task as its owner last described it.
type sighting struct {
	owner *conn // nil until one was asked
	job   job.Status
	task  job.TaskStatus
}

func (s *sighting) note(answered *call) error {
	switch reply := answered.reply.(type) {
	case *wire.JobStatus:
		s.job = reply.Status
	case *wire.TaskList:
		if len(reply.Tasks) != 1 {
			return wrongReply(reply)
		}
		if reply.Tasks[0].Result.State == job.Unknown {
			return job.Errorf(job.NotFound, "the job's reader has had the result of task %d, which the scheduler has since dropped", reply.Tasks[0].Result.Index)
		}
		s.job, s.task = reply.Status, reply.Tasks[0]
	default:
		return wrongReply(reply)
	}
	s.owner = answered.conn
	return nil
}

// whereabouts is where an attempt's output is to be found.
type whereabouts uint8

const (
	// inResult is all of it, which may be nothing.
	inResult whereabouts = iota
	// storedByResult is finished blobs, whose sizes the result gives.
	storedByResult
	// onItsWay is blobs that grow or have yet to begin, and that a result may replace.
	onItsWay
	// leftBehind is the blobs, if any, of an attempt that no result carries.
	leftBehind
)

func (s *sighting) where(attempt int) whereabouts {
	r := &s.task.Result
	function, _ := s.task.Runs()
	switch {
	case !r.State.Ended() && (attempt > r.Attempt || attempt == r.Attempt && r.State == job.Running):
		return onItsWay
	case attempt == 0, function != "", r.State == job.Succeeded && r.Process == nil:
		return inResult
	case attempt != r.Attempt || !r.State.Ended():
		return leftBehind
	case r.Process != nil && r.Process.Stored:
		return storedByResult
	case r.Process != nil, r.State == job.Failed && (r.Fault == nil || r.Fault.Code != job.FaultGang): // that one was stopped
		return inResult
	}
	return leftBehind
}

// sinceEnd is at most the time since an attempt that was left behind ended. Only the
// time since the whole job's end compares two machines' clocks.
func (s *sighting) sinceEnd(attempt int) time.Duration {
	r := &s.task.Result
	end := max(s.task.Start, r.Queued)
	if attempt >= r.Attempt {
		end += r.Ran
	}
	switch {
	case r.State == job.Pending:
		return 0
	case s.job.State.Ended():
		return max(0, s.job.Elapsed-end) + max(0, time.Since(s.job.Submitted.Add(s.job.Elapsed)))
	}
	return s.job.Elapsed - end
}

// fromBlob takes a missing blob for an empty one. The size never shrinks, although a new owner may have less as yet.
func (o *Output) fromBlob(offset int64, wait time.Duration) ([]byte, store.Info, error) {
	data, info, err := o.seen.owner.keeper.Read(o.ctx, o.name(), offset, wait)
	if err != nil && !errors.Is(err, job.NotFound) {
		return nil, info, fmt.Errorf("%s cannot be read: %w", describeOutput(o.name()), err)
	}
	if info.Size > o.size && o.extent != "" {
		o.changed = time.Now()
	}
	o.size, o.extent = max(o.size, info.Size), Growing
	return data, info, nil
}

func (o *Output) fromLeftBehind(offset int64) ([]byte, error) {
	data, info, err := o.fromBlob(offset, 0)
	if o.seen.task.Result.State == job.Pending && o.changed.IsZero() {
		o.changed = time.Now() // the owner does not say since when it waits
	}
	still := o.seen.sinceEnd(o.query.Attempt)
	if o.seen.task.Result.State == job.Pending || !o.changed.IsZero() && o.size > 0 {
		still = time.Since(o.changed)
	}
	switch {
	case err != nil:
	case info.Finished(), o.size == 0 && (still > tailTimeout || o.staysEmpty(still)):
		err = o.settle()
	case still > tailTimeout:
		o.extent = Cut
	}
	return data, err
}

// settle is for a stream that will not grow. That is whole unless its owner had to finish the attempt's output.
func (o *Output) settle() error {
	_, _, err := o.seen.owner.keeper.Read(o.ctx, store.CutMarkOf(o.id, o.query.Index, o.query.Attempt), store.PastAnyEnd, 0)
	switch {
	case err == nil:
		o.extent = Cut
	case errors.Is(err, job.NotFound):
		o.extent = Whole
	default:
		return fmt.Errorf("%s cannot be read: %w", describeOutput(o.name()), err)
	}
	return nil
}

// staysEmpty judges a stream that has no blob by the attempt's other one, which its worker finishes at the same time.
func (o *Output) staysEmpty(still time.Duration) bool {
	other := store.OutputOf(o.id, o.query.Index, o.query.Attempt, job.Stderr-o.query.Stream)
	_, info, err := o.seen.owner.keeper.Read(o.ctx, other, store.PastAnyEnd, 0)
	if errors.Is(err, job.NotFound) {
		return still > firstByteTimeout && o.seen.task.Result.State != job.Pending // a new leader has yet to adopt what runs
	}
	if !info.Finished() {
		return false
	}
	if o.otherFinished.IsZero() {
		o.otherFinished = time.Now()
	}
	return still > firstByteTimeout || time.Since(o.otherFinished) > 2*LookInterval
}
