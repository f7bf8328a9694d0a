package journal

import (
	"cmp"
	"fmt"
	"time"

	"github.com/hashicorp/raft"
)

// Recover makes the folder of a stopped peer, or a copy of it, a journal of that
// one peer, with the same id and all its data. It regrows as empty peers appear.
// The folders of the former peers are no longer accepted.
func Recover(dir string) error {
	f, err := lockFolder(dir, false)
	if err != nil {
		return err
	}
	defer f.unlock()
	found, err := f.check(nil)
	if err != nil {
		return err
	}
	if found.self.Journal == 0 || found.lastIndex == 0 {
		return f.refuse("belongs to a peer that never joined a journal; run harrier recover on another peer's folder")
	}
	s, err := f.openStore()
	if err != nil {
		return err
	}
	// First part from the former peers, so that a crash here cannot leave two leaders of one log.
	found.self.Recovered = max(time.Now().UnixNano(), found.self.Recovered+1)
	err = cmp.Or(s.saveIdentity(found.self), s.SetUint64(keyTerm, found.term+1))
	if err == nil {
		alone := raft.EncodeConfiguration(configurationOf(found.self.ID))
		err = s.StoreLog(&raft.Log{Index: found.lastIndex + 1, Term: found.term + 1, Type: raft.LogConfiguration, Data: alone})
	}
	if err = cmp.Or(err, s.Close()); err != nil {
		return f.cannotWrite(err)
	}
	return nil
}

// Replay gives a state all that a peer would lead with after Recover, and returns the journal's id. It changes nothing in the folder.
func Replay(dir string, state State) (journal uint64, _ error) {
	f, err := lockFolder(dir, false)
	if err != nil {
		return 0, err
	}
	defer f.unlock()
	found, err := f.check(state.Restore)
	if err != nil {
		return 0, err
	}
	s, err := openStore(f.path(databaseFile), true)
	if err != nil {
		return 0, f.damaged(err)
	}
	defer s.Close()
	for index := found.snapshotIndex + 1; index <= found.lastIndex; index++ {
		var entry raft.Log
		err := s.GetLog(index, &entry)
		if err == nil && entry.Type == raft.LogCommand && counts(&entry) {
			err = state.Apply(entry.Data[stampSize:])
		}
		if err != nil {
			return 0, f.damaged(fmt.Errorf("entry %d cannot be applied: %w", index, err))
		}
	}
	return found.self.Journal, nil
}
