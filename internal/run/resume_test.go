package run

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/harrier-sched/harrier/internal/job"
)

func expectRefusal(t *testing.T, err error, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !errors.Is(err, job.Invalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want a refusal with %q", err, want)
		}
	}
}

func TestJoblogVersion2(t *testing.T) {
	clean := readFile(t, "testdata/joblog-2.tsv")
	saved := "\ufeff" + strings.TrimSpace(strings.ReplaceAll(clean, "\n", "\t\r\n\r\n"))
	command := []string{"--env", "TOKEN=hunter2", "--workdir", "/tmp", "--", "printf", "=\"%s\"\t\xff"}
	inputs := []string{":::", "new", "a", "=1+1", "tab\there\n\xff\"é\\", "a", "slow", "mended", "a"}
	quoted := `"` + strings.NewReplacer(`"`, `""`, "\t", "\"\t\"", "\n", "\"\r\"").Replace(strings.TrimSpace(clean)) + "\"\r"
	for _, text := range []string{clean, saved, quoted} {
		for flag, want := range map[string][]string{"--resume": {"new", "a"}, "--resume-failed": {"new", "a", "slow", "a"}} {
			j, log := echoing(), writeFile(t, text)
			runWith(t, j, "", slices.Concat([]string{flag, "--joblog", log}, command, inputs)...)
			expectInputs(t, j, want...)
			expect(t, strings.Count(readFile(t, log), joblogMark), strings.Count(clean, joblogMark))
		}
		expectRefusal(t, runWith(t, echoing(), "a\n", "--resume", "--joblog", writeFile(t, text), "gzip", "{}").err, "another command")
	}
}

func TestAResumedJoblogOfVersion1LearnsItsCommand(t *testing.T) {
	old := readFile(t, "testdata/joblog-1.tsv")
	log := writeFile(t, old)
	expectInputs(t, resume(t, "--resume", log, "a", "new"), "new")
	expect(t, strings.HasPrefix(readFile(t, log), old), true)
	expectInputs(t, resume(t, "--resume", log, "a", "new"))
	expectRefusal(t, runWith(t, echoing(), "a\n", "--resume", "--joblog", log, "y").err, "another command")
}

func TestResumeRefusesAnotherCommand(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow under the race detector, and other tests run the same goroutines")
	}
	long := strings.Repeat("x", 2*maxShownCommand)
	for first, second := range map[string]string{
		"x":                 "y",
		"x a":               "x b",
		"x -v":              "--shell x -v",
		"x @@":              "--braces @@ x @@",
		"--workdir /a x":    "--workdir /b x",
		"--env K=hunter2 x": "--env K=hunter3 x",
		"--env K= x":        "x",
		"x " + long:         "x " + long + "y",
	} {
		log := writeFile(t, "")
		run := func(flag, command string) (*fakeJob, outcome) {
			j := echoing()
			return j, runWith(t, j, "a\nbad\n", strings.Fields(flag+" --joblog "+log+" "+command+" {}")...)
		}
		run("--resume", first)
		before := readFile(t, log)
		j, got := run("--resume", second)
		expectRefusal(t, got.err, "another command", "--resume-failed")
		expectInputs(t, j)
		expect(t, readFile(t, log), before)

		j, got = run("--resume-failed", second)
		expect(t, len(j.commands), 1)
		expect(t, strings.Contains(got.stderr, "the command has changed"), true)
		_, got = run("--resume", second)
		expect(t, errors.Is(got.err, job.Invalid), false)
		_, got = run("--resume", first)
		expectRefusal(t, got.err, "another command")
		expect(t, strings.Contains(readFile(t, log)+got.err.Error(), "hunter"), false)
	}
}

func TestResumeAllowsOtherSchedulingAndSpelling(t *testing.T) {
	t.Setenv("B", "2")
	log := writeFile(t, "")
	expect(t, runWith(t, echoing(), "a\n", "--joblog", log, "--env", "A=1", "--env", "B", "--shell", "echo", "{}").err, nil)
	got := runWith(t, echoing(), "a\nb\n", "--joblog", log, "--resume", "-k", "-j2", "--retries=1", "--env", "B=2", "--env", "A=1", "--shell", "--", "echo {}")
	expect(t, got, outcome{stdout: "b\n"})
}

