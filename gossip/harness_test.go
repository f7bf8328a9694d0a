package gossip

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"
	"go.uber.org/goleak"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

const patience = 20 * time.Second

func TestMain(m *testing.M) {
	code := m.Run()
	// A ping to a member that a test has cut off outlives Close until it times out.
	err := goleak.Find()
	for deadline := time.Now().Add(patience); err != nil && time.Now().Before(deadline); {
		err = goleak.Find()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		code = 1
	}
	os.Exit(code)
}

// cable is a transport that can be cut, in both directions.
type cable struct {
	memberlist.Transport
	*cluster
	own string
}

func (c cable) blocks(addr string) bool {
	_, from := c.cut.Load(c.own)
	_, to := c.cut.Load(addr)
	return from || to
}

func (c cable) WriteTo(b []byte, addr string) (time.Time, error) {
	if c.blocks(addr) || c.noDatagrams.Load() {
		return time.Now(), nil
	}
	return c.Transport.WriteTo(b, addr)
}

func (c cable) DialTimeout(addr string, timeout time.Duration) (net.Conn, error) {
	if c.blocks(addr) {
		return nil, errors.New("the cable is cut")
	}
	return c.Transport.DialTimeout(addr, timeout)
}

// cluster starts members that share a token which no other test has.
type cluster struct {
	t           testing.TB
	cut         sync.Map // addresses that nothing reaches or leaves
	noDatagrams atomic.Bool
	lastID      atomic.Uint64
	adjust      func(*memberlist.Config)
}

func newCluster(t *testing.T) *cluster {
	t.Parallel()
	return &cluster{t: t}
}

// member is a Node and what its callbacks have been told.
type member struct {
	*Node
	t    testing.TB
	id   uint64
	logs *observer.ObservedLogs
	told signal

	mu     sync.Mutex
	listed []uint64
	values map[ref][]string
}

func (c *cluster) start(role Role, options ...func(*Config)) *member {
	c.t.Helper()
	core, logs := observer.New(zap.InfoLevel)
	m := &member{t: c.t, id: c.lastID.Add(1), logs: logs, told: make(signal, 1), values: map[ref][]string{}}
	cfg := Config{
		Self:      Member{ID: m.id, Name: "twin", Role: role, Addr: fmt.Sprintf("host-%d:7420", m.id), Slots: 4},
		Listen:    "127.0.0.1:0",
		Token:     fmt.Sprintf("%s %d %p", c.t.Name(), os.Getpid(), c),
		Logger:    zap.New(core),
		OnMembers: m.onMembers,
		OnValue:   m.onValue,
	}
	for _, option := range options {
		option(&cfg)
	}
	var err error
	m.Node, err = start(cfg, func(mc *memberlist.Config) {
		mc.Transport = cable{mc.Transport, c, mc.Transport.(*transport).advertised.String()}
		if c.adjust != nil {
			c.adjust(mc)
		}
	})
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { _ = m.Close() })
	return m
}

func (c *cluster) join(role Role, seed *member, options ...func(*Config)) *member {
	c.t.Helper()
	m := c.start(role, options...)
	if err := m.Join(seed.Addr()); err != nil {
		c.t.Fatal(err)
	}
	return m
}

// crash ends a member without a word to the others.
func (c *cluster) crash(m *member) {
	c.cut.Store(m.Addr(), true)
	_ = m.Close()
	c.cut.Delete(m.Addr())
}

// quickly makes the ticks short.
func quickly(mc *memberlist.Config) {
	mc.ProbeInterval, mc.ProbeTimeout = 100*time.Millisecond, 50*time.Millisecond
}

// never leaves no tick but the first.
func never(mc *memberlist.Config) {
	mc.GossipInterval, mc.ProbeInterval, mc.PushPullInterval = 0, 1000*time.Hour, 0
}

// crowd starts workers that join through one member.
func (c *cluster) crowd(size int, seed *member) (workers []*member) {
	for range size {
		workers = append(workers, c.join(Worker, seed))
	}
	return workers
}

// lists waits until m has been told of all those members, and maybe of others.
func (m *member) lists(members ...*member) {
	m.t.Helper()
	m.until(fmt.Sprint(len(members), " members"), func() bool {
		return !slices.ContainsFunc(members, func(other *member) bool { return !slices.Contains(m.listed, other.id) })
	})
}

func at(addr string) func(*Config) { return func(c *Config) { c.Listen = addr } }

func seeded(addr string) func(*Config) {
	return func(c *Config) { c.Seeds = func(context.Context) []string { return []string{addr} } }
}

func (m *member) onMembers(members []Member) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.listed = idsOf(members)
	m.told.raise()
}

func (m *member) onValue(from uint64, key string, value []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if from == m.id || !slices.Contains(m.listed, from) {
		m.t.Errorf("member %d got a value from %d while told of %v", m.id, from, m.listed)
	}
	m.values[ref{from, key}] = append(m.values[ref{from, key}], string(value))
	m.told.raise()
}

func idsOf(members []Member) (ids []uint64) {
	for _, m := range members {
		ids = append(ids, m.ID)
	}
	return ids
}

func (m *member) until(what string, done func() bool) {
	m.t.Helper()
	timeout := time.After(patience)
	for {
		m.mu.Lock()
		ok := done()
		m.mu.Unlock()
		if ok {
			return
		}
		select {
		case <-m.told:
		case <-timeout:
			m.t.Fatalf("member %d was never told of %s; it lists %v", m.id, what, idsOf(m.Members()))
		}
	}
}

// converge waits until each of the members, given in order of starting, has been told of exactly them.
func converge(members ...*member) {
	members[0].t.Helper()
	var want []uint64
	for _, m := range members {
		want = append(want, m.id)
	}
	for _, m := range members {
		m.until(fmt.Sprint("members ", want), func() bool { return slices.Equal(m.listed, want) })
	}
}

func (m *member) publish(key, value string) {
	m.t.Helper()
	if err := m.Publish(key, []byte(value)); err != nil {
		m.t.Fatal(err)
	}
}

// hears waits until value is the last that m was told of, and returns all that it was.
func (m *member) hears(from *member, key, value string) (history []string) {
	m.t.Helper()
	m.until(key+"="+value, func() bool {
		history = slices.Clone(m.values[ref{from.id, key}])
		return len(history) > 0 && history[len(history)-1] == value
	})
	return history
}
