package harrier_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/harrier-sched/harrier"
)

func put(ctx context.Context, name string, data []byte) (harrier.Ref, error) {
	w, err := harrier.CreateValue(ctx, name)
	if err != nil {
		return harrier.Ref{}, err
	}
	if _, err := w.Write(data); err != nil {
		return harrier.Ref{}, err
	}
	return w.Ref(), w.Close()
}

func sumOf(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// makeNoise makes the value "noise", of a given size.
var makeNoise = harrier.Define("make", func(ctx context.Context, size int) (harrier.Ref, error) { return put(ctx, "noise", noise(size)) })

var sumValue = harrier.Define("sum", func(ctx context.Context, ref harrier.Ref) (string, error) {
	r, err := harrier.OpenValue(ctx, ref)
	if err != nil {
		return "", err
	}
	defer r.Close()
	data, err := io.ReadAll(r)
	return sumOf(data), err
})

var valueFuncs = []harrier.Handler{makeNoise, sumValue}

func open(t *testing.T, c *harrier.Client, spec harrier.JobSpec) *harrier.OpenJob {
	j := must(c.Open(bounded(t), spec))
	t.Cleanup(func() { check(t, j.Close()) })
	return j
}

// call adds one task, on a worker unless that is empty, and waits for it.
func call[In, Out any](t *testing.T, j *harrier.OpenJob, f *harrier.Func[In, Out], in In, worker string) Out {
	t.Helper()
	task := must(f.Task(in))
	if worker != "" {
		task.Require = map[string]string{"worker": worker}
	}
	must(j.Add(bounded(t), task))
	out, err := f.Value(must(j.Wait(bounded(t)))[0])
	check(t, err)
	return out
}

func expectValue(t *testing.T, j *harrier.OpenJob, ref harrier.Ref, want []byte) {
	t.Helper()
	r, err := j.OpenValue(bounded(t), ref)
	check(t, err)
	defer r.Close()
	if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, want) || ref.Size != int64(len(want)) {
		t.Errorf("%v of %d bytes: read %d, %v; want %d", ref, ref.Size, len(got), err, len(want))
	}
}

func TestValuesReachOtherWorkersAndTheCaller(t *testing.T) {
	j := open(t, startLocal(t, 2, 1, valueFuncs...), harrier.JobSpec{})
	for _, size := range []int{0, 10, 3 << 20} {
		ref := call(t, j, makeNoise, size, "worker-1")
		if got := call(t, j, sumValue, ref, "worker-2"); got != sumOf(noise(size)) {
			t.Errorf("a value of %d bytes has changed on its way", size)
		}
		expectValue(t, j, ref, noise(size))
	}
}

func TestTaskOfAGraphReadsTheValuesOfThoseBefore(t *testing.T) {
	maker, declared := must(makeNoise.Task(1000)), must(sumValue.Task(harrier.RefTo("maker", "noise")))
	maker.ID = "maker"
	lazy, misnamed := declared, must(sumValue.Task(harrier.RefTo("maker", "nose")))
	lazy.Needs, lazy.After = nil, []string{"maker"}
	c, tasks := startLocal(t, 2, 1, valueFuncs...), []harrier.TaskSpec{declared, lazy, misnamed, maker}
	for _, results := range [][]harrier.Result{
		runJob(t, c, harrier.JobSpec{Tasks: tasks}),
		must(open(t, c, harrier.JobSpec{Tasks: tasks}).Wait(bounded(t))),
	} {
		for _, r := range results[:2] {
			if got, err := sumValue.Value(r); got != sumOf(noise(1000)) {
				t.Errorf("task %d: got %q, %v", r.Index, got, err)
			}
		}
		if r := results[2]; r.State != harrier.Failed || !strings.Contains(r.Error, `no value named "nose"`) {
			t.Errorf("got %+v", r)
		}
	}
	_, err := c.Submit(bounded(t), harrier.JobSpec{Tasks: tasks[:1]})
	expectError(t, err, harrier.ErrInvalid, `no task has the id "maker"`)
}

