package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/scheduler"
)

// withTask is a function with no output.
func withTask(f func(ctx context.Context, task *Task, input string) error) Func {
	return func(ctx context.Context, input []byte) ([]byte, error) {
		task, _ := TaskOf(ctx)
		return nil, f(ctx, &task, string(input))
	}
}

// valueFuncs has "make", which leaves its input open as the value "v" beside an empty one, and "read", which compares those of the task "maker".
func valueFuncs() map[string]Func {
	return map[string]Func{
		"make": withTask(func(_ context.Context, task *Task, input string) error {
			if _, err := task.CreateValue("empty"); err != nil {
				return err
			}
			w, err := task.CreateValue("v")
			if err == nil {
				_, _ = io.WriteString(w, input) // the task fails all the same
			}
			return err
		}),
		"read": withTask(func(ctx context.Context, task *Task, input string) error {
			for name, want := range map[string]string{"v": input, "empty": ""} {
				r, err := task.OpenValue(ctx, job.ValueID{ID: "maker", Name: name})
				if err != nil {
					return err
				}
				if got, err := io.ReadAll(r); err != nil || string(got) != want {
					return errors.Join(err, fmt.Errorf("%s has %d bytes", name, len(got)))
				}
			}
			return nil
		}),
	}
}

func maker(value string) job.Task { return job.Task{ID: "maker", Func: "make", Input: []byte(value)} }

func awaitNoValues(t *testing.T, workers ...*Worker) {
	t.Helper()
	for _, w := range workers {
		<-w.Node.When(func() bool { return len(w.supplies.values.byJob) == 0 && w.core.Running() == 0 })
		if pinned := w.Member.Cache.Pinned(); pinned > 0 {
			t.Errorf("%s has %d bytes pinned", w.Name(), pinned)
		}
	}
}

func TestValuesGoFromWorkerToWorkerAndEndWithTheirJob(t *testing.T) {
	t.Parallel()
	s, value := startScheduler(t, scheduler.Config{}), seq(300000)
	first := startWorker(t, s, Config{Config: named("first", 0), Slots: 1, Funcs: valueFuncs()})
	second := startWorker(t, s, Config{Config: named("second", 0), Slots: 2, Funcs: valueFuncs()})
	tasks := []job.Task{maker(value)}
	tasks[0].Overrides = &job.Overrides{Require: on("first")}
	for _, worker := range []string{"first", "second"} {
		for _, needs := range [][]job.ValueID{nil, {{ID: "maker", Name: "v"}}} {
			tasks = append(tasks, job.Task{Func: "read", Input: []byte(value), Order: job.After("maker"), Overrides: &job.Overrides{Needs: needs, Require: on(worker)}})
		}
	}
	made := Succeed(t, Submit(t, s.Client(), job.Spec{}, tasks), len(tasks))[0].Made
	if len(made.Values) != 2 || made.Values[1] != (job.Value{Name: "v", Blob: job.BlobOf([]byte(value))}) {
		t.Errorf("it made %+v", made)
	}
	if here, there := first.supplies.courier.fromWorkers.Load(), second.supplies.courier.fromWorkers.Load(); here != 0 || there != int64(len(value)) {
		t.Errorf("they fetched %d and %d bytes", here, there)
	}
	awaitNoValues(t, first, second)
}

func TestValueIsMereCacheOnceItsOwnersLinkHasEnded(t *testing.T) {
	t.Parallel()
	s := startScheduler(t, scheduler.Config{})
	w := startWorker(t, s, Config{Slots: 1, Funcs: valueFuncs()})
	j := Must(s.Client().Open(t.Context(), job.Spec{}, client.Options{}))(t)
	Must(0, j.Add(t.Context(), []job.Task{maker("kept")}))(t)
	Must(j.Next(t.Context()))(t)
	if pinned := w.Member.Cache.Pinned(); pinned != 4 {
		t.Errorf("%d bytes are pinned", pinned)
	}
	resetLink(s, w, func() {})
	awaitNoValues(t, w)
	for range 2 { // the second time it has to be made again
		Must(0, j.Add(t.Context(), []job.Task{{Func: "read", Input: []byte("kept")}}))(t)
		if r := Must(j.Next(t.Context()))(t)[0]; r.State != job.Succeeded {
			t.Errorf("got %+v", r.Fault)
		}
		w.Member.Cache.Discard(job.BlobOf([]byte("kept")))
	}
}

