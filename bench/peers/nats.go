package main

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"sync/atomic"

	"github.com/nats-io/nats.go"
)

const (
	natsWorkerRole = "nats-worker"
	natsNoops      = "noop"
	natsWork       = "work"
	// natsDone tells a worker's reply from the server's empty "no responders".
	natsDone = "k"
)

var (
	natsServerReady = regexp.MustCompile(`(?s)client connections on (127\.0\.0\.1:\d+).*Server is ready`)
	natsWorkerReady = regexp.MustCompile(`subscribed`)
)

type natsCluster struct{ conn *nats.Conn }

func (l *lab) startNATSServer(flags ...string) (addr string, err error) {
	flags = append(flags, "--addr", "127.0.0.1", "--port", "-1", "--auth", l.token)
	if l.tlsDir != "" {
		flags = append(flags, "--tls", "--tlscert", filepath.Join(l.tlsDir, "tls.crt"), "--tlskey", filepath.Join(l.tlsDir, "tls.key"))
	}
	return l.start(natsServerReady, l.program("nats-server"), flags...)
}

func startNATS(l *lab) (cluster, error) {
	addr, err := l.startNATSServer()
	if err != nil {
		return nil, err
	}
	if err := l.startPeerWorkers(natsWorkerReady, natsWorkerRole, addr); err != nil {
		return nil, err
	}
	conn, err := connectNATS(l.peerWorker(addr))
	return &natsCluster{conn}, err
}

func connectNATS(w peerWorker, options ...nats.Option) (*nats.Conn, error) {
	if w.TLSDir != "" {
		options = append(options, nats.RootCAs(filepath.Join(w.TLSDir, "ca.crt")))
	}
	return nats.Connect(w.Addr, append(options, nats.Token(w.token), nats.NoReconnect())...)
}

// serveNATS is a worker process, whose replies are coalesced on one connection. It serves each kind
// of task in the way that suits NATS best. For no-ops a slot is a subscription, which has its own
// goroutine and so needs no hand-off. Tasks that take time share one queue, so that none waits
// while a slot of its worker is free.
func serveNATS(w peerWorker) error {
	closed := make(chan struct{})
	conn, err := connectNATS(w, nats.ClosedHandler(func(*nats.Conn) { close(closed) }))
	if err != nil {
		return err
	}
	done, work := []byte(natsDone), make(chan *nats.Msg, nats.DefaultMaxChanLen)
	if _, err := conn.ChanQueueSubscribe(natsWork, "workers", work); err != nil {
		return err
	}
	for range w.Slots {
		if _, err := conn.QueueSubscribe(natsNoops, "workers", func(m *nats.Msg) { exitOn(m.Respond(done), 1) }); err != nil {
			return err
		}
		go func() {
			for m := range work {
				reply := done
				if err := perform(string(m.Data)); err != nil {
					reply = []byte(err.Error())
				}
				exitOn(m.Respond(reply), 1)
			}
		}()
	}
	return serveUntil(closed, conn)
}

// serveUntil says that the worker is ready, once the server has its subscriptions.
func serveUntil(closed <-chan struct{}, conn *nats.Conn) error {
	if err := conn.Flush(); err != nil {
		return err
	}
	fmt.Println("subscribed")
	<-closed
	return conn.LastError()
}

func (c *natsCluster) close() { c.conn.Close() }

// prepare publishes a job's tasks without waiting, all with one reply inbox that is subscribed to
// once. The replies are counted in the callback, so a job costs one wake-up of its caller.
func (c *natsCluster) prepare(j job) (runner, error) {
	subject, payload := natsWork, []byte(j.payload())
	if len(payload) == 0 {
		subject = natsNoops
	}
	inbox, ended := c.conn.NewInbox(), make(chan int, 1)
	var replies atomic.Int64
	var failures int
	_, err := c.conn.Subscribe(inbox, func(m *nats.Msg) {
		if string(m.Data) != natsDone {
			failures++
		}
		if replies.Add(1) == int64(j.tasks) {
			replies.Store(0)
			ended <- failures
			failures = 0
		}
	})
	return func(ctx context.Context) error {
		for range j.tasks {
			if err := c.conn.PublishRequest(subject, inbox, payload); err != nil {
				return err
			}
		}
		select {
		case failed := <-ended:
			if failed > 0 {
				return fmt.Errorf("%d of %d tasks failed or reached no worker", failed, j.tasks)
			}
			return nil
		case <-ctx.Done():
			return unfinished(j.tasks - int(replies.Load()))
		}
	}, err
}
