package journal

import (
	"slices"
	"testing"

	"github.com/hashicorp/raft"
)

func threePeers(t *testing.T) (*cluster, []*peer) {
	t.Parallel()
	c := newCluster(t)
	c.snapshotBytes = 8 * minEntryBytes
	all := c.startEmpty(3, 3)
	c.write(20, 0, all...)
	c.agree(all...)
	return c, all
}

func TestLeaderIsKilled(t *testing.T) {
	c, all := threePeers(t)
	dead := c.leader(all...).kill()
	rest := without(all, dead)
	c.write(40, 0, rest...)
	leader := c.leader(rest...)
	if got, want := leader.term.Load(), dead.term.Load(); got.Journal != want.Journal || got.Number <= want.Number {
		t.Errorf("term %d of %x follows term %d of %x", got.Number, got.Journal, want.Number, want.Journal)
	}
	leader.says("does not answer")
	c.write(5, 0, rest...)

	back, err := c.open(dead.dir, "", 3) // at another address, while gossip still lists the old one
	must(t, err)
	own := back.state.restores
	back.connect()
	c.agree(back)
	if back.kill().state.restores == own {
		t.Error("a peer that lagged got no snapshot")
	}
	if n := leader.logs.Len(); n > 2 {
		t.Errorf("a dead peer caused %d lines: %v", n, leader.logs.All())
	}
	c.agree(c.start(back.dir, 3))
}

func TestCloseHandsOver(t *testing.T) {
	c, all := threePeers(t)
	leader := c.leader(all...)
	rest := without(all, leader)
	for _, p := range rest { // so that no election can begin by itself
		p.tune(func(r *raft.ReloadableConfig) { r.HeartbeatTimeout, r.ElectionTimeout = 2*testTimeout, 2*testTimeout })
	}
	leader.cfg.handOverTimeout = testTimeout // so that a slow disk does not make it give up
	leader.tune(func(r *raft.ReloadableConfig) { r.ElectionTimeout = testTimeout })
	term := leader.CurrentTerm()
	must(t, leader.Close())
	eventually(t, "an election", func() bool { return max(rest[0].CurrentTerm(), rest[1].CurrentTerm()) > term })
	for _, p := range rest {
		p.campaign() // which restores the timeouts
	}
	c.write(1, 0, rest...)
	c.agree(rest...)
}

func TestCutOffLeaderEndsItsTerm(t *testing.T) {
	c, all := threePeers(t)
	cut := c.leader(all...)
	term := cut.term.Load()
	cut.disconnect()
	wantError(t, term.Append([]byte("lost"))(), "no longer leads")
	<-term.Done()
	c.write(1, 0, without(all, cut)...)
	cut.connect()
	wantError(t, term.Append([]byte("later"))(), "no longer leads")
	c.write(1, 0, all...)
	c.agree(all...)
}

func TestAllReturnAtEachOthersAddresses(t *testing.T) {
	c, all := threePeers(t)
	for _, p := range all {
		p.kill().forget()
	}
	var moved []*peer
	for i, p := range all {
		moved = append(moved, c.startAt(p.dir, all[(i+1)%3].addr, 3))
	}
	c.write(1, 0, moved...)
	c.agree(moved...)
}

func TestSpareReplacesAPeerThatIsGone(t *testing.T) {
	c, all := threePeers(t)
	spare := c.start(t.TempDir(), 3)
	c.agree(spare)
	gone := c.leader(all...).kill()
	rest := without(all, gone)
	c.leader(rest...).says("does not answer")
	if slices.Contains(votersOf(c.leader(rest...).configuration()), spare.identity().ID) {
		t.Fatal("the spare got a vote while gossip listed every voter")
	}
	gone.forget()
	all = append(without(all, gone), spare)
	c.vote(all...)

	// The removed peer returns as a spare, and is taken back in when it is needed.
	back := c.start(gone.dir, 3)
	c.write(1, 0, all...)
	c.agree(back)
	c.vote(all...)
	all[0].kill().forget()
	all[0] = back
	c.vote(all...)
	c.write(1, 0, all...)
	c.agree(all...)
}

func TestEmptyPeerAtTheSameAddressReplaces(t *testing.T) {
	c, all := threePeers(t)
	all[0] = c.startAt(t.TempDir(), all[0].kill().addr, 3)
	c.vote(all...)
	all[1].kill()
	c.write(1, 0, all...)
	c.agree(all[0], all[2])
}

func TestGrowsFromOneToThreeToFive(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	all := c.startEmpty(1, 1)
	for _, size := range []int{3, 5} {
		c.write(3, 0, all...)
		all = append(all, c.startEmpty(2, size)...)
		for i, p := range all[:size-2] {
			all[i] = c.startAt(p.kill().dir, p.addr, size)
			p.forget()
		}
		c.vote(all...)
		c.agree(all...)
	}
}

func TestDeposedLeaderWithALongerLogCatchesUp(t *testing.T) {
	c, all := threePeers(t)
	cut := c.leader(all...)
	cut.disconnect()
	for range 100 {
		cut.term.Load().Append([]byte("lost"))
	}
	<-cut.term.Load().Done()
	rest := without(all, cut)
	c.write(30, 0, rest...) // enough for snapshots, which all end within the lost batches
	cut.connect()
	c.agree(all...)
	c.write(1, 0, all...)
	c.agree(all...)
}
