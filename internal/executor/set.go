package executor

import (
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node"
	"github.com/harrier-sched/harrier/internal/proc"
	"github.com/harrier-sched/harrier/internal/token"
)

// probation is how long Start watches the first processes. The protocol has no greeting, so
// staying alive is the only sign of a good command.
var probation = 500 * time.Millisecond

// Set is the executors of a worker, or of several workers in one process.
type Set struct {
	runner *proc.Runner
	pools  []*pool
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
func Start(ctx context.Context, commands map[string][]string, funcs map[string]node.Func, log *zap.Logger) (*Set, error) {
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, token.Variable+"=") })
	s := &Set{runner: proc.NewRunner(proc.Config{Env: env})}
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		named := cmp.Or(log, zap.NewNop()).With(zap.String("executor", name))
		s.pools = append(s.pools, &pool{name: name, args: slices.Clone(commands[name]), runner: s.runner, log: &throttledLog{to: named}})
	}
	if err := s.try(ctx); err != nil {
		s.Close()
		return nil, err
	}
	for _, p := range s.pools {
		funcs[p.name] = p.call
	}
	return s, nil
}

func (s *Set) try(ctx context.Context) error {
	for _, p := range s.pools {
		if p.name == "" {
			return job.Errorf(job.Invalid, "executor: one has no name; give it that of the function that it serves")
		}
		first, err := startProcess(s.runner, p.args, p.log)
		if err != nil {
			return job.Errorf(job.Invalid, "executor %s: %v", p.name, err)
		}
		p.put(first)
	}
	watch, cancel := context.WithTimeout(ctx, probation)
	defer cancel()
	for _, p := range s.pools {
		first := p.idle[0]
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

// Close gives idle processes a moment to exit, kills the rest, and returns when all are gone.
func (s *Set) Close() {
	var idle []*process
	for _, p := range s.pools {
		idle = append(idle, p.close()...)
	}
	deadline := time.Now().Add(exitPatience)
	for _, warm := range idle {
		warm.exitsWithin(time.Until(deadline))
	}
	s.runner.Close()
	for _, warm := range idle {
		warm.end()
	}
}
