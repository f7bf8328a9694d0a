package daemon

import (
	"context"

	"github.com/harrier-sched/harrier/internal/executor"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

// ExecutorFlags give workers functions that other programs serve.
type ExecutorFlags struct {
	Executor []string `sep:"none" placeholder:"NAME=COMMAND" help:"Serve the function NAME from warm processes of COMMAND, such as 'python=python -m harrier.worker'. Repeatable."`
}

// funcs is the stock functions and the executors', whose processes the host ends after its workers.
func (f *ExecutorFlags) funcs(ctx context.Context, h *host) (map[string]worker.Func, error) {
	funcs := worker.StockFuncs()
	commands, err := executor.ParseFlags(f.Executor)
	if err == nil {
		h.executors, err = executor.Start(ctx, commands, funcs, h.log)
	}
	return funcs, err
}
