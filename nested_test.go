package harrier_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/harrier-sched/harrier"
)

// tree is a function that counts the leaves so many levels below it. It has its children counted by a job.
func tree(client **harrier.Client, count func(context.Context, *harrier.Client, *harrier.Func[int, int], []int) (int, error)) (f *harrier.Func[int, int]) {
	f = harrier.Define("tree", func(ctx context.Context, levels int) (int, error) {
		if levels == 0 {
			return 1, nil
		}
		return count(ctx, *client, f, []int{levels - 1, levels - 1})
	})
	return f
}

func sum(outcomes func(func(harrier.Mapped[int], error) bool)) (total int, err error) {
	for outcome, failure := range outcomes {
		total, err = total+outcome.Value, errors.Join(err, failure, outcome.Err)
	}
	return total, err
}

func byMap(ctx context.Context, c *harrier.Client, f *harrier.Func[int, int], inputs []int) (int, error) {
	return sum(harrier.Map(ctx, c, f, inputs))
}

// byJob submits the inputs, and has read give the number that each task returned.
func byJob(read func(context.Context, *harrier.Client, *harrier.Job, int) (string, error)) func(context.Context, *harrier.Client, *harrier.Func[int, int], []int) (int, error) {
	return func(ctx context.Context, c *harrier.Client, f *harrier.Func[int, int], inputs []int) (int, error) {
		job, err := c.Submit(ctx, harrier.JobSpec{Tasks: []harrier.TaskSpec{must(f.Task(inputs[0])), must(f.Task(inputs[1]))}})
		if err != nil {
			return 0, err
		}
		var both sync.WaitGroup
		var numbers [2]int
		var errs [2]error
		for i := range numbers {
			both.Go(func() {
				var text string
				if text, errs[i] = read(ctx, c, job, i); errs[i] == nil {
					numbers[i], errs[i] = strconv.Atoi(text)
				}
			})
		}
		both.Wait()
		return numbers[0] + numbers[1], errors.Join(errs[:]...)
	}
}

func TestFunctionsThatWaitForTheirOwnJobsLendTheirSlots(t *testing.T) {
	for name, count := range map[string]func(context.Context, *harrier.Client, *harrier.Func[int, int], []int) (int, error){
		"Map": byMap,
		"MapSeq": func(ctx context.Context, c *harrier.Client, f *harrier.Func[int, int], inputs []int) (int, error) {
			return sum(harrier.MapSeq(ctx, c, f, slices.Values(inputs)))
		},
		"Wait": byJob(func(ctx context.Context, _ *harrier.Client, job *harrier.Job, index int) (string, error) {
			results, err := job.Wait(ctx)
			if err != nil {
				return "", err
			}
			return string(results[index].Output), results[index].Err()
		}),
		"Stdout": byJob(func(ctx context.Context, _ *harrier.Client, job *harrier.Job, index int) (string, error) {
			stdout, err := job.Stdout(ctx, index, harrier.OutputOptions{Attempt: 1, Follow: true})
			if err != nil {
				return "", err
			}
			defer stdout.Close()
			text, err := io.ReadAll(stdout)
			return string(text), err
		}),
	} {
		for slots := 1; slots <= 2; slots++ {
			t.Run(fmt.Sprint(name, " on ", slots), func(t *testing.T) {
				t.Parallel()
				var c *harrier.Client
				f := tree(&c, count)
				c = startLocal(t, 1, slots, f)
				if leaves, err := byMap(bounded(t), c, f, []int{3, 3}); leaves != 16 || err != nil {
					t.Errorf("got %d leaves, and %v", leaves, err)
				}
			})
		}
	}
}

func TestWaitingFunctionsDoNotLetInAllTheOthers(t *testing.T) {
	const outer, slots = 200, 2
	s := startScheduler(t)
	c := s.Client()
	var mu sync.Mutex
	var alive, most int
	note := func(change int) {
		mu.Lock()
		defer mu.Unlock()
		alive += change
		most = max(most, alive)
	}
	f := tree(&c, func(ctx context.Context, c *harrier.Client, f *harrier.Func[int, int], inputs []int) (int, error) {
		note(1)
		defer note(-1)
		return byMap(ctx, c, f, inputs)
	})
	startWorker(t, s, harrier.WorkerConfig{Slots: slots, Lend: new(true), Funcs: []harrier.Handler{f}})
	leaves, err := byMap(bounded(t), c, f, slices.Repeat([]int{1}, outer))
	mu.Lock()
	defer mu.Unlock()
	if leaves != 2*outer || err != nil || most > 2*slots {
		t.Errorf("got %d leaves and %v, with %d outer tasks at once", leaves, err, most)
	}
}

func TestRecursionWithoutEndIsRefused(t *testing.T) {
	var c *harrier.Client
	var calls atomic.Int32
	f := tree(&c, func(ctx context.Context, c *harrier.Client, f *harrier.Func[int, int], _ []int) (int, error) {
		calls.Add(1)
		_, err := byMap(ctx, c, f, []int{1})
		if errors.Is(err, harrier.ErrInvalid) {
			err = nil
		}
		return 0, err
	})
	c = startLocal(t, 1, 1, f)
	if _, err := byMap(bounded(t), c, f, []int{1}); err != nil || calls.Load() != 65 {
		t.Errorf("got %v after %d calls", err, calls.Load())
	}
}

func TestWaitThatOutlivesItsTaskLendsNothing(t *testing.T) {
	var c *harrier.Client
	var left context.Context
	g := newGate(t, true)
	first := harrier.DefineBytes("first", func(ctx context.Context, _ []byte) ([]byte, error) {
		left = context.WithoutCancel(ctx)
		return nil, nil
	})
	c = startLocal(t, 1, 1, first, g)
	runJob(t, c, calls("first", 1))
	holder := submit(t, c, calls("gate", 1))
	<-g.entered

	// If this wait were put down to the slot's present task, the job would run.
	brief, cancel := context.WithTimeout(left, 50*time.Millisecond)
	defer cancel()
	if _, err := must(c.Submit(left, calls("noop", 1))).Wait(brief); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	g.open()
	expectStates(t, must(holder.Wait(bounded(t))), harrier.Succeeded)
}
