package worker

import (
	"context"
	"slices"
	"sync"

	"github.com/harrier-sched/harrier/internal/core/proto"
	core "github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/proc"
	"github.com/harrier-sched/harrier/internal/wire"
)

// sharedData is the shared data of the jobs that run here. Its methods need the lock.
type sharedData struct {
	node   *daemon.Node
	byJob  map[sharedKey]*shared
	folder sharedFolder
}

type sharedKey struct {
	owner proto.NodeID
	job   proto.JobID
}

// shared is a job's shared data at a worker. It is kept until the job ends or the link closes, and
// then until its last attempt has stopped.
type shared struct {
	key     sharedKey
	arrived chan struct{}
	data    []byte
	users   int // needs the lock

	folder  *sharedFolder
	writing sync.Mutex
	written *sharedFile
}

// use fetches the data for the first attempt that needs it.
func (d *sharedData) use(a *core.Attempt) *shared {
	key := sharedKey{a.Owner, a.ID.Job}
	sh := d.byJob[key]
	if sh == nil {
		sh = &shared{key: key, folder: &d.folder, arrived: make(chan struct{})}
		d.byJob[key] = sh
		if p := d.node.Links.To(a.Owner); p != nil {
			d.node.Send(p, &wire.FetchShared{Job: a.ID.Job})
		}
	}
	sh.users++
	return sh
}

func (d *sharedData) leave(sh *shared) {
	sh.users--
	if d.byJob[sh.key] != sh || sh.users == 0 && sh.data == nil {
		d.drop(sh)
	}
}

func (d *sharedData) drop(sh *shared) {
	if d.byJob[sh.key] == sh {
		delete(d.byJob, sh.key)
	}
	if sh.users == 0 && sh.written != nil {
		sh.written.remove()
		sh.written = nil
	}
}

func (d *sharedData) onShared(owner proto.NodeID, m *wire.Shared) {
	if sh := d.byJob[sharedKey{owner, m.Job}]; sh != nil && sh.data == nil && len(m.Data) > 0 {
		sh.data = slices.Clip(m.Data)
		close(sh.arrived)
	}
}

func (d *sharedData) onDrop(owner proto.NodeID, m *wire.DropShared) {
	if sh := d.byJob[sharedKey{owner, m.Job}]; sh != nil {
		d.drop(sh)
	}
}

// unlink drops what came over a link, since no word of the job's end would follow it.
func (d *sharedData) unlink(owner proto.NodeID) {
	for key, sh := range d.byJob {
		if key.owner == owner && sh.data != nil {
			d.drop(sh)
		}
	}
}

// fetchAgain asks over a new link for what had not arrived.
func (d *sharedData) fetchAgain(p *daemon.Peer) {
	for key := range d.byJob {
		if key.owner == p.Hello.ID {
			d.node.Send(p, &wire.FetchShared{Job: key.job})
		}
	}
}

// await fails if the attempt is stopped before the data has come. A job with none has a nil receiver.
func (sh *shared) await(ctx context.Context) error {
	if sh == nil {
		return nil
	}
	select {
	case <-sh.arrived:
		return nil
	default:
	}
	select {
	case <-sh.arrived:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// file writes the data once, for tasks in other processes. After an error, the next call tries again.
func (sh *shared) file() (string, error) {
	sh.writing.Lock()
	defer sh.writing.Unlock()
	if sh.written == nil {
		written, err := sh.folder.write(sh.data)
		if err != nil {
			return "", proc.OrShortage(err)
		}
		sh.written = written
	}
	return sh.written.path, nil
}
