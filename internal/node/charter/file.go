package charter

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

const (
	fileName      = "charter.json"
	formatVersion = 1
)

type storedRecord struct {
	Version    int               `json:"version"`
	Amendments []storedAmendment `json:"amendments"`
	Digest     uint64            `json:"digest,string"`
}

type storedAmendment struct {
	Key    string       `json:"key"`
	Value  string       `json:"value"`
	At     int64        `json:"at,string"`
	Writer proto.NodeID `json:"writer,string"`
}

// Load reads the record in a data folder. That is empty if nothing was ever amended.
func Load(dir string) (*Record, error) {
	path := filepath.Join(dir, fileName)
	damaged := func(cause any) error {
		return job.Errorf(job.Invalid, "%s is damaged (%v); put it back from a backup, or remove it to get the settings and tokens from another scheduler", path, cause)
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &Record{}, nil
	} else if err != nil {
		return nil, job.Errorf(job.Invalid, "%v; check its permissions", err)
	}
	var stored storedRecord
	err = json.Unmarshal(data, &stored)
	switch {
	case stored.Version > formatVersion:
		return nil, job.Errorf(job.Invalid, "%s has format %d, and this program reads format %d; upgrade harrier", path, stored.Version, formatVersion)
	case err != nil:
		return nil, damaged(err)
	case stored.Version < 1:
		return nil, damaged("it names no format")
	}
	amendments := make([]wire.Amendment, len(stored.Amendments))
	for i, a := range stored.Amendments {
		amendments[i] = wire.Amendment(a)
	}
	record := new(Record).with(amendments)
	if record.digest != stored.Digest {
		return nil, damaged("its amendments do not add up to its digest")
	}
	return record, nil
}

// save replaces the file at one stroke, so a crash or a backup finds either the old record or the new.
func save(dir string, r *Record) error {
	stored := storedRecord{Version: formatVersion, Digest: r.Digest()}
	for _, a := range r.all() {
		stored.Amendments = append(stored.Amendments, storedAmendment(a))
	}
	data, _ := json.MarshalIndent(stored, "", " ") // plain fields cannot fail
	path := filepath.Join(dir, fileName)
	draft, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = draft.Write(append(data, '\n'))
	if err = cmp.Or(err, draft.Sync(), draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		_ = os.Remove(draft.Name()) // the next save replaces it otherwise
		return err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return cmp.Or(folder.Sync(), folder.Close())
}
