package node

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/wire"
)

// linkPatience is how long a daemon that has joined waits for its first links.
const linkPatience = 2 * time.Second

// role is what a daemon asks of the scheduler or the worker in it.
type role interface {
	// accept serves a link whose hello has been read, and must answer that.
	accept(p *peer)
	acceptJournal(conn net.Conn)
	onMembers(members []gossip.Member)
	onValue(from uint64, key string, value []byte)
	collect(m scrape)
}

// daemon is a node's place in a cluster: its port and its gossip. A local node has neither.
type daemon struct {
	driver
	cfg     Config
	role    role
	addr    string
	port    *port
	gossip  atomic.Pointer[gossip.Node]
	ready   atomic.Bool
	failed  chan error
	monitor monitor

	life       context.Context // ends when the node stops
	end        context.CancelFunc
	background sync.WaitGroup
	stopped    sync.Once
}

func (d *daemon) init(m machine, r role, cfg Config, kind string) error {
	name, err := cfg.nameOr(kind)
	if err != nil {
		return err
	}
	d.driver.init(m, name, cfg.Logger)
	d.cfg, d.role, d.failed = cfg, r, make(chan error, 1)
	d.life, d.end = context.WithCancel(context.Background())
	return nil
}

// Addr is the address at which others reach this daemon.
func (d *daemon) Addr() string { return d.addr }

// Failed delivers an error after which the daemon should be shut down.
func (d *daemon) Failed() <-chan error { return d.failed }

func (d *daemon) fail(err error) {
	select {
	case d.failed <- err:
	default:
	}
}

// listen opens the daemon's ports.
func (d *daemon) listen(self gossip.Member, api fasthttp.RequestHandler) error {
	if d.cfg.Token == "" {
		return job.Errorf(job.Invalid, "token: there is none; every member of a cluster needs the same one")
	}
	for _, seed := range d.cfg.Join {
		if _, _, err := net.SplitHostPort(seed); err != nil {
			return job.Errorf(job.Invalid, "join: %q is not a member's address; write HOST:PORT, such as 127.0.0.1:7420", seed)
		}
	}
	want, err := d.resolve("listen", cmp.Or(d.cfg.Listen, d.cfg.defaultListen()))
	if err != nil {
		return err
	}
	gossipAt := &net.TCPAddr{IP: want.IP, Zone: want.Zone}
	if d.cfg.GossipListen != "" {
		if gossipAt, err = d.resolve("gossip-listen", d.cfg.GossipListen); err != nil {
			return err
		}
	} else if want.Port != 0 {
		gossipAt.Port = want.Port + 1
	}
	listener, err := net.ListenTCP("tcp", want)
	if err != nil {
		return job.Errorf(job.Invalid, "cannot listen on %s: %v; choose another address with --listen", want, errors.Unwrap(err))
	}
	host, port, err := hostNetwork.advertised(&d.cfg, listener.Addr().(*net.TCPAddr).AddrPort())
	if err != nil {
		_ = listener.Close()
		return err
	}
	certified, err := d.certifiedHost(host)
	if err != nil {
		_ = listener.Close()
		return err
	}
	d.addr = net.JoinHostPort(certified, port)

	self.ID, self.Name, self.Addr = uint64(d.id), d.name, d.addr
	node, err := gossip.Start(gossip.Config{
		Self: self, Listen: gossipAt.String(), Advertise: host, Token: d.cfg.Token, Logger: d.log,
		Seeds:     func(ctx context.Context) []string { return d.askSeeds(ctx).gossip },
		OnMembers: d.role.onMembers, OnValue: d.role.onValue,
	})
	if err != nil {
		_ = listener.Close()
		return job.Errorf(job.Invalid, "%v", err)
	}
	d.gossip.Store(node)
	d.serveHTTP(listener, api)
	return d.listenForScrapes()
}

func (d *daemon) resolve(flag, addr string) (*net.TCPAddr, error) {
	resolved, err := net.ResolveTCPAddr("tcp", addr)
	switch {
	case err != nil:
		return nil, job.Errorf(job.Invalid, "%s: %v; write HOST:PORT, such as 127.0.0.1:7420", flag, err)
	case !resolved.IP.IsLoopback() && d.cfg.TLS == nil && !d.cfg.Insecure:
		return nil, job.Errorf(job.Invalid, "%s: %s can be reached from other hosts, and the token would cross the network "+
			"in the clear; make certificates with `harrier init --dir D` and pass --tls-dir D, "+
			"or pass --insecure on a network that you trust", flag, addr)
	}
	return resolved, nil
}

