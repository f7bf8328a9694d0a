package harrier_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/harrier-sched/harrier"
)

// halving gives the function "halve", which adds two tasks for the halves of a number until that is 1. It fails once after adding them.
func halving() (f *harrier.Func[int, int]) {
	f = harrier.Define("halve", func(ctx context.Context, n int) (int, error) {
		if n == 1 {
			return 1, nil
		}
		err := harrier.AddTasks(ctx, must(f.Task(n/2)), must(f.Task(n-n/2)))
		if err == nil && harrier.TaskInfo(ctx).Attempt == 1 {
			err = errors.New("try again")
		}
		return 0, err
	})
	return f
}

func expectLeaves(t *testing.T, j *harrier.OpenJob, f *harrier.Func[int, int], leaves int, each func(read int)) {
	t.Helper()
	j.Seal()
	var indexes []int
	sum, added := 0, []int{0}
	for r, err := range j.Results(bounded(t)) {
		check(t, err)
		sum, indexes, added = sum+must(f.Value(r)), append(indexes, r.Index), append(added, r.Added...)
		each(len(indexes))
	}
	all := slices.Collect(upTo(2*leaves - 1))
	slices.Sort(indexes)
	slices.Sort(added)
	if sum != leaves || !slices.Equal(indexes, all) || !slices.Equal(added, all) {
		t.Errorf("got the sum %d from the tasks %v, and %v were added", sum, indexes, added)
	}
}

func TestTasksAddTasksOnce(t *testing.T) {
	f := halving()
	j := open(t, startLocal(t, 2, 2, f), harrier.JobSpec{Retries: 1, Tasks: []harrier.TaskSpec{must(f.Task(100))}})
	expectLeaves(t, j, f, 100, func(int) {})
	if s := must(j.Status(bounded(t))); s.State != harrier.Succeeded || s.Counts.Total != 199 {
		t.Errorf("the status is %+v", s)
	}
	_, err := j.Add(bounded(t), harrier.TaskSpec{Func: "noop"})
	expectError(t, err, harrier.ErrInvalid, "takes no more tasks")
}

func TestTasksAddTasksOnceAcrossAMove(t *testing.T) {
	eachStop(t, func(t *testing.T, stop context.Context) {
		f := halving()
		c, first := withFailover(t, f)
		j := open(t, c, harrier.JobSpec{Retries: 1, Tasks: []harrier.TaskSpec{must(f.Task(100))}})
		expectLeaves(t, j, f, 100, func(read int) {
			if read == 20 {
				_ = first.Shutdown(stop)
			}
		})
	})
}

func TestSlowTaskHoldsUpNoOtherResult(t *testing.T) {
	ctx, g := bounded(t), newGate(t, true)
	j := open(t, startLocal(t, 1, 2, g), harrier.JobSpec{Tasks: []harrier.TaskSpec{{Func: "gate"}, {Func: "noop"}}})
	j.Seal()
	var order []int
	for r, err := range j.Results(ctx) {
		check(t, err)
		switch order = append(order, r.Index); r.Index {
		case 3:
			g.open()
		case 0, 1, 2: // the gate's is the last result, and can still lead to another
			must(j.Add(ctx, harrier.TaskSpec{Func: "noop"}))
		}
	}
	if !slices.Equal(order, []int{1, 2, 3, 0, 4}) {
		t.Errorf("the results came in the order %v", order)
	}
}

func TestOpenJobLosesNoResultToALoopThatIsLeft(t *testing.T) {
	ctx := bounded(t)
	j := open(t, startLocal(t, 1, 2), calls("noop", 50))
	var indexes []int
	for range 10 {
		for r, err := range j.Results(ctx) {
			check(t, err)
			indexes = append(indexes, r.Index)
			break
		}
	}
	_, err := j.Wait(ended())
	expectError(t, err, context.Canceled, "")
	_, err = j.Add(ended(), harrier.TaskSpec{Func: "noop"})
	expectError(t, err, context.Canceled, "")
	for _, r := range must(j.Wait(ctx)) {
		indexes = append(indexes, r.Index)
	}
	if slices.Sort(indexes); !slices.Equal(indexes, slices.Collect(upTo(50))) || len(must(j.Wait(ctx))) > 0 {
		t.Errorf("got %v", indexes)
	}
}

