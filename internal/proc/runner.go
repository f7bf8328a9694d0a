package proc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/harrier-sched/harrier/internal/proc/shepherd"
)

const defaultGrace = 2 * time.Second

var (
	// ErrClosed is returned by Run after Close.
	ErrClosed = errors.New("the process runner is closed")
	// ErrShepherdKilled is returned by Run for a command that may have run, and whose own status is lost.
	ErrShepherdKilled = errors.New("its parent process, " + shepherd.Name + ", was killed, and the command with it")
)

// Command is a program to run.
type Command struct {
	// Args holds the program and its arguments. A program without a slash is
	// looked up in the command's own PATH; a relative one is relative to Dir.
	Args []string
	// Env holds KEY=value entries that add to or replace the Runner's.
	Env []string
	// Dir is the working folder. The default is this process's.
	Dir string
	// Search holds folders that go before the others in the command's PATH.
	Search []string
	// Stdin is the whole input. With none, the program reads /dev/null.
	Stdin []byte
	// Stdout and Stderr get the output, each from one goroutine at a time and never
	// after Run returns. One that blocks holds the program back, and must return
	// once the context has ended. After an error, or if it is nil, the output is discarded.
	Stdout, Stderr io.Writer
	// Files, at most 13, become the program's descriptors from 3 on. They stay the caller's to close.
	Files []*os.File
	// Exited, if set, is called once nothing of the program runs, while its output may still be on its way to the Writers.
	Exited func()
	// Started, if set, is called once the program runs and has its own copies of Files.
	Started func(pid int)
	// Lingering, if set, makes the command last after its program has exited, while any process
	// holds its Stdout or Stderr or a descendant reads its stdin from a pipe. If that goes on for a
	// second it is called, once, with the names of the descendants.
	Lingering func(programs []string)
	// Control, if set, lets the caller lower or suspend the program and its descendants.
	Control *Control
	// Drain, if set, lets the caller catch up with the output.
	Drain *Drain
	// Meter, if set, measures the program and its descendants, and holds them to its limit. It serves one command.
	Meter *Meter
}

// mayStartUnseen reports that nothing has to be done for the command until it prints, ends, or has run for some milliseconds.
func (c *Command) mayStartUnseen() bool {
	return c.Started == nil && c.Drain == nil && len(c.Stdin) == 0 && len(c.Files) == 0
}

func (c *Command) noteExit() {
	if c.Exited != nil {
		c.Exited()
	}
}

// Exit is how a program ended.
type Exit struct {
	Code   int // 128+Signal if a signal ended it
	Signal int
	// Killed names the programs that were still running after the command's own had exited by
	// itself, and had to be ended.
	Killed []string
	// Lingered says that the context ended when only those kept the command going.
	Lingered bool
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
	tasks     sync.WaitGroup // those that are alive or about to be
	running   atomic.Int32   // the same
	starting  atomic.Int32   // shepherds
	idle      idlers
	closeOnce sync.Once

	mu   sync.Mutex
	null *os.File // opened by the first Run
}

// NewRunner returns a Runner, which holds no resources until its first Run.
func NewRunner(cfg Config) *Runner {
	r := &Runner{env: overlay(nil, cfg.Env), grace: cmp.Or(cfg.Grace, defaultGrace)}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r
}

// Run runs c, and returns when it and all its descendants are gone and its output is delivered.
// An error means that the program could not be started, as when ctx had already ended, or is
// [ErrShepherdKilled]. After a [*Shortage] nothing has run, and the call may be repeated.
//
// When ctx ends, every process gets TERM, and KILL after the grace period. So do the descendants
// that are left when the command is over.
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
	defer streams.finish() // after leave: Close does not wait for a slow Writer
	defer r.leave()

	group := newCgroup(c.Meter)
	defer group.remove()
	t, err := r.start(&prog, &c, &streams, group)
	if err != nil {
		if IsShortage(err) && r.running.Load() == 1 {
			r.idle.dismissAll() // no other command will end and make room
		}
		if errors.Is(err, ErrShepherdKilled) {
			c.Meter.settle(shepherd.Usage{}, exitOfKill, group)
			return exitOfKill, err
		}
		return Exit{}, err
	}
	if report, ended := t.shepherd.reports.endedAlready(); ended && c.mayStartUnseen() && !streams.isHeld() {
		t.shepherd.reports.skip()
		c.Meter.settle(report.Used, exitOf(report), group)
		c.noteExit()
		r.idle.put(t.shepherd)
		return exitOf(report), nil
	}
	c.Meter.attach(t)
	streams.start(c)
	if c.Started != nil {
		c.Started(t.leader)
	}
	disarm := context.AfterFunc(r.ctx, t.shepherd.hangUp)
	stopObeying := t.obey(c.Control)
	exit, reusable, err := t.await(ctx, c.Lingering)
	stopObeying()
	killed := c.Meter.settle(t.shepherd.reports.used, exit, group)
	c.noteExit()
	if disarmed := disarm(); disarmed && reusable && !killed {
		r.idle.put(t.shepherd)
	} else {
		t.shepherd.dismiss()
	}
	return exit, err
}

