package run

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/harrier-sched/harrier/internal/job"
)

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func resume(t *testing.T, flag, log string, inputs ...string) *fakeJob {
	t.Helper()
	j := echoing()
	err := runWith(t, j, "", append([]string{flag, "--joblog", log, "x", ":::"}, inputs...)...).err
	if err != nil && !errors.Is(err, ErrTasksFailed) {
		t.Fatal(err)
	}
	return j
}

func TestJoblogVersion1(t *testing.T) {
	clean := readFile(t, "testdata/joblog-1.tsv")
	saved := "\ufeff" + strings.TrimSpace(strings.ReplaceAll(clean, "\n", "\r\n\r\n"))
	inputs := []string{"new", "a", "=1+1", "tab\there\n\xff\"é\\", "a", "slow", "mended", "a"}
	for _, text := range []string{clean, saved} {
		expectInputs(t, resume(t, "--resume", writeFile(t, text), inputs...), "new", "a")
		log := writeFile(t, text)
		expectInputs(t, resume(t, "--resume-failed", log, inputs...), "new", "a", "slow", "a")
		expectInputs(t, resume(t, "--resume-failed", log, inputs...))
	}
}

func TestResumeGoesByInput(t *testing.T) {
	log := filepath.Join(t.TempDir(), "log")
	expectInputs(t, resume(t, "--resume", log, "a", "bad", "b"), "a", "bad", "b")
	expectInputs(t, resume(t, "--resume-failed", log, "new", "a", "bad", "b"), "new", "bad")
	// Two rows for one occurrence do not stand for two occurrences.
	expectInputs(t, resume(t, "--resume", log, "bad", "bad"), "bad")
	expect(t, runWith(t, echoing(), "bad\n", "--resume", "--joblog", log, "x"),
		outcome{stderr: "harrier: skipped 1 input that failed earlier; use --resume-failed to try again\n", err: ErrTasksFailed})
	expectInputs(t, resume(t, "-k", log, "a"), "a")
	expect(t, strings.Count(readFile(t, log), "\n"), 2)
}

func TestJoblogHoldsAnyInputAsText(t *testing.T) {
	log := writeFile(t, "")
	inputs := append([]string{"+1", "@x", "'=x", " =x", "\t=x", "\ufeff"}, awkward...)
	expectInputs(t, resume(t, "--resume", log, inputs...), inputs...)
	expectInputs(t, resume(t, "--resume", log, inputs...))
	for _, cell := range strings.FieldsFunc(readFile(t, log), func(r rune) bool { return r == '\t' || r == '\n' }) {
		if strings.ContainsAny(cell[:1], "=+-@\"\r ") {
			t.Errorf("a spreadsheet would not take %q as text", cell)
		}
	}
}

func TestJoblogCutAnywhereResumes(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow under the race detector, and other tests run the same goroutines")
	}
	log := writeFile(t, "")
	resume(t, "--resume", log, "a", "b")
	whole := readFile(t, log)
	for cut := range len(whole) {
		expect(t, os.WriteFile(log, []byte(whole[:cut]), 0o600), nil)
		rows := strings.Count(whole[:cut], "succeeded")
		expectInputs(t, resume(t, "--resume", log, "a", "b"), []string{"a", "b"}[rows:]...)
		expect(t, strings.Count(readFile(t, log), "\n"), 3)
		expectInputs(t, resume(t, "--resume", log, "a", "b"))
	}
}

func TestOtherFilesAreNotOverwritten(t *testing.T) {
	for _, c := range []struct{ flag, text, want string }{
		{"-k", "my notes", "not a harrier joblog"},
		{"--resume", "Seq\tHost\tStarttime\n", "not a harrier joblog"},
		{"-k", strings.Repeat("x", 2*maxJoblogRow), "not a harrier joblog"},
		{"-k", "harrier-joblog-4:number\n", "upgrade"},
		{"--resume", headingV1 + "\nharrier-joblog-4:number\n", "upgrade"},
		{"--resume", headingV1 + "\nnonsense\n\n", "line 2"},
	} {
		log := writeFile(t, c.text)
		err := runWith(t, echoing(), "a\n", c.flag, "--joblog", log, "x").err
		if !errors.Is(err, job.Invalid) || !strings.Contains(err.Error(), c.want) || readFile(t, log) != c.text {
			t.Errorf("%.30q: got %v, want %q and the file unchanged", c.text, err, c.want)
		}
	}
}

func TestJoblogThatCannotBeCreatedRunsNothing(t *testing.T) {
	j := echoing()
	err := runWith(t, j, "a\n", "--joblog", filepath.Join(t.TempDir(), "no", "log"), "x").err
	expect(t, errors.Is(err, job.Invalid), true)
	expectInputs(t, j)
}

func TestAJoblogWhereTheOutputGoesOverwritesNone(t *testing.T) {
	log := writeFile(t, "")
	stdout, err := os.Create(log)
	expect(t, err, nil)
	defer stdout.Close()
	expect(t, Run(t.Context(), parse(t, "--joblog", log, "x", ":::", "a"), echoing().open, nil, stdout, io.Discard), nil)
	if got := readFile(t, log); !strings.HasPrefix(got, headingV3+"x\na\n1\ta\t") {
		t.Errorf("the file holds %q", got)
	}
}

func TestJoblogIsKeptWhenNothingRuns(t *testing.T) {
	text := readFile(t, "testdata/joblog-1.tsv")
	log := writeFile(t, text)
	unreachable := func(context.Context, job.Spec, Hooks) (Job, error) { return nil, job.Unavailable }
	expect[error](t, Run(t.Context(), parse(t, "--joblog", log, "x", ":::", "a"), unreachable, nil, io.Discard, io.Discard), job.Unavailable)
	expect(t, runWith(t, echoing(), "a\nz\n", "--dry-run", "--resume", "--joblog", log, "x"), outcome{stdout: "x z\n"})
	expect(t, readFile(t, log), text)
}
