package executor

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/hardware"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/nest"
	"github.com/harrier-sched/harrier/internal/node/worker"
	"github.com/harrier-sched/harrier/internal/proc"
	"github.com/harrier-sched/harrier/internal/token"
)

// probation is how long Start watches the first processes. The protocol has no greeting, so
// staying alive is the only sign of a good command.
var probation = 500 * time.Millisecond

const (
	sweepGap = time.Minute
	// hashSeed has Python hash a string alike in every process, as it does within one. Without
	// it, tasks that deal data out by hash would disagree.
	hashSeed = "PYTHONHASHSEED=1"
)

// Set is the executors of a worker, or of several workers in one process.
type Set struct {
	runner *proc.Runner
	desk   *nest.Desk
	pools  []*pool

	residents sync.Map // its keys are each *resident whose process has yet to be ended

	mu         sync.Mutex
	closing    chan struct{}
	background sync.WaitGroup
}

// ParseFlags reads values of --executor. COMMAND is a program and its arguments, quoted as for
// sh, which then gives way to the program so that nothing else holds its descriptors.
func ParseFlags(values []string) (map[string][]string, error) {
	commands := map[string][]string{}
	for _, value := range values {
		name, command, _ := strings.Cut(value, "=")
		name, command = strings.TrimSpace(name), strings.TrimSpace(command)
		switch {
		case name == "" || command == "" || strings.ContainsAny(name, " \t"):
			return nil, job.Errorf(job.Invalid, "--executor: %q is not NAME=COMMAND; write it like 'python=python -m harrier.worker'", value)
		case commands[name] != nil:
			return nil, job.Errorf(job.Invalid, "--executor: %s is given twice; keep one", name)
		}
		commands[name] = []string{"/bin/sh", "-c", "exec " + command}
	}
	return commands, nil
}

// Start starts one process of each command, and refuses a command that exits at once. It puts a
// function for each in funcs, in place of any of the same name.
func Start(ctx context.Context, commands map[string][]string, funcs map[string]worker.Func, log *zap.Logger) (*Set, error) {
	return startSet(ctx, commands, funcs, log, probation)
}

// StartUnwatched is Start for commands that are known to work. It does not wait to see whether they exit.
func StartUnwatched(ctx context.Context, commands map[string][]string, funcs map[string]worker.Func, log *zap.Logger) (*Set, error) {
	return startSet(ctx, commands, funcs, log, 0)
}

func startSet(ctx context.Context, commands map[string][]string, funcs map[string]worker.Func, log *zap.Logger, watchFor time.Duration) (*Set, error) {
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, token.Variable+"=") })
	env = append([]string{hashSeed}, env...) // the user's own comes later, and wins
	s := &Set{runner: proc.NewRunner(proc.Config{Env: env}), closing: make(chan struct{})}
	if len(commands) > 0 {
		var err error
		if s.desk, err = nest.Open(); err != nil {
			return nil, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		named := cmp.Or(log, zap.NewNop()).With(zap.String("executor", name))
		c := command{runner: s.runner, desk: s.desk, args: slices.Clone(commands[name]), log: &throttledLog{to: named}}
		s.pools = append(s.pools, &pool{name: name, command: c, set: s})
	}
	if err := s.try(ctx, watchFor); err != nil {
		s.Close()
		return nil, err
	}
	gpus, _ := hardware.GPUs()
	s.vacate(gpus)
	for _, p := range s.pools {
		funcs[p.name] = p.call
	}
	if len(s.pools) > 0 {
		s.inBackground(s.sweep)
	}
	return s, nil
}

// Serves reports whether a function is one of the executors'.
func (s *Set) Serves(function string) bool {
	return slices.ContainsFunc(s.pools, func(p *pool) bool { return p.name == function })
}

