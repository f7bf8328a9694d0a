package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/hardware"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/proc"
	"github.com/harrier-sched/harrier/internal/wire"
)

// stopGrace is how long functions have to notice that their worker has stopped.
const stopGrace = 200 * time.Millisecond

// Worker runs the tasks that schedulers grant it.
type Worker struct {
	daemon
	funcs       map[string]Func
	runner      *proc.Runner
	line        line
	sharedFiles sharedFolder
	state       any
	teardown    func()
	halted      sync.Once
	left        chan struct{}
	inventory   inventory
	// neighbours are the workers of a local cluster, which have no address.
	neighbours map[proto.NodeID]*Worker

	// Guarded by the driver's lock.
	info      proto.WorkerInfo
	core      *worker.Worker
	out       worker.Outbox
	settings  proto.Settings
	board     worker.Board
	members   []gossip.Member
	slots     []*slot
	instants  instants
	reading   *link.Link // whose handler made the step readIn
	readIn    uint64
	outputs   map[uint64]*output // by the token of their chunks
	shared    map[sharedKey]*shared
	lastToken uint64
	caughtUp  proto.Time             // when a tick that was put off is due, or zero
	victims   map[proto.NodeID]*peer // nil while dialling
	tally     workerTally
}

func newWorker(ctx context.Context, cfg WorkerConfig) (*Worker, error) {
	slots := cmp.Or(cfg.Slots, hardware.CPUs())
	if slots < 0 || slots > maxSlots {
		return nil, job.Errorf(job.Invalid, "slots: %d is out of range; a worker has from 1 to %d", slots, maxSlots)
	}
	speed := cmp.Or(cfg.Speed, 1)
	if problem := job.CheckWorker(speed, cfg.Cost); problem != "" {
		return nil, job.Errorf(job.Invalid, "%s", problem)
	}
	inv, err := takeInventory(cfg)
	if err = cmp.Or(checkLabels(cfg.Labels), err); err != nil {
		return nil, err
	}
	w := &Worker{funcs: cfg.Funcs, inventory: inv, outputs: map[uint64]*output{}, shared: map[sharedKey]*shared{}, victims: map[proto.NodeID]*peer{}}
	w.left = make(chan struct{})
	w.line.init()
	if err := w.init(w, w, cfg.Config, "worker"); err != nil {
		return nil, err
	}
	if cfg.Setup != nil {
		if w.state, w.teardown, err = cfg.Setup(ctx, w.name); err != nil {
			w.stop()
			return nil, fmt.Errorf("setting up %s: %w", w.name, err)
		}
	}
	w.runner = proc.NewRunner(proc.Config{Env: inv.environment(cfg.InheritGPUs)})
	if cfg.Sibling == 0 {
		w.background.Go(clearSharedFolders)
	}
	w.info = proto.WorkerInfo{
		ID: w.id, Name: w.name, Slots: slots, Labels: maps.Clone(cfg.Labels),
		Funcs: slices.Sorted(maps.Keys(cfg.Funcs)), Commands: !cfg.NoCommands, Resources: inv.resources, Speed: speed, Cost: cfg.Cost,
	}
	w.core = worker.NewWorker(worker.WorkerConfig{
		ID: w.id, Name: w.name, Labels: w.info.Labels, Slots: slots, Resources: inv.resources, Board: &w.board, Rand: newRand(),
	})
	return w, nil
}

// StartWorker returns once the worker has joined its cluster.
func StartWorker(ctx context.Context, cfg WorkerConfig) (*Worker, error) {
	w, err := newWorker(ctx, cfg)
	if err != nil {
		return nil, err
	}
	if err = w.listen(gossip.Member{Role: gossip.Worker, Slots: w.info.Slots}, nil); err == nil {
		err = w.join(ctx)
	}
	if err != nil {
		w.close()
		return nil, err
	}
	w.awaitLinks(ctx, w.gossip.Load().Members(), gossip.Scheduler, func(id proto.NodeID) bool { return w.peers.To(id) != nil && w.peers.To(id).acknowledged })
	w.ready.Store(true)
	return w, nil
}

// Shutdown starts no more tasks and waits for those that run. When the context ends first, it
// stops them and returns the context's error; their schedulers run them elsewhere.
func (w *Worker) Shutdown(ctx context.Context) (err error) {
	w.ready.Store(false)
	idle := false
	w.step(func(now proto.Time) {
		w.core.Drain(now, &w.out)
		idle = w.core.Drained()
	})
	if !idle && !w.await(ctx, w.core.Drained) {
		err = ctx.Err()
	}
	if errors.Is(err, context.DeadlineExceeded) { // whoever cancels wants it to stop at once
		w.evictAll()
	}
	w.awaitDelivery(ctx)
	w.close()
	return err
}

// close ends the links first, which keeps the attempts that it cancels from being reported as failures.
func (w *Worker) close() {
	w.halted.Do(func() {
		w.stop()
		w.step(func(proto.Time) {
			w.core.Abandon(&w.out)
			for _, o := range w.outputs { // one that was killed earlier would wait for its reader
				o.abandon()
			}
		})
		w.runner.Close()
		ctx, cancel := context.WithTimeout(context.Background(), stopGrace)
		defer cancel()
		w.await(ctx, func() bool { return w.core.Running() == 0 })
		w.retireSlots()
		w.sharedFiles.close()
		if w.teardown != nil {
			w.teardown()
		}
	})
}

// tick waits a moment if it comes very late, as after Ctrl-Z, so that the commands that have ended
// meanwhile are noticed before their timeouts are.
func (w *Worker) tick(now proto.Time) {
	const moment = 100 * time.Millisecond
	if w.caughtUp == 0 && w.core.NextWake() < now-moment {
		w.caughtUp = now + moment
		return
	}
	w.caughtUp = 0
	w.core.Tick(now, &w.out)
}

func (w *Worker) nextWake() proto.Time { return max(w.core.NextWake(), w.caughtUp) }

func (w *Worker) apply(proto.Time) {
	for _, e := range w.out.Sends {
		if steal, ok := e.Message.(*proto.Steal); ok {
			w.steal(e.To, steal)
		} else if p := w.peers.To(e.To); p != nil {
			w.send(p, e.Message)
			w.core.Reuse(e.Message)
		}
	}
	for _, a := range w.out.Starts {
		w.start(a)
	}
	for _, a := range w.out.Kills {
		w.slots[a.Slot].ctx.end()
	}
	if w.out.OccupancyChanged {
		occupancy := w.core.Occupancy()
		w.publish(occupancyKey, &occupancy)
	}
	w.out.Reset()
}

func (w *Worker) describe() *wire.Reply {
	self := describe(&w.info, w.core.Status())
	self.Running, self.Long, self.Held = w.core.Running(), w.core.Occupancy().Long, w.core.Holding()
	return &wire.Reply{Workers: []job.Worker{self}}
}
