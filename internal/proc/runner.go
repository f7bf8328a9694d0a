package proc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"
)

const defaultGrace = 2 * time.Second

// ErrClosed is returned by Run after Close.
var ErrClosed = errors.New("the process runner is closed")

// Command is a program to run.
type Command struct {
	// Args holds the program and its arguments. A program without a slash is
	// looked up in the command's own PATH; a relative one is relative to Dir.
	Args []string
	// Env holds KEY=value entries that add to or replace the Runner's.
	Env []string
	// Dir is the working folder. The default is this process's.
	Dir string
	// Stdin is the whole input. With none, the program reads /dev/null.
	Stdin []byte
	// Stdout and Stderr get the output, each on a goroutine of its own and never
	// after Run returns. One that blocks holds the program back, and must return
	// once the context has ended. After an error, or if it is nil, the output is discarded.
	Stdout, Stderr io.Writer
	// Files become the program's descriptors from 3 on. They stay the caller's to close.
	Files []*os.File
	// Started, if set, is called once the program runs and has its own copies of Files.
	Started func(pid int)
}

// Exit is how a program ended.
type Exit struct {
	Code   int // 128+Signal if a signal ended it; -1 if other code in this process took the status
	Signal int
}

// Config configures a Runner.
type Config struct {
	// Env is every command's base environment. Nothing else is inherited.
	Env []string
	// Grace is the time from TERM to KILL. The default is 2 s.
	Grace time.Duration
}

// Runner runs commands. It is safe for concurrent use.
type Runner struct {
	env   []string
	grace time.Duration

	ctx       context.Context // ends when Close begins
	cancel    context.CancelFunc
	groups    sync.WaitGroup // those that are alive or about to be
	closeOnce sync.Once

	mu sync.Mutex
	// These are set by the first Run.
	null    *os.File
	guard   *guard
	spawner *spawner
}

// NewRunner returns a Runner, which holds no resources until its first Run.
func NewRunner(cfg Config) *Runner {
	r := &Runner{env: overlay(nil, cfg.Env), grace: cmp.Or(cfg.Grace, defaultGrace)}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r
}

// Run runs c, and returns when its whole process group is gone and its output
// is delivered. An error means that the program could not be started, as when
// ctx had already ended.
//
// When ctx ends the group gets TERM, and KILL after the grace period. When the
// program exits by itself, descendants that hold its output open have half a
// second to finish; then what is left of the group is killed.
func (r *Runner) Run(ctx context.Context, c Command) (Exit, error) {
	if err := ctx.Err(); err != nil {
		return Exit{}, err
	}
	prog, err := prepare(c, r.env)
	if err != nil {
		return Exit{}, err
	}
	if err := r.admit(); err != nil {
		return Exit{}, err
	}
	var streams streams
	defer streams.finish() // after Done: Close does not wait for a slow Writer
	defer r.groups.Done()

	files, err := streams.open(c, r.null.Fd())
	if err != nil {
		return Exit{}, fmt.Errorf("cannot run %q: %w", c.Args[0], err)
	}
	descriptors := files[:]
	for _, f := range c.Files {
		descriptors = append(descriptors, f.Fd())
	}
	g, err := r.spawner.spawn(prog, descriptors)
	streams.closeChildEnds()
	if err != nil {
		return Exit{}, prog.explain(err)
	}
	streams.start(c)
	if c.Started != nil {
		c.Started(g.id)
	}

	defer context.AfterFunc(ctx, func() { g.terminate(r.grace) })()
	defer context.AfterFunc(r.ctx, g.kill)()
	awaitExit(g.id)
	streams.linger(ctx.Done(), r.ctx.Done())
	if ctx.Err() != nil {
		g.terminate(r.grace)
		g.awaitEmpty()
	}
	return g.reap(), nil
}

// admit counts one more group, and starts what the first one needs.
func (r *Runner) admit() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return ErrClosed
	}
	if r.guard == nil {
		null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
		if err != nil {
			return err
		}
		guard, err := startGuard()
		if err != nil {
			_ = null.Close()
			return fmt.Errorf("cannot start the shell that ends tasks if the worker dies: %w", err)
		}
		r.null, r.guard, r.spawner = null, guard, startSpawner(guard)
	}
	r.groups.Add(1)
	return nil
}

// Close kills every command that is running, and returns when their processes
// are gone. Their calls of Run return once their Writers have.
func (r *Runner) Close() {
	r.closeOnce.Do(func() {
		r.mu.Lock()
		r.cancel()
		r.mu.Unlock()
		r.groups.Wait()
		if r.guard != nil {
			r.spawner.close()
			r.guard.close()
			_ = r.null.Close()
		}
	})
}
