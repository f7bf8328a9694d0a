package harrier_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/harrier-sched/harrier"
)

func TestEveryReadingGivesEverything(t *testing.T) {
	ctx, c := bounded(t), startLocal(t, 2, 2)
	spec := calls("echo", 500)
	for i := range spec.Tasks {
		spec.Tasks[i].ID, spec.Tasks[i].Input = strconv.Itoa(i), []byte{byte(i)}
	}
	job := submit(t, c, spec)
	for range job.Results(ctx) {
		break
	}
	first := must(job.Wait(ctx))
	for i, r := range first {
		if r.Index != i || r.ID != spec.Tasks[i].ID || r.State != harrier.Succeeded || !bytes.Equal(r.Output, []byte{byte(i)}) || r.ExitCode != -1 {
			t.Fatalf("result %d is %+v", i, r)
		}
	}
	streamed := make([]harrier.Result, len(spec.Tasks))
	for r, err := range job.Results(ctx) {
		check(t, err)
		streamed[r.Index] = r
	}
	if !reflect.DeepEqual(first, streamed) || !reflect.DeepEqual(first, must(c.Job(job.ID()).Wait(ctx))) {
		t.Error("the readings differ")
	}
}

func TestJobOutlivesAWaitThatGivesUp(t *testing.T) {
	g := newGate(t, true)
	c := startLocal(t, 1, 1, g)
	job := submit(t, c, calls("gate", 2))
	if info := <-g.entered; !reflect.DeepEqual(info, harrier.RunningTask{Job: job.ID(), Index: 0, Attempt: 1, Worker: "worker-1", Tenant: "default", BootID: must(c.Workers(bounded(t)))[0].BootID}) {
		t.Errorf("TaskInfo is %+v", info)
	}
	_, err := job.Wait(ended())
	expectError(t, err, context.Canceled, "")
	if s := must(job.Status(bounded(t))); s.State != harrier.Running || s.Counts != (harrier.Counts{Total: 2, Pending: 1, Running: 1}) {
		t.Errorf("the status is %+v", s)
	}
	g.open()
	expectStates(t, must(job.Wait(bounded(t))), harrier.Succeeded, harrier.Succeeded)
}

func TestCancellingAJobThatIsOnlyReserved(t *testing.T) {
	var ran atomic.Int32
	count := harrier.DefineBytes("count", func(context.Context, []byte) ([]byte, error) { ran.Add(1); return nil, nil })
	g := newGate(t, true)
	c := startLocal(t, 2, 1, g, count)
	blocker := submit(t, c, calls("gate", 2))
	<-g.entered
	<-g.entered
	reserved := submit(t, c, calls("count", 2))
	check(t, reserved.Cancel(bounded(t)))
	expectStates(t, must(reserved.Wait(bounded(t))), harrier.Cancelled, harrier.Cancelled)
	g.open()
	must(blocker.Wait(bounded(t)))
	runJob(t, c, calls("noop", 20))
	if ran.Load() != 0 {
		t.Error("a cancelled task ran")
	}
}

func TestRetries(t *testing.T) {
	thirdTime := harrier.DefineBytes("third-time", func(ctx context.Context, _ []byte) ([]byte, error) {
		if harrier.TaskInfo(ctx).Attempt < 3 {
			return nil, errors.New("not yet")
		}
		return nil, nil
	})
	spec := calls("third-time", 3)
	spec.Retries, spec.Tasks[1].Retries, spec.Tasks[2].Retries = 2, new(1), new(0)
	results := runJob(t, startLocal(t, 2, 1, thirdTime), spec)
	expectStates(t, results, harrier.Succeeded, harrier.Failed, harrier.Failed)
	if results[0].Attempt != 3 || results[1].Attempt != 2 || results[2].Attempt != 1 || results[2].Error != "not yet" {
		t.Errorf("got %+v", results)
	}
}

func TestTimeoutLimitsEachAttempt(t *testing.T) {
	spec := harrier.JobSpec{Timeout: 10 * time.Millisecond, Retries: 1, Tasks: []harrier.TaskSpec{
		{Func: "sleep", Input: []byte(`"1h"`)},
		{Func: "sleep", Input: []byte(`"30ms"`), Timeout: new(time.Duration(0))},
	}}
	results := runJob(t, startLocal(t, 1, 2), spec)
	expectStates(t, results, harrier.TimedOut, harrier.Succeeded)
	if r := results[0]; r.Attempt != 2 || r.ErrorCode != "timeout" {
		t.Errorf("got %+v", r)
	}
}

