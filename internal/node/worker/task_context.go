package worker

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/hardware"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/nest"
	"github.com/harrier-sched/harrier/internal/proc"
	"github.com/harrier-sched/harrier/internal/wire"
)

// Task says which attempt a function is running.
type Task struct {
	Job     string
	FirstID string // that the job had, if it has moved
	Index   int
	Attempt int
	Worker  string
	Tenant  string
	// Slot is nil unless the task runs in a slot of a gang or a lease.
	Slot *LeasedSlot
	// Listened says that the job's caller takes what Print is given.
	Listened bool
	// Dir is the attempt's private folder, or empty if its task has no files.
	Dir string
	// These are nil for a task that holds one slot and nothing else.
	Resources map[string]float64
	Units     map[string][]int
	GPUs      []string
	// Share is what a process that runs the task is to be told.
	Share hardware.Share
	// Control says when the attempt is to give way. Only a process can act on that.
	Control *proc.Control

	Boot  uint64
	State any // what the worker's set-up returned
	// A job's shared data is in Shared for a function, and in SharedFile for an executor.
	Shared     []byte
	SharedFile string

	ctx   *taskContext
	holds *holding
}

// KeepGPUs says that the function leaves something on the task's GPUs. The worker calls vacate,
// perhaps more than once, before a command or another function gets one of them.
func (t *Task) KeepGPUs(vacate func()) {
	if t.holds != nil {
		t.holds.keeper.vacate = vacate
	}
}

// Print passes some output of a task that is Listened to on to its caller, and waits while that lags.
// One goroutine at a time may call it, until the function returns.
func (t *Task) Print(which job.Stream, data []byte) {
	const maxChunk = 256 << 10
	c := t.ctx
	if c.chunks == nil {
		c.chunks = c.slot.slots.runner.chunkers.begin(c)
	}
	for chunk := range slices.Chunk(data, maxChunk) {
		c.chunks.send(which, chunk)
	}
}

// TaskOf describes the attempt that a function's context belongs to.
func TaskOf(ctx context.Context) (Task, bool) {
	c, ok := ctx.Value(taskKey{}).(*taskContext)
	if !ok {
		return Task{}, false
	}
	t := Task{Job: c.jobID(), FirstID: c.firstID, Index: c.id.Index, Attempt: c.id.Number, Worker: c.slot.slots.node.Name, Tenant: c.tenant}
	t.Listened, t.Slot = c.listened, c.leased
	c.holds.tell(&t)
	t.Share, t.Control, t.holds = c.slot.slots.inventory.share(c.holds), &c.control, c.holds
	t.Boot, t.State, t.ctx = uint64(c.slot.slots.node.ID), c.slot.slots.state, c
	if c.shared != nil {
		t.Shared = c.shared.bytes()
	}
	if c.sharedCopy != nil {
		t.SharedFile = c.sharedCopy.path
	}
	if c.folder != nil {
		t.Dir = c.folder.path
	}
	return t, true
}

type taskKey struct{}

// taskContext ends when its attempt is killed or has returned. It makes the real context only
// when asked, since that would be a good part of the cost of a tiny task.
type taskContext struct {
	slot     *slot
	owner    proto.NodeID
	id       proto.AttemptID
	open     bool // its job takes more tasks
	listened bool
	chunks   *chunker // nil until its function prints
	*extras
	used    atomic.Pointer[taskValues]
	made    atomic.Pointer[cancellable] // endedContext if it ended before it was asked for
	control proc.Control
	gauge   atomic.Pointer[gauge] // nil unless it runs in a process
}

// extras is what most tasks do without.
type extras struct {
	tenant        string
	opportunistic bool
	depth         int
	leased        *LeasedSlot
	holds         *holding
	firstID       string
	audit         *job.Audit
	shared        *shared
	// These are set before the attempt runs.
	sharedCopy *sharedCopy
	folder     *folder
}

func (c *taskContext) jobID() string { return wire.PrefixOf(c.owner).ID(c.id.Job) }

func (c *taskContext) jobRef() proto.JobRef { return proto.JobRef{Owner: c.owner, Job: c.id.Job} }

var noExtras = &extras{tenant: job.DefaultTenant}

type cancellable struct {
	context.Context
	cancel context.CancelFunc
}

var endedContext = func() *cancellable {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return &cancellable{ctx, cancel}
}()

func (c *taskContext) inner() context.Context {
	if c.made.Load() == nil {
		ctx, cancel := context.WithCancel(context.Background())
		c.made.CompareAndSwap(nil, &cancellable{ctx, cancel})
	}
	return c.made.Load().Context
}

func (c *taskContext) end() {
	neverMade := c.made.CompareAndSwap(nil, endedContext)
	if !neverMade {
		c.made.Load().cancel()
	}
}

func (*taskContext) Deadline() (time.Time, bool) { return time.Time{}, false }

func (c *taskContext) Done() <-chan struct{} { return c.inner().Done() }

func (c *taskContext) Err() error { return c.inner().Err() }

func (c *taskContext) Value(key any) any {
	switch key.(type) {
	case taskKey:
		return c
	case nest.Key:
		return parent{c}
	}
	return c.inner().Value(key)
}
