package main

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/harrier-sched/harrier"
)

// run is one job, with all the phases of a computation.
type run struct {
	job   *harrier.OpenJob
	slots int
	// midway, if set, is called with the first result of each phase.
	midway func(phase, worker string) error
}

func startRun(ctx context.Context, client *harrier.Client, name string) (*run, error) {
	capacity, err := client.Capacity(ctx)
	if err != nil {
		return nil, err
	}
	job, err := client.Open(ctx, harrier.JobSpec{
		Name: name, SendFrom: "/", Retries: 2, WaitForWorkers: true, PreferWait: 200 * time.Millisecond,
	})
	return &run{job: job, slots: max(capacity.Slots, 1)}, err
}

// phase calls f on each input, and gives the outputs in the same order. No later phase can use the values in those inputs.
func phase[In, Out any](ctx context.Context, r *run, f *harrier.Func[In, Out], inputs []In) (outputs []Out, err error) {
	tasks := make([]harrier.TaskSpec, len(inputs))
	for i, in := range inputs {
		if tasks[i], err = f.Task(in); err != nil {
			return nil, err
		}
		if s, ok := any(in).(split); ok {
			tasks[i].Send = s.Files
		}
	}
	first, err := r.job.Add(ctx, tasks...)
	if err != nil || len(tasks) == 0 {
		return nil, err
	}
	// Nothing more reads these, so each goes once the tasks above are done with it.
	if err := r.job.Release(ctx, makersOf(tasks)...); err != nil {
		return nil, err
	}

	outputs = make([]Out, len(tasks))
	done := 0
	for result, err := range r.job.Results(ctx) {
		if err == nil {
			outputs[result.Index-first], err = f.Value(result)
		}
		if done++; err == nil && done == 1 && r.midway != nil {
			err = r.midway(f.Name(), result.Worker)
		}
		if err != nil {
			return nil, explain(err)
		}
		if done == len(tasks) {
			break
		}
	}
	return outputs, nil
}

func makersOf(tasks []harrier.TaskSpec) (indexes []int) {
	seen := map[int]bool{}
	for _, task := range tasks {
		for _, ref := range task.Needs {
			if !seen[ref.Task] {
				seen[ref.Task], indexes = true, append(indexes, ref.Task)
			}
		}
	}
	return indexes
}

// shuffle turns the partitions of each map into the parts of each partition.
func shuffle(byMap [][]harrier.Ref, partitions int) [][]harrier.Ref {
	byPartition := make([][]harrier.Ref, partitions)
	for _, refs := range byMap {
		for i, ref := range refs {
			byPartition[i] = append(byPartition[i], ref)
		}
	}
	return byPartition
}

// read passes a value to the driver.
func (r *run) read(ctx context.Context, ref harrier.Ref, use func(io.Reader) error) error {
	value, err := r.job.OpenValue(ctx, ref)
	if err != nil {
		return err
	}
	defer value.Close()
	return use(value)
}

// explain words a task's end for the engine's user, who knows of files and not of tasks.
func explain(err error) error {
	failure, ok := errors.AsType[*harrier.TaskError](err)
	switch {
	case !ok:
		return err
	case errors.Is(err, harrier.ErrPermanent):
		return errors.New(failure.Result.Error)
	case errors.Is(err, harrier.ErrTaskLost):
		return fmt.Errorf("workers keep dying under one task, perhaps for lack of memory: %w", err)
	}
	return fmt.Errorf("attempt %d, on %s: %s", failure.Result.Attempt, failure.Result.Worker, failure.Result.Error)
}

// withGob is for every function here, since JSON would refuse paths that are not UTF-8.
var withGob = harrier.WithCodec(
	func(value any) ([]byte, error) {
		var data bytes.Buffer
		err := gob.NewEncoder(&data).Encode(value)
		return data.Bytes(), err
	},
	func(data []byte, pointer any) error { return gob.NewDecoder(bytes.NewReader(data)).Decode(pointer) },
)
