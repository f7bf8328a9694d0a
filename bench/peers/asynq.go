package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
)

const asynqWorkerRole = "asynq-worker"

var (
	redisReady       = regexp.MustCompile(`Ready to accept connections`)
	asynqWorkerReady = regexp.MustCompile(`Starting processing`)
)

type asynqCluster struct {
	ctx   context.Context
	redis *redis.Client
}

// startAsynq runs Redis without persistence, which is its fastest.
func startAsynq(l *lab) (cluster, error) {
	server, err := exec.LookPath("redis-server")
	if err != nil {
		return nil, fmt.Errorf("%w; install it, or leave this workload out", err)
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
	if err := l.startWorkers(asynqWorkerReady, asynqWorkerRole, addr); err != nil {
		return nil, err
	}
	return &asynqCluster{l.ctx, redis.NewClient(&redis.Options{Addr: addr, Password: l.token})}, nil
}

// serveAsynq is a worker process. asynq cannot tell a caller that a task has ended, so each
// task publishes that on the channel in its payload.
func serveAsynq(addr string) error {
	client := redis.NewClient(&redis.Options{Addr: addr, Password: os.Getenv("HARRIER_TOKEN")})
	server := asynq.NewServerFromRedisClient(client, asynq.Config{Concurrency: slots, TaskCheckInterval: time.Millisecond})
	return server.Run(asynq.HandlerFunc(func(ctx context.Context, task *asynq.Task) error {
		return client.Publish(ctx, string(task.Payload()), "").Err()
	}))
}

func (c *asynqCluster) close() { c.redis.Close() }

func (c *asynqCluster) noops(tasks int) (func() error, error) {
	channel, client := rand.Text(), asynq.NewClientFromRedisClient(c.redis)
	replies := c.redis.Subscribe(c.ctx, channel)
	_, err := replies.Receive(c.ctx)
	return func() error {
		for range tasks {
			if _, err := client.EnqueueContext(c.ctx, asynq.NewTask("noop", []byte(channel))); err != nil {
				return err
			}
		}
		for range tasks {
			if _, err := replies.ReceiveMessage(c.ctx); err != nil {
				return err
			}
		}
		return nil
	}, err
}
