package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// What JetStream syncs, as read in filestore.go and stream.go of its server, v2.14.5:
//
//   - By default it writes a message before it acknowledges it, and syncs every two minutes.
//   - With sync_interval: always, a stream with one replica syncs each message by itself, before it
//     acknowledges or delivers it. Messages from different callers never share a sync.
//   - A consumer's deliveries and acknowledgements are written behind, at most ten times a second.
//     Nobody waits for that, so after a crash a task that has ended may run again.
//
// Harrier syncs a durable job before it runs, and its result before the caller hears of it. The like of
// that is a second stream, for results. Harrier is divided by the cheaper form, which stores only the task.
const jetStreamSynced = "JetStream, syncing each task"

var durableJobs = workload{
	name: "durable-jobs", rounds: 5, figures: []string{"jobs a second"},
	sides: []side{
		{name: "Harrier", beside: jetStreamSynced, measure: warm(startDurable(1), oneByOne)},
		{name: jetStreamSynced, measure: warm(jetStream{syncs: true}.start, oneByOne)},
		{name: "JetStream, syncing each task and result", beside: jetStreamSynced, measure: warm(jetStream{syncs: true, keepsResults: true}.start, oneByOne)},
		{name: "JetStream, syncing every two minutes", beside: jetStreamSynced, measure: warm(jetStream{}.start, oneByOne)},
	},
}

const (
	jetStreamWorkerRole = "jetstream-worker"
	// Each of these streams has one subject, of its own name.
	taskStream, resultStream = "tasks", "results"
	taskConsumer             = "workers"
)

// jetStream is one NATS server with streams on disk.
type jetStream struct{ syncs, keepsResults bool }

type jetStreamCluster struct {
	natsCluster
	streams jetstream.JetStream
}

func (j jetStream) start(l *lab) (cluster, error) {
	dir, err := os.MkdirTemp(l.bin, "data-") // beside Harrier's, so on the same disk
	if err != nil {
		return nil, err
	}
	config, interval := filepath.Join(dir, "nats.conf"), "2m"
	if j.syncs {
		interval = "always"
	}
	if err := os.WriteFile(config, fmt.Appendf(nil, "jetstream { store_dir: %q, sync_interval: %q }\n", dir, interval), 0o600); err != nil {
		return nil, err
	}
	addr, err := l.startNATSServer("--config", config)
	if err != nil {
		return nil, err
	}
	c := new(jetStreamCluster)
	if c.conn, err = connectNATS(l.peerWorker(addr)); err != nil {
		return nil, err
	}
	if c.streams, err = jetstream.New(c.conn); err == nil {
		err = j.createStreams(l.ctx, c.streams)
	}
	if err == nil {
		err = l.startPeerWorkers(natsWorkerReady, jetStreamWorkerRole, addr)
	}
	if err != nil {
		c.close()
	}
	return c, err
}

// createStreams keeps the tasks that have ended. A work queue would drop them, at the cost of more writes.
func (j jetStream) createStreams(ctx context.Context, streams jetstream.JetStream) error {
	tasks, err := streams.CreateStream(ctx, jetstream.StreamConfig{Name: taskStream, Storage: jetstream.FileStorage})
	if err == nil {
		_, err = tasks.CreateConsumer(ctx, jetstream.ConsumerConfig{Durable: taskConsumer, AckPolicy: jetstream.AckExplicitPolicy})
	}
	if err == nil && j.keepsResults {
		_, err = streams.CreateStream(ctx, jetstream.StreamConfig{Name: resultStream, Storage: jetstream.FileStorage})
	}
	return err
}

// serveJetStream has each slot pull tasks ahead. A task is the inbox of its caller. Its result is
// stored before it is sent there, if there is a stream for results.
func serveJetStream(w peerWorker) error {
	ctx, closed := context.Background(), make(chan struct{})
	conn, err := connectNATS(w, nats.ClosedHandler(func(*nats.Conn) { close(closed) }))
	if err != nil {
		return err
	}
	streams, err := jetstream.New(conn)
	if err != nil {
		return err
	}
	results, err := streams.Stream(ctx, resultStream)
	if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return err
	}
	done := []byte(natsDone)
	serve := func(task jetstream.Msg) {
		if results != nil {
			_, err := streams.Publish(ctx, resultStream, done)
			exitOn(err, 1)
		}
		exitOn(errors.Join(conn.Publish(string(task.Data()), done), task.Ack()), 1)
	}
	for range w.Slots {
		tasks, err := streams.Consumer(ctx, taskStream, taskConsumer)
		if err == nil {
			_, err = tasks.Consume(serve)
		}
		if err != nil {
			return err
		}
	}
	return serveUntil(closed, conn)
}

// prepare waits until the task is stored, as Harrier's caller does, and then for its result.
func (c *jetStreamCluster) prepare(j job) (runner, error) {
	if j != (job{tasks: 1}) {
		return nil, errors.New("only jobs of one no-op are measured on JetStream")
	}
	inbox, ended := c.conn.NewInbox(), make(chan *nats.Msg, 1)
	_, err := c.conn.ChanSubscribe(inbox, ended)
	task := []byte(inbox)
	return func(ctx context.Context) error {
		if _, err := c.streams.Publish(ctx, taskStream, task); err != nil {
			return err
		}
		select {
		case <-ended:
			return nil
		case <-ctx.Done():
			return unfinished(1)
		}
	}, err
}
