package node

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

const maxLocalWorkers = 4096

// LocalConfig sets up a cluster inside this process.
type LocalConfig struct {
	Settings
	Workers   int          // one if zero
	Worker    WorkerConfig // for each; of its Config, only Logger is used
	MaxOutput int
	Retain    time.Duration
	Logger    *zap.Logger
}

// Local is a scheduler and its workers, linked in memory. It opens no port, and has no need of
// gossip: its one scheduler hears of every slot that frees.
type Local struct {
	scheduler *Scheduler
	workers   []*Worker
}

// StartLocal returns once every worker is linked.
func StartLocal(ctx context.Context, cfg LocalConfig) (*Local, error) {
	if cfg.Workers < 0 || cfg.Workers > maxLocalWorkers {
		return nil, job.Errorf(job.Invalid, "workers: %d is out of range; a local cluster has from 1 to %d", cfg.Workers, maxLocalWorkers)
	}
	s, err := newScheduler(SchedulerConfig{
		Config: Config{Name: "local", Logger: cfg.Logger}, Settings: cfg.Settings,
		Central: true, MaxOutput: cfg.MaxOutput, Retain: cfg.Retain,
	})
	if err != nil {
		return nil, err
	}
	s.step(func(proto.Time) { s.joined = true })
	s.ready.Store(true)
	local := &Local{scheduler: s}
	if err = local.addWorkers(ctx, cfg); err == nil {
		err = local.link()
	}
	if err != nil {
		_ = local.Close() // it never fails
		return nil, err
	}
	return local, nil
}

func (l *Local) addWorkers(ctx context.Context, cfg LocalConfig) error {
	var members []gossip.Member
	neighbours := map[proto.NodeID]*Worker{}
	for i := range cmp.Or(cfg.Workers, 1) {
		each := cfg.Worker
		each.Config = Config{Name: fmt.Sprintf("worker-%d", i+1), Logger: cmp.Or(each.Logger, cfg.Logger)}
		each.Sibling, each.Siblings = i, cfg.Workers
		w, err := newWorker(ctx, each)
		if err != nil {
			return err
		}
		w.neighbours, neighbours[w.id] = neighbours, w
		l.workers = append(l.workers, w)
		members = append(members, gossip.Member{ID: uint64(w.id), Role: gossip.Worker, Slots: w.info.Slots})
	}
	for _, w := range l.workers {
		w.onMembers(slices.Clip(members))
	}
	return nil
}

func (l *Local) link() error {
	s := l.scheduler
	for _, w := range l.workers {
		pipe, greeting := w.pipe(), s.hello(w.id)
		hello, err := pipe.Greet(greeting)
		if err != nil {
			pipe.Abort(err)
			return err
		}
		s.background.Go(func() {
			s.own(pipe, func() { s.serveDaemon(&peer{Link: pipe, hello: hello}, greeting.Settings) })
		})
		<-s.when(func() bool { return s.peers.To(w.id) != nil })
	}
	return nil
}

// Client submits to the cluster. Close closes it.
func (l *Local) Client() *client.Client { return l.scheduler.client }

// Close stops whatever still runs, at once.
func (l *Local) Close() error {
	l.scheduler.close()
	var closing sync.WaitGroup
	for _, w := range l.workers {
		closing.Go(w.close)
	}
	closing.Wait()
	return nil
}