func TestResumeGivesNoNumberTwice(t *testing.T) {
	for _, command := range [][]string{{"x", "out{#}", "{}"}, {"--shell", "x > out{#}"}, {"--workdir", "{#}", "x"}} {
		args := append([]string{"--resume", "--joblog", writeFile(t, "")}, command...)
		expect(t, runWith(t, echoing(), "a\nb\n", args...).err, nil)
		j := echoing()
		expectRefusal(t, runWith(t, j, "new\na\nb\n", args...).err, `{#} = 1, which "a" had`)
		expectInputs(t, j)
		j = echoing()
		expect(t, runWith(t, j, "b\na\nnew\n", args...).err, nil)
		expect(t, len(j.commands), 1)
	}
}

func TestASecondRunOnOneJoblogIsRefused(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	synctest.Test(t, func(t *testing.T) {
		first := startLive(t, "--resume", "--joblog", log, "x")
		first.enter("a\nb\n")
		first.end(0, succeeded("", ""))
		for _, flag := range []string{"--resume", "-k"} {
			j := echoing()
			expectRefusal(t, runWith(t, j, "a\nb\n", flag, "--joblog", log, "x").err, "another run is using")
			expectInputs(t, j)
		}
		expect(t, runWith(t, echoing(), "a\nb\n", "--dry-run", "--resume", "--joblog", log, "x"), outcome{stdout: "x b\n"})
		first.interrupt()
		<-first.done
	})
	expectInputs(t, resume(t, "--resume", log, "a", "b"), "b")
}

func TestAJoblogSurvivesForgettingResume(t *testing.T) {
	log := writeFile(t, "")
	resume(t, "-k", log, "a", "b")
	first := readFile(t, log)
	got := runWith(t, echoing(), "a\n", "--joblog", log, "x")
	expect(t, strings.Contains(got.stderr, "kept as "+log+".~1~"), true)
	second := readFile(t, log)
	resume(t, "-k", log)
	resume(t, "-k", log) // which finds no results to keep
	expect(t, readFile(t, log+".~1~"), first)
	expect(t, readFile(t, log+".~2~"), second)
	expect(t, os.Rename(log+".~1~", log), nil)
	expectInputs(t, resume(t, "--resume", log, "a", "b", "c"), "c")
	left, _ := filepath.Glob(log + "*")
	expect(t, len(left), 2)
}

func TestOnlyTheOldestBackupsGo(t *testing.T) {
	const damaged = headingV1 + "\nnonsense\n"
	log := writeFile(t, damaged)
	for number := range keptBackups {
		expect(t, os.WriteFile(backupName(log, number+1), nil, 0o600), nil)
	}
	resume(t, "-k", log, "a")
	expect(t, readFile(t, backupName(log, keptBackups+1)), damaged)
	left, _ := filepath.Glob(log + ".~*")
	expect(t, len(left), keptBackups)
	expect(t, slices.Contains(left, backupName(log, 1)), false)
}

func TestAJoblogThatCannotBeBackedUpStays(t *testing.T) {
	log := filepath.Join(t.TempDir(), strings.Repeat("x", 255)) // no name can be longer
	resume(t, "-k", log, "a")
	before := readFile(t, log)
	got := runWith(t, echoing(), "b\n", "--joblog", log, "x")
	expect(t, strings.Contains(fmt.Sprint(got.err), "cannot keep a copy"), true)
	expect(t, got.stdout, "")
	expect(t, readFile(t, log), before)
}

func FuzzJoblog(f *testing.F) {
	f.Add(headingV2+"x\n1\ta\t1\tw\t1\tt\t1\t0\tfailed\n2\tb", "=\t\xff")
	f.Add(headingV1, "")
	f.Add(headingV3+"x\n"+returnedMark+"out\t7\n", " a ")
	f.Fuzz(func(t *testing.T, text, input string) {
		h, err := readHistory(strings.NewReader(text))
		if err != nil {
			return
		}
		added := &task{occurrence: occurrence{input, 1}, number: 7, result: succeeded("", ""), returned: []string{input}}
		text = string(appendRow([]byte(text[:h.length]+"\n"+headingV3+"y\n"), added))
		h, err = readHistory(strings.NewReader(text))
		if err != nil || h.command != "y" || h.records[added.occurrence] != (record{7, true}) || h.returned[input] != added.occurrence {
			t.Errorf("%q: got %+v, %v", text, h, err)
		}
	})
}
