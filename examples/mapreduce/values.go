package main

import (
	"bufio"
	"context"
	"io"

	"github.com/harrier-sched/harrier"
)

const bufferBytes = 64 << 10

// writeValue makes a value of the running task from what fill writes.
func writeValue(ctx context.Context, name string, fill func(*bufio.Writer) error) (harrier.Ref, error) {
	value, err := harrier.CreateValue(ctx, name)
	if err != nil {
		return harrier.Ref{}, err
	}
	buffered := bufio.NewWriterSize(value, bufferBytes)
	if err := fill(buffered); err != nil {
		return harrier.Ref{}, err
	}
	if err := buffered.Flush(); err != nil {
		return harrier.Ref{}, err
	}
	return value.Ref(), value.Close()
}

// readValue passes a value to the running task.
func readValue(ctx context.Context, ref harrier.Ref, use func(io.Reader) error) error {
	value, err := harrier.OpenValue(ctx, ref)
	if err != nil {
		return err
	}
	defer value.Close()
	return use(value)
}
