package scheduler

import (
	core "github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/results"
	"github.com/harrier-sched/harrier/internal/wire"
)

// sharedData sends jobs' shared data to workers. They ask for it when their first task of the job
// starts, so one that only hands a task back is sent nothing.
type sharedData struct {
	node  *daemon.Node
	store *results.Store
	byJob map[proto.JobID]*sharing
}

type sharing struct {
	frame   []byte // encoded once, for all links
	holders []*daemon.Peer
}

// onFetch ignores a job that has ended, whose attempts are being stopped.
func (d *sharedData) onFetch(worker *daemon.Peer, m *wire.FetchShared) {
	rec := d.store.Get(m.Job)
	if rec == nil || rec.Job().State.Ended() {
		return
	}
	sh := d.byJob[m.Job]
	if sh == nil {
		frame, _ := wire.Append(nil, &wire.Shared{Job: m.Job, Data: rec.Job().Spec.Shared}) // its size was checked
		sh = &sharing{frame: frame}
		d.byJob[m.Job] = sh
	}
	sh.holders = append(sh.holders, worker)
	d.node.SendFrame(worker, sh.frame)
}

// drop frees the data of a job that has ended, here and at the workers.
func (d *sharedData) drop(j *core.Job) {
	j.DropShared()
	if sh := d.byJob[j.ID]; sh != nil {
		delete(d.byJob, j.ID)
		for _, worker := range sh.holders {
			d.node.SendBulk(worker, &wire.DropShared{Job: j.ID}) // so that it does not overtake the data
		}
	}
}
