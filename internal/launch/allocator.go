package launch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/alloc"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

const (
	// askTimeout is how long the cluster may take to say what waits.
	askTimeout = 5 * time.Second
	// orderTimeout is how long the launcher may take for one order.
	orderTimeout = time.Minute
)

// Launcher starts and stops workers. It decides nothing.
type Launcher interface {
	// List has the allocations that go on, also those of an earlier allocator, and the known ones that are over.
	List(ctx context.Context, known []string) ([]alloc.Allocation, error)
	// ListInterval is how often List may be called for news alone.
	ListInterval() time.Duration
	Start(ctx context.Context, site int) (alloc.Allocation, error)
	// Withdraw cancels an allocation only if it is still queued, and Stop whatever it does.
	Withdraw(ctx context.Context, id string) error
	Stop(ctx context.Context, id string) error
}

// Allocator keeps as many workers as a cluster's backlog needs.
type Allocator struct {
	Planner  *alloc.Planner
	Launcher Launcher
	Dial     func(context.Context) (*client.Client, error)
	Interval time.Duration // between two looks at the cluster
	Log      *zap.Logger

	epoch    time.Time
	provider atomic.Pointer[proto.Provider]
	listedAt proto.Time
	listErr  error
}

func (a *Allocator) now() proto.Time { return time.Since(a.epoch) }

// Run works until stop ends, and then cancels what is queued, unless stopNow ends too. Workers that have started go on.
func (a *Allocator) Run(stop, stopNow context.Context) error {
	a.epoch = time.Now()
	a.provider.Store(a.Planner.Provider())
	if !a.list(stopNow) {
		return a.listErr
	}
	// The cluster is watched apart, so that it goes on taking jobs while a slow batch system holds up the rest.
	sights := make(chan *alloc.Sight, 1)
	var refusal error
	go func() {
		defer close(sights)
		refusal = a.watch(stop, stopNow, sights)
	}()
	for sight := range sights {
		if stop.Err() == nil {
			a.step(stop, stopNow, sight)
		}
	}
	return errors.Join(refusal, a.wrapUp(stopNow))
}

func (a *Allocator) step(stop, ctx context.Context, sight *alloc.Sight) {
	a.Planner.Seen(a.now(), sight)
	due := a.now()-a.listedAt >= a.Launcher.ListInterval()
	// Nothing starts but on a fresh list, since an order that seemed to fail may have been carried out.
	wanted := len(a.Planner.Starts(a.now())) > 0 && (a.listErr == nil || due)
	if (wanted || due && len(a.Planner.Known()) > 0) && a.list(ctx) {
		a.cancel(ctx)
		for starts := a.Planner.Starts(a.now()); len(starts) > 0 && stop.Err() == nil; starts = a.Planner.Starts(a.now()) {
			a.start(ctx, starts[0])
		}
	}
	a.provider.Store(a.Planner.Provider())
	a.report()
}

func (a *Allocator) list(ctx context.Context) (listed bool) {
	ctx, cancel := context.WithTimeout(ctx, orderTimeout)
	defer cancel()
	list, err := a.Launcher.List(ctx, a.Planner.Known())
	if err != nil && a.listErr == nil && a.listedAt > 0 {
		a.Log.Warn("cannot list the allocations, and starts none until it can", zap.Error(err))
	}
	a.listedAt, a.listErr = a.now(), err
	if err == nil {
		a.Planner.Listed(a.now(), list)
	}
	return err == nil
}

func (a *Allocator) start(ctx context.Context, site int) {
	ctx, cancel := context.WithTimeout(ctx, orderTimeout)
	defer cancel()
	if started, err := a.Launcher.Start(ctx, site); err != nil {
		a.Planner.Refused(a.now(), site, err.Error())
	} else {
		a.Planner.Started(a.now(), started)
	}
}

func (a *Allocator) cancel(ctx context.Context) {
	queued, stuck := a.Planner.Cancellations(a.now())
	if err := errors.Join(each(ctx, queued, a.Launcher.Withdraw), each(ctx, stuck, a.Launcher.Stop)); err != nil {
		a.Log.Warn("cannot cancel an allocation", zap.Error(err))
	}
}

func each(ctx context.Context, ids []string, order func(context.Context, string) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, orderTimeout)
	defer cancel()
	for _, id := range ids {
		err = errors.Join(err, order(ctx, id))
	}
	return err
}

func (a *Allocator) wrapUp(ctx context.Context) error {
	a.list(ctx) // if that fails, the last list must do
	err := each(ctx, a.Planner.Withdraw(), a.Launcher.Withdraw)
	a.report()
	if err != nil {
		return fmt.Errorf("queued workers may be left; start the allocator again, which cancels them: %w", err)
	}
	a.Log.Info("stopped; workers that have started leave once they are idle")
	return nil
}

func (a *Allocator) report() {
	for _, e := range a.Planner.TakeEvents() {
		fields := []zap.Field{zap.String("allocation", e.Allocation)}
		if e.Detail != "" {
			fields = append(fields, zap.String("detail", e.Detail))
		}
		if e.Failure {
			a.Log.Warn(e.Message, append(fields, zap.Duration("pause", e.Pause))...)
		} else {
			a.Log.Info(e.Message, fields...)
		}
	}
}

// watch sends the latest sight, or nil for a cluster that is out of reach. It ends early only if the cluster refuses the allocator.
func (a *Allocator) watch(stop, stopNow context.Context, sights chan *alloc.Sight) error {
	var cluster *client.Client
	defer func() { a.takeLeave(stopNow, cluster) }()
	ready, away := sync.OnceFunc(func() { a.Log.Info("ready", zap.String("name", a.provider.Load().Name)) }), false
	for tick := time.Tick(a.Interval); ; {
		sight, err := a.look(stop, &cluster)
		switch {
		case stop.Err() != nil:
			return nil
		case errors.Is(err, job.Unauthorized), errors.Is(err, job.Forbidden), errors.Is(err, job.Invalid):
			return err
		case err == nil && away:
			a.Log.Info("the cluster is in reach")
		case err != nil && !away:
			a.Log.Warn("the cluster is out of reach, so no worker is started; still trying", zap.Error(err))
		}
		away = err != nil
		if !away {
			ready()
		}
		select {
		case <-sights: // it is stale
		default:
		}
		sights <- sight
		select {
		case <-tick:
		case <-stop.Done():
			return nil
		}
	}
}

// look asks for the workers first, so that a task which starts meanwhile is not counted twice.
func (a *Allocator) look(ctx context.Context, cluster **client.Client) (_ *alloc.Sight, err error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	if *cluster == nil {
		if *cluster, err = a.Dial(ctx); err != nil {
			return nil, err
		}
	}
	var sight alloc.Sight
	if sight.Workers, err = (*cluster).Workers(ctx); err != nil {
		return nil, err
	}
	if sight.Waiting, sight.Partial, err = (*cluster).Provide(ctx, a.provider.Load()); err != nil {
		return nil, err
	}
	return &sight, nil
}

// takeLeave tells the schedulers to expect no more workers.
func (a *Allocator) takeLeave(ctx context.Context, cluster *client.Client) {
	if cluster == nil {
		return
	}
	defer cluster.Close()
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, _, _ = cluster.Provide(ctx, &proto.Provider{ID: a.provider.Load().ID}) // or else they notice by themselves
}