func TestDeadlineEndsRunningAndWaitingTasks(t *testing.T) {
	spec := calls("gate", 2)
	spec.Deadline, spec.Retries = 30*time.Millisecond, 5
	results := runJob(t, startLocal(t, 1, 1, newGate(t, false)), spec)
	expectStates(t, results, harrier.TimedOut, harrier.TimedOut)
	if results[0].ErrorCode != "deadline" || results[1].ErrorCode != "deadline" {
		t.Errorf("got %+v", results)
	}
}

func TestCommandGetsItsEnvironmentFolderAndStdin(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, "here"), []byte("file "), 0o600))
	results := runJob(t, startLocal(t, 1, 1), harrier.JobSpec{Tasks: []harrier.TaskSpec{
		{Command: []string{"sh", "-c", `cat here -; printf %s "$K" >&2`}, Env: map[string]string{"K": "a=b"}, Dir: dir, Stdin: []byte("stdin")},
		{Command: []string{"no-such-program"}},
	}})
	expectStates(t, results, harrier.Succeeded, harrier.Failed)
	if r := results[0]; string(r.Stdout) != "file stdin" || string(r.Stderr) != "a=b" || r.ExitCode != 0 {
		t.Errorf("got %+v", r)
	}
	if r := results[1]; r.ExitCode != -1 || !strings.Contains(r.Error, "no-such-program") {
		t.Errorf("got %+v", r)
	}
}

func TestCloseLeavesNoProcess(t *testing.T) {
	local := must(harrier.StartLocal(t.Context(), harrier.LocalConfig{}))
	file := filepath.Join(t.TempDir(), "pid")
	job := submit(t, local.Client(), harrier.JobSpec{Tasks: []harrier.TaskSpec{{Command: []string{"sh", "-c", `echo $$ >"$0"; exec sleep 300`, file}}}})
	var pid int
	eventually(t, "the task starts", func() bool {
		text, _ := os.ReadFile(file)
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid != 0
	})
	check(t, local.Close())
	if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("process %d is left: %v", pid, err)
	}
	if _, err := job.Status(bounded(t)); !errors.Is(err, harrier.ErrUnavailable) {
		t.Errorf("after Close: got %v", err)
	}
}

func TestRefusals(t *testing.T) {
	c := startLocal(t, 1, 1)
	one := func(task harrier.TaskSpec) harrier.JobSpec { return harrier.JobSpec{Tasks: []harrier.TaskSpec{task}} }
	for _, bad := range []struct {
		spec  harrier.JobSpec
		kind  error
		words string
	}{
		{harrier.JobSpec{}, harrier.ErrInvalid, "tasks"},
		{one(harrier.TaskSpec{}), harrier.ErrInvalid, "tasks[0]"},
		{one(harrier.TaskSpec{Func: "noop", Stdin: []byte("x")}), harrier.ErrInvalid, "Stdin"},
		{one(harrier.TaskSpec{Func: "noop", Retries: new(-1)}), harrier.ErrInvalid, "tasks[0].retries"},
		{one(harrier.TaskSpec{Command: []string{"true"}, Env: map[string]string{"A=B": ""}}), harrier.ErrInvalid, "A=B"},
		{one(harrier.TaskSpec{Func: "echo", Input: make([]byte, 17<<20)}), harrier.ErrTooLarge, "16 MiB"},
		{one(harrier.TaskSpec{Func: "nobody-has-it"}), harrier.ErrUnschedulable, "nobody-has-it"},
		{one(harrier.TaskSpec{Func: "noop", Require: map[string]string{"zone": "mars"}}), harrier.ErrUnschedulable, "mars"},
	} {
		_, err := c.Submit(bounded(t), bad.spec)
		expectError(t, err, bad.kind, bad.words)
	}
	_, err := c.Job("nonsense").Wait(bounded(t))
	expectError(t, err, harrier.ErrNotFound, "nonsense")
}

func BenchmarkStartLocalToFirstResult(b *testing.B) {
	for b.Loop() {
		local := must(harrier.StartLocal(b.Context(), harrier.LocalConfig{Workers: 4, Slots: 2}))
		must(must(local.Client().Submit(b.Context(), calls("noop", 1))).Wait(b.Context()))
		b.StopTimer()
		check(b, local.Close())
		b.StartTimer()
	}
}

func BenchmarkSubmitAndWait(b *testing.B) {
	for _, tasks := range []int{1, 10_000} {
		b.Run("tasks="+strconv.Itoa(tasks), func(b *testing.B) {
			c, spec := startLocal(b, 2, 2), calls("noop", tasks)
			b.ReportAllocs()
			for b.Loop() {
				must(must(c.Submit(b.Context(), spec)).Wait(b.Context()))
			}
			b.ReportMetric(float64(b.N*tasks)/b.Elapsed().Seconds(), "tasks/s")
		})
	}
}
