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
	parsed, err := kong.Must(&c).Parse(append(strings.Fields(flags), more...))
	if err != nil {
		t.Fatal(err)
	}
	var out, log strings.Builder
	p := &command.Process{Stop: t.Context(), Stdout: &out, Stderr: &log}
	if c.ReadsRecords() {
		err = c.Review(p, parsed)
	} else if err = c.CheckWords(parsed.Args); err == nil {
		err = c.Measure(p, bench.RunConfig{}, nil)
	}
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
	for _, want := range []string{"short 20 harrier", "short 20 sparrow", "short 20 ideal 1.00ms", "queueing sparrow", "no samples FAILED"} {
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
		"--policy harrier,batch": "batch", "--workers 10001": "10,000", "--assert q99<1": "the figure is", "--long-fraction 0.1": "long duration",
		"--job absent.json": "--job:", "--job a --trace b": "keep one", "--job a --tasks 3": "own jobs", "--duration 0 --load 1": "no-ops",
		"--job " + jobFile(t, ""): "empty", "--job " + jobFile(t, `{"key": "k", "tasks": [{"func": "noop"}]}`): "only once",
		"--job " + jobFile(t, `{"tasks": [{"func": "absent"}]}`): "absent",
		"--stage 30s": "like 30s:200", "--stage soon:5": "not a duration", "--stage 1s:0": "send nothing", "--stage 0s:5": "send nothing",
		"--stage 1s:-1": "stage 1:", "--stage 1s:NaN": "stage 1:", "--stage 1s:1,1s:2.5 --closed-loop 1": "stage 2:", "--stage 1s:5 --load 1": "--load sets",
		"--stage 1s:5 --sweep": "own rates", "--stage 1s:5 --warmup 1s": "warmup:", "--timeout 0": "above 0",
		"job.json": "put --", "-- echo ::: a": "no list", "--command true": "a name and a line", "--command a=true --command a=false": "two jobs",
		"--command a=true --mix b=2": `called "b"`, "--command a=true --mix a=0": "above 0", "--duration 1s -- true": "its own time",
		"--tasks 0 -- true": "--tasks", "--assert web:p99<1s -- true": `called "web"`, "--assert errors<1": "like 1%",
		"--record r.jsonl --policy hawk,eagle": "one run", "--record r.jsonl --sweep --assert p99<1s": "one run", "--record " + jobFile(t, "mine"): "exists",
		"--merge": "name the files", "--merge a --rate 1": "leave out --rate", "--merge absent": "absent", "--compare a": "two files", "--merge --compare a b": "leave out",
		"--job " + jobFile(t, `{"send": ["job.json"], "tasks": [{"command": ["true"]}]}`): "sends no files",
	} {
		out, _, err := runBench(t, flags)
		if _, refused := errors.AsType[job.Code](err); !refused || !strings.Contains(err.Error(), want) || out != "" {
			t.Errorf("%s gave %v, and printed %q", flags, err, out)
		}
	}
}

func squeezed(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestBenchRecordsAMixAndReadsItBack(t *testing.T) {
	dir := t.TempDir()
	first, second := filepath.Join(dir, "1.jsonl"), filepath.Join(dir, "2.jsonl.gz")
	flags := "--workers 1 --stage 100ms:600 --fixed --mix quick=3 --assert fails:errors<=100% --assert quick:p95<1h --job quick=" + jobFile(t, `{"tasks": [{"func": "noop"}]}`)
	var live string
	for _, path := range []string{second, first} {
		var log string
		var err error
		if live, log, err = runBench(t, flags, "--command", "fails=echo a, b; exit 3", "--record", path, "--", "true"); err != nil || !strings.Contains(log, "exit status 3") {
			t.Fatalf("%v: %s", err, log)
		}
	}
	for _, want := range []string{"quick harrier", "true harrier", "0 to 600/s in 100ms harrier 30", "fails:errors<=100% harrier 100% passed"} {
		if !strings.Contains(squeezed(live), want) {
			t.Errorf("%q is missing from\n%s", want, live)
		}
	}
	if merged, _, err := runBench(t, "--merge", first); err != nil || merged != live {
		t.Errorf("%v: the run printed\n%s\nand its records\n%s", err, live, merged)
	}
	if out, log, err := runBench(t, "--assert p95<1h --merge", dir); !errors.Is(err, command.ErrReported) || !strings.Contains(out, "2 generators") || !strings.Contains(log, "did not overlap") {
		t.Errorf("%v: %s%s", err, log, out)
	}
	out, _, err := runBench(t, "--compare", first, second)
	if err != nil || !strings.Contains(out, "One run on each side") || !strings.Contains(squeezed(out), "fails errors 100% 100% +0.00 points - too few jobs") {
		t.Errorf("%v: %s", err, out)
	}
}

func TestTimesHaveUnits(t *testing.T) {
	for seconds, want := range map[float64]string{
		0: "0s", 4e-7: "0.400µs", 0.000123456: "123µs", 0.0009996: "1.00ms", 0.01: "10.0ms", 0.9999: "1.00s", 12.34: "12.3s", 99.96: "1m40s", 28801.2: "8h0m1s",
	} {
		if _, err := job.ParseDuration(want); duration(seconds) != want || err != nil {
			t.Errorf("%v is %s, not %s: %v", seconds, duration(seconds), want, err)
		}
	}
	if got := share(1e-6); got != "0.000100%" {
		t.Errorf("one in a million is %s", got)
	}
}

func TestProgressIsPlainWithoutATerminal(t *testing.T) {
	var log strings.Builder
	p := newProgress(&log, "hawk")
	p.show(bench.Sample{At: 2, Succeeded: 9, P99: 0.25, InFlight: 1, Busy: 3, Slots: 4, Rejected: 5})
	p.end()
	if want := "hawk    2s: 9 done, p99 250ms, 1 in flight, 3/4 slots, 0 failed, 5 rejected\n"; log.String() != want {
		t.Errorf("got %q", log.String())
	}
}