// try leaves the first processes every GPU, since a command may need one to start. On a worker
// that has GPUs they therefore serve no task.
func (s *Set) try(ctx context.Context, watchFor time.Duration) error {
	for _, p := range s.pools {
		if p.name == "" {
			return job.Errorf(job.Invalid, "executor: one has no name; give it that of the function that it serves")
		}
		first, err := p.command.start(binding{share: hardware.Share{Threads: 1}})
		if err != nil {
			return job.Errorf(job.Invalid, "executor %s: %v", p.name, err)
		}
		p.shelf.swapUnused(first)
	}
	watch, cancel := context.WithTimeout(ctx, watchFor)
	defer cancel()
	for _, p := range s.pools {
		first := p.shelf.unused
		select {
		case <-first.gone:
		case <-watch.Done():
		}
		if first.exitsWithin(time.Millisecond) {
			return job.Errorf(job.Invalid, "executor %s: the command must keep running and read requests on descriptor 3, but %v",
				p.name, first.blame(first.exitError()))
		}
	}
	return ctx.Err()
}

func (s *Set) sweep() {
	ticker := time.NewTicker(sweepGap)
	defer ticker.Stop()
	for {
		select {
		case <-s.closing:
			return
		case <-ticker.C:
			for _, p := range s.pools {
				for _, stale := range p.shelf.sweep() {
					s.dismissLater(stale)
				}
			}
		}
	}
}

// vacate ends every executor's idle processes that have seen one of the GPUs, as they keep its memory.
func (s *Set) vacate(gpus []string) {
	s.awaitLeavers(gpus)
	var idle []*process
	for _, p := range s.pools {
		idle = append(idle, p.shelf.takeAll(func(warm *process) bool { return warm.binding.seesAny(gpus) })...)
	}
	dismissAndEnd(idle...)
}

// dismissOne frees what one idle process holds, and reports whether there was one.
func (s *Set) dismissOne() bool {
	for _, p := range s.pools {
		if idle := p.shelf.takeColdest(); idle != nil {
			dismissAndEnd(idle)
			return true
		}
	}
	return false
}

// DismissIdle ends the idle processes that hold at least so many bytes, and reports whether there were any.
// Memory is short, so it does not wait for them to exit by themselves.
func (s *Set) DismissIdle(atLeast int64) (some bool) {
	for _, p := range s.pools {
		for _, idle := range p.shelf.takeAll(func(warm *process) bool { return warm.meter.Holds() >= atLeast }) {
			idle.meter.Kill()
			idle.end()
			some = true
		}
	}
	return some
}

// dismissLater ends a process, if there is one, without holding up a task. One with GPUs cannot
// wait, since their next task would not find it on a shelf.
func (s *Set) dismissLater(idle *process) {
	switch {
	case idle == nil:
	case idle.binding.share.GPUs != "":
		dismissAndEnd(idle)
	default:
		s.inBackground(func() { dismissAndEnd(idle) })
	}
}

func dismissAndEnd(idle ...*process) {
	dismiss(idle)
	for _, p := range idle {
		p.end()
	}
}

// inBackground has Close wait for the work. Once Close has begun, the caller does the work itself.
func (s *Set) inBackground(work func()) {
	s.mu.Lock()
	closing := s.isClosing()
	if !closing {
		s.background.Go(work)
	}
	s.mu.Unlock()
	if closing {
		work()
	}
}

func (s *Set) isClosing() bool {
	select {
	case <-s.closing:
		return true
	default:
		return false
	}
}

// Close gives idle processes a moment to exit, kills the rest, and returns when all are gone.
func (s *Set) Close() {
	s.mu.Lock()
	if !s.isClosing() {
		close(s.closing)
	}
	s.mu.Unlock()
	var idle []*process
	for _, p := range s.pools {
		idle = append(idle, p.shelf.close()...)
	}
	dismiss(idle)
	s.runner.Close()
	for _, warm := range idle {
		warm.end()
	}
	s.background.Wait()
	s.desk.Close()
}
