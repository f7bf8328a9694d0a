package journal

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const testTimeout = 20 * time.Second

// list is a State that keeps each batch up to its first space, so that padding is not kept.
type list struct {
	mu       sync.Mutex
	items    items
	restores int
}

type items []string

func (l *list) Apply(batch []byte) error {
	if string(batch) == "poison" {
		return errors.New("unreadable batch")
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	item, _, _ := strings.Cut(string(batch), " ")
	l.items = append(l.items, strings.Clone(item))
	return nil
}

func (l *list) Snapshot() io.WriterTo { return l.all() }

func (l *list) Restore(r io.Reader) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = nil
	l.restores++
	return gob.NewDecoder(r).Decode(&l.items)
}

func (l *list) all() items {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.items)
}

func (i items) WriteTo(w io.Writer) (int64, error) { return 0, gob.NewEncoder(w).Encode(i) }

// cluster stands in for gossip and the network.
type cluster struct {
	t             testing.TB
	snapshotBytes int64
	acknowledged  items

	mu     sync.Mutex
	hosts  map[string]*peer
	gossip map[string][]byte
	addrs  int
}

type peer struct {
	*Journal
	c       *cluster
	dir     string
	addr    string
	state   *list
	logs    *observer.ObservedLogs
	term    atomic.Pointer[Term]
	failure chan error
	inbound atomic.Pointer[bottleneck] // if what is sent to this peer is slow
}

func newCluster(t testing.TB) *cluster {
	return &cluster{t: t, hosts: map[string]*peer{}, gossip: map[string][]byte{}}
}

// open opens a peer that has not yet joined gossip. An empty addr picks a new one.
func (c *cluster) open(dir, addr string, peers int) (*peer, error) {
	if addr == "" {
		c.addrs++
		addr = fmt.Sprint("host", c.addrs)
	}
	core, logs := observer.New(zap.InfoLevel)
	p := &peer{c: c, dir: dir, addr: addr, state: &list{}, logs: logs, failure: make(chan error, 1)}
	name := fmt.Sprintf("%s %p", addr, p)
	var err error
	p.Journal, err = Open(Config{
		Dir: dir, Peers: peers, Addr: addr, State: p.state, Logger: zap.New(core), snapshotBytes: c.snapshotBytes,
		Dial:      p.dial,
		Announce:  func(value []byte) { c.change(func() { c.gossip[name] = value }) },
		Lead:      func(t *Term) { p.term.Store(t); <-t.Done() },
		OnFailure: func(err error) { p.failure <- err },
	})
	if err == nil {
		c.t.Cleanup(func() { p.stop(errClosed); p.Close() })
	}
	return p, err
}

func (c *cluster) startAt(dir, addr string, peers int) *peer {
	c.t.Helper()
	p, err := c.open(dir, addr, peers)
	must(c.t, err)
	p.connect()
	return p
}

func (c *cluster) start(dir string, peers int) *peer { return c.startAt(dir, "", peers) }

func (c *cluster) startEmpty(n, peers int) (all []*peer) {
	for range n {
		all = append(all, c.start(c.t.TempDir(), peers))
	}
	return all
}

// change runs do, and then tells every connected peer what gossip holds.
func (c *cluster) change(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
	for _, p := range c.hosts {
		var others []Peer
		for name, value := range c.gossip {
			if addr, _, _ := strings.Cut(name, " "); addr != p.addr {
				others = append(others, Peer{addr, value})
			}
		}
		p.SetPeers(others)
	}
}

func (p *peer) connect()    { p.c.change(func() { p.c.hosts[p.addr] = p }) }
func (p *peer) disconnect() { p.c.change(func() { delete(p.c.hosts, p.addr) }) }

// kill stops a peer without a word. Gossip goes on listing it until forget.
func (p *peer) kill() *peer {
	p.disconnect()
	p.stop(errClosed)
	must(p.c.t, p.Close())
	return p
}

func (p *peer) forget() {
	p.c.change(func() {
		maps.DeleteFunc(p.c.gossip, func(name string, _ []byte) bool { return name == fmt.Sprintf("%s %p", p.addr, p) })
	})
}

// reach returns the peer at addr, if both it and p are connected.
func (p *peer) reach(addr string) *peer {
	p.c.mu.Lock()
	defer p.c.mu.Unlock()
	if p.c.hosts[p.addr] != p {
		return nil
	}
	return p.c.hosts[addr]
}

func (p *peer) dial(_ context.Context, addr string) (net.Conn, error) {
	target := p.reach(addr)
	if target == nil {
		return nil, errors.New("unreachable")
	}
	near, far := net.Pipe()
	go target.Serve(far)
	return wire{newSlowConn(near, &target.inbound), func() bool { return p.reach(addr) == target }}, nil
}

type wire struct {
	net.Conn
	whole func() bool
}

func (w wire) Write(b []byte) (int, error) {
	if !w.whole() {
		return 0, errors.New("cut")
	}
	return w.Conn.Write(b)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testTimeout); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func (p *peer) leads() bool {
	t := p.term.Load()
	return t != nil && t.ctx.Err() == nil
}

func (c *cluster) leader(among ...*peer) *peer {
	c.t.Helper()
	var i int
	eventually(c.t, "a leader", func() bool { i = slices.IndexFunc(among, (*peer).leads); return i >= 0 })
	return among[i]
}

// write commits n batches, each padded by so many bytes.
func (c *cluster) write(n, padding int, among ...*peer) {
	c.t.Helper()
	for range n {
		item := fmt.Sprint("item", len(c.acknowledged))
		// A busy machine may cause an election, and then a batch may be applied twice.
		eventually(c.t, "a commit", func() bool {
			return c.leader(among...).term.Load().Append([]byte(item+" "+strings.Repeat("x", padding)))() == nil
		})
		c.acknowledged = append(c.acknowledged, item)
	}
}

// agree waits until each peer has just what was acknowledged.
func (c *cluster) agree(peers ...*peer) {
	c.t.Helper()
	for _, p := range peers {
		eventually(c.t, p.addr+" to have every batch", func() bool { return slices.Equal(slices.Compact(p.state.all()), c.acknowledged) })
	}
}

// vote waits until each of these peers knows that they are the voters.
func (c *cluster) vote(peers ...*peer) {
	c.t.Helper()
	var want []raft.ServerID
	for _, p := range peers {
		want = append(want, p.identity().ID)
	}
	slices.Sort(want)
	for _, p := range peers {
		eventually(c.t, p.addr+" to know the voters", func() bool {
			return slices.Equal(slices.Sorted(slices.Values(votersOf(p.configuration()))), want)
		})
	}
}

func (p *peer) fails(parts ...string) {
	p.c.t.Helper()
	eventually(p.c.t, p.addr+" to fail", func() bool { return len(p.failure) > 0 })
	wantError(p.c.t, <-p.failure, parts...)
}

func (p *peer) says(text string) {
	p.c.t.Helper()
	eventually(p.c.t, p.addr+" to log "+text, func() bool { return p.logs.FilterMessageSnippet(text).Len() > 0 })
}

func without(peers []*peer, p *peer) []*peer {
	return slices.DeleteFunc(slices.Clone(peers), func(q *peer) bool { return q == p })
}
