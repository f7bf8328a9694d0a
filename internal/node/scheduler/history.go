package scheduler

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/node/daemon"
)

// The files of a data folder that have what its owners have learned from their jobs.
const (
	ordinaryHistory = "learned"
	durableHistory  = "learned-durable"
)

// historyInterval is how much learning a crash may lose.
const historyInterval = 30 * time.Second

// keepHistory reads what the owner had learned, and saves that until the owner stops. It can all be learned again, so no error is fatal.
func (o *owner) keepHistory(dataDir, name string) {
	if dataDir == "" {
		return
	}
	path, history := filepath.Join(dataDir, name), o.core.History()
	data, err := os.ReadFile(path)
	var saved uint64
	if err == nil {
		o.node.Step(func(proto.Time) {
			err = history.Decode(data)
			saved = history.Changes()
		})
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		o.node.Log.Warn("cannot read what it had learned from its jobs, and will learn again", zap.String("file", path), zap.Error(err))
	}
	o.node.Go(func() {
		for stopping := false; !stopping; {
			stopping = daemon.Pause(o.node.Life, historyInterval) != nil
			var changes uint64
			var encoded []byte
			o.node.Read(func() {
				if changes = history.Changes(); changes > saved {
					encoded = history.Encode()
				}
			})
			if encoded == nil {
				continue
			}
			if err := replaceFile(path, encoded); err != nil {
				o.node.Log.Warn("cannot save what it has learned from its jobs", zap.Error(err))
			} else {
				saved = changes
			}
		}
	})
}

// replaceFile leaves either the old content or the new.
func replaceFile(path string, data []byte) error {
	draft, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.Write(data)
	if err = cmp.Or(err, draft.Sync(), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		_ = os.Remove(draft.Name()) // the next save replaces it otherwise
	}
	return err
}
