package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os/exec"
	"regexp"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
)

const (
	asynqWorkerRole = "asynq-worker"
	urgentQueue     = "urgent"
)

var (
	redisReady       = regexp.MustCompile(`Ready to accept connections`)
	asynqWorkerReady = regexp.MustCompile(`Starting processing`)
)

type asynqCluster struct {
	ctx    context.Context
	redis  *redis.Client
	client *asynq.Client // it remembers its queues, which saves a command
}

// startAsynq runs Redis without persistence, which is its fastest.
func startAsynq(l *lab) (cluster, error) {
	server, err := exec.LookPath("redis-server")
	if err != nil {
		return nil, fmt.Errorf("%w; install it, or leave asynq out with -only", err)
	}
	free, err := net.Listen("tcp", "127.0.0.1:0") // Redis cannot choose a port
	if err != nil {
		return nil, err
	}
	addr := free.Addr().String()
	_, port, _ := net.SplitHostPort(addr)
	free.Close()
	if _, err := l.start(redisReady, server, "--bind", "127.0.0.1", "--port", port, "--save", "", "--requirepass", l.token); err != nil {
		return nil, err
	}
	if err := l.startPeerWorkers(asynqWorkerReady, asynqWorkerRole, addr); err != nil {
		return nil, err
	}
	client := redis.NewClient(&redis.Options{Addr: addr, Password: l.token})
	return &asynqCluster{l.ctx, client, asynq.NewClientFromRedisClient(client)}, nil
}

// serveAsynq is a worker process. asynq cannot tell a caller that a task has ended, so each
// task publishes that on the channel that its type names.
func serveAsynq(w peerWorker) error {
	client := redis.NewClient(&redis.Options{Addr: w.Addr, Password: w.token})
	config := asynq.Config{Concurrency: w.Slots, TaskCheckInterval: time.Millisecond}
	if w.Priorities { // only then, since a second queue costs a second poll
		config.Queues, config.StrictPriority = map[string]int{urgentQueue: 2, "default": 1}, true
	}
	return asynq.NewServerFromRedisClient(client, config).Run(asynq.HandlerFunc(func(ctx context.Context, task *asynq.Task) error {
		var failure string
		if err := perform(string(task.Payload())); err != nil {
			failure = err.Error()
		}
		return client.Publish(ctx, task.Type(), failure).Err()
	}))
}

func (c *asynqCluster) close() { c.redis.Close() }

func (c *asynqCluster) prepare(j job) (runner, error) {
	channel := rand.Text()
	var options []asynq.Option
	if j.urgent {
		options = append(options, asynq.Queue(urgentQueue))
	}
	task, replies := asynq.NewTask(channel, []byte(j.payload()), options...), c.redis.Subscribe(c.ctx, channel)
	_, err := replies.Receive(c.ctx)
	return func(ctx context.Context) error {
		defer context.AfterFunc(ctx, func() { replies.Close() })()
		for range j.tasks {
			if _, err := c.client.EnqueueContext(ctx, task); err != nil {
				return err
			}
		}
		for left := j.tasks; left > 0; left-- {
			reply, err := replies.ReceiveMessage(context.WithoutCancel(ctx))
			switch {
			case ctx.Err() != nil:
				return unfinished(left)
			case err != nil:
				return err
			case reply.Payload != "":
				return fmt.Errorf("a task failed: %s", reply.Payload)
			}
		}
		return nil
	}, err
}
