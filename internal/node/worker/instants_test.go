package worker

import (
	"context"
	"runtime"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	core "github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/job"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/scheduler"
)

func TestAFunctionThatWasInstantMayBlockPanicOrExit(t *testing.T) {
	stacks := make(chan string, 1)
	moody := func(ctx context.Context, input []byte) ([]byte, error) {
		stacks <- string(debug.Stack())
		switch string(input) {
		case "panic":
			panic("boom")
		case "exit":
			runtime.Goexit()
		}
		<-ctx.Done()
		return nil, ctx.Err()
	}
	s := startScheduler(t, scheduler.Config{})
	w := startWorker(t, s, Config{Slots: 2, Funcs: map[string]Func{"moody": moody}})
	c := Dial(t, s)
	for input, want := range map[string]job.State{"block": job.Cancelled, "panic": job.Failed, "exit": job.Failed} {
		w.Node.Step(func(proto.Time) { w.slots.instants = instants{"moody", mostCredit} })
		j := Submit(t, c, job.Spec{}, []job.Task{{Func: "moody", Input: []byte(input)}})
		if stack := <-stacks; !strings.Contains(stack, "ServeErrands") {
			t.Errorf("%s: the link's reader did not run it:\n%s", input, stack)
		}
		Succeed(t, Submit(t, c, job.Spec{}, Repeat(3, job.Task{Func: "noop"})), 3)
		if want == job.Cancelled {
			if err := j.Cancel(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		if results := Collect(t, j); len(results) != 1 || results[0].State != want {
			t.Errorf("%s: %+v", input, results)
		}
		<-w.Node.When(func() bool { return w.core.Running() == 0 })
	}
}

func TestCallsUntilAFunctionIsTrustedAgain(t *testing.T) {
	call := &core.Attempt{Assignment: proto.Assignment{Task: job.Task{Func: "f"}}}
	for _, c := range []struct {
		name  string
		ran   time.Duration
		calls int
	}{
		{"f", 200 * time.Microsecond, 0},
		{"g", 0, 16},
		{"f", 10 * time.Millisecond, 915},
		{"f", time.Hour, 2016},
		{"", time.Hour, 2016},
	} {
		i, calls := instants{"f", mostCredit}, 0
		for i.note(c.name, c.ran); !i.trusts(call) && calls < 1e4; calls++ {
			i.note("f", 0)
		}
		if calls != c.calls {
			t.Errorf("after %q took %v: %d calls, want %d", c.name, c.ran, calls, c.calls)
		}
	}
}
