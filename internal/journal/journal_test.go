package journal

import (
	"testing"
)

func TestLonePeerFormsAndRestarts(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	p, err := c.open(t.TempDir(), "", 0)
	must(t, err)
	if p.identity().Journal != 0 {
		t.Fatal("Open formed a journal")
	}
	p.connect()
	c.write(5, 0, p)
	first := p.term.Load()
	must(t, p.Close())
	wantError(t, first.Append(nil)(), "closed")

	p, err = c.open(p.dir, "", 1) // it leads without waiting for gossip
	must(t, err)
	second := c.leader(p).term.Load()
	if got := len(p.state.all()); got != 5 {
		t.Errorf("Lead began with %d batches of 5", got)
	}
	if second.Journal != first.Journal || second.Number <= first.Number || !second.Recovered.IsZero() {
		t.Errorf("term %d of journal %x, recovered %v, follows term %d of %x", second.Number, second.Journal, second.Recovered, first.Number, first.Journal)
	}
	if p.logs.Len() > 0 {
		t.Errorf("it logged %v", p.logs.All())
	}
}
