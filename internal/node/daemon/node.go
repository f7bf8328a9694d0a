package daemon

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/link"
)

// Machine is a core with what its shell adds to it. A Node calls it under its lock.
type Machine interface {
	// Apply carries out the effects in the outbox. It ends every step.
	Apply(now proto.Time)
	Tick(now proto.Time)
	NextWake() proto.Time
}

// Node steps a machine under one lock, and keeps its timer, its links and its goroutines.
// A method that "needs the lock" may be called only during a step.
type Node struct {
	ID    proto.NodeID
	Name  string
	Log   *zap.Logger
	Epoch time.Time       // when the node's clock read zero
	Life  context.Context // ends when the node stops
	// Links leads to the other daemons, and not to clients. It needs the lock.
	Links session.Links[*Peer]

	machine Machine
	ready   atomic.Bool
	threads goroutines

	mu      sync.Mutex
	timer   *time.Timer
	armed   proto.Time // when the timer rings
	now     proto.Time // of the latest step
	steps   uint64
	waiters []waiter
	out     outbound
	closed  bool
}

type waiter struct {
	condition func() bool
	met       chan struct{}
}

// NewNode makes a node with no links. It must be given a machine before its first step.
// One with a journal's id sends nothing but through its commit gate.
func NewNode(id proto.NodeID, name string, log *zap.Logger) *Node {
	n := &Node{ID: id, Name: name, Log: log, Epoch: time.Now(), armed: proto.Never}
	n.threads.links = map[*link.Link]bool{}
	n.Life, n.threads.cancel = context.WithCancel(context.Background())
	if id.Durable() {
		n.out.gate = &session.Gate[outgoing]{}
	}
	n.timer = time.AfterFunc(proto.Never, func() {
		n.Step(func(now proto.Time) {
			n.armed = proto.Never
			n.machine.Tick(now)
		})
	})
	return n
}

// Drive gives the node its machine.
func (n *Node) Drive(m Machine) { n.machine = m }

// NewRand is a source of randomness for a core.
func NewRand() *rand.Rand { return rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())) }

// Ready reports whether the node has started, and is neither draining nor stopped.
func (n *Node) Ready() bool { return n.ready.Load() }

// SetReady sets what Ready reports.
func (n *Node) SetReady(ready bool) { n.ready.Store(ready) }

// Clock reads the node's clock.
func (n *Node) Clock() proto.Time { return time.Since(n.Epoch) }

// Steps is the number of the present step. It needs the lock.
func (n *Node) Steps() uint64 { return n.steps }

// Step runs one event under the lock, and then writes to the links.
func (n *Node) Step(event func(now proto.Time)) { n.StepAt(0, event) }

// StepAt is Step for a caller that has just read the Clock, which saves reading it again.
func (n *Node) StepAt(at proto.Time, event func(now proto.Time)) {
	var few [8]*Peer
	// Replies are queued before the core's messages, and are less urgent than those.
	for _, p := range slices.Backward(n.stepLocked(at, event, few[:0])) {
		p.Flush()
	}
}

func (n *Node) stepLocked(at proto.Time, event func(now proto.Time), toFlush []*Peer) []*Peer {
	n.mu.Lock()
	defer n.mu.Unlock()
	if at == 0 {
		at = n.Clock()
	}
	now := max(at, n.now)
	n.now, n.steps = now, n.steps+1
	event(now)
	n.machine.Apply(now)

	// The timer is only ever set earlier. Ringing too soon is harmless, and cheaper than resetting.
	if wake := n.machine.NextWake(); wake < n.armed && !n.closed {
		n.armed = wake
		n.timer.Reset(wake - now)
	}
	if len(n.waiters) > 0 {
		n.waiters = slices.DeleteFunc(n.waiters, waiter.release)
	}
	return n.out.takeDirty(toFlush)
}

// Read runs a function that changes nothing under the lock. It is cheaper than a step.
func (n *Node) Read(look func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	look()
}

func (w waiter) release() bool {
	met := w.condition()
	if met {
		close(w.met)
	}
	return met
}

// When is closed after the first step that leaves the condition true.
func (n *Node) When(condition func() bool) <-chan struct{} {
	met := make(chan struct{})
	n.Step(func(proto.Time) { n.waiters = append(n.waiters, waiter{condition, met}) })
	return met
}

// Await waits for a condition of the node, or returns the error of a context that ends first.
func (n *Node) Await(ctx context.Context, condition func() bool) error {
	select {
	case <-n.When(condition):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
