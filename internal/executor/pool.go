package executor

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/harrier-sched/harrier/internal/proc"
)

// After freeFailures processes in a row have failed without ever answering, each start waits, for
// twice as long as the last. The task waits too instead of failing: it may be a good one that
// follows a run of bad ones.
const (
	freeFailures = 3
	firstPause   = 10 * time.Millisecond
	maxPause     = 500 * time.Millisecond
)

// pool holds the processes of one executor. The worker's slots bound its size.
type pool struct {
	name   string
	args   []string
	runner *proc.Runner
	log    *throttledLog

	lastID   atomic.Uint64
	failures atomic.Int64

	mu     sync.Mutex
	idle   []*process // the warmest last
	closed bool
}

// call is the executor's node.Func.
func (p *pool) call(ctx context.Context, input []byte) ([]byte, error) {
	a, err := p.ask(ctx, input)
	if err != nil {
		return nil, fmt.Errorf("executor %s: %w", p.name, err)
	}
	return a.result()
}

func (p *pool) ask(ctx context.Context, input []byte) (answer, error) {
	id := p.lastID.Add(1)
	request, err := encodeRequest(ctx, id, input)
	if err != nil {
		return answer{}, err
	}
	for {
		warm, err := p.take(ctx)
		if err != nil {
			return answer{}, err
		}
		spare := context.AfterFunc(ctx, warm.terminate)
		a, untouched, err := warm.exchange(request, id)
		if spare() && err == nil {
			p.failures.Store(0)
			p.put(warm)
			return a, nil
		}
		warm.end()
		switch {
		case ctx.Err() != nil:
			return a, warm.blame(fmt.Errorf("was stopped: %w", ctx.Err()))
		case !warm.answered:
			p.failures.Add(1)
		case untouched:
			continue // it went wrong after its last task, which is no fault of this one
		}
		return a, warm.blame(err)
	}
}

// take finds an idle process or starts one.
func (p *pool) take(ctx context.Context) (*process, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for warm := p.pop(); warm != nil; warm = p.pop() {
		if warm.fit() {
			return warm, nil
		}
		warm.end()
	}
	if pause := pauseAfter(p.failures.Load()); pause > 0 {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	fresh, err := startProcess(p.runner, p.args, p.log)
	if err != nil {
		p.failures.Add(1)
	}
	return fresh, err
}

func pauseAfter(failures int64) time.Duration {
	if failures < freeFailures {
		return 0
	}
	return min(firstPause<<min(failures-freeFailures, 16), maxPause)
}

func (p *pool) pop() (warm *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		warm, p.idle = p.idle[last], p.idle[:last]
	}
	return warm
}

func (p *pool) put(warm *process) {
	p.mu.Lock()
	closed := p.closed
	if !closed {
		p.idle = append(p.idle, warm)
	}
	p.mu.Unlock()
	if closed {
		warm.end()
	}
}

// close ends the idle processes' requests, which asks them to exit, and returns the processes.
func (p *pool) close() (idle []*process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	idle, p.idle, p.closed = p.idle, nil, true
	for _, warm := range idle {
		_ = warm.requests.Close()
	}
	return idle
}
