package executor

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/harrier-sched/harrier/internal/hardware"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

var plain = worker.Task{Share: hardware.Share{Threads: 1}}

func holding(gpus ...string) worker.Task {
	return worker.Task{GPUs: gpus, Share: hardware.Share{Threads: 1, GPUs: strings.Join(gpus, ","), LimitsGPUs: true}}
}

func alive(pid string) bool {
	n, _ := strconv.Atoi(pid)
	return syscall.Kill(n, 0) == nil
}

func TestBindingsThatTakeTurnsKeepTheirOwnProcesses(t *testing.T) {
	set, f := start(t, nil)
	clients := []worker.Func{
		f, as(set, plain, "a"), as(set, plain, "b"),
		as(set, worker.Task{Tenant: "other", Share: plain.Share}, "a"), as(set, worker.Task{Share: hardware.Share{Threads: 2}}, "a"),
	}
	served := map[string]int{}
	for round := range 6 {
		for i, client := range clients {
			pid := mustTell(t, client, "pid")
			if former, known := served[pid]; known && former != i {
				t.Fatalf("one process served clients %d and %d", former, i)
			} else if !known && round >= 2 {
				t.Fatalf("client %d still gets a new process in round %d", i, round)
			}
			served[pid] = i
		}
	}
}

func TestProcessesDoNotPileUp(t *testing.T) {
	set, f := start(t, nil)
	shelf := &set.pools[0].shelf
	for round, want := range []int{1, leastCrowd} { // clients that come once, and then take turns
		for i := range leastCrowd + 2 {
			mustTell(t, as(set, plain, fmt.Sprint(i)), "pid")
		}
		if len(shelf.idle) != want {
			t.Errorf("%d processes after round %d", len(shelf.idle), round)
		}
	}
	pid := mustTell(t, f, "pid")
	for range idleSweeps {
		if stale := shelf.sweep(); stale != nil {
			t.Fatal("a process was swept early")
		}
	}
	if dismissAndEnd(shelf.sweep()...); len(shelf.idle) != 1 || mustTell(t, f, "pid") != pid {
		t.Errorf("%d processes after the sweep, which should leave the one without a session", len(shelf.idle))
	}
}

func TestAProcessSeesOnlyItsGPUsAndLeavesThemToTheNext(t *testing.T) {
	t.Setenv(hardware.VisibleGPUs, "4,5")
	set, _ := start(t, nil)
	set.pools[0].shelf.peak = 8
	pids := map[string]string{}
	for _, task := range []worker.Task{holding(), holding("4"), holding("5"), holding(), holding("4")} {
		f := as(set, task, "a")
		if got := mustTell(t, f, "env "+hardware.VisibleGPUs); got != strconv.Quote(task.Share.GPUs) {
			t.Errorf("a task that holds %v sees %s", task.GPUs, got)
		}
		pids[task.Share.GPUs] = mustTell(t, f, "pid")
	}
	mustTell(t, as(set, holding("4"), "b"), "pid")
	if alive(pids["4"]) || !alive(pids["5"]) || !alive(pids[""]) {
		t.Errorf("only the process of GPU 4 should have ended, of %v", pids)
	}
}

func TestThreadCountsYieldToTheCommandsOwn(t *testing.T) {
	t.Setenv("OMP_NUM_THREADS", "")
	t.Setenv("NUMBA_NUM_THREADS", "")
	for own, want := range map[string]string{"A=b": `"3"`, "OMP_NUM_THREADS=5": `"5"`} {
		set, _ := start(t, nil, "sh", "-c", "exec env "+own+` "$0" `+helperArg, os.Args[0])
		if got := mustTell(t, as(set, worker.Task{Share: hardware.Share{Threads: 3}}, ""), "env NUMBA_NUM_THREADS"); got != want {
			t.Errorf("with %s it has %s threads", own, got)
		}
	}
}

func FuzzSessionLine(f *testing.F) {
	for _, seed := range []string{"a\n12", "a\n", "\n", "a", strings.Repeat("a", maxSession+1) + "\n"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		b, input, err := bind(&plain, []byte(sessionMark+text))
		name, rest, whole := strings.Cut(text, "\n")
		good := whole && name != "" && len(name) <= maxSession
		if good != (err == nil) || good && (b.session != name || string(input) != rest) {
			t.Errorf("%q gives %q and %q, %v", text, b.session, input, err)
		}
	})
}

func TestOnlyLargeIdleProcessesGoWhenMemoryIsShort(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells a process's memory")
	}
	set, f := start(t, nil)
	pid := mustTell(t, f, "pid")
	if set.DismissIdle(1<<40) || !alive(pid) {
		t.Error("a small process was ended")
	}
	if !set.DismissIdle(1) || alive(pid) || mustTell(t, f, "pid") == pid {
		t.Error("a large process was kept")
	}
}
