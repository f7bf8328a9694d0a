package client

import (
	"context"
	"crypto/tls"
	"net"
	"os"
	"sync"
	"time"

	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/nest"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/store/remote"
	"github.com/harrier-sched/harrier/internal/wire"
)

// Config says where a cluster is.
type Config struct {
	Addrs []string
	Token string
	TLS   *tls.Config // nil for plain connections
}

// Client talks to one scheduler, and to the owners of jobs that it is asked about.
// It is safe for concurrent use.
type Client struct {
	cfg     Config
	stores  *remote.Client
	serving sync.WaitGroup
	inTask  bool // a task started this process, and the scheduler is in another

	mu     sync.Mutex
	home   *conn
	conns  map[string]*conn // by address, or leaderKey
	peers  []string         // of the journal
	closed bool
}

const leaderKey = "the leader"

// Dial links to the first of the schedulers that answers.
func Dial(ctx context.Context, cfg Config) (*Client, error) {
	if len(cfg.Addrs) == 0 {
		return nil, job.Errorf(job.Invalid, "no scheduler's address was given; name one, such as 127.0.0.1:7420")
	}
	for _, addr := range cfg.Addrs {
		if _, _, err := net.SplitHostPort(addr); err != nil {
			return nil, job.Errorf(job.Invalid, "%q is not a scheduler's address; write HOST:PORT, such as 127.0.0.1:7420", addr)
		}
	}
	c := newClient(cfg)
	if _, err := c.homeConn(ctx); err != nil {
		return nil, err
	}
	return c, nil
}

func newClient(cfg Config) *Client {
	c := &Client{cfg: cfg, conns: map[string]*conn{}}
	c.inTask = c.remote() && os.Getenv(nest.Variable) != ""
	c.stores = remote.NewClient(c.credentials())
	return c
}

// Over makes a client of a link to a scheduler in this process, whose jobs have their output in a keeper.
func Over(l *link.Link, maxOutput int, keeper store.Peer, with link.Credentials) *Client {
	c := newClient(Config{Token: with.Token, TLS: with.TLS})
	blobs, _ := keeper.(store.Blobs)
	c.home, _ = c.register("", &conn{addr: "this process", link: l, keeper: keeper, blobs: blobs, maxOutput: maxOutput}) // fails only on a closed client
	return c
}

// Close ends every link. Attached jobs are cancelled, and others go on.
func (c *Client) Close() error {
	c.mu.Lock()
	c.closed = true
	for _, s := range c.conns {
		s.link.Close()
	}
	c.mu.Unlock()
	c.serving.Wait()
	c.stores.Close()
	return nil
}

// remote reports whether the scheduler is in another process, and so may die without the client.
func (c *Client) remote() bool { return len(c.cfg.Addrs) > 0 }

func (c *Client) connTo(ctx context.Context, addr string) (*conn, error) {
	c.mu.Lock()
	s, closed := c.conns[addr], c.closed
	c.mu.Unlock()
	switch {
	case closed:
		return nil, session.ErrClosed
	case s != nil && s.failure() == nil:
		return s, nil
	}
	s, err := c.dial(ctx, addr, wire.Hello{Role: wire.Client}, session.HomeTimeout)
	if err != nil {
		return nil, err
	}
	return c.register(addr, s)
}

func (c *Client) dial(ctx context.Context, addr string, hello wire.Hello, timeout time.Duration) (*conn, error) {
	host, inherited := wire.SplitAddr(addr)
	hello.Inherited = inherited
	l, answer, err := link.Dial(ctx, host, c.credentials(), hello)
	if err != nil {
		return nil, err
	}
	return &conn{
		addr: addr, owner: answer.ID, link: l, timeout: timeout,
		keeper: c.stores.At(host, remote.Kept), blobs: c.stores.BlobsAt(host), maxOutput: answer.MaxOutput,
	}, nil
}

func (c *Client) credentials() link.Credentials {
	return link.Credentials{Token: c.cfg.Token, TLS: c.cfg.TLS}
}

// register starts to serve a new link, unless another call has linked to the same scheduler first.
func (c *Client) register(key string, s *conn) (*conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		s.link.Abort(net.ErrClosed)
		return nil, session.ErrClosed
	}
	if other := c.conns[key]; other != nil && other.failure() == nil {
		s.link.Abort(net.ErrClosed)
		return other, nil
	}
	c.conns[key], s.calls, s.crowd.roused = s, map[wire.Ref]*call{}, make(chan struct{}, 1)
	alive, lost := context.WithCancel(context.Background())
	s.alive = alive
	c.serving.Go(func() {
		defer lost()
		s.serve()
	})
	return s, nil
}

// askHome puts a request to the home scheduler.
func (c *Client) askHome(ctx context.Context, r wire.Request) (*call, error) {
	s, err := c.homeConn(ctx)
	if err != nil {
		return nil, err
	}
	return s.ask(ctx, r, nil)
}

// Status describes any scheduler's job.
func (c *Client) Status(ctx context.Context, id string) (job.Status, error) {
	return statusOf(c.askOwner(ctx, &wire.GetStatus{JobID: wire.JobID(id)}))
}

// Cancel ends the unfinished tasks of any scheduler's job.
func (c *Client) Cancel(ctx context.Context, id string) (job.Status, error) {
	return statusOf(c.askOwner(ctx, &wire.Cancel{JobID: wire.JobID(id)}))
}

// Explain says why the waiting tasks of any scheduler's job wait.
func (c *Client) Explain(ctx context.Context, id string) (job.Explanation, error) {
	reply, err := replyOf[wire.Explanation](c.askOwner(ctx, &wire.Explain{JobID: wire.JobID(id)}))
	return job.Explanation{Status: reply.Status, Waiting: reply.Waiting, Learned: reply.Learned}, err
}

// CancelTask ends one task of any scheduler's job.
func (c *Client) CancelTask(ctx context.Context, id string, index int) (job.Status, error) {
	return statusOf(c.askOwner(ctx, &wire.CancelTask{JobID: wire.JobID(id), Index: index}))
}

func statusOf(answered *call, err error) (job.Status, error) {
	reply, err := replyOf[wire.JobStatus](answered, err)
	return reply.Status, err
}

// Workers lists the workers that the home scheduler is linked to.
func (c *Client) Workers(ctx context.Context) ([]job.Worker, error) {
	reply, err := replyOf[wire.WorkerList](c.askHome(ctx, &wire.ListWorkers{}))
	return reply.Workers, err
}