func (r *Runner) start(prog *program, c *Command, streams *streams, group *cgroup) (*task, error) {
	defer streams.closeChildEnds()
	files, err := streams.open(c, int(r.null.Fd()), r.admitDescriptor)
	if err != nil {
		return nil, fmt.Errorf("cannot run %q: %w", c.Args[0], OrShortage(err))
	}
	for _, f := range c.Files {
		files = append(files, int(f.Fd()))
	}
	var watched []int
	if c.mayStartUnseen() {
		watched = streams.outputs()
	}
	files = append(files, watched...)
	if group != nil {
		files = append(files, int(group.folder.Fd()))
	}
	room := buffers.Get().(*buffer)
	defer buffers.Put(room)
	request, err := (&shepherd.Request{Path: prog.path, Dir: prog.dir, Args: prog.args, Env: prog.env, Watched: len(watched), InCgroup: group != nil}).Encode(room[:])
	if err != nil {
		return nil, prog.explain(err)
	}
	for {
		h, fresh, err := r.hire()
		if err != nil {
			return nil, fmt.Errorf("cannot run %q: %w", c.Args[0], OrShortage(err))
		}
		report, taken, err := h.ask(request, files)
		switch report.Event {
		case shepherd.Started:
			return &task{shepherd: h, leader: int(report.Value), streams: streams, grace: r.grace, abort: r.ctx}, nil
		case shepherd.Refused:
			r.idle.put(h)
			return nil, prog.explain(OrShortage(syscall.Errno(report.Value)))
		}
		if leader := h.reports.untoldLeader(); taken && leader > 0 {
			_ = syscall.Kill(-leader, syscall.SIGKILL) // all that can still be found
		}
		// Somebody may have killed one that was idle, and then the next is asked.
		h.dismiss()
		if taken {
			return nil, ErrShepherdKilled
		}
		if fresh {
			return nil, fmt.Errorf("cannot run %q: %w", c.Args[0], OrShortage(err))
		}
	}
}

// hire finds an idle shepherd, or starts one.
func (r *Runner) hire() (h *handle, fresh bool, err error) {
	if h := r.idle.take(); h != nil {
		return h, false, nil
	}
	starting := r.starting.Add(1)
	defer r.starting.Add(-1)
	if running := r.running.Load(); running > 1 && !roomForShepherd(int(running), int(starting)) {
		return nil, true, shortOfProcesses
	}
	h, err = startShepherd(r.null, r.admitDescriptor)
	return h, true, err
}

// admitDescriptor lets only a lone command use the reserve, since it has nobody to wait for.
func (r *Runner) admitDescriptor(fd int) error {
	if r.running.Load() > 1 && isReserved(fd) {
		return shortOfFiles
	}
	return nil
}

// admit counts one more task.
func (r *Runner) admit() (err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return ErrClosed
	}
	if r.null == nil {
		if r.null, err = os.OpenFile(os.DevNull, os.O_RDWR, 0); err != nil {
			return OrShortage(err)
		}
	}
	r.tasks.Add(1)
	r.running.Add(1)
	return nil
}

func (r *Runner) leave() {
	r.running.Add(-1)
	r.tasks.Done()
}

// Close kills every command that is running, and returns when their processes
// are gone. Their calls of Run return once their Writers have.
func (r *Runner) Close() {
	r.closeOnce.Do(func() {
		r.mu.Lock()
		r.cancel()
		r.mu.Unlock()
		r.tasks.Wait()
		r.idle.dismissAll()
		if r.null != nil {
			_ = r.null.Close()
		}
	})
}
