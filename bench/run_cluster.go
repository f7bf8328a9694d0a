package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/httpapi"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/scheduler"
	"github.com/harrier-sched/harrier/internal/node/settings"
	"github.com/harrier-sched/harrier/internal/node/worker"
	"github.com/harrier-sched/harrier/internal/token"
)

// joinAllowance is what each worker adds to dialTimeout, as the time for a cluster to form.
const joinAllowance = 30 * time.Millisecond

// startCluster starts daemons on loopback and points cfg at them. Stop is needed after an error too.
func startCluster(ctx context.Context, cfg *RunConfig) (stop func(), err error) {
	var schedulers []*scheduler.Scheduler
	var crowd node.Crowd
	stop = func() {
		crowd.Close()
		now, cancel := context.WithCancel(ctx)
		cancel()
		for _, s := range slices.Backward(schedulers) {
			_ = s.Shutdown(now) // it says only that there was no time to drain
		}
	}
	patience := dialTimeout + time.Duration(cfg.Workers)*joinAllowance
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cfg.Token = token.New()
	member := func(name string) daemon.Config {
		return daemon.Config{Name: name, Listen: "127.0.0.1:0", Token: cfg.Token, Join: slices.Clone(cfg.Addrs)}
	}
	for i := range cmp.Or(cfg.Schedulers, 1) {
		s, err := scheduler.Start(limited, scheduler.Config{
			Config: member(fmt.Sprint("scheduler-", i+1)), Central: i == 0, API: httpapi.Handler,
			Settings: settings.Given{Policy: cfg.Policy, Reserve: cfg.Reserve, Cutoff: &cfg.Cutoff},
		})
		if err != nil {
			return stop, unready(ctx, err, patience)
		}
		schedulers, cfg.Addrs = append(schedulers, s), append(cfg.Addrs, s.Addr())
	}
	workers := cmp.Or(cfg.Workers, 4)
	crowd, err = node.StartCrowd(limited, worker.Config{Config: member("worker"), Slots: cmp.Or(cfg.Slots, 1), Lend: cfg.Lend, Funcs: worker.StockFuncs()}, workers)
	if err != nil {
		return stop, unready(ctx, err, patience)
	}
	for _, s := range schedulers {
		joined := map[string]bool{}
		err := s.Client().WatchWorkers(limited, func(change job.WorkerChange) bool {
			joined[change.Worker.Name] = true
			return len(joined) < workers
		})
		if err != nil {
			return stop, unready(ctx, err, patience)
		}
	}
	return stop, nil
}

func unready(ctx context.Context, err error, patience time.Duration) error {
	if ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded) {
		return job.Errorf(job.Unavailable, "the cluster had not formed after %v; start fewer workers, or use a larger machine", patience.Round(time.Second))
	}
	return cmp.Or(ctx.Err(), err)
}
