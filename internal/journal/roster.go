package journal

import (
	"cmp"
	"slices"
	"time"

	"github.com/hashicorp/raft"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

const (
	// A peer is gone only if it has not answered for this long, whatever gossip says.
	silence       = time.Second
	changeTimeout = time.Second
)

// keepRoster has a leader make at most one change to who is in the journal.
// Every newcomer starts as a spare, which gets the log but has no vote.
func (s *steward) keepRoster(others []member) {
	j := s.j
	term := j.machine.term.Load()
	if term == nil {
		return
	}
	if term != s.term {
		s.term, s.termSince = term, time.Now()
	}
	self, config := j.identity(), j.configuration()
	others = slices.DeleteFunc(slices.Clone(others), func(m member) bool {
		return m.Journal != 0 && (m.Journal != self.Journal || m.Recovered != self.Recovered)
	})
	for _, m := range others {
		known := slices.ContainsFunc(config.Servers, func(server raft.Server) bool { return server.ID == m.ID })
		if !known && m.Peers == j.cfg.Peers && m.Peers > 1 {
			s.await("a spare joins the journal", m.ID, j.raft.AddNonvoter(m.ID, raft.ServerAddress(m.ID), 0, changeTimeout))
			return
		}
	}

	var ready, gone []raft.ServerID
	for _, server := range config.Servers {
		id, p, addr := server.ID, j.transport.progressOf(server.ID), j.transport.addrOf(server.ID)
		answers := time.Since(p.heard) < silence
		listed := slices.ContainsFunc(others, func(m member) bool { return m.ID == id })
		if answers && p.stuckAt > 0 {
			j.snapshotBeyond(p.stuckAt)
		}
		switch {
		case id == self.ID:
		case answers || time.Since(s.termSince) < silence:
			if answers && p.caughtUp && server.Suffrage != raft.Voter {
				ready = append(ready, id)
			}
		case server.Suffrage == raft.Voter:
			s.report(zapcore.WarnLevel, 0, "the journal's peer %s does not answer; start it again, or start a central with an empty folder to replace it", cmp.Or(addr, string(id)))
			if !listed || slices.ContainsFunc(others, func(m member) bool { return m.addr == addr && m.ID != id }) {
				gone = append(gone, id)
			}
		case !listed:
			s.await("a spare has left the journal", id, j.raft.RemoveServer(id, 0, changeTimeout))
			return
		}
	}

	// An even number of voters survives no more failures than one fewer would, so
	// growth waits for a pair, and a voter that is gone leaves before its heir joins.
	voters := len(votersOf(config))
	switch {
	case len(ready) == 0:
	case len(gone) > 0 && voters%2 == 1:
		s.await("a peer of the journal is being replaced", gone[0], j.raft.RemoveServer(gone[0], 0, changeTimeout))
	case voters < j.cfg.Peers && (voters%2 == 0 || len(ready) > 1):
		s.await("a spare becomes a peer of the journal", ready[0], j.raft.AddVoter(ready[0], raft.ServerAddress(ready[0]), 0, changeTimeout))
	}
}

// await logs a change once it is committed. One that fails is decided afresh by the next step.
func (s *steward) await(what string, id raft.ServerID, change raft.Future) {
	if change.Error() == nil {
		s.j.cfg.Logger.Info(what, zap.String("peer", string(id)), zap.String("addr", s.j.transport.addrOf(id)))
		s.j.nudge()
	}
}

// snapshotBeyond frees a follower whose uncommitted entries, from when it led, run
// past the latest snapshot. Raft keeps them when it installs that snapshot, finds
// that they conflict, and sends it again, until there is one that covers them all.
func (j *Journal) snapshotBeyond(index uint64) {
	for next := j.raft.LastIndex(); next <= index; next++ {
		j.raft.Apply(make([]byte, stampSize), 0)
	}
	if j.raft.Barrier(changeTimeout).Error() == nil {
		_ = j.raft.Snapshot().Error() // the next step tries again
	}
}
