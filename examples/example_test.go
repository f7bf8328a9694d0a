package examples_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log"
	"strings"
	"sync"
	"time"

	"github.com/harrier-sched/harrier"
)

var ctx = context.Background()

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

var length = harrier.Define("length", func(_ context.Context, word string) (int, error) {
	if word == "" {
		return 0, harrier.Permanent(errors.New("the word is empty"))
	}
	return len(word), nil
})

var upper = harrier.DefineBytes("upper", func(_ context.Context, input []byte) ([]byte, error) {
	return bytes.ToUpper(input), nil
})

// start gives a scheduler's client and one worker.
func start(config harrier.WorkerConfig) (client *harrier.Client, worker *harrier.Worker, stop func()) {
	config.Token = rand.Text()
	scheduler, err := harrier.StartScheduler(ctx, harrier.SchedulerConfig{Token: config.Token})
	check(err)
	config.Join, config.Slots = []string{scheduler.Addr()}, 2
	config.Funcs = append(config.Funcs, length)
	worker, err = harrier.StartWorker(ctx, config)
	check(err)
	return scheduler.Client(), worker, func() { check(errors.Join(worker.Shutdown(ctx), scheduler.Shutdown(ctx))) }
}

func Example_embed() {
	token := rand.Text()
	scheduler, err := harrier.StartScheduler(ctx, harrier.SchedulerConfig{Token: token, Central: true, Reserve: new(0.0)})
	check(err)
	defer func() { check(scheduler.Shutdown(ctx)) }()
	client := scheduler.Client()

	// In each worker process:
	worker, err := harrier.StartWorker(ctx, harrier.WorkerConfig{
		Join: []string{scheduler.Addr()}, Token: token, Funcs: []harrier.Handler{length, upper}, NoCommands: true,
	})
	check(err)
	defer func() { check(worker.Shutdown(ctx)) }()

	for r, err := range harrier.Map(ctx, client, upper, [][]byte{[]byte("hawk")}) {
		fmt.Println(string(r.Value), r.Err, err)
	}
	// Output: HAWK <nil> <nil>
}

func Example_state() {
	setup := func(context.Context, string) (state any, teardown func(), err error) {
		kept := new(sync.Map)
		return kept, kept.Clear, nil
	}
	keep := harrier.Define("keep", func(ctx context.Context, word string) (boot uint64, err error) {
		task := harrier.TaskInfo(ctx)
		task.State.(*sync.Map).Store(word, bytes.Count(task.Shared, []byte(word)))
		return task.BootID, nil
	})
	config := harrier.WorkerConfig{Setup: setup, Funcs: []harrier.Handler{keep}}
	text := harrier.WithJob(harrier.JobSpec{Shared: []byte("to be or not to be")})

	client, _, stop := start(config)
	defer stop()
	workers, err := client.Workers(ctx)
	check(err)
	for r, err := range harrier.Map(ctx, client, keep, []string{"be"}, text) {
		fmt.Println(r.Value == workers[0].BootID, r.Err, err)
	}
	// Output: true <nil> <nil>
}

func Example_mapSeq() {
	client, _, stop := start(harrier.WorkerConfig{})
	defer stop()
	total := 0

	words := strings.FieldsSeq("hawk eagle harrier")
	for r, err := range harrier.MapSeq(ctx, client, length, words, harrier.WithWindow(64)) {
		check(errors.Join(err, r.Err))
		total += r.Value
	}

	fmt.Println(total)
	// Output: 16
}

func Example_locality() {
	client, worker, stop := start(harrier.WorkerConfig{})
	defer stop()
	holder := worker.Name()

	task, err := length.Task("harrier")
	check(err)
	task.Prefer = []string{holder}
	job, err := client.Submit(ctx, harrier.JobSpec{Tasks: []harrier.TaskSpec{task}, PreferWait: 50 * time.Millisecond})
	check(err)
	for result, err := range job.Results(ctx) {
		check(err)
		n, err := length.Value(result)
		fmt.Println(n, err, result.Worker == holder)
	}
	// Output: 7 <nil> true
}

func Example_cancelTask() {
	client, _, stop := start(harrier.WorkerConfig{})
	defer stop()

	job, err := client.Submit(ctx, harrier.JobSpec{Tasks: []harrier.TaskSpec{
		{Func: "sleep", Input: []byte(`"1h"`)}, {Func: "noop"},
	}})
	check(err)
	check(job.CancelTask(ctx, 0))

	results, err := job.Wait(ctx)
	check(err)
	fmt.Println(results[0].State, results[1].State)
	// Output: cancelled succeeded
}

func Example_failures() {
	client, _, stop := start(harrier.WorkerConfig{})
	defer stop()
	for r, err := range harrier.Map(ctx, client, length, []string{""}) {
		check(err)
		switch {
		case errors.Is(r.Err, harrier.ErrPermanent):
			fmt.Println("mend the input:", r.Err)
		case errors.Is(r.Err, harrier.ErrTaskLost):
			fmt.Println("worth submitting again:", r.Err)
		case r.Err != nil:
			fmt.Println("out of retries, cancelled or too late:", r.Err)
		}
	}
	// Output: mend the input: task 0 failed: the word is empty
}

func Example_watchWorkers() {
	client, worker, stop := start(harrier.WorkerConfig{})
	defer stop()
	held, lost := map[uint64][]string{}, make(chan []string)
	welcome := func(boot uint64) {
		held[boot] = []string{"map 0"}
		check(worker.Shutdown(ctx))
	}
	forget := func(boot uint64) { lost <- held[boot] }

	go func() {
		for event, err := range client.WatchWorkers(ctx) {
			if err != nil {
				break // ctx has ended, or the scheduler has stopped.
			}
			if event.Left {
				forget(event.Worker.BootID)
			} else {
				welcome(event.Worker.BootID)
			}
		}
	}()

	fmt.Println("compute again:", <-lost)
	// Output: compute again: [map 0]
}

func Example_capacity() {
	client, _, stop := start(harrier.WorkerConfig{})
	defer stop()

	capacity, err := client.Capacity(ctx)
	check(err)
	splits := 4 * max(capacity.Slots, 1)

	fmt.Println(splits)
	// Output: 8
}
