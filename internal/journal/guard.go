package journal

import (
	"context"
	"errors"
	"fmt"

	"github.com/hashicorp/raft"
)

// write runs one write to the folder, and stops the peer if it fails.
func (j *Journal) write(do func() error) error {
	if err := context.Cause(j.ctx); err != nil {
		return err
	}
	err := do()
	if err != nil {
		j.fail(j.folder.cannotWrite(err))
	}
	return err
}

// guardedStore turns the store's errors into a failure of the peer. Where Raft
// would panic it is told that all is well, which is safe because a failed peer
// sends, stores and applies nothing.
type guardedStore struct {
	*store
	j *Journal
}

func (g *guardedStore) StoreLog(entry *raft.Log) error { return g.StoreLogs([]*raft.Log{entry}) }

func (g *guardedStore) StoreLogs(entries []*raft.Log) error {
	return g.j.write(func() error { return g.store.StoreLogs(entries) })
}

func (g *guardedStore) DeleteRange(first, last uint64) error {
	return g.j.write(func() error { return g.store.DeleteRange(first, last) })
}

func (g *guardedStore) Set(key, value []byte) error {
	return g.j.write(func() error { return g.store.Set(key, value) })
}

func (g *guardedStore) SetUint64(key []byte, n uint64) error {
	_ = g.j.write(func() error { return g.store.SetUint64(key, n) })
	return nil
}

func (g *guardedStore) GetLog(index uint64, entry *raft.Log) error {
	err := g.store.GetLog(index, entry)
	if err == nil || errors.Is(err, raft.ErrLogNotFound) {
		return err
	}
	g.j.fail(g.j.folder.damaged(fmt.Errorf("entry %d: %w", index, err)))
	*entry = raft.Log{Index: index, Type: raft.LogNoop}
	return nil
}

// guardedSnapshots does the same for snapshots, and notes each one in the database.
type guardedSnapshots struct {
	raft.SnapshotStore
	j *Journal
}

func (g *guardedSnapshots) Create(version raft.SnapshotVersion, index, term uint64, config raft.Configuration, configIndex uint64, t raft.Transport) (raft.SnapshotSink, error) {
	sink := &guardedSink{j: g.j, record: snapshotRecord{index, config}}
	return sink, g.j.write(func() (err error) {
		sink.SnapshotSink, err = g.SnapshotStore.Create(version, index, term, config, configIndex, t)
		return err
	})
}

type guardedSink struct {
	raft.SnapshotSink
	j      *Journal
	record snapshotRecord
	size   int64
}

func (s *guardedSink) Write(p []byte) (n int, err error) {
	err = s.j.write(func() (err error) {
		n, err = s.SnapshotSink.Write(p)
		return err
	})
	s.size += int64(n)
	return n, err
}

func (s *guardedSink) Close() error {
	defer func() { _ = s.Cancel() }() // does nothing once the snapshot is closed
	return s.j.write(func() error {
		if err := s.SnapshotSink.Close(); err != nil {
			return err
		}
		s.j.machine.snapshotSize.Store(s.size)
		return s.j.store.setJSON(keySnapshot, s.record)
	})
}
