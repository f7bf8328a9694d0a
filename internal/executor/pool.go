package executor

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/harrier-sched/harrier/internal/backoff"
	"github.com/harrier-sched/harrier/internal/hardware"
	"github.com/harrier-sched/harrier/internal/node/worker"
	"github.com/harrier-sched/harrier/internal/proc"
)

// After freeFailures processes in a row have failed without ever answering, each start waits, for
// twice as long as the last. The task waits too instead of failing: it may be a good one that
// follows a run of bad ones.
const freeFailures = 3

var startPauses = backoff.Doubling{First: 10 * time.Millisecond, Longest: 500 * time.Millisecond}

// pool serves the tasks of one executor, each from a process of its binding.
type pool struct {
	name    string
	command command
	set     *Set
	shelf   shelf

	lastID        atomic.Uint64
	failures      atomic.Int64
	startingAhead atomic.Bool
}

// call is the executor's worker.Func.
func (p *pool) call(ctx context.Context, input []byte) ([]byte, error) {
	task, _ := worker.TaskOf(ctx)
	if gpus := task.GPUs; gpus != nil {
		task.KeepGPUs(func() { p.set.vacate(gpus) })
	}
	return p.serve(ctx, &task, input)
}

func (p *pool) serve(ctx context.Context, task *worker.Task, input []byte) ([]byte, error) {
	p.shelf.enter()
	a, warm, err := p.ask(ctx, task, input)
	if refused := p.shelf.leave(warm); refused != nil {
		refused.end()
	}
	if err != nil {
		return nil, fmt.Errorf("executor %s: %w", p.name, err)
	}
	return a.result()
}

// ask returns an answer with the process that gave it, if that can serve again, or else an error.
func (p *pool) ask(ctx context.Context, task *worker.Task, input []byte) (answer, *process, error) {
	b, input, err := bind(task, input)
	if err != nil {
		return answer{}, nil, err
	}
	id := p.lastID.Add(1)
	request, err := encodeRequest(task, id, input)
	if err != nil {
		return answer{}, nil, err
	}
	if task.Slot != nil && b.session != "" {
		a, err := p.askResident(ctx, task, b, request, id)
		return a, nil, err
	}
	for {
		warm, err := p.take(ctx, b, task.GPUs)
		if proc.IsShortage(err) && p.set.dismissOne() {
			continue // with none left to dismiss, the worker has the task wait its turn
		}
		if err != nil {
			return answer{}, nil, err
		}
		task.Control.Forward(&warm.control)
		a, untouched, err := attend(ctx, task, warm, request, id)
		lowered := task.Control.Withdraw(&warm.control)
		if err == nil {
			p.failures.Store(0)
			if lowered { // only root could raise it again
				p.set.dismissLater(warm)
				warm = nil
			}
			return a, warm, nil
		}
		warm.end()
		switch {
		case ctx.Err() != nil:
			return a, nil, warm.blame(err)
		case !warm.answered:
			p.failures.Add(1)
		case untouched:
			continue // it went wrong after its last task, which is no fault of this one
		}
		return a, nil, warm.blame(err)
	}
}

// attend has a process serve one task. After an error it is of no more use.
func attend(ctx context.Context, task *worker.Task, warm *process, request []byte, id uint64) (_ answer, untouched bool, _ error) {
	disarm := context.AfterFunc(ctx, warm.terminate)
	warm.ticket.Bind(ctx)
	endReading := task.Measure(&warm.meter)
	a, untouched, err := converse(ctx, task, warm, warm.offerScratch(task, request), id)
	endReading()
	warm.ticket.Unbind()
	if !disarm() {
		err = fmt.Errorf("was stopped: %w", ctx.Err())
	}
	return a, untouched, err
}

// take finds an idle process of the binding, or makes room for a new one.
func (p *pool) take(ctx context.Context, b binding, gpus []string) (*process, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for warm := p.shelf.take(b); warm != nil; warm = p.shelf.take(b) {
		if warm.fit() {
			return warm, nil
		}
		warm.end()
	}
	p.set.vacate(gpus)
	p.set.dismissLater(p.shelf.displace(b))
	return p.newProcess(ctx, b, gpus)
}

func (p *pool) newProcess(ctx context.Context, b binding, gpus []string) (*process, error) {
	fresh, err := p.fresh(ctx, b)
	if err == nil && b.session != "" && gpus == nil {
		p.startAhead(b.share)
	}
	return fresh, err
}

// fresh binds a process that has served no task.
func (p *pool) fresh(ctx context.Context, b binding) (*process, error) {
	unused := p.shelf.swapUnused(nil)
	if unused != nil && unused.binding.share == b.share && unused.fit() {
		unused.binding = b
		return unused, nil
	}
	p.set.dismissLater(unused)
	if pause := pauseAfter(p.failures.Load()); pause > 0 {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	started, err := p.command.start(b)
	if err != nil && !proc.IsShortage(err) {
		p.failures.Add(1)
	}
	return started, err
}

// startAhead spares the next session the wait for its first process.
func (p *pool) startAhead(share hardware.Share) {
	if p.failures.Load() > 0 || p.startingAhead.Swap(true) {
		return
	}
	p.set.inBackground(func() {
		unused, _ := p.command.start(binding{share: share}) // a task that starts its own meets the error too
		former := p.shelf.swapUnused(unused)
		p.startingAhead.Store(false)
		p.set.dismissLater(former)
	})
}

func pauseAfter(failures int64) time.Duration {
	if failures < freeFailures {
		return 0
	}
	return startPauses.Nth(int(failures - freeFailures))
}
