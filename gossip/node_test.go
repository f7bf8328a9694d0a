package gossip

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"
	"go.uber.org/goleak"
	"go.uber.org/zap"
)

// noRepair leaves only what a test is about to spread the news.
func noRepair(mc *memberlist.Config) { mc.PushPullInterval = 0 }

func TestDiscoveryThroughOneSeed(t *testing.T) {
	c := newCluster(t)
	seed := c.start(Scheduler, func(c *Config) { c.Self.Central = true })
	all := []*member{seed}
	for range 7 {
		all = append(all, c.start(Worker, seeded(seed.Addr())))
	}
	converge(all...)
	want := Member{ID: seed.id, Name: "twin", Role: Scheduler, Addr: "host-1:7420", Slots: 4, Central: true}
	if got := all[7].Members()[0]; got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestEverySchedulerLearnsOfAJoinerWithoutGossip(t *testing.T) {
	c := newCluster(t)
	c.adjust = never
	first := c.start(Scheduler)
	second := c.join(Scheduler, first)
	converge(first, second)
	converge(first, second, c.join(Worker, first))
}

func TestValuesArriveInOrder(t *testing.T) {
	c := newCluster(t)
	c.adjust = noRepair
	all := []*member{c.start(Scheduler)}
	for range 3 {
		all = append(all, c.join(Worker, all[0]))
	}
	converge(all...)
	for i := range 200 {
		all[0].publish("count", fmt.Sprintf("%03d", i))
		if i%50 == 0 {
			all[1].hears(all[0], "count", fmt.Sprintf("%03d", i))
		}
	}
	for _, m := range all[1:] {
		history := m.hears(all[0], "count", "199")
		if !slices.IsSorted(history) || len(slices.Compact(slices.Clone(history))) != len(history) {
			t.Errorf("member %d heard %v", m.id, history)
		}
	}
	if got := all[0].Value(all[0].id, "count"); string(got) != "199" {
		t.Errorf("the writer's own value is %q", got)
	}
}

func TestLateJoinerHasEverythingWhenJoinReturns(t *testing.T) {
	c := newCluster(t)
	seed := c.start(Scheduler)
	seed.publish("settings", "eagle")
	worker := c.join(Worker, seed)
	worker.publish("long", "3")
	seed.hears(worker, "long", "3")

	late := c.join(Worker, seed)
	got := fmt.Sprintf("%v %s %s", idsOf(late.Members()), late.Value(seed.id, "settings"), late.Value(worker.id, "long"))
	if want := "[1 2 3] eagle 3"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	late.hears(seed, "settings", "eagle")
}

func TestWrongTokenIsRefused(t *testing.T) {
	c := newCluster(t)
	seed := c.start(Scheduler)
	stranger := c.start(Worker, func(c *Config) { c.Token = "another" })
	if err := stranger.Join(seed.Addr()); !errors.Is(err, ErrToken) || !strings.Contains(err.Error(), seed.Addr()) {
		t.Errorf("got %v", err)
	}
	if len(seed.Members()) != 1 || len(stranger.Members()) != 1 {
		t.Errorf("they met: %v, %v", seed.Members(), stranger.Members())
	}
}

func TestJoinNeedsOneGoodAddress(t *testing.T) {
	c := newCluster(t)
	seed, m, unreachable := c.start(Scheduler), c.start(Worker), c.start(Worker)
	c.cut.Store(unreachable.Addr(), true)
	err := m.Join(m.Addr(), unreachable.Addr(), "no-port")
	if err == nil || !strings.Contains(err.Error(), unreachable.Addr()) || !strings.Contains(err.Error(), "host:port") {
		t.Errorf("got %v", err)
	}
	_, port, _ := net.SplitHostPort(seed.Addr())
	if err := m.Join(unreachable.Addr(), silentPeer(t).Addr().String(), "127.0.0.1:"+port); err != nil {
		t.Error(err)
	}
	converge(seed, m)
}

func silentPeer(t *testing.T) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func TestLeaveIsSeenWithoutFailureDetection(t *testing.T) {
	c := newCluster(t)
	c.adjust = never
	seed := c.start(Scheduler)
	stays, leaves := c.join(Worker, seed), c.join(Worker, seed)
	leaves.publish("k", "v")
	converge(seed, stays, leaves)
	stays.hears(leaves, "k", "v")
	if err := errors.Join(leaves.Close(), leaves.Close()); err != nil {
		t.Fatal(err)
	}
	converge(seed, stays)
	if v := stays.Value(leaves.id, "k"); v != nil {
		t.Errorf("the value %q outlived its writer", v)
	}
	if !errors.Is(leaves.Publish("k", nil), ErrClosed) || !errors.Is(leaves.Join(seed.Addr()), ErrClosed) {
		t.Error("a closed node still works")
	}
	for _, m := range []*member{seed, stays, leaves} {
		if m.logs.Len() > 0 {
			t.Errorf("member %d logged %v", m.id, m.logs.All())
		}
	}
}

func TestRestartReplacesTheCrashedRun(t *testing.T) {
	c := newCluster(t)
	c.adjust = never
	seed := c.start(Scheduler)
	old := c.join(Worker, seed)
	converge(seed, old)
	c.crash(old)
	converge(seed, c.join(Worker, seed, at(old.Addr())))
}

func TestCrashedSeedIsFoundBeforeItIsDeclaredDead(t *testing.T) {
	c := newCluster(t)
	c.adjust = quickly
	seed := c.start(Scheduler)
	worker := c.join(Worker, seed, func(c *Config) { c.Vouch = func(uint64) bool { return true } })
	converge(seed, worker)
	c.crash(seed)
	converge(worker, c.start(Scheduler, at(seed.Addr())))
}

func TestSeedThatLeftIsRejoined(t *testing.T) {
	c := newCluster(t)
	seed := c.start(Scheduler)
	worker := c.join(Worker, seed, seeded(seed.Addr()))
	converge(seed, worker)
	_ = seed.Close()
	converge(worker)
	converge(worker, c.start(Scheduler, at(seed.Addr())))
}

func TestPartitionHealsWithoutSeeds(t *testing.T) {
	c := newCluster(t)
	c.adjust = func(mc *memberlist.Config) {
		mc.ProbeInterval, mc.ProbeTimeout, mc.SuspicionMult = 100*time.Millisecond, 50*time.Millisecond, 2
		mc.GossipToTheDeadTime, mc.PushPullInterval = 0, 0
	}
	seed := c.start(Scheduler)
	worker := c.join(Worker, seed)
	converge(seed, worker)
	c.cut.Store(worker.Addr(), true)
	converge(seed)
	converge(worker)
	seed.publish("k", "left side")
	worker.publish("k", "right side")
	c.cut.Clear()
	converge(seed, worker)
	worker.hears(seed, "k", "left side")
	seed.hears(worker, "k", "right side")
}

func TestGarbageIsIgnored(t *testing.T) {
	c := newCluster(t)
	seed := c.start(Scheduler)
	random := rand.NewChaCha8([32]byte{1})
	for i := range 200 {
		network := "udp"
		if i%10 == 0 {
			network = "tcp"
		}
		junk := make([]byte, 1+i*7)
		_, _ = random.Read(junk)
		junk[0] = byte(i % 13) // the kinds of message that memberlist knows
		conn, err := net.Dial(network, seed.Addr())
		if err != nil {
			t.Fatal(err)
		}
		_, _ = conn.Write(junk)
		_ = conn.Close()
	}
	worker := c.join(Worker, seed)
	converge(seed, worker)
	worker.publish("k", "v")
	seed.hears(worker, "k", "v")
	if n := seed.logs.FilterLevelExact(zap.WarnLevel).Len(); n == 0 || n > logBurst {
		t.Errorf("%d warnings, want 1 to %d", n, logBurst)
	}
}

func TestIPv6Loopback(t *testing.T) {
	c := newCluster(t)
	l, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("no IPv6 loopback: ", err)
	}
	_ = l.Close()
	seed := c.start(Scheduler, at("[::1]:0"))
	worker := c.join(Worker, seed, at("[::1]:0"))
	converge(seed, worker)
	worker.publish("k", "v")
	seed.hears(worker, "k", "v")
}

