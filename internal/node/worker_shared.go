package node

import (
	"context"
	"sync"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/proc"
	"github.com/harrier-sched/harrier/internal/wire"
)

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
	users   int // guarded by the worker's lock

	folder  *sharedFolder
	writing sync.Mutex
	written *sharedFile
}

func (w *Worker) useShared(a *worker.Attempt) *shared {
	key := sharedKey{a.Owner, a.ID.Job}
	sh := w.shared[key]
	if sh == nil {
		sh = &shared{key: key, folder: &w.sharedFiles, arrived: make(chan struct{})}
		if w.shared[key] = sh; w.peers.To(a.Owner) != nil {
			w.send(w.peers.To(a.Owner), &wire.Shared{Job: a.ID.Job})
		}
	}
	sh.users++
	return sh
}

func (w *Worker) leaveShared(sh *shared) {
	if sh.users--; w.shared[sh.key] != sh || sh.users == 0 && sh.data == nil {
		w.dropShared(sh)
	}
}

func (w *Worker) dropShared(sh *shared) {
	if w.shared[sh.key] == sh {
		delete(w.shared, sh.key)
	}
	if sh.users == 0 && sh.written != nil {
		sh.written.remove()
		sh.written = nil
	}
}

func (w *Worker) onShared(owner proto.NodeID, m *wire.Shared) {
	switch sh := w.shared[sharedKey{owner, m.Job}]; {
	case sh == nil:
	case len(m.Data) == 0:
		w.dropShared(sh)
	case sh.data == nil:
		sh.data = m.Data[:len(m.Data):len(m.Data)]
		close(sh.arrived)
	}
}

// unlinkShared drops what came over a link, since no word of the job's end would follow it.
func (w *Worker) unlinkShared(owner proto.NodeID) {
	for key, sh := range w.shared {
		if key.owner == owner && sh.data != nil {
			w.dropShared(sh)
		}
	}
}

// fetchAgain asks over a new link for what had not arrived.
func (w *Worker) fetchAgain(p *peer) {
	for key := range w.shared {
		if key.owner == p.hello.ID {
			w.send(p, &wire.Shared{Job: key.job})
		}
	}
}

// await reports whether the data came before the attempt was stopped.
func (sh *shared) await(ctx context.Context) bool {
	select {
	case <-sh.arrived:
		return true
	default:
	}
	select {
	case <-sh.arrived:
		return true
	case <-ctx.Done():
		return false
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
