package harrier_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier"
)

func longJob(function string, yield harrier.Yield) harrier.JobSpec {
	spec := calls(function, 1)
	spec.Estimate, spec.Yield = time.Hour, yield
	return spec
}

func TestExecutorIsSuspendedDuringACallAndStaysWarm(t *testing.T) {
	if _, err := exec.LookPath("ps"); err != nil {
		t.Skip(err)
	}
	const held = `while read -r request <&3; do
		echo $$ >"$0/new"; mv "$0/new" "$0/pid"
		until [ -e "$0/end" ]; do sleep 0.01; done
		printf '%s,"output":%s}\n' "${request%%,*}" $$ >&4
	done`
	s, folder := startScheduler(t), t.TempDir()
	startWorker(t, s, harrier.WorkerConfig{Slots: 1, Lend: new(true), Executors: map[string][]string{"held": {"sh", "-c", held, folder}}})
	host := submit(t, s.Client(), longJob("held", harrier.YieldSuspend))
	var pid string
	eventually(t, "the call has begun", func() bool {
		text, _ := os.ReadFile(filepath.Join(folder, "pid"))
		pid = strings.TrimSpace(string(text))
		return pid != ""
	})
	// A shell that was stopped within vfork shows as D, and its child as T.
	seesItStopped := []string{"sh", "-c", `until ps -A -o pid=,ppid=,state= | grep -w "$0" | grep -q T; do sleep 0.01; done; : >"$1/end"`, pid, folder}
	expectStates(t, runJob(t, s.Client(), harrier.JobSpec{Priority: 1, Tasks: []harrier.TaskSpec{{Command: seesItStopped}}}), harrier.Succeeded)
	for _, r := range append(must(host.Wait(bounded(t))), runJob(t, s.Client(), calls("held", 1))...) {
		if string(r.Output) != pid || r.Attempt != 1 {
			t.Errorf("got %+v from process %s", r, pid)
		}
	}
}

func TestFunctionIsRestartedButNotSuspended(t *testing.T) {
	for name, c := range map[string]struct {
		yield         harrier.Yield
		opportunistic bool
		starts        int
	}{
		"restart":       {yield: harrier.YieldRestart, starts: 2},
		"opportunistic": {opportunistic: true, starts: 2},
		"suspend":       {yield: harrier.YieldSuspend, starts: 1},
	} {
		t.Run(name, func(t *testing.T) {
			s, g := startScheduler(t), newGate(t, true)
			startWorker(t, s, harrier.WorkerConfig{Slots: 1, Lend: new(true), Funcs: []harrier.Handler{g}})
			spec := longJob("gate", c.yield)
			spec.Opportunistic = c.opportunistic
			host := submit(t, s.Client(), spec)
			<-g.entered
			urgent := longJob("noop", "")
			urgent.Priority = 1
			expectStates(t, runJob(t, s.Client(), urgent), harrier.Succeeded)
			g.open()
			expectStates(t, must(host.Wait(bounded(t))), harrier.Succeeded)
			if starts := 1 + len(g.entered); starts != c.starts {
				t.Errorf("it started %d times", starts)
			}
		})
	}
}
