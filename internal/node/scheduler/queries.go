package scheduler

import (
	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/results"
	"github.com/harrier-sched/harrier/internal/wire"
)

// queries finds jobs and their tasks for clients. It changes nothing.
type queries struct {
	node    *daemon.Node
	cluster *cluster
	store   *results.Store
}

// find returns a job of this owner, or else a reply that says where it is or why it is not.
func (q *queries) find(id string) (*results.Record, wire.Reply) {
	ownerID, number, ok := wire.ParseJobID(id)
	member, alive := q.cluster.members[ownerID]
	switch rec, mine := q.store.Get(number), ownerID == q.node.ID; {
	case !ok:
		return nil, failed(job.Errorf(job.NotFound, "%.100q is not a job's id; use the id that submitting returned", id))
	case mine && rec == nil:
		return nil, failed(job.Errorf(job.NotFound, "there is no job %s; one that has ended is kept for at most %v (--retain)", id, q.store.Retain()))
	case mine && rec.Lost() != nil:
		return nil, failed(rec.Lost())
	case mine:
		return rec, nil
	case alive && member.Role == gossip.Scheduler:
		return nil, &wire.Referral{Addr: member.Addr}
	case !q.cluster.joined():
		return nil, failed(errNotJoined)
	}
	return nil, failed(job.LostWith(id, "which has gone"))
}
