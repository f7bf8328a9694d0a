package worker

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"sync"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/core/proto"
	core "github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/nest"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/proc"
)

// Worker runs the tasks that schedulers grant it.
type Worker struct {
	Member *daemon.Member
	Node   *daemon.Node // the member's

	// These need the lock.
	info       proto.WorkerInfo
	core       *core.Worker
	out        core.Outbox
	putOff     proto.Time // when a tick that came very late is due, or zero
	cluster    *cluster
	schedulers *schedulerLinks
	thief      *thief
	slots      *slots
	chunkers   *chunkers
	uploads    *uploads
	supplies   *supplies
	memory     *memoryWatch
	tally      tally

	teardown  func()
	closed    sync.Once
	departure *departure
}

// Start returns once the worker has joined its cluster.
func Start(ctx context.Context, cfg Config) (*Worker, error) {
	w, err := New(ctx, cfg)
	if err != nil {
		return nil, err
	}
	if w.info.Commands {
		w.slots.runner.desk, err = nest.Open()
	}
	if err == nil {
		err = w.Member.Listen(gossip.Member{Slots: w.info.Slots, Lends: w.info.Lends}, nil)
	}
	if err == nil {
		err = w.join(ctx)
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	if cfg.TimeLimit > 0 {
		w.Node.Go(w.leaveInTime)
	}
	w.Node.AwaitLinks(ctx, w.Member.Gossip.Members(), gossip.Scheduler, w.schedulers.hasWelcomed)
	w.Node.Step(func(proto.Time) {
		w.Node.SetReady(!w.core.Status().Draining)
		if cfg.IdleTimeout > 0 && !w.Node.Closed() {
			w.Node.Go(w.leaveWhenIdle)
		}
	})
	return w, nil
}

// New makes a worker that has no port, as one in a local cluster.
func New(ctx context.Context, cfg Config) (*Worker, error) {
	info, err := cfg.offer()
	if err != nil {
		return nil, err
	}
	inv, err := takeInventory(cfg)
	if err != nil {
		return nil, err
	}
	w := &Worker{}
	w.Member, err = daemon.NewMember(cfg.Config, daemon.Role{
		Kind: gossip.Worker, Accept: w.accept, Collect: w.collect,
		AcceptJournal: func(net.Conn) {}, // it hangs up: a worker may have taken over a peer's address
		OnMembers:     func(members []gossip.Member) { w.cluster.onMembers(members) },
		OnValue:       func(_ uint64, key string, value []byte) { w.cluster.onValue(key, value) },
	})
	if err != nil {
		return nil, err
	}
	w.Node = w.Member.Node
	w.departure = newDeparture(&cfg, w.Node.Clock())
	if err = w.Member.OpenStore(); err == nil {
		err = w.Member.Store.Drop(spoolHolder) // of attempts that died with the last worker in this folder
	}
	if err != nil {
		w.Member.Stop()
		return nil, err
	}
	var state any
	if cfg.Setup != nil {
		state, w.teardown, err = cfg.Setup(ctx, w.Node.Name)
		if err != nil {
			w.Member.Stop()
			return nil, fmt.Errorf("setting up %s: %w", w.Node.Name, err)
		}
	}
	w.info = info
	w.info.ID, w.info.Name, w.info.Resources = w.Node.ID, w.Node.Name, inv.resources
	w.assemble(cfg, &inv, state)
	return w, nil
}

// assemble makes the core and the parts around it.
func (w *Worker) assemble(cfg Config, inv *inventory, state any) {
	node, out, board := w.Node, &w.out, &core.Board{}
	w.core = core.New(core.Config{
		ID: node.ID, Name: node.Name, Labels: w.info.Labels, Slots: w.info.Slots, Lends: w.info.Lends, Resources: inv.resources, Board: board, Rand: daemon.NewRand(),
		CanSuspend: cfg.inProcess,
	})
	w.tally = tally{logger: node.Log}
	w.chunkers = &chunkers{node: node, byToken: map[uint64]*chunker{}}
	w.uploads = &uploads{member: w.Member, keeper: cfg.Keeper, underWay: map[*upload]bool{}}
	w.supplies = newSupplies(w.Member, &cfg)
	w.cluster = &cluster{node: node, core: w.core, out: out, board: board}
	w.thief = &thief{member: w.Member, core: w.core, out: out, cluster: w.cluster, victims: map[proto.NodeID]*daemon.Peer{}}
	w.slots = &slots{node: node, core: w.core, out: out, inventory: inv, supplies: w.supplies, tally: &w.tally, state: state, runner: &runner{
		node: node, core: w.core, out: out, funcs: cfg.Funcs, commands: w.info.Commands, runCode: w.info.RunCode, line: newLine(node), tally: &w.tally,
		chunkers: w.chunkers, uploads: w.uploads, processes: proc.NewRunner(proc.Config{Env: inv.environment(cfg.InheritGPUs)}),
	}}
	w.memory = &memoryWatch{watcher: &machineMemory, node: node, core: w.core, out: out, slots: w.slots, dismissIdle: cfg.DismissIdle}
	w.slots.memory = w.memory
	w.schedulers = &schedulerLinks{
		member: w.Member, node: node, core: w.core, out: out, cluster: w.cluster, supplies: w.supplies, welcomed: map[proto.NodeID]bool{},
	}
	node.Drive(machine{w})
}

// Introduce tells the workers of a local cluster of each other, as gossip would. It returns the list for their scheduler.
func Introduce(workers []*Worker) (members []gossip.Member) {
	neighbours := map[proto.NodeID]*daemon.Member{}
	for _, w := range workers {
		members = append(members, gossip.Member{ID: uint64(w.Node.ID), Role: gossip.Worker, Slots: w.info.Slots, Lends: w.info.Lends})
		neighbours[w.Node.ID] = w.Member
	}
	slices.SortFunc(members, func(a, b gossip.Member) int { return cmp.Compare(a.ID, b.ID) })
	ids := workersAmong(members)
	for _, w := range workers {
		w.thief.setNeighbours(neighbours)
		w.supplies.courier.setNeighbours(neighbours)
		w.cluster.setMembers(members, ids)
	}
	return members
}

// Name is the worker's name, as given or generated.
func (w *Worker) Name() string { return w.Node.Name }

// Addr is the address at which others reach the worker.
func (w *Worker) Addr() string { return w.Member.Addr() }

// Failed delivers an error after which the worker should be shut down.
func (w *Worker) Failed() <-chan error { return w.Member.Failed() }
