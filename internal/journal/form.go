package journal

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/hashicorp/raft"
)

const idSize = 16

// identity is what a peer keeps in its folder about itself, and announces.
type identity struct {
	ID  raft.ServerID `json:"id"`
	Run uint64        `json:"run,omitzero"` // counts starts, to tell the newer of two announcements

	// Peers share a log only if both of these match. Journal is zero on an empty peer.
	Journal   uint64 `json:"journal,omitzero"`
	Recovered int64  `json:"recovered,omitzero"` // Unix nanoseconds

	Round  uint64   `json:"round,omitzero"` // counts the proposals that this peer has withdrawn
	Pledge proposal `json:"pledge,omitzero"`
}

// proposal is one peer's offer to found a journal.
type proposal struct {
	Founder raft.ServerID `json:"founder"`
	Round   uint64        `json:"round,omitzero"`
}

func (p identity) pledged() bool   { return p.Pledge != proposal{} }
func (p identity) proposing() bool { return p.Pledge.Founder == p.ID }
func (p identity) founded() bool   { return p.proposing() && p.Journal != 0 }

// member is a peer as gossip shows it.
type member struct {
	identity
	Peers int `json:"peers"`
	addr  string
}

// negotiate takes an empty peer's next step towards a journal of size peers. It
// returns the founders once this peer is to form it. others are sorted by id.
//
// A founder needs a pledge from every other founder. A pledge is on disk before it
// is announced, and holds until the founder is seen to have withdrawn. So however
// stale the views, no peer helps to found two journals, and a second would take
// twice size peers in two groups that know nothing of each other.
func negotiate(self *identity, size int, others []member) (founders []raft.ServerID) {
	if self.Journal != 0 || slices.ContainsFunc(others, func(m member) bool { return m.Journal != 0 }) {
		return nil
	}
	alike := slices.DeleteFunc(slices.Clone(others), func(m member) bool { return m.Peers != size })
	if 2*(len(alike)+1) <= len(others)+1 {
		return nil // most disagree about the size
	}
	if slices.ContainsFunc(alike, func(m member) bool { return m.ID == self.Pledge.Founder && m.Round > self.Pledge.Round }) {
		self.Pledge = proposal{}
	}
	if i := slices.IndexFunc(alike, member.proposing); i >= 0 {
		if self.proposing() && alike[i].ID < self.ID {
			self.Round++
			self.Pledge = proposal{}
		}
		self.Pledge = cmp.Or(self.Pledge, alike[i].Pledge)
	}
	free := slices.DeleteFunc(slices.Clone(alike), member.pledged)
	if !self.pledged() && len(free)+1 >= size && (len(free) == 0 || self.ID < free[0].ID) {
		self.Pledge = proposal{self.ID, self.Round}
	}
	if !self.proposing() {
		return nil
	}
	founders = []raft.ServerID{self.ID}
	for _, m := range alike {
		if m.Pledge == self.Pledge {
			founders = append(founders, m.ID)
		}
	}
	if len(founders) < size {
		return nil
	}
	return founders[:size]
}

func (j *Journal) form(others []member) {
	var formed bool
	j.changeIdentity(func(self *identity) {
		founders := negotiate(self, j.cfg.Peers, others)
		if founders == nil {
			return
		}
		// Nothing is sent or led until the identity is saved, so Open may undo this.
		if err := j.raft.BootstrapCluster(configurationOf(founders...)).Error(); err != nil {
			j.fail(j.folder.cannotWrite(err))
			return
		}
		self.Journal, formed = max(rand.Uint64(), 1), true
	})
	if formed {
		j.campaign()
	}
}

func (j *Journal) identity() identity {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.self
}

// changeIdentity lets nobody see a change before it is on disk.
func (j *Journal) changeIdentity(change func(*identity)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	next := j.self
	change(&next)
	if next != j.self && j.write(func() error { return j.store.saveIdentity(next) }) == nil {
		j.self = next
		j.nudge()
	}
}

func configurationOf(voters ...raft.ServerID) (c raft.Configuration) {
	for _, id := range voters {
		c.Servers = append(c.Servers, raft.Server{Suffrage: raft.Voter, ID: id, Address: raft.ServerAddress(id)})
	}
	return c
}

func votersOf(c raft.Configuration) (ids []raft.ServerID) {
	for _, s := range c.Servers {
		if s.Suffrage == raft.Voter {
			ids = append(ids, s.ID)
		}
	}
	return ids
}
