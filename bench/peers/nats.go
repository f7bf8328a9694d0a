package main

import (
	"context"
	"fmt"
	"os"
	"regexp"

	"github.com/nats-io/nats.go"
)

const (
	natsWorkerRole = "nats-worker"
	natsSubject    = "noop"
	// natsDone tells a worker's reply from the server's empty "no responders".
	natsDone = "k"
)

var (
	natsServerReady = regexp.MustCompile(`(?s)client connections on (127\.0\.0\.1:\d+).*Server is ready`)
	natsWorkerReady = regexp.MustCompile(`subscribed`)
)

type natsCluster struct {
	ctx  context.Context
	conn *nats.Conn
}

func startNATS(l *lab) (cluster, error) {
	addr, err := l.start(natsServerReady, l.program("nats-server"), "--addr", "127.0.0.1", "--port", "-1", "--auth", l.token)
	if err != nil {
		return nil, err
	}
	if err := l.startWorkers(natsWorkerReady, natsWorkerRole, addr); err != nil {
		return nil, err
	}
	conn, err := nats.Connect(addr, nats.Token(l.token), nats.NoReconnect())
	return &natsCluster{l.ctx, conn}, err
}

// serveNATS is a worker process. Each subscription has its own goroutine, so it is one slot, and
// the replies of all are coalesced on one connection.
func serveNATS(addr string) error {
	closed := make(chan struct{})
	conn, err := nats.Connect(addr, nats.Token(os.Getenv("HARRIER_TOKEN")), nats.NoReconnect(),
		nats.ClosedHandler(func(*nats.Conn) { close(closed) }))
	if err != nil {
		return err
	}
	done := []byte(natsDone)
	for range slots {
		if _, err := conn.QueueSubscribe(natsSubject, "workers", func(m *nats.Msg) { exitOn(m.Respond(done), 1) }); err != nil {
			return err
		}
	}
	if err := conn.Flush(); err != nil {
		return err
	}
	fmt.Println("subscribed")
	<-closed
	return conn.LastError()
}

func (c *natsCluster) close() { c.conn.Close() }

// noops publishes a job's tasks without waiting, all with one reply inbox that is subscribed to
// once. The replies are counted in the callback, so a job costs one wake-up of its caller.
func (c *natsCluster) noops(tasks int) (func() error, error) {
	inbox, ended := c.conn.NewInbox(), make(chan int, 1)
	var replies, failures int
	_, err := c.conn.Subscribe(inbox, func(m *nats.Msg) {
		if string(m.Data) != natsDone {
			failures++
		}
		if replies++; replies == tasks {
			ended <- failures
			replies, failures = 0, 0
		}
	})
	return func() error {
		for range tasks {
			if err := c.conn.PublishRequest(natsSubject, inbox, nil); err != nil {
				return err
			}
		}
		select {
		case failed := <-ended:
			if failed > 0 {
				return fmt.Errorf("%d of %d tasks reached no worker", failed, tasks)
			}
			return nil
		case <-c.ctx.Done():
			return fmt.Errorf("waiting for replies: %w", c.ctx.Err())
		}
	}, err
}
