package gossip

import (
	"bytes"
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/memberlist"
	"go.uber.org/zap"
)

const (
	streamTimeout = 5 * time.Second
	pingTimeout   = 300 * time.Millisecond
	// handOffDepth lets the answers of thousands of workers wait for a scheduler that is busy.
	handOffDepth = 1 << 15
	// farewellPings is how many schedulers are handed memberlist's notice that one leaves.
	farewellPings = 4
)

var (
	// ErrToken is wrapped by the error of a Join to a cluster that has another token.
	ErrToken = errors.New("gossip: the token was refused")
	// ErrClosed is returned by Join and Publish after Close.
	ErrClosed = errors.New("gossip: the node is closed")
)

// Config configures a Node. Self, Listen and Token are required.
type Config struct {
	Self Member
	// Listen is the host:port to bind. Port 0 picks one that is free for both TCP and UDP.
	Listen string
	// Advertise is the name or IP at which others reach this member. The default
	// is the bound IP, or one of the machine's if it listens on all of them. That also
	// stands in for a name that means loopback here, unless Listen is on loopback.
	Advertise string
	// Token is the cluster's secret.
	Token string
	// Seeds returns gossip addresses to join. It is called in the background: at
	// the start, every second while this member is alone or knows no scheduler,
	// and rarely otherwise. It may block until ctx ends, which takes 5 s at most.
	Seeds func(ctx context.Context) []string
	// Logger may be nil.
	Logger *zap.Logger

	// Vouch, if set, is asked each second about a member that has left the roll call unanswered for
	// long enough to be dropped, and keeps it listed by returning true. It is for a caller that has
	// better evidence, such as an open connection. A scheduler is not asked about other schedulers.
	Vouch func(id uint64) bool

	// OnMembers gets what [Node.Members] returns, at the start and after it changes.
	//
	// Both callbacks run on one goroutine, possibly before Start returns, and may
	// keep their arguments. While one runs, changes gather and only the latest
	// state is reported. They may call any method but Close, which waits for them.
	OnMembers func(members []Member)
	// OnValue gets a newer version of another member's value, after an OnMembers
	// that lists the member. One that drops out and returns has its values reported anew.
	OnValue func(from uint64, key string, value []byte)
}

// Node is this process's membership of a cluster. It is safe for concurrent use.
type Node struct {
	cfg       Config
	log       *zap.Logger
	list      *memberlist.Memberlist
	view      *view
	exchanges chan struct{} // holds a token for each exchange of state that we began
	hasRoll   signal
	seeking   atomic.Bool   // Seeds is being asked
	created   chan struct{} // closed once list is set

	ctx        context.Context // ends when Close begins
	cancel     context.CancelFunc
	spawning   sync.Mutex // orders spawn and cancel
	goroutines sync.WaitGroup
	closeOnce  sync.Once
}

// Start listens for gossip as a cluster of one. Join or Config.Seeds makes it
// part of a larger one.
func Start(cfg Config) (*Node, error) { return start(cfg, func(*memberlist.Config) {}) }

// start lets tests adjust memberlist's timing and its network.
func start(cfg Config, adjust func(*memberlist.Config)) (*Node, error) {
	if cfg.Token == "" {
		return nil, errors.New("gossip: the token is empty; give the cluster's token")
	}
	key, err := hkdf.Key(sha256.New, []byte(cfg.Token), nil, "harrier gossip v1", 32)
	if err != nil {
		return nil, fmt.Errorf("gossip: deriving the key: %w", err)
	}
	if err := cfg.Self.check(); err != nil {
		return nil, err
	}
	sockets, err := listen(cfg.Listen, cfg.Advertise)
	if err != nil {
		return nil, err
	}
	n := &Node{
		cfg:       cfg,
		log:       limited(cfg.Logger),
		view:      newView(card{cfg.Self, time.Now().UnixMicro(), sockets.advertised}),
		hasRoll:   make(signal, 1),
		created:   make(chan struct{}),
		exchanges: make(chan struct{}, maxExchanges),
	}
	n.ctx, n.cancel = context.WithCancel(context.Background())

	hooks := delegate{n}
	mc := memberlist.DefaultLANConfig()
	mc.Name = nodeName(cfg.Self.ID)
	mc.Transport = sockets
	mc.SecretKey = key
	mc.GossipVerifyIncoming, mc.GossipVerifyOutgoing = true, true
	mc.Delegate, mc.Events, mc.Alive, mc.Logger = hooks, hooks, hooks, log.New(hooks, "", 0)
	mc.TCPTimeout, mc.ProbeTimeout = streamTimeout, pingTimeout
	mc.EnableCompression = false // it costs more than it saves on messages this small
	mc.RetransmitMult = 6        // at 4, news too often misses one member of a small cluster
	mc.PushPullInterval = 15 * time.Second
	mc.HandoffQueueDepth = handOffDepth
	adjust(mc)
	tick := mc.ProbeInterval
	if cfg.Self.Role == Worker { // it has no pool to keep
		mc.ProbeInterval, mc.GossipInterval, mc.PushPullInterval = 0, 0, 0
	}
	if n.list, err = memberlist.Create(mc); err != nil {
		n.cancel()
		_ = sockets.Shutdown()
		return nil, fmt.Errorf("gossip: %w", err)
	}
	close(n.created)
	n.spawn(n.report)
	n.spawn(n.deliver)
	n.spawn(func() { n.keepTime(tick) })
	return n, nil
}

