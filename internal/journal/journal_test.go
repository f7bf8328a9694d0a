package journal

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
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

func TestBatchesCommitInOrder(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	p := c.leader(c.startEmpty(1, 1)...)
	want := append(items{"", "large"}, make(items, 2000)...)
	waits := []func() error{p.term.Load().Append(nil), p.term.Load().Append(append([]byte("large "), make([]byte, 40<<20)...))}
	var batch []byte // reused, as Append copies it
	for i := 2; i < len(want); i++ {
		want[i] = fmt.Sprint(i)
		batch = append(batch[:0], want[i]...)
		waits = append(waits, p.term.Load().Append(batch))
	}
	for i, wait := range waits {
		must(t, wait())
		if len(p.state.all()) <= i {
			t.Fatalf("batch %d was acknowledged before it was applied", i)
		}
	}
	if !slices.Equal(p.state.all(), want) {
		t.Error("the batches were applied out of order")
	}
}

func TestBatchOfAnEarlierTermIsSkipped(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	p := c.leader(c.startEmpty(1, 1)...)
	stale := binary.BigEndian.AppendUint64(nil, p.term.Load().Number-1)
	must(t, p.raft.Apply(append(stale, "stale"...), 0).Error())
	c.write(1, 0, p)
	c.agree(p)
}

func TestFailedApplyStopsThePeer(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	p := c.leader(c.startEmpty(1, 1)...)
	term := p.term.Load()
	poison, later := term.Append([]byte("poison")), term.Append([]byte("later"))
	wantError(t, poison(), "unreadable batch")
	wantError(t, later(), "unreadable batch")
	<-term.Done()
	p.fails(p.dir, "damaged")
	must(t, p.Close())
	if got := p.state.all(); len(got) > 0 {
		t.Errorf("it went on to apply %v", got)
	}
}

func folderSize(t *testing.T, dir string) (size int64) {
	must(t, filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += info.Size()
		}
		return err
	}))
	return size
}

func TestSnapshotsBoundTheLog(t *testing.T) {
	t.Parallel()
	const batches, padding = 400, 32 << 10
	for name, padding := range map[string]int{"by count": 0, "by bytes": padding} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.snapshotBytes = int64(20 * max(padding, minEntryBytes))
			p := c.start(t.TempDir(), 1)
			c.write(batches, padding, p)
			eventually(t, "compaction", func() bool { first, _ := p.store.FirstIndex(); return first > batches-40 })
			if size := folderSize(t, p.kill().dir); size > 9<<20 {
				t.Errorf("the folder has grown to %d bytes", size)
			}
			p = c.start(p.dir, 1)
			c.write(1, 0, p)
			c.agree(p)
		})
	}
}

func TestBackupIsRecoveredAndRegrows(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.snapshotBytes = 8 * minEntryBytes
	old := c.startEmpty(3, 3)
	c.write(20, 0, old...)
	c.agree(old...)
	before := c.leader(old...).term.Load()
	wantError(t, Recover(old[0].dir), "in use")
	for _, p := range old {
		p.kill().forget()
	}
	backup := filepath.Join(t.TempDir(), "backup")
	must(t, os.CopyFS(backup, os.DirFS(old[1].dir)))
	_, err := c.open(backup, "", 1)
	wantError(t, err, backup, "3 peers", "recover")

	must(t, Recover(backup))
	p := c.start(backup, 3)
	c.write(1, 0, p)
	c.agree(p)
	after := p.term.Load()
	if after.Journal != before.Journal || after.Recovered.IsZero() {
		t.Fatalf("journal %x became %x, recovered %v", before.Journal, after.Journal, after.Recovered)
	}

	// Two former peers are a majority of the old three, and must not carry on by themselves.
	for _, former := range []*peer{old[0], old[2]} {
		former = c.start(former.dir, 3)
		former.fails(former.dir, "before the journal was recovered", "empty folder")
		former.kill().forget()
	}
	fresh := c.startEmpty(2, 3)
	c.vote(append(fresh, p)...)
	p.kill()
	c.write(1, 0, fresh...)
	c.agree(fresh...)
	if got := c.leader(fresh...).term.Load().Recovered; !got.Equal(after.Recovered) {
		t.Errorf("the next leader has the recovery at %v, want %v", got, after.Recovered)
	}
}

func BenchmarkAppend(b *testing.B) {
	for _, peers := range []int{1, 3} {
		for _, inFlight := range []int{1, 64} {
			b.Run(fmt.Sprintf("peers=%d/inflight=%d", peers, inFlight), func(b *testing.B) {
				c := newCluster(b)
				term := c.leader(c.startEmpty(peers, peers)...).term.Load()
				batch := append([]byte("a "), make([]byte, 4094)...)
				b.SetBytes(int64(len(batch)))
				var waits []func() error
				for b.Loop() {
					if waits = append(waits, term.Append(batch)); len(waits) == inFlight {
						must(b, waits[0]())
						waits = waits[1:]
					}
				}
			})
		}
	}
}

// BenchmarkFailover is the time from the death of the leader of three to the next commit.
func BenchmarkFailover(b *testing.B) {
	c := newCluster(b)
	all := c.startEmpty(3, 3)
	for b.Loop() {
		b.StopTimer()
		c.write(1, 0, all...)
		c.agree(all...)
		dead := c.leader(all...)
		b.StartTimer()
		all = without(all, dead.kill())
		c.write(1, 0, all...)
		all = append(all, c.start(dead.dir, 3))
	}
}

// BenchmarkRestart is the time that a lone peer takes to close, open and lead again.
func BenchmarkRestart(b *testing.B) {
	c := newCluster(b)
	p := c.start(b.TempDir(), 1)
	c.write(100, 4096, p)
	for b.Loop() {
		p = c.leader(c.start(p.kill().dir, 1))
	}
}
