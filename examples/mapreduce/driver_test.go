package main

import (
	"bytes"
	"context"
	"flag"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/harrier-sched/harrier"
)

var whole = flag.Bool("whole", false, "count the words of all of GOROOT/src, not of one folder")

// goSources gives a folder, and its word count by the system's own tools.
func goSources(t *testing.T) (dir, counts string) {
	for _, tool := range []string{"go", "sh", "tr", "sort", "uniq"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skip(err)
		}
	}
	dir = filepath.Join(strings.TrimSpace(string(must(exec.Command("go", "env", "GOROOT").Output()))), "src")
	if !*whole {
		dir = filepath.Join(dir, "archive") // It has binary files, and some with no last newline.
	}
	text := bytes.NewBufferString("\n")
	check(t, filepath.WalkDir(dir+"/", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			text.Write(must(os.ReadFile(path)))
			text.WriteByte('\n') // cat would join one file's last word to the next one's first.
		}
		return err
	}))
	pipeline := exec.Command("sh", "-c", `tr -s '[:space:]' '\n' | sort | uniq -c`)
	pipeline.Stdin, pipeline.Env = text, append(os.Environ(), "LC_ALL=C")
	_, counts, _ = strings.Cut(string(must(pipeline.Output())), "\n") // The first line counts the leading newline.
	if counts == "" {
		t.Fatalf("no words in %s", dir)
	}
	return dir, counts
}

// expectCounts ignores the padding, which differs between one uniq and another.
func expectCounts(t *testing.T, got, want string) {
	t.Helper()
	gotLines, wantLines := strings.Split(got, "\n"), strings.Split(want, "\n")
	for i := range min(len(gotLines), len(wantLines)) {
		if strings.TrimLeft(gotLines[i], " ") != strings.TrimLeft(wantLines[i], " ") {
			t.Fatalf("line %d: got %.80q, want %.80q", i+1, gotLines[i], wantLines[i])
		}
	}
	if len(gotLines) != len(wantLines) {
		t.Fatalf("got %d lines, want %d", len(gotLines), len(wantLines))
	}
	t.Logf("all %d distinct words agree", len(gotLines)-1)
}

// striking gives a run on three worker processes. At the first result of a phase, the worker that gave it gets a signal.
func striking(t *testing.T, phase string, signal syscall.Signal) (context.Context, *run) {
	t.Parallel() // Most of the time is spent waiting for the loss to be noticed.
	c := must((&driverFlags{Workers: 3}).connect(bounded(t)))
	t.Cleanup(c.close)
	r := must(startRun(c.ctx, c.client, "test"))
	var victim *os.Process
	r.midway = func(now, worker string) error {
		if now != phase {
			return nil
		}
		victim = c.children[worker]
		return victim.Signal(signal)
	}
	t.Cleanup(func() {
		check(t, r.job.Close())
		if victim == nil {
			t.Fatalf("there was no phase %s", phase)
		}
		_ = victim.Kill() // It may be dead already.
	})
	return c.ctx, r
}

func TestWordCountEqualsTrSortUniq(t *testing.T) {
	t.Parallel()
	dir, want := goSources(t)
	t.Run("undisturbed", func(t *testing.T) {
		got, messages, err := mapreduce(t, "wordcount", dir)
		if err != nil {
			t.Fatal(err, messages)
		}
		expectCounts(t, got, want)
	})
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			ctx, r := striking(t, "wordcount.map", signal)
			var got strings.Builder
			check(t, writeCounts(&got, must(wordCount.execute(ctx, r, must(listFiles([]string{dir}, "")), options{}))))
			expectCounts(t, got.String(), want)
		})
	}
}

func TestSortSurvivesAKilledWorker(t *testing.T) {
	t.Parallel()
	for _, phase := range []string{"sort.partition", "sort.merge"} {
		t.Run(phase, func(t *testing.T) {
			ctx, r := striking(t, phase, syscall.SIGKILL)
			if got, err := sortGenerated(ctx, r, 1_000_000); err != nil || got.Lines != 10_000 {
				t.Errorf("got %+v, %v", got, err)
			}
		})
	}
}

func TestSortOrdersTheLinesOfFiles(t *testing.T) {
	texts := []string{string(must(io.ReadAll(generate(1, 2000)))), "", "\n\nb\r\n\xff\nb\na\tz\na", strings.Repeat("same\n", 5000)}
	lines := strings.Split(texts[0]+texts[3]+texts[2], "\n")
	slices.Sort(lines)
	got, messages, err := mapreduce(t, "sort", save(t, texts...))
	if err != nil || got != strings.Join(lines, "\n")+"\n" {
		t.Errorf("got %d bytes, %q, %v", len(got), messages, err)
	}
	if got, messages, err := mapreduce(t, "sort", save(t, "")); err != nil || got != "" {
		t.Errorf("with no lines: got %q, %q, %v", got, messages, err)
	}
}

func TestDriverUsesARunningCluster(t *testing.T) {
	t.Setenv("HARRIER_TOKEN", "a-token-for-this-test-alone")
	scheduler := must(harrier.StartScheduler(bounded(t), harrier.SchedulerConfig{}))
	defer func() { check(t, scheduler.Shutdown(bounded(t))) }()
	worker := self(t, "worker", "--join", scheduler.Addr())
	check(t, worker.Start())
	got, messages, err := mapreduce(t, "wordcount", "--addr", scheduler.Addr(), save(t, "a b a"))
	if err != nil {
		t.Error(err, messages)
	}
	expectCounts(t, got, "2 a\n1 b\n")
	check(t, worker.Process.Signal(syscall.SIGTERM))
	check(t, worker.Wait())
}