// Addr returns the address by which others join this member.
func (n *Node) Addr() string { return n.view.self.gossip.String() }

// Members returns the members that this one lists, sorted by ID and including itself. A scheduler
// lists them all. A worker lists the schedulers, and up to 16 other workers.
func (n *Node) Members() []Member { return n.view.members() }

// Close leaves the cluster, which takes one round trip, or 300 ms if a peer is
// silent, and frees the port. No callback runs after it returns, and calling it
// again does nothing. If memberlist is just then pinging a silent member, that
// one goroutine cannot be interrupted, and ends by itself within seconds.
func (n *Node) Close() (err error) {
	n.closeOnce.Do(func() {
		n.stopSpawning()
		n.leave()
		err = n.list.Shutdown()
		n.goroutines.Wait()
	})
	return err
}

// leave tells every listed member directly, since memberlist shows no difference
// between a leave and a crash. memberlist's own notice would wait for its next
// tick, so it is only queued, and carried out by a few pings.
func (n *Node) leave() {
	others := n.view.others(Scheduler)
	for _, to := range slices.Concat(others, n.view.others(Worker)) {
		n.send(to, goodbye(n.cfg.Self.ID))
	}
	if n.cfg.Self.Role == Worker {
		return
	}
	_ = n.list.Leave(time.Nanosecond)
	var pings sync.WaitGroup
	for _, to := range others[:min(farewellPings, len(others))] {
		pings.Go(func() { _, _ = n.list.Ping(nodeName(to.id), net.UDPAddrFromAddrPort(to.addr)) })
	}
	pings.Wait()
}

// report runs the callbacks. A list costs time in proportion to its length, so while members
// come in a flood, it rests for long enough that their lists take only a tenth of a core.
func (n *Node) report() {
	for n.await(n.view.hasNews) {
		began := time.Now()
		members, values := n.view.takeNews()
		if members != nil && n.cfg.OnMembers != nil {
			n.cfg.OnMembers(members)
		}
		for _, r := range values {
			if n.cfg.OnValue != nil && n.ctx.Err() == nil {
				n.cfg.OnValue(r.from, r.key, bytes.Clone(r.data))
			}
		}
		if len(members) > 2*maxPeers {
			sleep(n.ctx, min(9*time.Since(began), time.Duration(len(members))*time.Millisecond))
		}
	}
}

func (n *Node) send(to contact, msg []byte) {
	if err := n.list.SendToAddress(memberlist.Address{Addr: to.addr.String(), Name: nodeName(to.id)}, msg); err != nil {
		n.log.Debug("cannot send gossip", zap.Stringer("to", to.addr), zap.Error(err))
	}
}

// spawn runs f on a goroutine that Close waits for, unless Close has begun.
func (n *Node) spawn(f func()) {
	n.spawning.Lock()
	defer n.spawning.Unlock()
	if n.ctx.Err() == nil {
		n.goroutines.Go(f)
	}
}

func (n *Node) stopSpawning() {
	n.spawning.Lock()
	defer n.spawning.Unlock()
	n.cancel()
}

// await waits for s, and reports whether the node is still open.
func (n *Node) await(s signal) bool {
	select {
	case <-s:
	case <-n.ctx.Done():
	}
	return n.ctx.Err() == nil
}

// sleep waits for d, and reports whether ctx is still going.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

func shuffled[T any](s []T) []T {
	rand.Shuffle(len(s), func(i, j int) { s[i], s[j] = s[j], s[i] })
	return s
}