func TestRefOutsideItsJobSaysWhatToDo(t *testing.T) {
	ctx, c := bounded(t), startLocal(t, 1, 1, valueFuncs...)
	first, second := open(t, c, harrier.JobSpec{}), open(t, c, harrier.JobSpec{})
	ref := call(t, first, makeNoise, 10, "")
	call(t, second, makeNoise, 20, "") // which has the same index and name
	task := must(sumValue.Task(ref))

	_, err := second.Add(ctx, task)
	expectError(t, err, harrier.ErrInvalid, "Client.Open")
	_, err = second.OpenValue(ctx, ref)
	expectError(t, err, harrier.ErrInvalid, "belongs to job "+first.ID())
	_, err = c.Submit(ctx, harrier.JobSpec{Tasks: []harrier.TaskSpec{task}})
	expectError(t, err, harrier.ErrInvalid, "Client.Open")
	for _, err := range harrier.Map(ctx, c, sumValue, []harrier.Ref{ref}) {
		expectError(t, err, harrier.ErrInvalid, "Client.Open")
	}
	task.Needs = nil // so that only the function finds out
	must(second.Add(ctx, task))
	expectError(t, must(second.Wait(ctx))[0].Err(), harrier.ErrPermanent, "Client.Open")

	_, err = first.OpenValue(ctx, harrier.Ref{})
	expectError(t, err, harrier.ErrInvalid, "empty")
	_, err = harrier.OpenValue(ctx, ref)
	expectError(t, err, harrier.ErrInvalid, "Job.OpenValue")
	_, err = harrier.CreateValue(ctx, "x")
	expectError(t, err, harrier.ErrInvalid, "only a task")

	check(t, first.Close())
	_, err = first.OpenValue(ctx, ref)
	expectError(t, err, harrier.ErrNotFound, "before Close")
	whole := submit(t, c, harrier.JobSpec{Tasks: []harrier.TaskSpec{must(makeNoise.Task(1))}})
	_, err = whole.OpenValue(ctx, must(makeNoise.Value(must(whole.Wait(ctx))[0])))
	expectError(t, err, harrier.ErrNotFound, "while the job is open")
}

func TestReleasedValueStaysForTheTasksThatWereAdded(t *testing.T) {
	ctx, g := bounded(t), newGate(t, true)
	j := open(t, startLocal(t, 1, 1, makeNoise, sumValue, g), harrier.JobSpec{})
	ref := call(t, j, makeNoise, 10, "")
	must(j.Add(ctx, harrier.TaskSpec{Func: "gate"}))
	<-g.entered
	must(j.Add(ctx, must(sumValue.Task(ref))))
	check(t, j.Release(ctx, ref.Task))
	g.open()
	expectStates(t, must(j.Wait(ctx)), harrier.Succeeded, harrier.Succeeded)

	_, err := j.Add(ctx, must(sumValue.Task(ref)))
	expectError(t, err, harrier.ErrInvalid, "released")
	_, err = j.OpenValue(ctx, ref)
	expectError(t, err, harrier.ErrNotFound, "released")
}

func TestLostValueIsMadeAgain(t *testing.T) {
	var runs atomic.Int64
	counted := harrier.Define("counted", func(ctx context.Context, size int) (harrier.Ref, error) {
		runs.Add(1)
		return put(ctx, "noise", noise(size))
	})
	s, config := startScheduler(t), harrier.WorkerConfig{Slots: 1, Funcs: []harrier.Handler{counted, sumValue}}
	maker, j := startWorker(t, s, config), open(t, s.Client(), harrier.JobSpec{WaitForWorkers: true})
	forTask, forCaller := call(t, j, counted, 2<<20, ""), call(t, j, counted, 100, "")
	_ = maker.Shutdown(ended())
	startWorker(t, s, config)
	if call(t, j, sumValue, forTask, "") != sumOf(noise(2<<20)) {
		t.Error("the value has changed")
	}
	expectValue(t, j, forCaller, noise(100))
	if rest := must(j.Wait(bounded(t))); runs.Load() != 4 || len(rest) > 0 {
		t.Errorf("two makers ran %d times, and gave the further results %+v", runs.Load(), rest)
	}
}

// withFailover gives a client whose home is the first of two schedulers, and one worker.
func withFailover(t *testing.T, funcs ...harrier.Handler) (*harrier.Client, *harrier.Scheduler) {
	first := startScheduler(t)
	second := startScheduler(t, first.Addr())
	startWorker(t, first, harrier.WorkerConfig{Slots: 2, Funcs: funcs})
	c := must(harrier.Dial(bounded(t), harrier.ClientConfig{Addrs: []string{first.Addr(), second.Addr()}, Token: testToken}))
	t.Cleanup(func() { check(t, c.Close()) })
	return c, first
}

