package journal

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/hashicorp/raft"
	"go.uber.org/zap"
)

const (
	// A snapshot is due when the log has grown by this much, or by the size of the
	// last snapshot if that is more, so that a large state is not written too often.
	defaultSnapshotBytes = 32 << 20
	// Small entries count as this much, which makes a snapshot due after 16,384 of them.
	minEntryBytes = 2 << 10
)

// machine feeds committed entries to the State, and decides when to take a snapshot.
type machine struct {
	j            *Journal
	term         atomic.Pointer[Term] // while this peer leads
	snapshotSize atomic.Int64
	due          chan uint64 // asks for a snapshot that leaves so many entries in the log

	sizes []int64 // of the entries since a snapshot was last due
	total int64
}

// counts reports whether an entry's stamp is its term. It differs if its batch was still queued when
// leadership was lost and won again. Batches before it may have been dropped.
func counts(entry *raft.Log) bool { return binary.BigEndian.Uint64(entry.Data) == entry.Term }

// Apply returns the entry's term.
func (m *machine) Apply(entry *raft.Log) any {
	if m.j.ctx.Err() != nil {
		return entry.Term
	}
	if counts(entry) {
		if err := m.j.cfg.State.Apply(entry.Data[stampSize:]); err != nil {
			m.j.fail(m.j.folder.damaged(fmt.Errorf("entry %d cannot be applied: %w", entry.Index, err)))
			return entry.Term
		}
		if t := m.term.Load(); t != nil && t.Number == entry.Term {
			t.acknowledgeOldest()
		}
	}
	m.count(max(int64(len(entry.Data)), minEntryBytes))
	return entry.Term
}

func (m *machine) count(size int64) {
	m.sizes = append(m.sizes, size)
	m.total += size
	if m.total < max(m.j.cfg.snapshotBytes, m.snapshotSize.Load()) {
		return
	}
	// A short tail spares a follower that is only just behind from fetching the snapshot.
	keep, room := uint64(1), m.j.cfg.snapshotBytes/4
	for _, size := range slices.Backward(m.sizes) {
		if room -= size; room < 0 {
			break
		}
		keep++
	}
	select {
	case m.due <- keep:
	default:
	}
	m.sizes, m.total = m.sizes[:0], 0
}

func (m *machine) takeSnapshots() {
	for {
		select {
		case <-m.j.ctx.Done():
			return
		case keep := <-m.due:
			m.j.tune(func(c *raft.ReloadableConfig) { c.TrailingLogs = keep })
			if err := m.j.raft.Snapshot().Error(); err != nil && m.j.ctx.Err() == nil {
				m.j.cfg.Logger.Warn("the journal put off a snapshot", zap.Error(err))
			}
		}
	}
}

// StoreConfiguration exists so that Raft counts a change of peers as applied.
// It takes no snapshot until then.
func (m *machine) StoreConfiguration(uint64, raft.Configuration) {}

func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	if err := context.Cause(m.j.ctx); err != nil {
		return nil, err // entries have been skipped
	}
	return snapshot{m.j.cfg.State.Snapshot()}, nil
}

func (m *machine) Restore(r io.ReadCloser) error {
	if err := context.Cause(m.j.ctx); err != nil {
		return err
	}
	m.sizes, m.total = m.sizes[:0], 0
	err := m.j.cfg.State.Restore(r)
	if err != nil {
		m.j.fail(m.j.folder.damaged(fmt.Errorf("the leader's snapshot cannot be restored: %w", err)))
	}
	return err
}

type snapshot struct{ state io.WriterTo }

func (s snapshot) Persist(sink raft.SnapshotSink) error {
	_, err := s.state.WriteTo(sink)
	return err
}

func (snapshot) Release() {}
