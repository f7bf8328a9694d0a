package session

import (
	"slices"
	"testing"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

func TestGateHoldsAMessageUntilTheEntriesBeforeItAreCommitted(t *testing.T) {
	var g Gate[string]
	g.Hold("first")
	g.Record(ledger.Entry{Job: 1})
	batches := slices.Collect(g.Begin().Batches(7))
	if len(batches) != 1 || batches[0].At != 7 || len(batches[0].Entries) != 1 {
		t.Errorf("the commit is %+v", batches)
	}
	g.Record(ledger.Entry{Job: 2})
	g.Hold("second")
	if g.Due() {
		t.Error("a second commit is due during the first")
	}
	if released := g.Committed(); !slices.Equal(released, []string{"first"}) || !g.Due() {
		t.Errorf("the first commit let out %q", released)
	}
	g.Begin()
	if released := g.Committed(); !slices.Equal(released, []string{"second"}) || g.Due() {
		t.Errorf("the second commit let out %q", released)
	}
}

func TestGateConfirmsLeadershipOnceAfterALinkOpens(t *testing.T) {
	var g Gate[string]
	g.LinkOpened()
	for _, want := range []int{1, 0} {
		g.Hold("stop")
		if batches := slices.Collect(g.Begin().Batches(0)); len(batches) != want {
			t.Errorf("with no entries there are %d batches, not %d", len(batches), want)
		}
		g.Committed()
	}
}

func TestLargeCommitComesInSeveralBatches(t *testing.T) {
	var g Gate[string]
	large := ledger.Entry{Data: make([]byte, proto.MessageBytes)}
	g.LinkOpened()
	g.Record(large, large, large)
	if batches := slices.Collect(g.Begin().Batches(0)); len(batches) != 3 {
		t.Errorf("got %d batches", len(batches))
	}
}
