package worker

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/harrier-sched/harrier/internal/core/proto"
	core "github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/job"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/scheduler"
	"github.com/harrier-sched/harrier/internal/proc"
)

func lowerFirstSlot(w *Worker) {
	w.Node.Step(func(proto.Time) { w.slots.lower(&core.Attempt{Slot: 0}) })
}

func TestLoweringEndsWithItsAttempt(t *testing.T) {
	s := startScheduler(t, scheduler.Config{Settings: NoReserve})
	w := startWorker(t, s, Config{Slots: 1})
	begun := filepath.Join(t.TempDir(), "begun")
	if err := syscall.Mkfifo(begun, 0o600); err != nil {
		t.Fatal(err)
	}
	submit := func(script string) func() string {
		const policy = `policy() { cut -d' ' -f41 /proc/self/stat; }; `
		j := Submit(t, s.Client(), job.Spec{}, []job.Task{{Command: &job.Command{Args: []string{"sh", "-c", policy + script, begun}}}})
		return func() string { return string(Succeed(t, j, 1)[0].Process.Stdout) }
	}
	usual := submit("policy")()
	host := submit(`: >"$0"; until [ $(policy) = 5 ]; do :; done; policy`)
	Must(os.ReadFile(begun))(t)
	lowerFirstSlot(w)
	if got := host(); got != "5\n" {
		t.Errorf("the lowered command has policy %q", got)
	}
	if got := submit("policy")(); got != usual {
		t.Errorf("the slot's next command has policy %q, not %q", got, usual)
	}
}

func TestLoweredFunctionIsToldAndGoesOn(t *testing.T) {
	s, g := startScheduler(t, scheduler.Config{Settings: NoReserve}), newGate()
	w := startWorker(t, s, Config{Slots: 1, Funcs: g.Funcs()})
	j := Submit(t, s.Client(), job.Spec{}, Repeat(1, job.Task{Func: "gate"}))
	task, process := <-g.Started, new(proc.Control)
	task.Control.Forward(process) // as an executor does
	lowerFirstSlot(w)
	if !task.Control.Withdraw(process) {
		t.Error("the function was not told")
	}
	close(g.Open)
	Succeed(t, j, 1)
}
