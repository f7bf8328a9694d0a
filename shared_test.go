package harrier_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/harrier-sched/harrier"
)

func noise(size int) []byte {
	data := make([]byte, size)
	must(rand.NewChaCha8([32]byte{}).Read(data))
	return data
}

// sees is the function "sees", which fails unless its job shares these bytes.
func sees(want []byte) []harrier.Handler {
	return []harrier.Handler{harrier.DefineBytes("sees", func(ctx context.Context, _ []byte) ([]byte, error) {
		task := harrier.TaskInfo(ctx)
		part := len(want) / 1000 // each task compares its own
		if from := task.Index * part; len(task.Shared) != len(want) || !bytes.Equal(task.Shared[from:][:part], want[from:][:part]) {
			return nil, errors.New("other bytes")
		}
		return nil, nil
	})}
}

func TestSharedDataCrossesEachLinkOnce(t *testing.T) {
	s, spec := startScheduler(t), calls("sees", 1000)
	spec.Shared = noise(8 << 20)
	c, fromClient := dialThroughProxy(t, s)
	links := map[string]*proxy{"client": fromClient}
	for i, name := range []string{"a", "b", "c"} {
		links[name] = startProxiedWorker(t, s, harrier.WorkerConfig{Name: name, Slots: 4, Funcs: sees(spec.Shared)})
		spec.Tasks[i].Require = map[string]string{"worker": name}
	}
	expectStates(t, runJob(t, c, spec), slices.Repeat([]harrier.State{harrier.Succeeded}, 1000)...)
	for name, link := range links {
		if got := link.bytes.Load(); got < 8<<20 || got > 8<<20+256<<10 {
			t.Errorf("%d bytes crossed the link of %s; want 8 MiB and the tasks", got, name)
		}
	}
}

func TestSharedDataSurvivesALinkThatDropsUnderIt(t *testing.T) {
	s, spec := startScheduler(t), calls("sees", 8)
	spec.Shared = noise(2 << 20)
	link := startProxiedWorker(t, s, harrier.WorkerConfig{Slots: 2, Funcs: sees(spec.Shared)})
	link.dropAt.Store(1 << 20)
	expectStates(t, runJob(t, s.Client(), spec), slices.Repeat([]harrier.State{harrier.Succeeded}, 8)...)
	if got := link.bytes.Load(); got < 3<<20 {
		t.Errorf("only %d bytes crossed, so the link was not dropped", got)
	}
}

func TestCommandsReadSharedDataFromOneFileThatGoesWithTheJob(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("TMPDIR", folder)
	c, shared := startLocal(t, 1, 2), noise(100_000)
	task := harrier.TaskSpec{Command: []string{"sh", "-c", `cat "$HARRIER_SHARED_FILE"; printf %s "$HARRIER_SHARED_FILE" >&2`}}
	results := runJob(t, c, harrier.JobSpec{Shared: shared, Tasks: slices.Repeat([]harrier.TaskSpec{task}, 5)})
	for _, r := range results {
		if !bytes.Equal(r.Stdout, shared) || !bytes.Equal(r.Stderr, results[0].Stderr) || !bytes.HasPrefix(r.Stderr, []byte(folder)) {
			t.Errorf("task %d read %d bytes from %s", r.Index, len(r.Stdout), r.Stderr)
		}
	}
	files := func() int { return len(must(filepath.Glob(filepath.Join(folder, "harrier-shared-*")))) }
	eventually(t, "the file is removed", func() bool { return files() == 0 })

	job := submit(t, c, harrier.JobSpec{Shared: shared, Tasks: []harrier.TaskSpec{{Command: []string{"sleep", "600"}}}})
	eventually(t, "the next job has a file", func() bool { return files() == 1 })
	check(t, job.Cancel(bounded(t)))
	eventually(t, "the cancelled job's file is removed", func() bool { return files() == 0 })

	_, err := c.Submit(bounded(t), harrier.JobSpec{Shared: make([]byte, 32<<20+1), Tasks: []harrier.TaskSpec{task}})
	expectError(t, err, harrier.ErrTooLarge, "32 MiB")
}
