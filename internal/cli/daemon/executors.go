package daemon

import (
	"context"
	"maps"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/executor"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

// ExecutorFlags give workers functions that other programs serve.
type ExecutorFlags struct {
	Executor     []string `sep:"none" placeholder:"NAME=COMMAND" help:"Serve the function NAME from warm processes of COMMAND, such as 'python=python -m harrier.worker'. Repeatable. The Python package's harrier command serves python by itself."`
	SafeExecutor []string `placeholder:"NAME" help:"Let tokens with --no-commands call the executor NAME, which must run only its own code. Python's does not. Repeatable."`
	// DefaultExecutor is how the Python package offers its interpreter. Unlike a variable, a flag reaches no task.
	DefaultExecutor string `hidden:""`
}

// starter is executor.Start or executor.StartUnwatched.
type starter func(context.Context, map[string][]string, map[string]worker.Func, *zap.Logger) (*executor.Set, error)

// funcs is the stock functions and the executors', whose processes the host ends after its workers.
func (f *ExecutorFlags) funcs(ctx context.Context, h *host, start starter) (map[string]worker.Func, error) {
	funcs := worker.StockFuncs()
	commands, err := f.commands()
	if err == nil {
		h.executors, err = start(ctx, commands, funcs, h.log)
	}
	return funcs, err
}

// commands has the default executor, unless one that was asked for has its name.
func (f *ExecutorFlags) commands() (map[string][]string, error) {
	asked, err := executor.ParseFlags(f.Executor)
	if err != nil || f.DefaultExecutor == "" {
		return asked, err
	}
	commands, err := executor.ParseFlags([]string{f.DefaultExecutor})
	if err == nil {
		maps.Copy(commands, asked)
	}
	return commands, err
}
