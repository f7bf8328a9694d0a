package node

import (
	"errors"
	"strings"
	"testing"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/scheduler"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

func startScheduler(t *testing.T, join ...string) *scheduler.Scheduler {
	t.Helper()
	s := Must(scheduler.Start(t.Context(), scheduler.Config{Config: daemon.Config{Token: Token, Join: join}}))(t)
	t.Cleanup(s.Close)
	return s
}

// awaitReserve asks until a scheduler has so many workers of different names, with so many reserved slots in all.
func awaitReserve(t *testing.T, s *scheduler.Scheduler, workers, reserve int) {
	t.Helper()
	for {
		names, reserved := map[string]bool{}, 0
		for _, w := range Must(s.Client().Workers(t.Context()))(t) {
			names[w.Name], reserved = true, reserved+w.Reserved
		}
		if len(names) == workers && reserved == reserve {
			return
		}
	}
}

// No worker here knows all the others, so none could work out its share by itself.
func TestCrowdKeepsAnExactReserveAndServesALaterScheduler(t *testing.T) {
	first := startScheduler(t)
	crowd := Must(StartCrowd(t.Context(), worker.Config{
		Config: daemon.Config{Token: Token, Join: []string{first.Addr()}}, Slots: 1, Funcs: worker.StockFuncs(), NoCommands: true,
	}, 60))(t)
	defer crowd.Close()
	awaitReserve(t, first, 60, 6)

	later := startScheduler(t, crowd[0].Addr())
	first.Close()
	awaitReserve(t, later, 60, 6)
	crowd[:30].Close()
	awaitReserve(t, later, 30, 3)
	Succeed(t, Submit(t, later.Client(), job.Spec{}, Repeat(100, job.Task{Func: "noop"})), 100)
}

func TestBadCrowdIsRefused(t *testing.T) {
	for want, c := range map[string]struct {
		count int
		daemon.Config
	}{
		"count: 0 is out":     {},
		"count: 10001 is out": {count: MaxCrowd + 1},
		"listen: 2 workers":   {2, daemon.Config{Listen: "127.0.0.1:25000"}},
		"advertise: 2":        {2, daemon.Config{Advertise: "127.0.0.1:25000"}},
		"name: it is over":    {2, daemon.Config{Name: strings.Repeat("n", 128)}},
	} {
		_, err := StartCrowd(t.Context(), worker.Config{Config: c.Config}, c.count)
		if !errors.Is(err, job.Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}
