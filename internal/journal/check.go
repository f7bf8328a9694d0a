package journal

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/hashicorp/raft"
)

// contents is what a sound folder holds.
type contents struct {
	self          identity
	config        raft.Configuration // the latest
	term          uint64
	lastIndex     uint64
	snapshotIndex uint64
	snapshotSize  int64
}

// check reads everything that the peer will need, and changes nothing. It passes
// the snapshot, if there is one, to restore, if that is not nil.
func (f *folder) check(restore func(io.Reader) error) (found contents, err error) {
	// Bolt trusts its file, which it maps into memory.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			err = f.damaged(fmt.Errorf("it cannot be read: %v", p))
		}
	}()
	if err := checkPages(f.path(databaseFile)); err != nil {
		return found, f.damaged(fmt.Errorf("%s: %w", databaseFile, err))
	}
	s, err := openStore(f.path(databaseFile), true)
	if err != nil {
		return found, f.damaged(err)
	}
	defer s.Close()

	var record snapshotRecord
	found.term, err = s.GetUint64(keyTerm)
	if err = cmp.Or(err, s.getJSON(keyIdentity, &found.self), s.getJSON(keySnapshot, &record)); err != nil {
		return found, f.damaged(fmt.Errorf("%s: %w", databaseFile, err))
	}
	var snapshots *raft.FileSnapshotStore
	var list []*raft.SnapshotMeta
	if _, err := os.Stat(f.path(snapshotsDir)); err == nil { // a backup may have dropped it while empty
		if snapshots, err = f.snapshots(); err != nil {
			return found, f.cannotWrite(err)
		}
		if list, err = snapshots.List(); err != nil {
			return found, f.damaged(err)
		}
	}
	if len(list) > 0 {
		found.config, found.lastIndex, found.snapshotSize = list[0].Configuration, list[0].Index, list[0].Size
		found.snapshotIndex = found.lastIndex
	}
	if found.lastIndex < record.Index {
		return found, f.damaged(fmt.Errorf("the snapshot up to entry %d is missing", record.Index))
	}
	if err := found.readLog(s); err != nil {
		return found, f.damaged(fmt.Errorf("%s: %w", databaseFile, err))
	}
	if len(list) > 0 {
		if err := checkSnapshot(snapshots, list[0], record, restore); err != nil {
			return found, f.damaged(fmt.Errorf("snapshot %s: %w", list[0].ID, err))
		}
	}
	if found.self.Journal == 0 {
		found.config = raft.Configuration{} // forming never finished
	}
	return found, nil
}

// readLog checks the log against the snapshot that c describes, and brings c up to date.
func (c *contents) readLog(s *store) error {
	last, err := s.LastIndex()
	if err != nil {
		return err
	}
	snapshotIndex, configIndex := c.snapshotIndex, c.snapshotIndex
	for index := last; index > 0; index-- {
		var entry raft.Log
		switch err := s.GetLog(index, &entry); {
		case errors.Is(err, raft.ErrLogNotFound) && index <= snapshotIndex && index < last:
			index = 1 // the rest was compacted
		case err != nil:
			return fmt.Errorf("entry %d: %w", index, err)
		case entry.Term > c.term:
			return errors.New("the current term is missing")
		case entry.Type == raft.LogConfiguration && index > configIndex:
			c.config, configIndex = raft.DecodeConfiguration(entry.Data), index
		}
	}
	c.lastIndex = max(last, snapshotIndex)
	if c.lastIndex == 0 && c.self.founded() {
		return errors.New("the log is empty")
	}
	return nil
}

func checkSnapshot(snapshots raft.SnapshotStore, meta *raft.SnapshotMeta, record snapshotRecord, restore func(io.Reader) error) error {
	if !strings.HasPrefix(meta.ID, fmt.Sprintf("%d-%d-", meta.Term, meta.Index)) ||
		meta.Index == record.Index && !slices.Equal(meta.Configuration.Servers, record.Config.Servers) {
		return errors.New("its description is garbled")
	}
	_, r, err := snapshots.Open(meta.ID) // verifies the checksum
	if err != nil {
		return err
	}
	defer r.Close()
	if restore == nil {
		return nil
	}
	return restore(r)
}
