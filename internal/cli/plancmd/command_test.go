package plancmd

import (
	"context"
	"encoding/json"
	"errors"
	"image/png"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/plan"
)

const (
	sample = "--etc ../../../examples/plan/times.csv "
	priced = sample + "--costs 1,1,3,3,8,12 --reliabilities 0.9,0.99,0.9,0.99,0.97,0.999 "
)

func runUntil(stop context.Context, t *testing.T, stdin, flags string) (string, error) {
	t.Helper()
	var c Command
	if _, err := kong.Must(&c, kong.WithHyphenPrefixedParameters(true)).Parse(strings.Fields(flags)); err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	err := c.Run(&command.Process{Stop: stop, Stdin: strings.NewReader(stdin), Stdout: &out})
	return out.String(), err
}

func run(t *testing.T, stdin, flags string) string {
	t.Helper()
	out, err := runUntil(t.Context(), t, stdin, flags)
	if err != nil {
		t.Fatalf("%s on %q: %v", flags, stdin, err)
	}
	return out
}

func reports(t *testing.T, stdin, flags string) (all []report) {
	t.Helper()
	for line := range strings.Lines(run(t, stdin, flags+" --json")) {
		var r report
		if err := json.Unmarshal([]byte(line), &r); err != nil {
			t.Fatal(err)
		}
		all = append(all, r)
	}
	return all
}

func refused(t *testing.T, stdin, flags, want string) {
	t.Helper()
	if out, err := runUntil(t.Context(), t, stdin, flags); out != "" || !errors.Is(err, job.Invalid) || !strings.Contains(err.Error(), want) {
		t.Errorf("%s on %.60q: got %q and %v, want %q", flags, stdin, out, err, want)
	}
}

func TestOnePlanAsTextAndAsJSON(t *testing.T) {
	const times, flags = "3,4\n3,9\n5,inf\n", "--etc - --steps 1000 --costs 1,2 --free-times 0,1"
	words := strings.Join(strings.Fields(run(t, times, flags)), " ")
	if want := "race 8.000 16.000 -27.27%"; !strings.Contains(words, want) || !strings.HasSuffix(words, "0 8.000 2 1 1 5.000 0") {
		t.Errorf("got %q, want %q and the machines' tasks", words, want)
	}
	want := `{"planner":"mct","makespan":11,"cost":11,"reliability":1,"demands_met":1,"late":true,"over_cost":false,"steps":0,"assignment":[0,0,0]}`
	if got := run(t, "3,inf\n3,inf\n5,inf\n", flags+" --planner mct --deadline 10s --json"); got != want+"\n" {
		t.Errorf("got %s", got)
	}
}

func TestAllPlannersAreCompared(t *testing.T) {
	flags := priced + "--task-file ../../../examples/plan/tasks.csv --planner all --steps 20000"
	table, by := run(t, "", flags), map[string]report{}
	for _, r := range reports(t, "", flags) {
		by[r.Planner] = r
	}
	for _, name := range plan.Names() {
		if row := name + " " + figure(by[name].Makespan); len(by[name].Assignment) != 24 || !strings.Contains(strings.Join(strings.Fields(table), " "), row) {
			t.Errorf("%q is missing from\n%s", row, table)
		}
	}
	if by["ms-gtsa"].DemandsMet <= by["min-min"].DemandsMet || by["race"].Makespan >= by["sufferage"].Makespan || len(by["nsga2"].Front) < 10 {
		t.Errorf("got\n%s", table)
	}
}

func TestTheGoalSteersThePlan(t *testing.T) {
	with := func(goal string) report { return reports(t, "", priced+"--steps 50000 "+goal)[0] }
	fast, cheap, timely := with(""), with("--qos cost=1"), with("--qos cost=1 --deadline 10m")
	if !(cheap.Cost < timely.Cost && timely.Cost < fast.Cost) || timely.Makespan > 600 {
		t.Errorf("fast %+v, cheap %+v, timely %+v", fast, cheap, timely)
	}
	if safe := with("--qos time=1,reliability=5"); safe.Reliability <= fast.Reliability {
		t.Errorf("fast %+v, safe %+v", fast, safe)
	}
	if capped := with("--max-cost 8000"); capped.Cost > 8000 || capped.Makespan >= cheap.Makespan || !with("--max-cost 1").OverCost {
		t.Errorf("capped %+v", capped)
	}
}