// acceptLink serves a connection that a peer has opened.
func (d *daemon) acceptLink(conn net.Conn) {
	l := link.New(conn)
	d.own(l, func() {
		hello, err := l.ReadHello()
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET): // as does a client that has found the leader elsewhere
			l.Abort(err)
		case err != nil:
			d.log.Warn("refused a link", zap.Stringer("from", conn.RemoteAddr()), zap.Error(err))
			l.Refuse(job.Errorf(job.Invalid, "%v", err))
		case hello.To != 0 && hello.To != d.id:
			l.Refuse(job.Errorf(job.NotFound, "the daemon at %s has been restarted", d.addr))
		case hello.Role == wire.Guest && d.gossip.Load() != nil:
			l.SendHello(wire.Hello{ID: d.id, Gossip: d.gossip.Load().Addr()})
			_ = l.Serve(link.Watch{Patience: linkPatience}, func([]wire.Message) {}) // the guest hangs up
		default:
			d.role.accept(&peer{Link: l, hello: hello})
		}
	})
}

// publish gossips a value. The owner of the durable jobs has keys of its own in its daemon's gossip.
func (d *daemon) publish(key string, m wire.Message) {
	if d.id.Durable() {
		key += durableSuffix
	}
	if d.gossip.Load() != nil {
		value, _ := m.MarshalMsg(nil) // plain fields cannot fail
		d.publishBytes(key, value)
	}
}

func (d *daemon) publishBytes(key string, value []byte) {
	node := d.gossip.Load()
	if node == nil {
		return
	}
	if err := node.Publish(key, value); err != nil && d.life.Err() == nil {
		d.log.Warn("cannot gossip a value", zap.String("key", key), zap.Error(err))
	}
}

// The keys of gossiped values.
const (
	settingsKey  = "settings"
	flagKey      = "flag"
	profileKey   = "profile"
	usageKey     = "usage"
	occupancyKey = "occupancy"
	journalKey   = "journal"

	durableSuffix = "-durable"
)

// decoded reads a gossiped value, and reports whether it could.
func (d *daemon) decoded(key string, value []byte, into wire.Message) bool {
	_, err := into.UnmarshalMsg(value)
	if err != nil {
		d.log.Warn("cannot read a gossiped value", zap.String("key", key), zap.Error(err))
	}
	return err == nil
}

// await waits for a condition of the node, and reports whether it came before the context ended.
func (d *daemon) await(ctx context.Context, condition func() bool) bool {
	select {
	case <-d.when(condition):
		return true
	case <-ctx.Done():
		return false
	}
}

// awaitLinks gives the links to the members with a role a moment to open, so that a job submitted
// right after the start finds its workers.
func (d *daemon) awaitLinks(ctx context.Context, members []gossip.Member, with gossip.Role, settled func(proto.NodeID) bool) {
	ctx, cancel := context.WithTimeout(ctx, linkPatience)
	defer cancel()
	for _, m := range members {
		if id := proto.NodeID(m.ID); m.Role == with {
			d.await(ctx, func() bool { return settled(id) })
		}
	}
}

// awaitDelivery lets what has been sent to other daemons arrive, before stop cuts it off.
func (d *daemon) awaitDelivery(ctx context.Context) {
	var peers []*peer
	d.step(func(proto.Time) {
		for _, p := range d.peers.All() {
			peers = append(peers, p)
		}
	})
	var waiting sync.WaitGroup
	for _, p := range peers {
		waiting.Go(func() { p.AwaitDelivery(ctx) })
	}
	waiting.Wait()
}

// stop closes the ports and the links.
func (d *daemon) stop() {
	d.stopped.Do(func() {
		d.ready.Store(false)
		d.end()
		for _, p := range []*port{d.port, d.monitor.port} {
			if p != nil {
				p.close()
			}
		}
		d.closeLinks()
		if node := d.gossip.Load(); node != nil {
			_ = node.Close() // the others will notice by themselves
		}
		d.background.Wait()
	})
}
