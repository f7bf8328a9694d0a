package journal

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
)

var (
	keyIdentity = []byte("Identity")
	keySnapshot = []byte("Snapshot")
	keyTerm     = []byte("CurrentTerm") // Raft's own

	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// store adds checksums to bolt, which has none for data.
type store struct{ *raftboltdb.BoltStore }

func openStore(path string, readOnly bool) (*store, error) {
	db, err := raftboltdb.New(raftboltdb.Options{
		Path:                    path,
		MsgpackUseNewTimeFormat: true,
		// The list of free pages is rebuilt on opening, not written with each commit.
		BoltOptions: &bbolt.Options{ReadOnly: readOnly, Timeout: 1, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType},
	})
	if err != nil {
		return nil, err
	}
	return &store{db}, nil
}

func checksum(head, body []byte) []byte {
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.Checksum(head, castagnoli), castagnoli, body))
}

func entryChecksum(e *raft.Log) []byte {
	head := binary.BigEndian.AppendUint64(make([]byte, 0, 17), e.Index)
	head = binary.BigEndian.AppendUint64(head, e.Term)
	return checksum(append(head, byte(e.Type)), e.Data)
}

func (s *store) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

func (s *store) StoreLogs(entries []*raft.Log) error {
	sealed := make([]*raft.Log, len(entries))
	for i, e := range entries {
		sealed[i] = &raft.Log{Index: e.Index, Term: e.Term, Type: e.Type, Data: e.Data, Extensions: entryChecksum(e)}
	}
	return s.BoltStore.StoreLogs(sealed)
}

func (s *store) GetLog(index uint64, entry *raft.Log) error {
	if err := s.BoltStore.GetLog(index, entry); err != nil {
		return err
	}
	if entry.Index != index || !slices.Equal(entry.Extensions, entryChecksum(entry)) {
		return errors.New("wrong checksum")
	}
	entry.Extensions = nil
	return nil
}

func (s *store) Set(key, value []byte) error {
	return s.BoltStore.Set(key, append(checksum(key, value), value...))
}

// Get returns nil for a key that was never set.
func (s *store) Get(key []byte) ([]byte, error) {
	sealed, err := s.BoltStore.Get(key)
	switch {
	case errors.Is(err, raftboltdb.ErrKeyNotFound):
		return nil, nil
	case err != nil:
		return nil, err
	case len(sealed) < crc32.Size || !slices.Equal(sealed[:crc32.Size], checksum(key, sealed[crc32.Size:])):
		return nil, fmt.Errorf("%q has a wrong checksum", key)
	}
	return sealed[crc32.Size:], nil
}

func (s *store) SetUint64(key []byte, n uint64) error {
	return s.Set(key, binary.BigEndian.AppendUint64(nil, n))
}

func (s *store) GetUint64(key []byte) (uint64, error) {
	value, err := s.Get(key)
	if value == nil {
		return 0, err
	}
	return binary.BigEndian.Uint64(value), nil
}

func (s *store) setJSON(key []byte, v any) error {
	value, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return s.Set(key, value)
}

func (s *store) getJSON(key []byte, v any) error {
	value, err := s.Get(key)
	if value == nil {
		return cmp.Or(err, fmt.Errorf("%q is missing", key))
	}
	return json.Unmarshal(value, v)
}

func (s *store) saveIdentity(self identity) error { return s.setJSON(keyIdentity, self) }

// reset forgets the log and the term.
func (s *store) reset() error {
	return cmp.Or(s.DeleteRange(0, 1<<63), s.SetUint64(keyTerm, 0))
}

// snapshotRecord is the database's note of the latest snapshot. By it a missing
// snapshot is noticed, and damage to the part that has no checksum.
type snapshotRecord struct {
	Index  uint64
	Config raft.Configuration
}
