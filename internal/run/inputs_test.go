package run

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/harrier-sched/harrier/internal/hardware"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/sweep"
)

var awkward = []string{
	"a b", "", "-n", "--", "it's", `"q"`, "$HOME", "$(echo no)", "`echo no`", "a\nb", "\xff\xfe", "*", `back\slash`,
	"{}", "{#}", "a;b", " edge ", "a,b", "=1+1", "'", "tab\t", "cr\r", "~", "é",
}

func expectInputs(t *testing.T, j *fakeJob, want ...string) {
	t.Helper()
	if got := j.inputs(); !slices.Equal(got, want) {
		t.Errorf("ran  %q\nwant %q", got, want)
	}
}

func writeFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestSources(t *testing.T) {
	for name, c := range map[string]struct {
		stdin      string
		args, want []string
	}{
		"list":          {"unread", append([]string{"--", "x", ":::"}, awkward...), awkward},
		"without --":    {"", append([]string{"-k", "x", "-j", ":::"}, awkward...), awkward},
		"empty list":    {"unread", []string{"x", ":::"}, nil},
		"empty stdin":   {"", []string{"x"}, nil},
		"nulls":         {strings.Join(awkward, "\x00") + "\x00", []string{"-0", "x"}, awkward},
		"nulls and BOM": {"\ufeffa\x00b", []string{"-0", "x"}, []string{"\ufeffa", "b"}},
		"saved lines":   {"\ufeffa b\r\n\r\n \t\n\xff\r\nc", []string{"x"}, []string{"a b", "\xff", "c"}},
		"not UTF-8":     {"\xffa\n\xe9\n", []string{"x"}, []string{"\xffa", "\xe9"}},
		"UTF-16":        {"\xff\xfea\x00\r\x00\n\x00\xe9\x00", []string{"x"}, []string{"a", "é"}},
		"file":          {"unread", []string{"-a", writeFile(t, "a\nb\n"), "x"}, []string{"a", "b"}},
		"file -":        {"a\n", []string{"-a", "-", "x"}, []string{"a"}},
		"range":         {"", []string{"--range=-1-1", "x"}, []string{"-1", "0", "1"}},
		"padded range":  {"", []string{"--range", "09-10", "x"}, []string{"09", "10"}},
	} {
		t.Run(name, func(t *testing.T) {
			j := echoing()
			expect(t, runWith(t, j, c.stdin, c.args...).err, nil)
			expectInputs(t, j, c.want...)
		})
	}
}

func TestWrongUsageIsRefusedBeforeAJobOpens(t *testing.T) {
	for args, want := range map[string]string{
		"-a /no/such/file x":              "no such file",
		"--range 5-1 x":                   "backwards",
		"--range 1..5 x":                  "like 1-100",
		"--range 1-99999999999 x":         "over the limit",
		"--halt now,fail=0 x":             "now,fail=N",
		"--halt soon,fail=10% x":          "now,fail=N",
		"--jobs=-1 x":                     "-j",
		"--retries=-1 x":                  "retries",
		"--require =a x":                  "like zone=a",
		"--require zone==a x":             "--require: \"zone==a\" is not a constraint",
		"--prefer cores>many x":           "--prefer: ",
		"--resource gpu x":                "--resource: \"gpu\" has no amount",
		"--resource gpu=1.5 x":            "--resource: gpu cannot be 1.5",
		"--resource memory=lots x":        "like 512MiB",
		"--spread a --prefer-spread b x":  "--spread, --prefer-spread: both",
		"--together zone=a x":             "write the name alone",
		"--tenant a,b x":                  "not a tenant's name",
		"--env =v x":                      "names no variable",
		"--env HARRIER_TEST_NOT_SET x":    "not set",
		"--resume x":                      "--joblog",
		"--resume --joblog /dev/null x":   "not a plain file",
		"--shell true;#note":              "lost in a comment",
		"--braces ab x":                   "like @@",
		"--shell true;":                   "would run as a command",
		"--shell cat<<END\n{}\nEND ::: a": "here-document",
	} {
		j := echoing()
		err := runWith(t, j, "", strings.Split(args, " ")...).err
		if !errors.Is(err, job.Invalid) || !strings.Contains(err.Error(), want) || j.onOutput != nil {
			t.Errorf("%s: got %v, want a refusal with %q", args, err, want)
		}
	}
}

