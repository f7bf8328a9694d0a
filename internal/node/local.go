package node

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/scheduler"
	"github.com/harrier-sched/harrier/internal/node/settings"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

const maxLocalWorkers = 4096

// LocalConfig sets up a cluster inside this process.
type LocalConfig struct {
	Settings  settings.Given
	Workers   int           // one if zero
	Worker    worker.Config // for each; of its Config, only Logger is used
	MaxOutput int
	Retain    time.Duration
	Logger    *zap.Logger
}

// Local is a scheduler and its workers, linked in memory. It opens no port, and has no need of
// gossip: its one scheduler hears of every slot that frees.
type Local struct {
	scheduler *scheduler.Scheduler
	workers   []*worker.Worker
}

// StartLocal returns once every worker is linked.
func StartLocal(ctx context.Context, cfg LocalConfig) (*Local, error) {
	if cfg.Workers < 0 || cfg.Workers > maxLocalWorkers {
		return nil, job.Errorf(job.Invalid, "workers: %d is out of range; a local cluster has from 1 to %d", cfg.Workers, maxLocalWorkers)
	}
	s, err := scheduler.StartLocal(scheduler.Config{
		Config: daemon.Config{Name: "local", Logger: cfg.Logger}, Settings: cfg.Settings,
		Central: true, MaxOutput: cfg.MaxOutput, Retain: cfg.Retain,
	})
	if err != nil {
		return nil, err
	}
	local := &Local{scheduler: s}
	if err := local.addWorkers(ctx, cfg); err != nil {
		_ = local.Close() // it never fails
		return nil, err
	}
	return local, nil
}

func (l *Local) addWorkers(ctx context.Context, cfg LocalConfig) error {
	for i := range cmp.Or(cfg.Workers, 1) {
		each := cfg.Worker
		each.Config = daemon.Config{Name: fmt.Sprintf("worker-%d", i+1), Logger: cmp.Or(each.Logger, cfg.Logger)}
		each.Sibling, each.Siblings, each.Keeper = i, cfg.Workers, l.scheduler.Keeper()
		w, err := worker.New(ctx, each)
		if err != nil {
			return err
		}
		l.workers = append(l.workers, w)
	}
	l.scheduler.Introduce(worker.Introduce(l.workers))
	for _, w := range l.workers {
		if err := l.scheduler.Link(w.Member); err != nil {
			return err
		}
	}
	return nil
}

// Client submits to the cluster. Close closes it.
func (l *Local) Client() *client.Client { return l.scheduler.Client() }

// Close stops whatever still runs, at once.
func (l *Local) Close() error {
	l.scheduler.Close()
	var closing sync.WaitGroup
	for _, w := range l.workers {
		closing.Go(w.Close)
	}
	closing.Wait()
	return nil
}
