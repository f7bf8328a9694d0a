package bridge

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"syscall"

	"github.com/harrier-sched/harrier/internal/executor"
	"github.com/harrier-sched/harrier/internal/nest"
	"github.com/harrier-sched/harrier/internal/socket"
)

// settings is what an Executor was given.
type settings struct {
	Addrs    []string        `json:"addrs"`
	Token    string          `json:"token"`
	TLSDir   string          `json:"tls_dir"`
	Func     string          `json:"func"`
	Job      json.RawMessage `json:"job"` // as for the HTTP API, with one task that stands for all
	MaxCalls int             `json:"max_calls"`
	JobTasks int             `json:"job_tasks"`
	Actor    bool            `json:"actor"` // the calls are those of one actor
	Spool    string          `json:"spool"` // a folder that may not be there yet, named PREFIX.UNIQUE as those of other bridges are
}

// Serve returns when the frames end.
func Serve(ctx context.Context, frames net.Conn, questions *net.UnixConn) error {
	frames = socket.WrapLocal(frames)
	reader, f, set := bufio.NewReaderSize(frames, 256<<10), new(frame), new(settings)
	if err := f.read(reader); err != nil {
		return unlessGone(err)
	}
	if err := json.Unmarshal(f.body, set); err != nil {
		return fmt.Errorf("the settings: %w", err)
	}
	out, files, to := &outbox{filled: newSignal()}, newSpool(set.Spool), &cluster{settings: set}
	defer files.occupy()()
	defer to.close()
	calls := newBook(out, set.MaxCalls, nest.FromEnvironment(ctx))

	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(ctx, func() { _, _ = frames.Close(), questions.Close() })
	running.Go(func() { out.writeTo(frames, ctx.Done()) })
	running.Go(func() { (&sender{cluster: to, book: calls, spool: files, running: &running}).run(ctx) })
	running.Go(func() { doChores(ctx, calls) })
	running.Go(func() { (&errands{cluster: to, book: calls}).serve(ctx, questions) })

	session := executor.SessionLine(rand.Text())
	for {
		if err := f.read(reader); err != nil {
			return unlessGone(err)
		}
		switch f.kind {
		case kindCall:
			c, err := decodeCall(f, set.Func, session)
			if err != nil {
				return err
			}
			files.note(c.blobs)
			calls.add(c)
		case kindCancel:
			calls.cancel(f.number)
		case kindRelease:
			calls.release(taskKey(f.number))
		case kindDrop:
			files.drop(f.number)
			calls.toSend.raise()
		default:
			return fmt.Errorf("a frame is of kind %d; use the program that came with the Python package", f.kind)
		}
	}
}

func unlessGone(err error) error {
	for _, gone := range []error{io.EOF, io.ErrUnexpectedEOF, net.ErrClosed, syscall.ECONNRESET} {
		if errors.Is(err, gone) {
			return nil
		}
	}
	return err
}

// doChores cancels tasks and releases values, beside a sender that may be busy with a large blob.
func doChores(ctx context.Context, calls *book) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-calls.toTidy:
		}
		cancelled, released := calls.takeChores()
		// An error means that the job or the task has ended.
		for r, tasks := range released {
			_ = r.open.ReleaseValues(ctx, tasks)
		}
		for _, c := range cancelled {
			_ = c.run.open.Job().CancelTask(ctx, c.index)
		}
	}
}
