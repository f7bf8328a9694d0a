package scheduler

import (
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/archive"
	"github.com/harrier-sched/harrier/internal/node/keeper"
	"github.com/harrier-sched/harrier/internal/node/results"
	"github.com/harrier-sched/harrier/internal/node/will"
	"github.com/harrier-sched/harrier/internal/wire"
)

// awaitRecall puts a call off until the job that it needs has been looked for in the archives. Then the call
// is answered with what again returns, unless its client has let go of it.
func (c call) awaitRecall(now proto.Time, from *results.Recaller, q archive.Query, again func(proto.Time) wire.Reply) {
	if c.client.recalling == nil {
		c.client.recalling = map[wire.Ref]bool{}
	}
	c.client.recalling[c.ref] = true
	from.Recall(now, q, func(now proto.Time, err *job.Error) {
		wanted := c.client.recalling[c.ref]
		delete(c.client.recalling, c.ref)
		switch {
		case !wanted:
		case err != nil:
			c.answer(failed(err))
		default:
			c.answer(again(now))
		}
	})
}

// archivedFor is the job that a request is about, if that must first be looked for in the archives.
func (o *owner) archivedFor(request wire.Request) (q archive.Query, needed bool) {
	switch m := request.(type) {
	case *wire.ClaimKey:
		q.Key = m.Key
	case wire.JobRequest:
		id := m.Job()
		if _, isRetry := m.(*wire.Retry); isRetry {
			id = o.store.LatestRetry(id)
		}
		ownerID, number, ok := wire.ParseJobID(id)
		if !ok || ownerID != o.node.ID {
			return q, false
		}
		q.Number = number
	default:
		return q, false
	}
	return q, o.recaller.Needs(q)
}

func (o *owner) listJobs(now proto.Time, c call, m *wire.ListJobs) {
	o.recaller.List(now, m, func(page []job.Status, err *job.Error) {
		if err != nil {
			c.answer(failed(err))
			return
		}
		c.answer(&wire.JobList{Jobs: page, Others: o.cluster.otherOwners()})
	})
}

// wants reports whether the store should keep a holder's blobs. It reads no archive, and errs only towards keeping.
func (s *Scheduler) wants(holder string) (wanted bool) {
	id := wire.OwnerOfHolder(holder)
	archiveNumber, isArchive := archive.NumberOf(holder)
	jobID, sent := keeper.JobOf(holder)
	_, number, _ := wire.ParseJobID(jobID)
	switch {
	case id.Durable() && sent:
		return !s.journal.ledger.isDoneWith(number)
	case id.Durable() && isArchive:
		return !s.journal.ledger.hasForgottenArchive(archiveNumber, holder)
	case id.Durable():
		return !s.journal.ledger.hasForgotten(number)
	case will.IsHolder(holder), holder == will.NoticesHolder, s.heir.expects(id): // whoever reads a will drops it
		return true
	}
	if o := s.ownerOf(id); o != nil {
		o.node.Read(func() {
			if sent {
				wanted = o.store.KeepsSent(number)
			} else {
				wanted = isArchive && o.store.KeepsArchive(holder) || o.store.Keeps(number)
			}
		})
	}
	return wanted
}
