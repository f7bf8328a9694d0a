package results

import (
	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// ResumeRetries takes over the links that an earlier leader committed. It comes before Resume.
func (st *Store) ResumeRetries(committed ledger.Retries) { st.retries = committed }

// LatestRetry names the last in the chain of a job's retries. Any other id comes back as it is.
func (st *Store) LatestRetry(id string) string {
	if owner, number, _ := wire.ParseJobID(id); owner == st.node.ID && st.retries[number] != 0 {
		return st.prefix.ID(st.retries.Latest(number))
	}
	return id
}

// linkOrigin names, in the status of a retry, the jobs before it.
func (st *Store) linkOrigin(status *job.Status, origin *job.Origin) {
	if origin != nil {
		status.RetryOf, status.FirstJob = st.prefix.ID(proto.JobID(origin.Of)), st.prefix.ID(proto.JobID(origin.First))
	}
}

// linkRetry names, in the status of a job that was retried, the job after it.
func (st *Store) linkRetry(status *job.Status, number proto.JobID) {
	if retry := st.retries[number]; retry != 0 {
		status.RetriedAs = st.prefix.ID(retry)
	}
}

func (st *Store) forgetRetry(number proto.JobID) { delete(st.retries, number) }