func TestANameIsNotAdvertisedAsLoopbackFromBeyondIt(t *testing.T) {
	bound := netip.MustParseAddr("10.0.0.6")
	if got, err := advertisedIP("localhost", bound); got != bound {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAdvertiseTakesAName(t *testing.T) {
	m := newCluster(t).start(Worker, func(c *Config) { c.Advertise = "localhost" })
	if !strings.HasPrefix(m.Addr(), "127.0.0.1:") {
		t.Errorf("got %s", m.Addr())
	}
}

func TestBadConfig(t *testing.T) {
	taken := silentPeer(t).Addr().String()
	for want, spoil := range map[string]func(*Config){
		taken:             at(taken),
		"--gossip-listen": at(""),
		"--advertise":     func(c *Config) { c.Advertise = "0.0.0.0" },
		"token is empty":  func(c *Config) { c.Token = "" },
		"ID is 0":         func(c *Config) { c.Self.ID = 0 },
		"not a role":      func(c *Config) { c.Self.Role = 0 },
		"shorter name":    func(c *Config) { c.Self.Name = strings.Repeat("n", 600) },
	} {
		cfg := Config{Self: Member{ID: 1, Role: Worker}, Listen: "127.0.0.1:0", Token: "t"}
		spoil(&cfg)
		if _, err := Start(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func TestCloseEndsWhatIsWaiting(t *testing.T) {
	before := goleak.IgnoreCurrent()
	silent := silentPeer(t)
	asked := make(signal, 1)
	m := (&cluster{t: t}).start(Worker, func(c *Config) {
		c.Seeds = func(ctx context.Context) []string {
			asked.raise()
			<-ctx.Done()
			return nil
		}
	})
	<-asked
	inbound, err := net.Dial("tcp", m.Addr())
	if err != nil {
		t.Fatal(err)
	}
	defer inbound.Close()
	joined := make(chan error)
	go func() { joined <- m.Join(silent.Addr().String()) }()
	outbound, err := silent.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer outbound.Close()

	_ = m.Close()
	if err := <-joined; err == nil {
		t.Error("joined a peer that said nothing")
	}
	goleak.VerifyNone(t, before)
}
