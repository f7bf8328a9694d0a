package harrier_test

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/harrier-sched/harrier"
)

func seq(n int) []byte {
	var text []byte
	for i := range n {
		text = fmt.Appendln(text, i+1)
	}
	return text
}

func scripts(dir string, texts ...string) (spec harrier.JobSpec) {
	for _, text := range texts {
		spec.Tasks = append(spec.Tasks, harrier.TaskSpec{Command: []string{"sh", "-c", text}, Dir: dir})
	}
	spec.WaitForWorkers = true
	return spec
}

func readOut(stream io.ReadCloser, err error) string {
	defer must(stream, err).Close()
	return string(must(io.ReadAll(stream)))
}

func TestMaxOutputBoundsResultsAndNotStreams(t *testing.T) {
	local := must(harrier.StartLocal(t.Context(), harrier.LocalConfig{Slots: 2, MaxOutput: 100}))
	defer local.Close()
	counts := slices.Repeat([]int{30000, 3, 1000, 20000}, 6) // stored, whole, and inline but cut
	var texts []string
	for _, n := range counts {
		texts = append(texts, fmt.Sprintf("seq %d; seq %[1]d >&2", n))
	}
	j := submit(t, local.Client(), scripts("", texts...))
	for i, r := range must(j.Wait(bounded(t))) {
		all := seq(counts[i])
		kept := min(100, len(all))
		if !bytes.Equal(r.Stdout, all[:kept]) || !bytes.Equal(r.Stderr, all[len(all)-kept:]) || r.Truncated != (kept < len(all)) ||
			r.StdoutSize != int64(len(all)) || r.StderrSize != r.StdoutSize {
			t.Errorf("seq %d gave %+v", counts[i], r)
		}
		if got := readOut(j.Stderr(bounded(t), i, harrier.OutputOptions{Offset: 2})); got != string(all[2:]) {
			t.Errorf("seq %d gave a stream of %d bytes", counts[i], len(got))
		}
	}
	j.SkipOutput()
	for i, r := range must(j.Wait(bounded(t))) {
		if len(r.Stdout)+len(r.Stderr) > 0 || !r.Truncated || r.StdoutSize != int64(len(seq(counts[i]))) {
			t.Errorf("without output, seq %d gave %+v", counts[i], r)
		}
	}
}

func TestOutputIsFollowedIntoItsResult(t *testing.T) {
	client := startLocal(t, 1, 2)
	for _, rest := range []int{2, 30000} { // the result has it, or the store
		dir := t.TempDir()
		j := submit(t, client, scripts(dir, fmt.Sprintf("echo first; until [ -e go ]; do sleep 0.01; done; seq %d", rest)))
		stream := must(j.Stdout(bounded(t), 0, harrier.OutputOptions{Follow: true}))
		first := make([]byte, len("first\n"))
		must(io.ReadFull(stream, first))
		if soFar := readOut(j.Stdout(bounded(t), 0, harrier.OutputOptions{})); soFar != "first\n" {
			t.Errorf("got %q so far", soFar)
		}
		check(t, os.WriteFile(filepath.Join(dir, "go"), nil, 0o600))
		if got := string(first) + readOut(stream, nil); got != "first\n"+string(seq(rest)) {
			t.Errorf("got %d bytes: %.50q", len(got), got)
		}
		_, err := j.Stdout(bounded(t), 0, harrier.OutputOptions{Attempt: 2})
		expectError(t, err, harrier.ErrNotFound, "no attempt 2")
	}
}

func TestStoredOutputThatIsDamagedOrMissingIsAnError(t *testing.T) {
	dir := t.TempDir()
	s := must(harrier.StartScheduler(bounded(t), harrier.SchedulerConfig{Token: testToken, StoreDir: filepath.Join(dir, "store")}))
	t.Cleanup(func() { _ = s.Shutdown(ended()) })
	startWorker(t, s, harrier.WorkerConfig{Slots: 1})
	for words, harm := range map[string]func(string) error{
		"damaged": func(path string) error { return os.Truncate(path, 1000) },
		"no blob": os.Remove,
	} {
		j := submit(t, s.Client(), scripts("", "seq 30000"))
		must(j.Wait(bounded(t)))
		check(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, filepath.Join(j.ID(), "0-1-0")) {
				return harm(path)
			}
			return err
		}))
		_, streamErr := io.ReadAll(must(j.Stdout(bounded(t), 0, harrier.OutputOptions{})))
		_, resultErr := j.Wait(bounded(t))
		for _, err := range []error{streamErr, resultErr} {
			if err == nil || !strings.Contains(err.Error(), words) || !strings.Contains(err.Error(), "stdout of task 0") {
				t.Errorf("got %v; want an error that says %q", err, words)
			}
		}
	}
}

// Results that have arrived without their output must not be the last that a reader hears of their tasks.
func TestOutputOutlivesASchedulerThatStops(t *testing.T) {
	for how, patient := range map[string]bool{"draining": true, "at once": false} {
		t.Run(how, func(t *testing.T) {
			first := startScheduler(t)
			startWorker(t, first, harrier.WorkerConfig{Slots: 1})
			client := must(harrier.Dial(bounded(t), harrier.ClientConfig{Addrs: []string{first.Addr()}, Token: testToken}))
			defer client.Close()
			j := submit(t, client, scripts("", "seq 30000", "seq 30000"))
			second, id := startScheduler(t, first.Addr()), j.ID()
			eventually(t, "the job has ended", func() bool { return must(j.Status(bounded(t))).State == harrier.Succeeded })
			eventually(t, "both know of the job", func() bool { _, err := second.Client().Job(id).Status(bounded(t)); return err == nil })
			stopped := make(chan error, 1)
			if patient {
				go func() { stopped <- first.Shutdown(bounded(t)) }()
				eventually(t, "it drains", func() bool {
					_, err := first.Client().Submit(bounded(t), calls("absent", 1))
					return strings.Contains(err.Error(), "shutting down") || len(stopped) > 0
				})
			} else {
				stopped <- nil
				_ = first.Shutdown(ended())
			}
			for _, r := range must(j.Wait(bounded(t))) {
				if !bytes.Equal(r.Stdout, seq(30000)) {
					t.Errorf("got %d bytes", len(r.Stdout))
				}
			}
			if check(t, <-stopped); patient != (j.ID() == id) {
				t.Errorf("the job %s ended as %s", id, j.ID())
			}
		})
	}
}
