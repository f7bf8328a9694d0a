package harrier_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"os"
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

func TestSharedDataLeavesTheClientOnce(t *testing.T) {
	s, spec := startScheduler(t), calls("sees", 1000)
	spec.Shared = noise(8 << 20)
	c, fromClient := dialThroughProxy(t, s)
	for i, name := range []string{"a", "b", "c"} {
		startWorker(t, s, harrier.WorkerConfig{Name: name, Slots: 4, Funcs: sees(spec.Shared)})
		spec.Tasks[i].Require = map[string]string{"worker": name}
	}
	expectStates(t, runJob(t, c, spec), slices.Repeat([]harrier.State{harrier.Succeeded}, 1000)...)
	if got := fromClient.bytes.Load(); got < 8<<20 || got > 8<<20+256<<10 {
		t.Errorf("%d bytes crossed the client's link; want 8 MiB and the tasks", got)
	}
}

func TestCommandsReadSharedDataFromFilesThatGoWithTheJob(t *testing.T) {
	t.Parallel()
	c, shared := startLocal(t, 1, 2), noise(100_000)
	task := harrier.TaskSpec{Command: []string{"sh", "-c", `cat "$HARRIER_SHARED_FILE"; printf %s "$HARRIER_SHARED_FILE" >&2`}}
	paths := map[string]bool{}
	for _, r := range runJob(t, c, harrier.JobSpec{Shared: shared, Tasks: slices.Repeat([]harrier.TaskSpec{task}, 5)}) {
		if paths[string(r.Stderr)] = true; !bytes.Equal(r.Stdout, shared) {
			t.Errorf("task %d read %d bytes from %s", r.Index, len(r.Stdout), r.Stderr)
		}
	}
	for path := range paths {
		eventually(t, "the file is removed", func() bool {
			_, err := os.Stat(path)
			return err != nil
		})
	}
	_, err := c.Submit(bounded(t), harrier.JobSpec{Shared: make([]byte, 32<<20+1), Tasks: []harrier.TaskSpec{task}})
	expectError(t, err, harrier.ErrTooLarge, "32 MiB")
}
