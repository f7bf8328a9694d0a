package harrier

import (
	"context"
	"io"
	"sync"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
)

// OutputOptions says which part of a task's output to read. The zero value is all that its latest attempt has written so far.
type OutputOptions struct {
	// Attempt counts from 1. The default is the latest, or with Follow the next if the task is pending.
	Attempt int
	// Offset is the number of bytes to pass over.
	Offset int64
	// Follow reads on as the attempt writes, until it has ended.
	Follow bool
}

// Stdout reads a command's stdout, however large and also while it runs, or what a function returned.
// A read gives [io.EOF] only after all of it, and another error if some is damaged or lost.
// The reading ends with ctx or Close.
func (j *Job) Stdout(ctx context.Context, index int, options OutputOptions) (io.ReadCloser, error) {
	return j.output(ctx, index, job.Stdout, options)
}

// Stderr is like [Job.Stdout].
func (j *Job) Stderr(ctx context.Context, index int, options OutputOptions) (io.ReadCloser, error) {
	return j.output(ctx, index, job.Stderr, options)
}

// SkipOutput leaves Stdout and Stderr out of the results of later calls of Results and Wait, which spares fetching them.
func (j *Job) SkipOutput() { j.skipOutput.Store(true) }

func (j *Job) output(ctx context.Context, index int, stream job.Stream, options OutputOptions) (io.ReadCloser, error) {
	if options.Offset < 0 {
		return nil, job.Errorf(job.Invalid, "offset: %d is negative; give the number of bytes to pass over", options.Offset)
	}
	ctx, stop := context.WithCancel(ctx)
	output, err := j.link.Output(ctx, j.ID(), client.OutputQuery{Index: index, Attempt: options.Attempt, Stream: stream, Follow: options.Follow})
	if err != nil {
		stop()
		return nil, err
	}
	output.Range(options.Offset, client.NoEnd)
	r := outputReader{output, stop, func() {}}
	if options.Follow {
		r.endLending = sync.OnceFunc(j.link.LendSlot(ctx))
		context.AfterFunc(ctx, r.endLending)
	}
	return r, nil
}

type outputReader struct {
	io.Reader
	stop       context.CancelFunc
	endLending func()
}

func (r outputReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil {
		r.endLending()
	}
	return n, err
}

func (r outputReader) Close() error {
	r.stop()
	return nil
}
