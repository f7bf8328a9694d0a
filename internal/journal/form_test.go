package journal

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hashicorp/raft"
)

// Each peer sees a random part of each other's history. Nobody may found twice,
// and once gossip settles there must be a journal.
func TestNegotiationUnderStaleGossip(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3000) {
		r := rand.New(rand.NewPCG(seed, 0))
		size := 3 + 2*r.IntN(2)
		n := size + r.IntN(size)
		history := make([][]identity, n)
		for i := range history {
			history[i] = []identity{{ID: raft.ServerID(fmt.Sprint(i))}}
		}
		journals := 0
		step := func(i int, settled bool) {
			var view []member
			for k, h := range history {
				if k != i && settled {
					view = append(view, member{identity: h[len(h)-1], Peers: size})
				} else if k != i && r.IntN(3) > 0 {
					view = append(view, member{identity: h[r.IntN(len(h))], Peers: size})
				}
			}
			was := history[i][len(history[i])-1]
			self := was
			if founders := negotiate(&self, size, view); founders != nil {
				journals++
				self.Journal = uint64(journals)
				if len(founders) != size {
					t.Fatalf("seed %d: %v founded a journal of %d", seed, founders, size)
				}
			}
			if self != was {
				history[i] = append(history[i], self)
			}
		}
		for range r.IntN(200) {
			step(r.IntN(n), false)
		}
		for i := range 6 * n {
			step(i%n, true)
		}
		if journals != 1 {
			t.Fatalf("seed %d: %d peers formed %d journals of %d: %v", seed, n, journals, size, history)
		}
	}
}

func TestEmptyPeersDeferToAJournal(t *testing.T) {
	self := identity{ID: "a", Pledge: proposal{Founder: "a"}}
	others := []member{
		{identity: identity{ID: "b", Pledge: self.Pledge}, Peers: 3},
		{identity: identity{ID: "c", Pledge: self.Pledge}, Peers: 3},
		{identity: identity{ID: "d", Journal: 7}, Peers: 3},
	}
	if got := negotiate(&self, 3, others); got != nil {
		t.Errorf("%v founded a second journal", got)
	}
	if negotiate(&self, 3, others[:2]) == nil {
		t.Error("three by themselves founded none")
	}
}

func TestFiveAtOnceFormOneJournalOfThree(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	all := c.startEmpty(5, 3)
	c.write(3, 0, all...)
	c.agree(all...)
	if voters := votersOf(c.leader(all...).configuration()); len(voters) != 3 {
		t.Errorf("the voters are %v", voters)
	}
}

func TestPledgeSurvivesARestart(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	p, err := c.open(t.TempDir(), "", 3)
	must(t, err)
	p.SetPeers([]Peer{{"founder", []byte(`{"id":"AAAAAAAAAAAAAAAA","peers":3,"pledge":{"founder":"AAAAAAAAAAAAAAAA"}}`)}})
	eventually(t, "a pledge", func() bool { return p.identity().pledged() })
	if got := c.start(p.kill().dir, 3).identity().Pledge; got != p.identity().Pledge {
		t.Errorf("the pledge became %v", got)
	}
}

func TestContradictions(t *testing.T) {
	t.Parallel()
	t.Run("a second lone peer", func(t *testing.T) {
		c := newCluster(t)
		first := c.leader(c.startEmpty(1, 1)...)
		c.start(t.TempDir(), 1).fails("already has a journal at "+first.addr, "--central-peers 3")
		c.write(1, 0, first)
	})
	t.Run("too few peers", func(t *testing.T) {
		c := newCluster(t)
		c.leader(c.startEmpty(3, 3)...)
		c.start(t.TempDir(), 1).fails("journal of 3 peers", "start with --central-peers 3")
	})
	t.Run("empty peers that differ", func(t *testing.T) {
		c := newCluster(t)
		for _, p := range []*peer{c.start(t.TempDir(), 3), c.start(t.TempDir(), 1)} {
			p.says("give all the same number")
			if p.identity().Journal != 0 {
				t.Error("a journal formed")
			}
		}
	})
	t.Run("two journals", func(t *testing.T) {
		c := newCluster(t)
		a := c.leader(c.startEmpty(1, 1)...).kill()
		a.forget()
		b := c.leader(c.startEmpty(1, 1)...)
		for _, p := range []*peer{c.start(a.dir, 1), b} {
			p.says("two journals")
			c.write(1, 0, p)
		}
	})
	t.Run("an even number", func(t *testing.T) {
		_, err := newCluster(t).open(t.TempDir(), "", 2)
		wantError(t, err, "1, 3 or 5")
	})
}

func TestStrangersAreNotAdmitted(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	p := c.leader(c.startEmpty(1, 1)...)
	to, journal := [idSize]byte([]byte(p.identity().ID)), p.identity().Journal
	callers := []hello{{Journal: journal}, {to, journal + 1, 0}, {to, journal, 1}, {to, journal, 0}}
	if i := slices.IndexFunc(callers, p.admit); i != len(callers)-1 {
		t.Errorf("caller %d was the first admitted", i)
	}
}

func TestAnnouncementIsSmall(t *testing.T) {
	const most = 1<<63 - 1
	var size int
	id := raft.ServerID(fmt.Sprintf("%0*d", idSize, 0))
	j := &Journal{self: identity{id, most, most, most, most, proposal{id, most}}}
	j.cfg.Announce = func(value []byte) { size = len(value) }
	(&steward{j: j}).announce()
	if cmp.Or(size, 300) >= 300 {
		t.Errorf("an announcement has %d bytes", size)
	}
}
