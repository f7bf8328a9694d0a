package node

import (
	"context"
	"fmt"
	"net"
	"path/filepath"
	"sync"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

const (
	// MaxCrowd is the most workers that one process runs.
	MaxCrowd = 10_000
	// A worker has four sockets that listen, and a link to each scheduler.
	filesPerWorker = 8
	// startingAtOnce keeps the workers that have joined from waiting for the CPU behind all those that have not.
	startingAtOnce = 64
)

// Crowd is many workers in one process. Each has its own ports, gossip and links, as if it were alone.
type Crowd []*worker.Worker

// StartCrowd returns once count workers have joined, or stops them all if one cannot. They are alike but for a
// number after the name, and a folder of that number in the store's. The first alone serves MetricsListen.
func StartCrowd(ctx context.Context, cfg worker.Config, count int) (Crowd, error) {
	if err := checkCrowd(&cfg, count); err != nil {
		return nil, err
	}
	if cfg.Name == "" { // once for all, since some of thousands would be made up twice
		cfg.Name = daemon.MadeUpName("worker")
	}
	crowd := make(Crowd, count)
	starting, ctx := errgroup.WithContext(ctx)
	starting.SetLimit(startingAtOnce)
	for i := range crowd {
		starting.Go(func() (err error) {
			if err = ctx.Err(); err == nil {
				crowd[i], err = worker.Start(ctx, oneOf(cfg, i, count))
			}
			return err
		})
	}
	if err := starting.Wait(); err != nil {
		crowd.Close()
		return nil, err
	}
	return crowd, nil
}

func checkCrowd(cfg *worker.Config, count int) error {
	if count < 1 || count > MaxCrowd {
		return job.Errorf(job.Invalid, "count: %d is out of range; a process runs from 1 to %d workers", count, MaxCrowd)
	}
	if count == 1 {
		return nil
	}
	for _, flag := range [][2]string{{"listen", cfg.Listen}, {"gossip-listen", cfg.GossipListen}, {"advertise", cfg.Advertise}} {
		if _, port, err := net.SplitHostPort(flag[1]); err == nil && port != "0" {
			return job.Errorf(job.Invalid, "%s: %d workers cannot share the port %s; give the port 0 to listen on, and advertise only a host", flag[0], count, port)
		}
	}
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err == nil && files.Cur < uint64(count*filesPerWorker) {
		return job.Errorf(job.Invalid, "count: %d workers need %d open files, and the limit is %d; raise it with ulimit -n, or start more processes",
			count, count*filesPerWorker, files.Cur)
	}
	return nil
}

func oneOf(cfg worker.Config, i, count int) worker.Config {
	if count == 1 {
		return cfg
	}
	cfg.Sibling, cfg.Siblings = i, count
	cfg.Name = fmt.Sprintf("%s-%d", cfg.Name, i+1)
	if cfg.Logger != nil {
		cfg.Logger = cfg.Logger.Named(cfg.Name)
	}
	if cfg.StoreDir != "" {
		cfg.StoreDir = filepath.Join(cfg.StoreDir, fmt.Sprint(i+1))
	}
	if i > 0 {
		cfg.MetricsListen = ""
	}
	return cfg
}

// Close stops the workers at once.
func (c Crowd) Close() {
	var closing sync.WaitGroup
	for _, w := range c {
		if w != nil {
			closing.Go(w.Close)
		}
	}
	closing.Wait()
}
