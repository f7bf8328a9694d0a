package scheduler

import (
	"cmp"
	"maps"
	"testing"

	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

func TestMain(m *testing.M) { Main(m) }

type gate = Gate[worker.Func, worker.Task]

func newGate() *gate { return NewGate[worker.Func](worker.TaskOf) }

func startScheduler(t testing.TB, cfg Config) *Scheduler {
	t.Helper()
	cfg.Token = Token
	s := Must(Start(t.Context(), cfg))(t)
	t.Cleanup(func() { _ = s.Shutdown(Ended()) })
	return s
}

func startWorker(t testing.TB, seed *Scheduler, cfg worker.Config) *worker.Worker {
	t.Helper()
	funcs := worker.StockFuncs()
	maps.Copy(funcs, cfg.Funcs)
	cfg.Token, cfg.Join, cfg.Funcs = Token, []string{seed.Addr()}, funcs
	cfg.Lend = cmp.Or(cfg.Lend, new(false)) // or else a task that a test holds for a second would lend its slot
	w := Must(worker.Start(t.Context(), cfg))(t)
	t.Cleanup(func() { _ = w.Shutdown(Ended()) })
	return w
}