func TestATimeOrAnInterruptEndsASearch(t *testing.T) {
	if all := reports(t, "", sample+"--planner min-min,race,nsga2 --budget 1ns"); all[1].Makespan > all[0].Makespan || all[2].Makespan > all[0].Makespan {
		t.Errorf("got %+v", all)
	}
	stop, cancel := context.WithCancel(t.Context())
	cancel()
	if out, err := runUntil(stop, t, "", sample+"--budget 1h"); out != "" || !errors.Is(err, context.Canceled) {
		t.Errorf("got %q and %v", out, err)
	}
}

func TestPlots(t *testing.T) {
	schedule, front := filepath.Join(t.TempDir(), "schedule.svg"), filepath.Join(t.TempDir(), "front.PNG")
	plots := " --steps 20000 --plot " + schedule + " --plot-front " + front
	run(t, "0\n", "--etc - --machines 1 --reliabilities 1 --planner nsga2"+plots) // nothing has any extent
	run(t, "", priced+"--free-times 60 --deadline 10m --planner mct,nsga2"+plots)
	svg, _ := os.ReadFile(schedule)
	for _, want := range []string{"nsga2: makespan", ">busy<", ">20<", "stroke-dasharray"} {
		if !strings.Contains(string(svg), want) {
			t.Errorf("the schedule lacks %q", want)
		}
	}
	file, err := os.Open(front)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if _, err := png.Decode(file); err != nil {
		t.Error(err)
	}
}

func TestWrongFlagsAreRefused(t *testing.T) {
	for flags, want := range map[string]string{
		"--planner minmin":                   "choose from mct, min-min",
		"--budget 0s":                        "--budget",
		"--steps 0":                          "--steps",
		"--machines 0":                       "--machines: it must be from 1",
		"--machines 5":                       "line 2: it has 6 times, and --machines is 5",
		"--costs 1,2":                        "2 values for 6 machines",
		"--costs NaN":                        "--costs: NaN",
		"--reliabilities 99":                 "--reliabilities: 99 is not from 0 to 1",
		"--uncertainty 30":                   "--uncertainty",
		"--qos speed=1":                      `"speed" is not one of cost, reliability, time`,
		"--qos time=-1":                      "--qos: time: -1",
		"--qos cost=1":                       "give --costs",
		"--qos reliability=1":                "give --reliabilities",
		"--demand speed=2":                   "--demand: speed: 2",
		"--deadline 0s":                      "--deadline",
		"--costs 1 --max-cost 0":             "--max-cost",
		"--plot a.pdf":                       "end it in .svg or .png",
		"--plot missing/a.png":               "create the folder",
		"--plot-front a.png":                 "add --planner nsga2",
		"--plot-front a.png --planner nsga2": "give --costs or --reliabilities",
		"--task-file missing.csv":            "--task-file missing.csv: no such file",
	} {
		refused(t, "", sample+flags, want)
	}
}

func TestMatricesAsPeopleSaveThem(t *testing.T) {
	for _, text := range []string{
		"1.5,9,9\n9,inf,2\n",
		"1.5\n9\n9\n9\nInf\n2",
		"\ufeff1.5, 9, 9,\r\n\r\n,,\r\n9, inf, 2,\r\n",
		"1.5 9  9 \r  9 inf 2e0\r",
		"# times, in seconds\n1.5\t9\t9\t\n9\tinf\t2\n",
		"Run times\n\na;b;c\n1,5;9;9\n9;inf;2\n",
		"a,b,c,Task ID\n\"1.5\",9,9,7\n9,inf,2,8\n",
		"\"first, small\",1.5,9,9\nsecond,9,inf,2\n",
		",0,1,2\n0,1.5,9,9\n1,9,inf,2\n",
		"\xff\xfe" + strings.Join(strings.Split("1.5\t9\t9\r\n9\tinf\t2", ""), "\x00") + "\x00",
	} {
		if r := reports(t, text, "--etc - --machines 3 --planner mct --costs 1")[0]; r.Cost != 3.5 || !slices.Equal(r.Assignment, []int{0, 2}) {
			t.Errorf("%q gave %+v", text, r)
		}
	}
}

