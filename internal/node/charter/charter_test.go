package charter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// network is replicas that hear each other's digests at once, and answer unless they are cut off.
type network struct {
	mu       sync.Mutex
	replicas map[string]*Replica
	digests  map[string]uint64
	cut      map[string]bool
}

func newNetwork() *network {
	return &network{replicas: map[string]*Replica{}, digests: map[string]uint64{}, cut: map[string]bool{}}
}

func (n *network) setCut(addr string, cut bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.cut[addr] = cut
}

func (n *network) start(t *testing.T, addr, dir string) *Replica {
	t.Helper()
	p := NewReplica(Config{
		Writer: proto.NodeID(addr[0]), Dir: dir, Log: zap.NewNop(),
		Peers: func() (peers []Peer) {
			n.mu.Lock()
			defer n.mu.Unlock()
			for other := range n.replicas {
				if other != addr {
					peers = append(peers, Peer{other, n.digests[other]})
				}
			}
			return peers
		},
		Ask: func(_ context.Context, to string, r wire.Reconcile) (wire.Reconciled, error) {
			n.mu.Lock()
			other, cut := n.replicas[to], n.cut[to] || n.cut[addr]
			n.mu.Unlock()
			if cut {
				return wire.Reconciled{}, job.Unavailable
			}
			reply, refusal := other.OnReconcile(&r)
			if refusal != nil {
				return wire.Reconciled{}, refusal
			}
			return *reply, nil
		},
		Announce: func(digest uint64) {
			n.mu.Lock()
			defer n.mu.Unlock()
			n.digests[addr] = digest
			for _, other := range n.replicas {
				other.Stir()
			}
		},
	})
	n.mu.Lock()
	n.replicas[addr], n.digests[addr] = p, 0
	n.mu.Unlock()
	if err := p.Open(); err != nil {
		t.Fatal(err)
	}
	if p.Current() != nil {
		t.Fatal("it has a record before it has caught up")
	}
	p.CatchUp(t.Context())
	go p.Tend(t.Context())
	return p
}

func amend(p *Replica, key, value string) (Reach, error) {
	return p.Amend(context.Background(), func(*Record) (map[string]string, error) { return map[string]string{key: value}, nil })
}

func mustAmend(t *testing.T, p *Replica, key, value string) Reach {
	t.Helper()
	reach, err := amend(p, key, value)
	if err != nil {
		t.Fatal(err)
	}
	return reach
}

func TestAmendmentReachesAllAndOutlastsThem(t *testing.T) {
	n, dir := newNetwork(), t.TempDir()
	a, b := n.start(t, "a", ""), n.start(t, "b", "")
	if reach := mustAmend(t, a, "k", "1"); reach.Saved || reach.Missed != nil || b.Current().Get("k") != "1" {
		t.Errorf("with no data folder: %+v, and the other has %q", reach, b.Current().Get("k"))
	}
	n.start(t, "c", dir)
	n.setCut("b", true)
	if reach := mustAmend(t, a, "l", "2"); !reach.Saved || !slices.Equal(reach.Missed, []string{"b"}) {
		t.Errorf("with one folder, and one cut off: %+v", reach)
	}
	if again := newNetwork().start(t, "c", dir).Current(); again.Get("k") != "1" || again.Get("l") != "2" {
		t.Errorf("after a restart: %v", again.Under(""))
	}
}

func TestReplicasAgreeAfterPartitions(t *testing.T) {
	for seed := range uint64(50) {
		synctest.Test(t, func(t *testing.T) {
			rng, n, addrs := rand.New(rand.NewPCG(seed, 0)), newNetwork(), []string{"a", "b", "c", "d"}
			var all []*Replica
			for _, addr := range addrs {
				all = append(all, n.start(t, addr, ""))
			}
			last := map[string]string{}
			for step := range 60 {
				n.setCut(addrs[rng.IntN(len(addrs))], rng.IntN(2) == 0)
				key := fmt.Sprint(rng.IntN(5))
				last[key] = []string{"", fmt.Sprint(step)}[min(1, rng.IntN(4))]
				mustAmend(t, all[rng.IntN(len(all))], key, last[key])
				time.Sleep(time.Duration(1+rng.IntN(200)) * time.Millisecond)
			}
			for _, addr := range addrs {
				n.setCut(addr, false)
			}
			time.Sleep(3 * catchUpPauses.Longest)
			for i, p := range all {
				for key, want := range last {
					if got := p.Current().Get(key); got != want {
						t.Errorf("seed %d: %s has %q under %s, and the last value was %q", seed, addrs[i], got, key, want)
					}
				}
			}
		})
	}
}

func TestAmendmentReplacesOneFromAClockThatIsAhead(t *testing.T) {
	p := newNetwork().start(t, "a", "")
	ahead := []wire.Amendment{{Key: "k", Value: "old", At: time.Now().Add(time.Hour).UnixNano(), Writer: 'z'}}
	p.merge(ahead)
	mustAmend(t, p, "k", "new")
	p.merge(ahead)
	if got := p.Current().Get("k"); got != "new" {
		t.Errorf("it has %q", got)
	}
}

func TestRefusedAmendmentChangesNothing(t *testing.T) {
	dir := t.TempDir()
	p := newNetwork().start(t, "a", dir)
	full := map[string]string{}
	for i := range maxKeys {
		full[fmt.Sprint(i)] = "v"
	}
	if _, err := p.Amend(t.Context(), func(*Record) (map[string]string, error) { return full, nil }); err != nil {
		t.Fatal(err)
	}
	mustAmend(t, p, "0", "")
	before := p.Current()
	for _, c := range []struct {
		key, value string
		want       job.Code
	}{{"more", "v", job.TooLarge}, {"0", "\xff", job.Invalid}, {"0", strings.Repeat("v", maxValueBytes+1), job.Invalid}} {
		if _, err := amend(p, c.key, c.value); !errors.Is(err, c.want) {
			t.Errorf("%s=%.10q: %v", c.key, c.value, err)
		}
	}
	if err := os.RemoveAll(dir); err != nil {
		t.Fatal(err)
	}
	if _, err := amend(p, "0", "v"); err == nil || p.Current() != before {
		t.Errorf("with no folder to write to: %v; changed: %v", err, p.Current() != before)
	}
}

func TestCharterOfFormat1(t *testing.T) {
	record, err := Load("testdata/format-1")
	if err != nil {
		t.Fatal(err)
	}
	at := time.Unix(1_800_000_000, 1)
	want := []Entry{{"setting/cutoff", "30s", at}, {"setting/tenant-cap/équipe", "0.5", at}}
	if got := record.Under("setting/"); !reflect.DeepEqual(got, want) || len(record.byKey) != 3 {
		t.Errorf("it has %v of %d keys", got, len(record.byKey))
	}
}

func TestDamagedFileIsRefused(t *testing.T) {
	whole, err := os.ReadFile(filepath.Join("testdata/format-1", fileName))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		data []byte
		want string
	}{
		{nil, "is damaged"},
		{whole[:len(whole)/2], "is damaged"},
		{bytes.Replace(whole, []byte("0.5"), []byte("0.9"), 1), "do not add up"},
		{[]byte(`{"version": 2, "amendments": 7}`), "upgrade harrier"},
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, fileName), c.data, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(dir); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q: %v", c.data, err)
		}
	}
}
