package worker

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/harrier-sched/harrier/internal/core/proto"
	core "github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/store"
)

// Shared data that no attempt has used for this long, or at most twice as long, is left to the cache.
var sharedIdleLimit = time.Second

// sharedData is the shared data of the jobs that run here, ready for their next attempts. Its methods need the lock.
type sharedData struct {
	node     *daemon.Node
	byJob    map[proto.JobRef]*shared
	sweeping bool
}

// shared is one job's. Functions all read the same bytes. Processes could change a file, so no two have the same at a time.
type shared struct {
	users int  // needs the lock
	stale bool // it has had none since the last sweep; needs the lock

	data    atomic.Pointer[[]byte]
	loading sync.Mutex

	mu    sync.Mutex
	spare []sharedFile
}

// sharedFile is a copy in a folder of its own.
type sharedFile struct {
	path   string
	stamp  unix.Stat_t
	remove func()
}

// sharedCopy is such a file while an attempt has it.
type sharedCopy struct {
	sharedFile
	returned bool
}

func (d *sharedData) use(a *core.Attempt) *shared {
	key := proto.JobRef{Owner: a.Owner, Job: a.ID.Job}
	sh := d.byJob[key]
	if sh == nil {
		sh = new(shared)
		d.byJob[key] = sh
	}
	sh.users, sh.stale = sh.users+1, false
	if !d.sweeping && !d.node.Closed() {
		d.sweeping = true
		d.node.Go(d.sweep)
	}
	return sh
}

func (sh *shared) leave() { sh.users-- }

func (d *sharedData) sweep() {
	for goOn := true; goOn && daemon.Pause(d.node.Life, sharedIdleLimit) == nil; {
		var idle []*shared
		d.node.Step(func(proto.Time) {
			for key, sh := range d.byJob {
				if sh.stale {
					idle = append(idle, sh)
					delete(d.byJob, key)
				}
				sh.stale = sh.users == 0
			}
			d.sweeping = len(d.byJob) > 0
			goOn = d.sweeping
		})
		for _, sh := range idle {
			sh.drop()
		}
	}
}

// close is for a worker that has stopped. It takes the lock.
func (d *sharedData) close() {
	var all []*shared
	d.node.Read(func() {
		for _, sh := range d.byJob {
			if sh.users == 0 {
				all = append(all, sh)
			}
		}
	})
	for _, sh := range all {
		sh.drop()
	}
}

func (sh *shared) drop() {
	sh.data.Store(nil)
	for file, ok := sh.takeSpare(); ok; file, ok = sh.takeSpare() {
		file.remove()
	}
}

// bytes is nil until they are loaded.
func (sh *shared) bytes() []byte {
	if data := sh.data.Load(); data != nil {
		return *data
	}
	return nil
}

// supplyShared loads the data for a function, and returns a copy for a process.
func (s *supplies) supplyShared(t work) (lent *sharedCopy, err error) {
	sh := t.ctx.shared
	if !s.inProcess(&t.Task) {
		err = s.loadShared(t)
	} else if file, ok := sh.takeSpare(); ok {
		lent = &sharedCopy{sharedFile: file}
	} else {
		lent, err = s.copyShared(t)
	}
	if err != nil {
		return nil, fmt.Errorf("its job's shared data: %w", err)
	}
	return lent, nil
}

func (s *supplies) loadShared(t work) error {
	sh := t.ctx.shared
	if sh.bytes() != nil {
		return nil
	}
	from, err := s.courier.open(t.ctx, proto.Source{Blob: *t.Shared})
	if err != nil {
		return err
	}
	defer from.Close()
	sh.loading.Lock()
	defer sh.loading.Unlock()
	if sh.bytes() != nil {
		return nil
	}
	data := make([]byte, t.Shared.Size)
	if _, err := io.ReadFull(from, data); err != nil {
		return err
	}
	sh.data.Store(&data)
	return nil
}

func (s *supplies) copyShared(t work) (*sharedCopy, error) {
	from, err := s.courier.open(t.ctx, proto.Source{Blob: *t.Shared})
	if err != nil {
		return nil, err
	}
	defer from.Close()
	dir, remove, err := s.member.Store.WorkDir()
	if err != nil {
		return nil, err
	}
	file := sharedFile{path: filepath.Join(dir, "shared"), remove: remove}
	if err := s.room.fill(dir, t.Shared.Size, 0, func() error { return file.write(from, t.Shared.Size) }); err != nil {
		remove()
		return nil, err
	}
	return &sharedCopy{sharedFile: file}, nil
}

func (f *sharedFile) write(from io.Reader, size int64) error {
	to, err := os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o400)
	if err != nil {
		return err
	}
	_, err = store.Pump(to, from, size)
	// File times are coarse, so only an old one is sure to change with a write.
	return errors.Join(err, to.Close(), os.Chtimes(f.path, time.Time{}, time.Now().Add(-time.Minute)), unix.Lstat(f.path, &f.stamp))
}

func (f *sharedFile) intact() bool {
	var now unix.Stat_t
	was := &f.stamp
	return unix.Lstat(f.path, &now) == nil &&
		now.Ino == was.Ino && now.Size == was.Size && now.Mode == was.Mode && now.Mtim == was.Mtim && now.Ctim == was.Ctim
}

// takeBack keeps a copy for the next attempt. It may be called again.
func (sh *shared) takeBack(lent *sharedCopy) {
	if lent.returned {
		return
	}
	lent.returned = true
	sh.mu.Lock()
	defer sh.mu.Unlock()
	sh.spare = append(sh.spare, lent.sharedFile)
}

// takeSpare removes the copies that a task has changed.
func (sh *shared) takeSpare() (_ sharedFile, ok bool) {
	for {
		sh.mu.Lock()
		last := len(sh.spare) - 1
		if last < 0 {
			sh.mu.Unlock()
			return sharedFile{}, false
		}
		file := sh.spare[last]
		sh.spare = sh.spare[:last]
		sh.mu.Unlock()
		if file.intact() {
			return file, true
		}
		file.remove()
	}
}
