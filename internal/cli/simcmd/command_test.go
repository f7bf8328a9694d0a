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

const sample = "--trace ../../../bench/testdata/sample.tr --workers 100 "

func run(t *testing.T, flags string, more ...string) (string, error) {
	t.Helper()
	var c Command
	if _, err := kong.Must(&c).Parse(append(strings.Fields(flags), more...)); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	err := c.Run(&command.Process{Stop: t.Context(), Stdout: &out})
	return out.String(), err
}

func TestTableComparesPolicies(t *testing.T) {
	out, err := run(t, "--trace ../../../bench/testdata/sample.swf --workers 14 --policy omniscient,batch --delay 0.25 --verbose")
	if err != nil {
		t.Fatal(err)
	}
	words := strings.Join(strings.Fields(out), " ")
	for _, want := range []string{
		"long from a mean task time of 1200 s, as worked out", "their time or size: 1.",
		"short 2 omniscient 16.75 3.000 3.000 3.000 3.000 1.031 2.00", "long 1 batch", "long 1 ideal 1200", "Probe 0.000 2.000",
	} {
		if !strings.Contains(words, want) {
			t.Errorf("%q is missing from\n%s", want, out)
		}
	}
}

func TestJSONHasALineForEachPolicy(t *testing.T) {
	out, err := run(t, "--jobs 50 --tasks 4 --duration exp:2 --workers 10 --cutoff 1.5 --policy sparrow,harrier --json")
	lines := strings.Split(strings.TrimSpace(out), "\n")
	if err != nil || len(lines) != 2 {
		t.Fatalf("got %v and\n%s", err, out)
	}
	for i, policy := range []string{"sparrow", "harrier"} {
		var r bench.Report
		if err := json.Unmarshal([]byte(lines[i]), &r); err != nil || r.Policy != policy || r.Tasks != 200 || r.Cutoff != 1.5 || r.Long.Jobs == 0 {
			t.Errorf("got %v from %s", err, lines[i])
		}
	}
}

func TestFaultsAreReported(t *testing.T) {
	const flags = "--jobs 200 --duration 1s --workers 20 --schedulers 3 "
	var calm, stormy bench.Report
	for more, report := range map[string]*bench.Report{"--json": &calm, "--json --faults 2s": &stormy} {
		if out, err := run(t, flags+more); err != nil || json.Unmarshal([]byte(out), report) != nil {
			t.Fatalf("got %v and %s", err, out)
		}
	}
	if calm.Faults != nil || stormy.Faults["worker_crash"] == 0 || stormy.Repeated == 0 || stormy.All.Jobs != 200 || stormy.All.Mean <= calm.All.Mean {
		t.Errorf("got %+v without faults, and %+v with them", calm, stormy)
	}
	out, err := run(t, flags+"--faults 2s")
	words := strings.Join(strings.Fields(out), " ")
	for _, want := range []string{fmt.Sprint("worker_crash ", stormy.Faults["worker_crash"]), fmt.Sprint("repeated attempts ", stormy.Repeated)} {
		if err != nil || !strings.Contains(words, want) {
			t.Errorf("%q is missing from\n%s(%v)", want, out, err)
		}
	}
}

func TestTablesOfWaitsSharesAndWorkflows(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{
		"nodes.csv": "cpu_milli,memory_mib,gpu,model\n4000,8,1,T4\n",
		"pods.csv": "cpu_milli,memory_mib,num_gpu,gpu_spec,creation_time,scheduled_time,deletion_time\n" +
			"1000,1,1,,0,0,10\n1000,1,1,T4,8,8,9\n1000,1,1,A10,9,9,10\n",
		"flow.json": `{"schemaVersion": "1.5", "workflow": {"specification": {"tasks": [{"id": "a"}, {"id": "b", "parents": ["a"]}]},
			"execution": {"tasks": [{"id": "a", "runtimeInSeconds": 10}, {"id": "b", "runtimeInSeconds": 20}]}}}`,
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for flags, wants := range map[string][]string{
		"--trace pods.csv --nodes nodes.csv --speedup 2": {"could run them: 1.", "a whole one", " constrained 1 harrier 6.00", "gpu 100.0%"},
		"--trace flow.json --workers 2":                  {"harrier 30.00 30.00 1.000"},
		"--trace pods.csv --workers 2":                   {"give a list of nodes"},
		"--trace flow.json --workers 2 --policy batch":   {"no model of nodes"},
		"--trace flow.json --workers 2 --load 0.5":       {"no arrivals"},

		"--jobs 100 --workers 5 --load 3 --tenant-weight a=3 --tenant-split b=5": {"fair share", " 75.0% ", " 25.0% "},
		"--jobs 100 --workers 5 --tenant-split b=3":                              {"choose a divisor"},
		"--jobs 100 --workers 5 --tenant-weight b=0":                             {"a millionth"},
	} {
		out, err := run(t, flags)
		for _, want := range wants {
			if !strings.Contains(fmt.Sprint(strings.Join(strings.Fields(out), " "), err), want) {
				t.Errorf("%s: %q is missing from\n%s(%v)", flags, want, out, err)
			}
		}
	}
}

func TestPlot(t *testing.T) {
	for _, c := range []struct{ flags, name, want string }{
		{sample + "--policy hawk,eagle", "mixed.svg", ">eagle<"},
		{"--jobs 1 --workers 20", "one job.PNG", "\x89PNG"},
	} {
		path := filepath.Join(t.TempDir(), c.name)
		if _, err := run(t, c.flags, "--plot", path); err != nil {
			t.Fatal(err)
		}
		if image, err := os.ReadFile(path); err != nil || !strings.Contains(string(image), c.want) {
			t.Errorf("%s lacks %q (%v)", c.name, c.want, err)
		}
	}
}

func TestBadInputNamesTheCause(t *testing.T) {
	for flags, want := range map[string]string{
		"--workers 4":                                          "no workload",
		"--workers 4 --trace missing.tr":                       "missing.tr: no such file",
		"--workers 4 --jobs 5 --duration exp:1x":               `--duration: "1x" is not a duration`,
		"--workers 4 --jobs 5 --load 0":                        "load: it must be above 0",
		"--workers 4 --jobs 5 --tasks 0":                       "tasks: it must be between",
		"--workers 4 --jobs 99999999":                          "at most 20000000 tasks",
		"--workers 4 --jobs 5 --slots 0":                       "at least 1",
		sample + "--tasks 5":                                   "brings its own jobs",
		sample + "--faults 0":                                  "--faults: it must be above 0",
		sample + "--faults 1ns":                                "over a million",
		sample + "--faults 1s --policy batch":                  "no model of them",
		sample + "--cutoff 0":                                  "--cutoff: it must be above 0",
		sample + "--policy harrier,falcon --json":              `"falcon" is unknown`,
		sample + "--plot out.gif":                              ".svg or .png",
		sample + "--plot missing/out.svg":                      "create the folder",
		"--workers 4 --trace command.go --report ./command.go": "also an input",
	} {
		if _, err := run(t, flags); !errors.Is(err, job.Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", flags, err, want)
		}
	}
}
