package daemon

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/access"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/store/remote"
	"github.com/harrier-sched/harrier/internal/wire"
)

// guestTimeout is how long a guest may stay silent before it hangs up.
const guestTimeout = 2 * time.Second

const minStoreSize = 1 << 20

// Role is what a member asks of the scheduler or the worker in it.
type Role struct {
	Kind gossip.Role
	// Accept serves a link whose hello has been read, and must answer that.
	Accept        func(p *Peer)
	AcceptJournal func(conn net.Conn)
	OnMembers     func(members []gossip.Member)
	OnValue       func(from uint64, key string, value []byte)
	Collect       func(m Scrape)
	// Blobs is what the member serves to others. If it is nil, that is its cache.
	Blobs store.Blobs
	// AdmitTenant checks a tenant's token. If it is nil, the member takes none.
	AdmitTenant func(secret string) (*Tenant, error)
}

// Member is a node with its place in a cluster: its ports and its gossip.
// One in a local cluster never listens, and is reached by Pipe.
type Member struct {
	Node   *Node
	Gossip Gossip
	Store  *store.Store
	Cache  *store.Cache
	Stores *remote.Client // those of other daemons

	cfg        Config
	role       Role
	addr       string
	ports      []*port
	blobRoutes []*remote.Server
	blobServer *remote.BlobServer
	httpErrors httpErrors
	registry   func() *prometheus.Registry // made by the first scrape
	failed     chan error
	joined     atomic.Bool // the first Join is over
	stopped    sync.Once
}

// NewMember makes a member with a new id.
func NewMember(cfg Config, role Role) (*Member, error) {
	name, err := cfg.nameOr(role.Kind.String())
	if err != nil {
		return nil, err
	}
	if cfg.StoreSize < 0 || cfg.StoreSize > 0 && cfg.StoreSize < minStoreSize {
		return nil, job.Errorf(job.Invalid, "store-size: it must be at least %d MiB", minStoreSize>>20)
	}
	var id proto.NodeID
	for id == 0 || id.Durable() {
		id = proto.NodeID(rand.Uint64())
	}
	m := &Member{Node: NewNode(id, name, cmp.Or(cfg.Logger, zap.NewNop())), cfg: cfg, role: role, failed: make(chan error, 1)}
	m.Store, m.Stores = store.New(store.Config{Dir: cfg.StoreDir, Size: cfg.StoreSize, Owner: name}), remote.NewClient(m.Credentials())
	m.Cache = m.Store.Cache()
	if role.Blobs == nil {
		m.role.Blobs = m.Cache.Blobs()
	}
	m.blobServer = remote.NewBlobServer(m.Node.Life, m.role.Blobs)
	m.Gossip.owner, m.registry = m.Node, sync.OnceValue(m.newRegistry)
	return m, nil
}

// OpenStore opens a store whose folder was named, so that one that cannot be used stops the daemon at its start.
func (m *Member) OpenStore() error {
	if m.cfg.StoreDir == "" {
		return nil
	}
	if err := m.Store.Open(); err != nil {
		return job.Errorf(job.Invalid, "%v", err)
	}
	return nil
}

// ServeBlobs opens a route to other members. It must come before Listen.
func (m *Member) ServeBlobs(route remote.Route, to store.Peer) {
	m.blobRoutes = append(m.blobRoutes, remote.NewServer(m.Node.Life, route, to))
}

// Blobs is what the member serves, for those in its process.
func (m *Member) Blobs() store.Blobs { return m.role.Blobs }

// Addr is the address at which others reach this daemon.
func (m *Member) Addr() string { return m.addr }

// Credentials are what the daemon shows to those that it dials.
func (m *Member) Credentials() link.Credentials {
	return link.Credentials{Token: m.cfg.Token, TLS: m.cfg.TLS}
}

// Failed delivers an error after which the daemon should be shut down.
func (m *Member) Failed() <-chan error { return m.failed }

// Fail reports such an error. The first one counts.
func (m *Member) Fail(err error) {
	select {
	case m.failed <- err:
	default:
	}
}

