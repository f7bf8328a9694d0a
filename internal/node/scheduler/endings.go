package scheduler

import (
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/node/results"
	"github.com/harrier-sched/harrier/internal/wire"
)

// endings answers the schedulers that wait for the ends of an owner's jobs, since jobs of their own come after those.
type endings struct {
	store   *results.Store
	callers map[proto.JobID]map[call]bool
}

// await returns nil if the reply comes later.
func (es *endings) await(now proto.Time, c call, rec *results.Record) wire.Reply {
	j := rec.Job()
	if j.State.Ended() {
		return es.outcome(now, rec)
	}
	es.store.KeepAtLeast(rec, defaultRetain) // the asker may be down when it ends
	if es.callers[j.ID] == nil {
		es.callers[j.ID] = map[call]bool{}
	}
	if c.client.awaiting == nil {
		c.client.awaiting = map[wire.Ref]proto.JobID{}
	}
	es.callers[j.ID][c], c.client.awaiting[c.ref] = true, j.ID
	return nil
}

func (es *endings) outcome(now proto.Time, rec *results.Record) wire.Reply {
	if lost := rec.Lost(); lost != nil {
		return failed(lost)
	}
	return &wire.JobStatus{Status: es.store.Status(now, rec)}
}

func (es *endings) onEnd(now proto.Time, rec *results.Record) {
	if len(es.callers) == 0 {
		return
	}
	for c := range es.callers[rec.Job().ID] {
		es.release(c)
		c.answer(es.outcome(now, rec))
	}
}

// leave puts the calls off until the owner has its heir.
func (es *endings) leave(cs *clients) {
	for _, calls := range es.callers {
		for c := range calls {
			es.release(c)
			cs.park(c)
		}
	}
}

func (es *endings) release(c call) {
	id, waits := c.client.awaiting[c.ref]
	if !waits {
		return
	}
	delete(c.client.awaiting, c.ref)
	delete(es.callers[id], c)
	if len(es.callers[id]) == 0 {
		delete(es.callers, id)
	}
}

func (es *endings) releaseAll(client *clientLink) {
	for ref := range client.awaiting {
		es.release(call{client, ref})
	}
}
