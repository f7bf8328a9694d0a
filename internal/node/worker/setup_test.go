package worker

import (
	"cmp"
	"maps"
	"testing"

	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/scheduler"
)

func TestMain(m *testing.M) { Main(m) }

type gate = Gate[Func, Task]

func newGate() *gate { return NewGate[Func](TaskOf) }

func startScheduler(t testing.TB, cfg scheduler.Config) *scheduler.Scheduler {
	t.Helper()
	cfg.Token = Token
	s := Must(scheduler.Start(t.Context(), cfg))(t)
	t.Cleanup(func() { _ = s.Shutdown(Ended()) })
	return s
}

func startWorker(t testing.TB, seed *scheduler.Scheduler, cfg Config) *Worker {
	t.Helper()
	funcs := StockFuncs()
	maps.Copy(funcs, cfg.Funcs)
	cfg.Token, cfg.Join, cfg.Funcs = Token, []string{seed.Addr()}, funcs
	cfg.Lend = cmp.Or(cfg.Lend, new(false)) // or else a task that a test holds for a second would lend its slot
	w := Must(Start(t.Context(), cfg))(t)
	t.Cleanup(func() { _ = w.Shutdown(Ended()) })
	return w
}
