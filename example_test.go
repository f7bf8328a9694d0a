package harrier_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/harrier-sched/harrier"
)

// A typed function on a cluster inside this process.
func Example() {
	ctx := context.Background()
	square := harrier.Define("square", func(ctx context.Context, n int) (int, error) { return n * n, nil }) //nolint:revive // the name documents the parameter
	local, err := harrier.StartLocal(ctx, harrier.LocalConfig{Workers: 4, Slots: 2, Funcs: []harrier.Handler{square}})
	if err != nil {
		log.Fatal(err)
	}
	defer local.Close()

	squares := make([]int, 3)
	for r, err := range harrier.Map(ctx, local.Client(), square, []int{1, 2, 3}) {
		if err != nil || r.Err != nil {
			log.Print(err, r.Err)
			return
		}
		squares[r.Index] = r.Value
	}
	fmt.Println(squares)
	// Output: [1 4 9]
}

// A task that fails is a result, not an error.
func ExampleJob_Wait() {
	ctx := context.Background()
	local, err := harrier.StartLocal(ctx, harrier.LocalConfig{})
	if err != nil {
		panic(err)
	}
	defer local.Close()

	job, err := local.Client().Submit(ctx, harrier.JobSpec{Timeout: time.Minute, Tasks: []harrier.TaskSpec{
		{ID: "shout", Command: []string{"tr", "a-z", "A-Z"}, Stdin: []byte("hello")},
		{ID: "fail", Command: []string{"sh", "-c", "exit 3"}},
	}})
	if err != nil {
		panic(err)
	}
	results, err := job.Wait(ctx)
	if err != nil {
		panic(err)
	}
	for _, r := range results {
		fmt.Printf("%s: %s, status %d, %q\n", r.ID, r.State, r.ExitCode, r.Stdout)
	}
	// Output:
	// shout: succeeded, status 0, "HELLO"
	// fail: failed, status 3, ""
}

// Retries mend a passing fault, and Permanent spares them for one that would come back.
func ExampleWithJob() {
	ctx := context.Background()
	fetch := harrier.Define("fetch", func(ctx context.Context, page string) (string, error) {
		switch {
		case page == "":
			return "", harrier.Permanent(errors.New("no such page"))
		case harrier.TaskInfo(ctx).Attempt < 3:
			return "", errors.New("busy")
		}
		return strings.ToUpper(page), nil
	})
	local, err := harrier.StartLocal(ctx, harrier.LocalConfig{Funcs: []harrier.Handler{fetch}})
	if err != nil {
		panic(err)
	}
	defer local.Close()

	for r, err := range harrier.Map(ctx, local.Client(), fetch, []string{"home", ""}, harrier.WithJob(harrier.JobSpec{Retries: 5})) {
		if err != nil {
			panic(err)
		}
		if failure, ok := errors.AsType[*harrier.TaskError](r.Err); ok {
			fmt.Println("attempt", failure.Result.Attempt, "failed:", failure.Result.Error)
		} else {
			fmt.Println(r.Value)
		}
	}
	// Unordered output:
	// HOME
	// attempt 1 failed: no such page
}

// A scheduler, a worker and a client over the network. Each is usually a program of its own.
func ExampleDial() {
	ctx := context.Background()
	const token = "use-what-harrier-token-prints"
	scheduler, err := harrier.StartScheduler(ctx, harrier.SchedulerConfig{Token: token})
	if err != nil {
		panic(err)
	}
	defer func() { _ = scheduler.Shutdown(ctx) }()
	seeds := []string{scheduler.Addr()}
	worker, err := harrier.StartWorker(ctx, harrier.WorkerConfig{Join: seeds, Token: token, Name: "first"})
	if err != nil {
		panic(err)
	}
	defer func() { _ = worker.Shutdown(ctx) }()

	client, err := harrier.Dial(ctx, harrier.ClientConfig{Addrs: seeds, Token: token})
	if err != nil {
		panic(err)
	}
	defer client.Close()
	job, err := client.Submit(ctx, harrier.JobSpec{Tasks: []harrier.TaskSpec{{Func: "sleep", Input: []byte(`"50ms"`)}}})
	if err != nil {
		panic(err)
	}
	for result, err := range job.Results(ctx) {
		if err != nil {
			panic(err)
		}
		fmt.Println(result.State, "on", result.Worker)
	}
	// Output: succeeded on first
}
