package run

import (
	"runtime"
	"strings"
	"testing"

	"github.com/harrier-sched/harrier/internal/job"
)

func TestLineBufferPrintsWholeLinesAsTheyCome(t *testing.T) {
	const retry = "harrier: input \"b\" runs again, as attempt 2\n"
	for flag, want := range map[string]struct{ early, all, stderr string }{
		"--no-progress": {"b\tlost\na\tone\nb\tagain\n", "b\tlost\na\tone\nb\tagain\na\ttwo\nb\tend\n", retry},
		"--keep-order":  {"a\tone\n", "a\tone\na\ttwo\nb\tagain\nb\tend\n", ""},
	} {
		var stdout, stderr screen
		j, done := &fakeJob{}, make(chan error)
		flags := parse(t, "--line-buffer", "--tag", flag, "x")
		go func() { done <- Run(t.Context(), flags, j.open, strings.NewReader("a\nb\n"), &stdout, &stderr) }()
		for j.added() < 2 {
			runtime.Gosched()
		}
		j.onOutput(0, 1, job.Stdout, []byte("o"))
		j.onOutput(1, 1, job.Stdout, []byte("lost\nhalf"))
		j.onOutput(0, 1, job.Stdout, []byte("ne\ntwo"))
		j.onOutput(1, 2, job.Stdout, []byte("again\n"))
		expect(t, stdout.String(), want.early)
		j.finish(0, chunked(1))
		for !strings.Contains(stdout.String(), "two") || !strings.Contains(stdout.String(), "again") {
			runtime.Gosched()
		}
		j.onOutput(1, 2, job.Stdout, []byte("end\n"))
		expect(t, stdout.String(), want.all)
		j.finish(1, chunked(2))
		expect(t, <-done, nil)
		expect(t, stdout.String(), want.all)
		expect(t, stderr.String(), want.stderr)
	}
}