func TestValueWaitsForRoomUnlessItCouldNeverFit(t *testing.T) {
	t.Parallel()
	s := startScheduler(t, scheduler.Config{})
	w := startWorker(t, s, Config{Config: named("small", 1<<20), Slots: 1, Funcs: valueFuncs()})
	unpin := fillStore(t, w)
	j := Submit(t, s.Client(), job.Spec{AtMostOnce: true}, []job.Task{maker(filler("v", 500))})
	awaitWaitForRoom(w)
	unpin()
	if made := Succeed(t, j, 1)[0].Made; made.Values[1].Blob != job.BlobOf([]byte(filler("v", 500))) {
		t.Errorf("it made %+v", made)
	}
	expectFilesFault(t, Collect(t, Submit(t, s.Client(), job.Spec{}, []job.Task{maker(filler("v", 3000))}))[0], `"v"`, "store of small", "--store-size")
	awaitNoValues(t, w)
}

func TestMisuseOfValuesIsNamedAndAFailureLeavesNone(t *testing.T) {
	t.Parallel()
	s, late := startScheduler(t, scheduler.Config{}), make(chan *Task, 1)
	expect := func(err error, want string) {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	create := func(task *Task, name string) error {
		_, err := task.CreateValue(name)
		return err
	}
	w := startWorker(t, s, Config{Slots: 1, Funcs: map[string]Func{"misuse": withTask(func(ctx context.Context, task *Task, _ string) error {
		late <- task
		closed, open := Must(task.CreateValue("closed"))(t), Must(task.CreateValue("open"))(t)
		Must(io.WriteString(io.MultiWriter(closed, open), "some bytes"))(t)
		Must(0, closed.Close())(t)
		_, err := closed.Write([]byte("more"))
		expect(err, `"closed" is closed`)
		expect(create(task, "open"), "already")
		expect(create(task, ""), "not a value's name")
		expect(create(task, strings.Repeat("n", maxValueName+1)), "255 bytes")
		expect(task.AddTasks([]job.Task{{Func: "noop"}}), "open job")
		_, err = task.OpenValue(ctx, job.ValueID{ID: "nobody", Name: "v"})
		return err
	})}})
	r := Collect(t, Submit(t, s.Client(), job.Spec{}, []job.Task{{Func: "misuse"}}))[0]
	expectFilesFault(t, r, `"nobody"`)
	expect(create(<-late, "late"), "has returned")
	expect(create(new(Task), "v"), "running task")
	awaitNoValues(t, w)
}

func TestOnlyTheAttemptThatSucceedsAddsTasks(t *testing.T) {
	t.Parallel()
	s := startScheduler(t, scheduler.Config{})
	startWorker(t, s, Config{Slots: 1, Funcs: map[string]Func{"add": withTask(func(_ context.Context, task *Task, _ string) error {
		if err := task.AddTasks([]job.Task{{}}); !errors.Is(err, job.Invalid) {
			t.Errorf("a task with nothing to run gets %v", err)
		}
		if err := task.AddTasks(Repeat(17, job.Task{Func: "noop", Input: make([]byte, 1<<20)})); !errors.Is(err, job.TooLarge) {
			t.Errorf("17 MiB of tasks get %v", err)
		}
		if err := task.AddTasks([]job.Task{{Func: "echo", Input: fmt.Append(nil, task.Attempt)}}); err != nil || task.Attempt > 1 {
			return err
		}
		return errors.New("not this time")
	})}})
	j := Must(s.Client().Open(t.Context(), job.Spec{Retries: 1}, client.Options{}))(t)
	Must(0, j.Add(t.Context(), []job.Task{{Func: "add"}}))(t)
	if r := Must(j.Next(t.Context()))(t)[0]; len(r.Added) != 1 || string(r.Added[0].Input) != "2" {
		t.Errorf("got %+v, with the fault %+v", r, r.Fault)
	}
}
