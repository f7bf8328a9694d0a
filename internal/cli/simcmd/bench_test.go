package simcmd

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/harrier-sched/harrier/bench"
	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/job"
)

func runBench(t *testing.T, flags string, more ...string) (stdout, stderr string, err error) {
	t.Helper()
	var c Bench
	if _, err := kong.Must(&c).Parse(append(strings.Fields(flags), more...)); err != nil {
		t.Fatal(err)
	}
	var out, log strings.Builder
	err = c.Measure(&command.Process{Stop: t.Context(), Stdout: &out, Stderr: &log}, bench.RunConfig{}, nil)
	return out.String(), log.String(), err
}

func jobFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "job.json")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestBenchComparesPolicies(t *testing.T) {
	out, log, err := runBench(t, "--jobs 20 --tasks 2 --duration 1ms --workers 1 --policy harrier,sparrow --assert all.p50>=1ms --assert long.p50<1h")
	if !errors.Is(err, command.ErrReported) || !strings.Contains(log, "sparrow: long.p50<1h does not hold: no samples") || strings.Contains(log, "all.p50") {
		t.Errorf("%v: %s", err, log)
	}
	for _, want := range []string{"short 20 harrier", "short 20 sparrow", "short 20 ideal 0.001000", "queueing sparrow", "no samples FAILED"} {
		if !strings.Contains(strings.Join(strings.Fields(out), " "), want) {
			t.Errorf("%q is missing from\n%s", want, out)
		}
	}
}

func TestBenchSendsTheUsersJob(t *testing.T) {
	out, _, err := runBench(t, "--workers 1 --jobs 7 --json --http --job", jobFile(t, "\uFEFF{\r\n\t\"tasks\": [{\"func\": \"noop\"}]\r\n}"))
	var r bench.Report
	if err != nil || json.Unmarshal([]byte(out), &r) != nil || r.All.Jobs != 7 || r.Live.ClosedLoop != 1 || !strings.Contains(out, `"messages_per_task":null`) {
		t.Errorf("%v: %s", err, out)
	}
}

func TestBenchReadsAJobAsSubmitDoes(t *testing.T) {
	path := filepath.Join(t.TempDir(), "job.yaml")
	for text, want := range map[string]string{"tasks:\n- func: noop\n": `"jobs":7`, "tasks:\n- fun: noop\n": "job.yaml: line 2: tasks[0].fun"} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if out, _, err := runBench(t, "--workers 1 --jobs 7 --json --job", path); !strings.Contains(fmt.Sprint(out, err), want) {
			t.Errorf("%q gave %v, and printed %s", text, err, out)
		}
	}
}

func TestBenchRefusesMistakes(t *testing.T) {
	for flags, want := range map[string]string{
		"--rate 0": "above 0", "--rate=-1": "rate:", "--rate NaN": "rate:", "--closed-loop 0": "at least 1", "--rate 5 --closed-loop 2": "own pace",
		"--rate 5 --load 0.5": "--load sets", "--sweep": "needs an assertion", "--for 1s --warmup 1s": "warmup:", "--speedup 2": "for a trace",
		"--policy harrier,batch": "batch", "--workers 129": "128", "--assert p99<1": "the figure is", "--long-fraction 0.1": "long duration",
		"--job absent.json": "--job:", "--job a --trace b": "keep one", "--job a --tasks 3": "own jobs", "--duration 0 --load 1": "no-ops",
		"--job " + jobFile(t, ""): "empty", "--job " + jobFile(t, `{"key": "k", "tasks": [{"func": "noop"}]}`): "only once",
		"--job " + jobFile(t, `{"tasks": [{"func": "absent"}]}`): "absent",
	} {
		out, _, err := runBench(t, flags)
		if _, refused := errors.AsType[job.Code](err); !refused || !strings.Contains(err.Error(), want) || out != "" {
			t.Errorf("%s gave %v, and printed %q", flags, err, out)
		}
	}
}

func TestProgressIsPlainWithoutATerminal(t *testing.T) {
	var log strings.Builder
	p := newProgress(&log, "hawk")
	p.show(bench.Sample{At: 2, Succeeded: 9, P99: 0.25, InFlight: 1, Busy: 3, Slots: 4, Rejected: 5})
	p.end()
	if want := "hawk   2 s: 9 done, p99 0.2500 s, 1 in flight, 3/4 slots, 0 failed, 5 rejected\n"; log.String() != want {
		t.Errorf("got %q", log.String())
	}
}
