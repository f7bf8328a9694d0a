package examples_test

import (
	"context"
	"fmt"
	"time"

	"github.com/harrier-sched/harrier"
	"github.com/harrier-sched/harrier/bench"
)

//nolint:revive // the name of the context documents the parameter
func readme() error {
	square := harrier.Define("square", func(ctx context.Context, n int) (int, error) { return n * n, nil })
	local, err := harrier.StartLocal(ctx, harrier.LocalConfig{Workers: 4, Slots: 2, Funcs: []harrier.Handler{square}})
	if err != nil {
		return err
	}
	defer local.Close()
	for r, err := range harrier.Map(ctx, local.Client(), square, []int{1, 2, 3}) {
		fmt.Println(r.Index, r.Value, r.Err, err)
	}
	return nil
}

func Example_readme() {
	check(readme())
	// Unordered output:
	// 0 1 <nil> <nil>
	// 1 4 <nil> <nil>
	// 2 9 <nil> <nil>
}

//nolint:revive // likewise
func squares() error {
	square := harrier.Define("square", func(ctx context.Context, n int) (int, error) { return n * n, nil })
	local, err := harrier.StartLocal(ctx, harrier.LocalConfig{Workers: 4, Slots: 2, Funcs: []harrier.Handler{square}})
	if err != nil {
		return err
	}
	defer local.Close()

	for r, err := range harrier.Map(ctx, local.Client(), square, []int{1, 2, 3}) {
		if err != nil {
			return err // the job was refused, the cluster is out of reach, or ctx has ended
		}
		fmt.Println(r.Index, r.Value, r.Err) // r.Err is this call's own failure
	}
	return nil
}

func Example_map() {
	check(squares())
	// Unordered output:
	// 0 1 <nil>
	// 1 4 <nil>
	// 2 9 <nil>
}

func submit(client *harrier.Client) error {
	job, err := client.Submit(ctx, harrier.JobSpec{Timeout: time.Minute, Tasks: []harrier.TaskSpec{
		{Command: []string{"tr", "a-z", "A-Z"}, Stdin: []byte("hello")},
		{Func: "sleep", Input: []byte(`"50ms"`)},
	}})
	if err != nil {
		return err
	}
	results, err := job.Wait(ctx)
	if err != nil {
		return err
	}
	fmt.Println(string(results[0].Stdout), results[1].State)
	return nil
}

func Example_submit() {
	client, _, stop := start(harrier.WorkerConfig{})
	defer stop()
	check(submit(client))
	// Output: HELLO succeeded
}

// It is only compiled, since it would join the cluster on this machine.
func Example_startWorker() {
	addrs := []string{"127.0.0.1:7420"}
	square := harrier.Define("square", func(_ context.Context, n int) (int, error) { return n * n, nil })
	worker, err := harrier.StartWorker(ctx, harrier.WorkerConfig{Join: addrs, Funcs: []harrier.Handler{square}})
	check(err)
	check(worker.Shutdown(ctx))
}

// It is only compiled, since its output depends on the machine's speed.
func Example_loadTest() {
	w, err := bench.Synthetic(bench.SyntheticConfig{Jobs: 1000, Tasks: 10, Duration: 20 * time.Millisecond, Load: 0.8, Slots: 16})
	check(err)
	report, err := bench.Run(ctx, w, bench.RunConfig{Workers: 4, Slots: 4, Assert: []string{"all.p99<300ms"}})
	check(err)
	fmt.Println(report.All.P99, report.Live.Passed)
}