func TestTasksBeforeABadInputFinish(t *testing.T) {
	for line, want := range map[string]string{"b\x00c": "line 2 holds a NUL", strings.Repeat("x", 2*sweep.MaxInput): "input 2 is over"} {
		got := runWith(t, echoing(), "a\n"+line+"\nz\n", "x")
		if got.stdout != "a\n" || !errors.Is(got.err, job.Invalid) || !strings.Contains(got.err.Error(), want) {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}

func TestAListWithOnlyCRsIsRefused(t *testing.T) {
	j := echoing()
	expectRefusal(t, runWith(t, j, "a\rb\r", "x").err, "CR alone")
	expectInputs(t, j)
	expect(t, runWith(t, echoing(), "a\rb\nc\rd", "x"), outcome{stdout: "a\rb\nc\rd\n"})
}

func TestAnInputCutByAFailedReadDoesNotRun(t *testing.T) {
	j := echoing()
	stdin := io.MultiReader(strings.NewReader("/data/a\n/data"), iotest.ErrReader(errors.New("bad disk")))
	err := Run(t.Context(), parse(t, "x"), j.open, stdin, io.Discard, io.Discard)
	expect(t, errors.Is(err, job.Invalid), true)
	expectInputs(t, j, "/data/a")
}

func TestFlagsReachTheJob(t *testing.T) {
	t.Setenv("MINE", "a,b")
	j := echoing()
	got := runWith(t, j, "", strings.Fields("-j3 --halt now,fail=2 --retries 4 --timeout 5s --estimate 6s --deadline 1h "+
		"--priority 8 --require zone=a,b --require gpu=1 --name n --wait-for-workers --opportunistic --yield suspend "+
		"--tenant web --resource memory=1KiB --resource cpu=0.5 --prefer w1 --prefer !spot --prefer-wait 2s --spread worker --prefer-together zone "+
		"--env MINE --env K=\xff,= --workdir /\xfe/{/} x ::: d/f")...)
	expect(t, got.err, nil)
	spec := job.Spec{
		Name: "n", Estimate: 6 * time.Second, Timeout: 5 * time.Second, Deadline: time.Hour, Retries: 4, Priority: 8,
		Require: []job.Constraint{{Label: "zone", Values: []string{"a,b"}}, {Label: "gpu", Values: []string{"1"}}}, WaitForWorkers: true, MaxRunning: 3, HaltAfter: 2, HaltNow: true,
		Tenant: "web", Resources: job.Resources{{Name: "cpu", Count: 500}, {Name: "memory", Count: 1024}}, PreferWait: 2 * time.Second,
		Prefer: []job.Constraint{{Label: "worker", Values: []string{"w1"}}, {Label: "spot", Op: job.Lacks}},
		Spread: job.Affinity{Label: "worker"}, Together: job.Affinity{Label: "zone", Soft: true}, Command: "x",
		Opportunistic: true, Yield: job.YieldSuspend,
	}
	command := job.Command{Args: []string{"x", "d/f"}, Env: []string{"MINE=a,b", "K=\xff,="}, Dir: "/\xfe/f"}
	if !reflect.DeepEqual(j.spec, spec) || !reflect.DeepEqual(*j.commands[0], command) {
		t.Errorf("got %+v and %q", j.spec, *j.commands[0])
	}
	expect(t, parse(t, "-j", "3").LocalSlots(), 3)
	expect(t, parse(t).LocalSlots(), hardware.CPUs())
}
