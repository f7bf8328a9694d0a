package ledger

import (
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// Retries has, for each job that was retried, the job that took up its tasks. That is learnt after
// a job's end, when nothing else about it changes any more, so it is kept beside the jobs.
type Retries map[proto.JobID]proto.JobID

// Add notes a job that has been accepted, if it is a retry.
func (r *Retries) Add(number proto.JobID, origin *job.Origin) {
	if origin == nil || proto.JobID(origin.Of) >= number { // numbers rise along a chain, so it has an end
		return
	}
	if *r == nil {
		*r = Retries{}
	}
	(*r)[proto.JobID(origin.Of)] = number
}

// Latest is the last in the chain of a job's retries, or the job itself.
func (r Retries) Latest(number proto.JobID) proto.JobID {
	for r[number] != 0 {
		number = r[number]
	}
	return number
}

// PutRetry enters a link, as from a snapshot.
func (l *Ledger) PutRetry(number, retry proto.JobID) {
	l.Retries.Add(retry, &job.Origin{Of: uint64(number)})
}

// Forget drops the links of an archive's jobs.
func (r Retries) Forget(a *Archive) {
	for id := range JobSet(a.Jobs).All() {
		delete(r, id)
	}
}
