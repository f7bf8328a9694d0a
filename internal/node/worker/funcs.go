package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
)

// Func is a task that runs inside the worker.
type Func func(ctx context.Context, input []byte) ([]byte, error)

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks a function's error as one that another attempt would meet again.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

// StockFuncs are the functions of the stock worker, for trying and loading a cluster.
func StockFuncs() map[string]Func {
	return map[string]Func{
		"noop": func(context.Context, []byte) ([]byte, error) { return nil, nil },
		"echo": func(_ context.Context, input []byte) ([]byte, error) { return input, nil },
		"sleep": timed(func(ctx context.Context, d time.Duration) {
			_ = daemon.Pause(ctx, d) // timed returns the same error
		}),
		"spin": timed(func(ctx context.Context, d time.Duration) {
			for start := time.Now(); time.Since(start) < d && ctx.Err() == nil; {
				continue
			}
		}),
	}
}

func timed(pass func(context.Context, time.Duration)) Func {
	return func(ctx context.Context, input []byte) ([]byte, error) {
		var text string
		if err := json.Unmarshal(input, &text); err != nil {
			text = string(input) // a bare number is seconds
		}
		d, err := job.ParseDuration(text)
		if err != nil {
			return nil, Permanent(fmt.Errorf("input: %w", err))
		}
		pass(ctx, d)
		return nil, ctx.Err()
	}
}
