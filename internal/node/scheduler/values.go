package scheduler

import (
	"maps"
	"time"

	core "github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/results"
	"github.com/harrier-sched/harrier/internal/wire"
)

// valuePause is the time between two looks for a value that is being made again, which no result announces.
const valuePause = 50 * time.Millisecond

// values lets clients read the values of an owner's jobs.
type values struct {
	core  *core.Scheduler
	out   *core.Outbox
	store *results.Store

	// found has the values that clients have been told of, by their bytes, while their job runs.
	found   map[proto.JobID]map[job.Blob]job.ValueID
	waiting map[call]wantedValue
	due     proto.Time // when those that wait are looked for again
}

type wantedValue struct {
	job proto.JobID
	id  job.ValueID
}

func (v *values) locate(now proto.Time, number proto.JobID, id job.ValueID, failed proto.NodeID) proto.Located {
	rec := v.store.Get(number)
	if rec == nil {
		return proto.Located{Problem: "its job is no longer kept"}
	}
	return v.core.FindValue(now, rec.Job(), id, failed, v.out)
}

func refuseValue(id job.ValueID, problem string) *job.Error {
	return job.Errorf(job.NotFound, "the value %.100q cannot be read: %s", id.Name, problem)
}

// find returns nil if the reply comes later.
func (v *values) find(now proto.Time, c call, want wantedValue) wire.Reply {
	at := v.locate(now, want.job, want.id, 0)
	if at.Later {
		v.waiting[c], v.due = want, min(v.due, now+valuePause)
		return nil
	}
	delete(v.waiting, c)
	if at.Problem != "" {
		return failed(refuseValue(want.id, at.Problem))
	}
	if v.found[want.job] == nil {
		v.found[want.job] = map[job.Blob]job.ValueID{}
	}
	v.found[want.job][at.Source.Blob] = want.id
	return &wire.FoundValue{Blob: at.Source.Blob}
}

func (v *values) tick(now proto.Time) {
	if now < v.due {
		return
	}
	v.due = proto.Never
	for c, want := range v.waiting {
		c.answer(v.find(now, c, want))
	}
}

// leave puts the calls that wait off until the owner has its heir.
func (v *values) leave(cs *clients) {
	for c := range v.waiting {
		cs.park(c)
	}
	clear(v.waiting)
}

func (v *values) forget(j *core.Job) { delete(v.found, j.ID) }

func (v *values) release(c call) { delete(v.waiting, c) }

func (v *values) releaseAll(client *clientLink) {
	maps.DeleteFunc(v.waiting, func(c call, _ wantedValue) bool { return c.client == client })
}