func TestBadMatricesAreRefusedWithTheirLine(t *testing.T) {
	for _, c := range [][2]string{
		{"", "line 1: there are no times"},
		{"a,b\n\n", "there are no times"},
		{"1,2\n\n3\n", "line 3: it has 1 cells, and line 1 has 2"},
		{"a,b,c\n1,2\n", "line 2: it has 2 cells, and line 1 has 3"},
		{"# note\n1,2\n3,-4\n", "line 3: -4 is negative"},
		{"NaN,NaN\n1,2\n", `line 1: "NaN" is not a number`},
		{"1s,2s\n1,2\n", `line 1: "1s" is not a number`},
		{"1,2\n#N/A,2\n", `line 2: "#N/A" is not a number`},
		{"task,a,b\nx,n/a,n/a\ny,1,2\n", `line 2: "n/a" is not a number`},
		{"x,2\n1,2\n", `line 1: "x" is not a number`},
		{",2\n1,2\n", "line 1: machine 0 has no time"},
		{"1,2\n1e999,2\n", "line 2: 1e999 is above"},
		{"1,2\ninf,inf\n", "line 2: no machine can run task 1"},
		{"1\n2\ninf\ninf\n", "line 3: no machine can run task 1"},
		{"1\n2\n3\n", "line 3: the last task starts here, and has 1 times for 2"},
		{"1,5;1.234\n", `line 1: "1.234" has a point`},
		{"0,1,2\n4,5,6\n", "line 1: these may be machines' numbers"},
		{"a,1,2\nTotal,1,2\n", "line 2: a total is no task"},
		{"a,1,2\nAverage,1,2\n", "line 2: a total is no task"},
		{"job,a,b,total\n1,1,2,3\n", "line 1: a total is no machine"},
		{"1,2\n\"3,4\n", "line 2"},
		{"1,2\n" + strings.Repeat(",", maxLineBytes+1), "line 2: it is over 1 MiB"},
		{strings.Repeat("1,2\n", maxTasks+1), "the limits are 100000 tasks"},
	} {
		refused(t, c[0], "--etc - --machines 2", c[1])
	}
	refused(t, "1\n2\n", "--etc -", "say with --machines")
}

func TestTheTasksFile(t *testing.T) {
	times := filepath.Join(t.TempDir(), "times.csv")
	if err := os.WriteFile(times, []byte("a,1,2\nb,1,2\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	flags := "--etc " + times + " --task-file - --planner ms-gtsa --costs 5,1 --demand cost=2"
	if r := reports(t, "task,Speed,cost\na,,\nb,1,9\n", flags)[0]; !slices.Equal(r.Assignment, []int{1, 0}) || r.DemandsMet != 1 {
		t.Errorf("got %+v", r)
	}
	for text, want := range map[string]string{
		"1\n1\n":                 "it needs a header",
		"sped\n1\n1\n":           `line 1: "sped" is not one of`,
		"cost,cost\n1\n1\n":      "twice",
		"speed\n1\n":             "1 rows for 2 tasks",
		"speed\n1\n2\n":          "line 3: speed: 2 is not from 0 to 1",
		"speed,cost\n1\n1,1,1\n": "line 3: it has 3 cells",
		"task,speed\nb,1\na,1\n": `line 2: it is for "b", and the matrix has "a"`,
	} {
		refused(t, text, flags, want)
	}
}

func TestBytesAndLostWorkChangeTheTimes(t *testing.T) {
	times := filepath.Join(t.TempDir(), "times.csv")
	if err := os.WriteFile(times, []byte("100,100,100\n100,100,100\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	flags := "--etc " + times + " --task-file - --planner flow --racks a,a,b --rack-rate 100 --cross-rack-rate 10"
	for tasks, want := range map[string]report{
		"bytes,holder\n1000,0\n2000,0\n":                 {Makespan: 110, Assignment: []int{1, 0}},
		"bytes,holder,running,done\n0,,0,30\n2000,0,,\n": {Makespan: 120, Assignment: []int{0, 1}},
		"bytes,holder,running,done\n0,,2,30\n200,2,,\n":  {Makespan: 120, Assignment: []int{2, 1}},
		"bytes,holder,running,done\n0,,2,30\n2000,2,,\n": {Makespan: 100, Assignment: []int{1, 2}},
	} {
		got := reports(t, tasks, flags)[0]
		// The first two machines are alike for a task whose input neither has.
		if got.Makespan != want.Makespan || got.Assignment[0]/2 != want.Assignment[0]/2 || got.Assignment[1]/2 != want.Assignment[1]/2 {
			t.Errorf("%q: got %+v, want %+v", tasks, got, want)
		}
	}
	refused(t, "holder\n3\n0\n", flags, "there is no machine 3")
	refused(t, "done\n3\n0\n", flags, "say under running")
	refused(t, "", flags+" --racks c", "4 names for 3 machines")
	refused(t, "", flags+" --cross-rack-rate 200", "at most the first")
}