// eachStop runs a test with a context that makes Shutdown a crash, and with one that lets it hand its jobs over.
func eachStop(t *testing.T, test func(t *testing.T, stop context.Context)) {
	t.Run("crash", func(t *testing.T) { test(t, ended()) })
	t.Run("hand-over", func(t *testing.T) { test(t, bounded(t)) })
}

func TestValuesOutliveTheirScheduler(t *testing.T) {
	eachStop(t, func(t *testing.T, stop context.Context) {
		c, first := withFailover(t, valueFuncs...)
		j := open(t, c, harrier.JobSpec{})
		before := call(t, j, makeNoise, 2<<20, "")
		_ = first.Shutdown(stop)

		expectValue(t, j, before, noise(2<<20)) // although nobody reads results
		after := call(t, j, makeNoise, 5, "")
		if call(t, j, sumValue, before, "") != sumOf(noise(2<<20)) || call(t, j, sumValue, after, "") != sumOf(noise(5)) {
			t.Error("a value has changed")
		}
	})
}

func TestReadingOfAValueGoesOnAfterItsSchedulerIsLost(t *testing.T) {
	const size = 24 << 20 // more than the sockets hold
	c, first := withFailover(t, makeNoise)
	j := open(t, c, harrier.JobSpec{})
	r := must(j.OpenValue(bounded(t), call(t, j, makeNoise, size, "")))
	var got bytes.Buffer
	must(io.CopyN(&got, r, 1000))
	_ = first.Shutdown(ended())
	if _, err := io.Copy(&got, r); err != nil || !bytes.Equal(got.Bytes(), noise(size)) {
		t.Errorf("read %d bytes, %v", got.Len(), err)
	}
	check(t, r.Close())
}

func TestClosedValueIsNotOpenedAgain(t *testing.T) {
	j := open(t, startLocal(t, 1, 1, makeNoise), harrier.JobSpec{})
	r := must(j.OpenValue(bounded(t), call(t, j, makeNoise, 10, "")))
	check(t, r.Close())
	_, err := io.ReadAll(r)
	expectError(t, err, context.Canceled, "")
}

type branch struct {
	Ref    *harrier.Ref
	Parent *branch `json:"-"`
	Kids   []branch
}

func needsOf[In any](in In, options ...harrier.DefineOption) []harrier.Ref {
	return must(harrier.Define[In, int]("f", nil, options...).Task(in)).Needs
}

func TestRefsAreFoundWhereverTheyTravel(t *testing.T) {
	a, b, c := harrier.Ref{Job: "j", Task: 1, Name: "a"}, harrier.Ref{Job: "j", Task: 2, Name: "b"}, harrier.Ref{Job: "j", Task: 3, Name: "c"}
	type inner struct{ Ref harrier.Ref }
	type outer struct {
		inner
		Unset  harrier.Ref
		hidden harrier.Ref
	}
	cycle := &branch{Ref: &a}
	cycle.Parent = &branch{Ref: &b, Parent: cycle}
	anyCodec := harrier.WithCodec(func(any) ([]byte, error) { return nil, nil }, nil)
	for name, found := range map[string][]harrier.Ref{
		"a slice":     needsOf([]harrier.Ref{b, a, b}),
		"a map":       needsOf(map[string][1]*harrier.Ref{"x": {&b}, "y": {&a}, "z": {nil}}),
		"interfaces":  needsOf[any](map[string]any{"x": []any{1, nil, &a}, "y": outer{inner: inner{b}, hidden: c}}),
		"a tree":      needsOf(branch{Kids: []branch{{Ref: &a}, {Kids: []branch{{Ref: &b}}}}, Parent: &branch{Ref: &c}}),
		"a cycle":     needsOf(cycle, anyCodec),
		"a map's key": needsOf(map[harrier.Ref]int{a: 1, b: 2}, anyCodec),
	} {
		if !slices.Equal(found, []harrier.Ref{a, b}) {
			t.Errorf("in %s: found %v", name, found)
		}
	}
}

func TestInputWithoutRefsIsNotSearched(t *testing.T) {
	type node struct{ Next []*node }
	codec := harrier.WithCodec(func(any) ([]byte, error) { return nil, nil }, nil)
	f, in := harrier.Define[*node, int]("f", nil, codec), &node{Next: []*node{{}, {}}}
	if allocs := testing.AllocsPerRun(10, func() { must(f.Task(in)) }); allocs > 0 {
		t.Errorf("a task takes %v allocations", allocs)
	}
}