// Listen opens the daemon's ports, and starts to gossip. It fills in who the member is, so self
// need only say what it offers. The api serves the routes that a daemon does not, and may be nil.
func (m *Member) Listen(self gossip.Member, api fasthttp.RequestHandler) error {
	want, gossipAt, err := m.cfg.listenAddrs()
	if err != nil {
		return err
	}
	listener, err := net.ListenTCP("tcp", want)
	if err != nil {
		return job.Errorf(job.Invalid, "cannot listen on %s: %v; choose another address with --listen", want, errors.Unwrap(err))
	}
	if err := m.startGossip(self, listener.Addr().(*net.TCPAddr).AddrPort(), gossipAt); err != nil {
		_ = listener.Close()
		return err
	}
	m.serveHTTP(listener, api)
	return m.listenForScrapes()
}

func (m *Member) startGossip(self gossip.Member, bound netip.AddrPort, at *net.TCPAddr) error {
	host, port, err := hostNetwork.advertised(&m.cfg, bound)
	if err != nil {
		return err
	}
	certified, err := m.certifiedHost(host)
	if err != nil {
		return err
	}
	m.addr = net.JoinHostPort(certified, port)

	self.ID, self.Name, self.Addr, self.Role = uint64(m.Node.ID), m.Node.Name, m.addr, m.role.Kind
	node, err := gossip.Start(gossip.Config{
		Self: self, Listen: at.String(), Advertise: host, Token: m.cfg.Token, Logger: m.Node.Log,
		Seeds: m.seeds, Vouch: m.vouch, OnMembers: m.role.OnMembers, OnValue: m.role.OnValue,
	})
	if err != nil {
		return job.Errorf(job.Invalid, "%v", err)
	}
	m.Gossip.started.Store(node)
	return nil
}

// vouch keeps a member in gossip for as long as there is a link to it. The link's rest ends, so it soon closes if the member is dead.
func (m *Member) vouch(id uint64) (linked bool) {
	m.Node.Step(func(proto.Time) {
		m.Node.Rouse(proto.NodeID(id))
		linked = m.Node.Linked(proto.NodeID(id))
	})
	return linked
}

// Pipe opens a link to the member from within this process, and exchanges hellos.
func (m *Member) Pipe(greeting wire.Hello) (*link.Link, *wire.Hello, error) {
	return m.PipeAs(nil, greeting)
}

// PipeAs is Pipe with the rights of a tenant's token.
func (m *Member) PipeAs(pass *access.Pass, greeting wire.Hello) (*link.Link, *wire.Hello, error) {
	near, far := link.Pipe()
	m.Node.Go(func() { m.acceptLink(far, pass) })
	l := link.New(near)
	hello, err := l.Greet(greeting)
	if err != nil {
		l.Abort(err)
		return nil, nil, err
	}
	return l, hello, nil
}

// acceptLink serves a connection that a peer has opened.
func (m *Member) acceptLink(conn net.Conn, pass *access.Pass) {
	l := link.New(conn)
	if pass != nil {
		defer context.AfterFunc(pass.Life, func() { l.Abort(net.ErrClosed) })()
	}
	m.Node.Own(l, func() {
		hello, err := l.ReadHello()
		switch {
		case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET), // as from a client that has found the leader elsewhere
			errors.Is(err, net.ErrClosed), errors.Is(err, io.ErrClosedPipe): // by this daemon, as it stops
			l.Abort(err)
		case err != nil:
			m.Node.Log.Warn("refused a link", zap.Stringer("from", conn.RemoteAddr()), zap.Error(err))
			l.Refuse(job.Errorf(job.Invalid, "%v", err))
		case pass != nil && hello.Role != wire.Client:
			l.Refuse(job.Errorf(job.Forbidden, "%s is a tenant's token, which cannot join a cluster; give a daemon the cluster's own", pass.ID))
		case hello.To != 0 && hello.To != m.Node.ID:
			l.Refuse(job.Errorf(job.NotFound, "the daemon at %s has been restarted", m.addr))
		case hello.Role == wire.Guest && m.Gossip.Started():
			l.SendHello(wire.Hello{ID: m.Node.ID, Gossip: m.Gossip.Addr()})
			_ = l.Serve(link.Watch{Timeout: guestTimeout}, func([]wire.Message) {}) // the guest hangs up
		default:
			m.role.Accept(&Peer{Link: l, Hello: hello, Pass: pass})
		}
	})
}