func TestOpenJobIsFedByOtherGoroutines(t *testing.T) {
	ctx := bounded(t)
	j := open(t, startLocal(t, 2, 2, double), harrier.JobSpec{})
	var inputs sync.Map // by index
	go func() {
		defer j.Seal()
		var adding sync.WaitGroup
		for n := range 100 {
			adding.Go(func() { inputs.Store(must(j.Add(ctx, must(double.Task(n)))), n) })
		}
		adding.Wait()
	}()
	outputs := map[int]int{}
	for r, err := range j.Results(ctx) {
		check(t, err)
		outputs[r.Index] = must(double.Value(r))
	}
	for index := range 100 {
		if in, _ := inputs.Load(index); outputs[index] != 2*in.(int) {
			t.Errorf("task %d had the input %v, and gave %d", index, in, outputs[index])
		}
	}
}

func TestTaskFailsIfWhatItAddsIsRefused(t *testing.T) {
	adder := harrier.Define("add", func(ctx context.Context, task harrier.TaskSpec) (int, error) { return 0, harrier.AddTasks(ctx, task) })
	c := startLocal(t, 1, 1, adder)
	var spec harrier.JobSpec
	for _, task := range []harrier.TaskSpec{{Func: "absent"}, {Func: "noop"}, {Func: "noop", Send: []string{"x"}}} {
		spec.Tasks = append(spec.Tasks, must(adder.Task(task)))
	}
	results := must(open(t, c, spec).Wait(bounded(t)))
	expectStates(t, results, harrier.Failed, harrier.Succeeded, harrier.Failed, harrier.Succeeded)
	expectError(t, results[0].Err(), harrier.ErrPermanent, "absent")
	expectError(t, results[2].Err(), harrier.ErrPermanent, "put the data in a value")
	expectError(t, runJob(t, c, spec)[1].Err(), harrier.ErrPermanent, "open job")
	for r, err := range harrier.MapSeq(bounded(t), c, adder, slices.Values([]harrier.TaskSpec{{Func: "noop"}})) {
		check(t, err)
		expectError(t, r.Err, harrier.ErrPermanent, "open job")
	}
}

func TestEndingAnOpenJob(t *testing.T) {
	ctx, g := bounded(t), newGate(t, true)
	c := startLocal(t, 1, 2, g)

	cancelled := open(t, c, calls("gate", 1))
	check(t, cancelled.Cancel(ctx))
	for r, err := range cancelled.Results(ctx) {
		if err != nil || r.State != harrier.Cancelled {
			t.Errorf("got %+v, %v", r, err)
		}
	}

	busy, idle := open(t, c, calls("gate", 1)), open(t, c, calls("noop", 1))
	waited := make(chan error)
	go func() {
		_, err := busy.Wait(ctx)
		waited <- err
	}()
	must(idle.Wait(ctx))
	check(t, errors.Join(busy.Close(), idle.Close()))
	expectError(t, <-waited, harrier.ErrNotFound, "closed")
	for j, want := range map[*harrier.OpenJob]harrier.State{busy: harrier.Cancelled, idle: harrier.Succeeded} {
		eventually(t, "a closed job has "+string(want), func() bool { return must(j.Status(ctx)).State == want })
	}

	_, err := c.Open(ctx, harrier.JobSpec{Key: "k"})
	expectError(t, err, harrier.ErrInvalid, "use Submit")
	_, err = c.Open(ctx, calls("absent", 1))
	expectError(t, err, harrier.ErrUnschedulable, "absent")
}

func TestTaskThatReadsAnOpenJobLendsItsSlot(t *testing.T) {
	var c *harrier.Client
	nesting := harrier.Define("nest", func(ctx context.Context, _ int) (int, error) {
		j, err := c.Open(ctx, calls("noop", 3))
		if err != nil {
			return 0, err
		}
		defer j.Close()
		results, err := j.Wait(ctx)
		return len(results), err
	})
	c = startLocal(t, 1, 1, nesting)
	if got, err := nesting.Value(runJob(t, c, calls("nest", 1))[0]); got != 3 {
		t.Errorf("got %d, %v", got, err)
	}
}
