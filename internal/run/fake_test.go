package run

import (
	"bytes"
	"context"
	"io"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/alecthomas/kong"
	"go.uber.org/goleak"

	"github.com/harrier-sched/harrier/internal/job"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fakeJob ends each task as its work function says. Without one, the test calls finish.
type fakeJob struct {
	work   func(index int, c *job.Command) job.Result
	refuse error

	mu        sync.Mutex
	changed   chan struct{}
	spec      job.Spec
	onOutput  OutputFunc
	commands  []*job.Command
	ended     map[int]bool
	results   []job.Result
	sealed    bool
	cancelled bool
}

func (j *fakeJob) open(_ context.Context, spec job.Spec, hooks Hooks) (Job, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.spec, j.onOutput, j.ended, j.changed = spec, hooks.OnOutput, map[int]bool{}, make(chan struct{}, 1)
	return j, nil
}

func (j *fakeJob) update(change func()) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change()
	select {
	case j.changed <- struct{}{}:
	default:
	}
}

func (j *fakeJob) Add(_ context.Context, tasks []job.Task) error {
	if j.refuse != nil {
		return j.refuse
	}
	for _, t := range tasks {
		index, cancelled := 0, false
		j.update(func() {
			index, cancelled = len(j.commands), j.cancelled
			j.commands = append(j.commands, t.Command)
		})
		if cancelled {
			j.finish(index, job.Result{State: job.Cancelled})
		} else if j.work != nil {
			j.finish(index, j.work(index, t.Command))
		}
	}
	return nil
}

func (j *fakeJob) finish(index int, result job.Result) {
	j.update(func() {
		if !j.ended[index] {
			result.Index, j.ended[index] = index, true
			j.results = append(j.results, result)
		}
	})
}

func (j *fakeJob) Seal() { j.update(func() { j.sealed = true }) }

func (*fakeJob) Slots(context.Context) (int, error) { return 3, nil }

func (j *fakeJob) added() (n int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.commands)
}

func (j *fakeJob) Cancel(context.Context) error {
	j.update(func() { j.cancelled = true })
	for index := range j.added() {
		j.finish(index, job.Result{State: job.Cancelled})
	}
	return nil
}

func (j *fakeJob) Next(ctx context.Context) ([]job.Result, error) {
	for {
		j.mu.Lock()
		results, over := j.results, j.sealed && len(j.ended) == len(j.commands)
		j.results = nil
		j.mu.Unlock()
		if len(results) > 0 {
			return results, nil
		} else if over {
			return nil, io.EOF
		}
		select {
		case <-j.changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// inputs is the last argument of each task.
func (j *fakeJob) inputs() (inputs []string) {
	for _, c := range j.commands {
		inputs = append(inputs, c.Args[len(c.Args)-1])
	}
	return inputs
}

func succeeded(stdout, stderr string) job.Result {
	return job.Result{State: job.Succeeded, Attempt: 1, Worker: "w1", Process: &job.Process{Stdout: []byte(stdout), Stderr: []byte(stderr)}}
}

func failed(stdout, stderr string) job.Result {
	result := succeeded(stdout, stderr)
	result.State, result.Process.ExitCode = job.Failed, 3
	result.Fault = &job.Fault{Code: job.FaultExit, Message: "exit status 3"}
	return result
}

func chunked(attempt int) job.Result {
	result := succeeded("retained start", "")
	result.Attempt, result.Process.Chunked, result.Process.Truncated = attempt, true, true
	return result
}

// echoing prints each input on a line, and fails those that start with "bad".
func echoing() *fakeJob {
	return &fakeJob{work: func(_ int, c *job.Command) job.Result {
		input := c.Args[len(c.Args)-1]
		if strings.HasPrefix(input, "bad") {
			return failed("", "")
		}
		return succeeded(input+"\n", "")
	}}
}

// executing really runs the commands.
func executing() *fakeJob {
	return &fakeJob{work: func(_ int, c *job.Command) job.Result {
		out, err := exec.Command(c.Args[0], c.Args[1:]...).CombinedOutput()
		if err != nil {
			return failed(string(out), "")
		}
		return succeeded(string(out), "")
	}}
}

func parse(t testing.TB, args ...string) *Flags {
	t.Helper()
	var cli struct {
		Run struct {
			Flags `embed:""`
		} `cmd:""`
	}
	if _, err := kong.Must(&cli).Parse(append([]string{"run"}, args...)); err != nil {
		t.Fatal(err)
	}
	return &cli.Run.Flags
}

type outcome struct {
	stdout, stderr string
	err            error
}

func runWith(t *testing.T, j *fakeJob, stdin string, args ...string) outcome {
	t.Helper()
	var stdout, stderr bytes.Buffer
	err := Run(t.Context(), parse(t, args...), j.open, strings.NewReader(stdin), &stdout, &stderr)
	return outcome{stdout.String(), stderr.String(), err}
}

// screen is a buffer that a test may read while a run writes to it.
type screen struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *screen) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(data)
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func expect[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got  %#v\nwant %#v", got, want)
	}
}
