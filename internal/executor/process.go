package executor

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/harrier-sched/harrier/internal/hardware"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/nest"
	"github.com/harrier-sched/harrier/internal/node/worker"
	"github.com/harrier-sched/harrier/internal/proc"
)

const (
	// exitTimeout is how long a process whose descriptor has closed may take to exit by itself,
	// and how long the descriptors of one that has exited are still read.
	exitTimeout = time.Second
	// smallRequest fits in any pipe, so writing it does not wait for the process.
	smallRequest = 4 << 10
)

var errHungUp = errors.New("closed descriptor 3 or 4 without answering")

// process is one warm process. A single task uses it at a time.
type process struct {
	requests      *os.File
	answers       *proc.Replies
	lines         *bufio.Reader
	stderr        *stream
	listener      *listener
	drain         proc.Drain
	terminate     context.CancelFunc
	gone          chan struct{} // closed when it and its descendants are gone, and its output is in
	exit          proc.Exit     // set by then
	answered      bool
	binding       binding
	control       proc.Control
	meter         proc.Meter
	ticket        *nest.Ticket // stands for the task that it serves
	removeScratch func()       // nil until it has a folder
	idleSince     int          // in its shelf's sweeps
}

// command starts the processes of one executor.
type command struct {
	runner *proc.Runner
	desk   *nest.Desk
	args   []string
	log    *throttledLog
}

// environment heeds the variables that the command sets for itself, as `env K=v program` does.
func (c *command) environment(share hardware.Share) []string {
	words := strings.FieldsFunc(strings.Join(c.args, " "), func(r rune) bool { return strings.ContainsRune(" \t\n;'\"", r) })
	return share.Environment(words)
}

func (c *command) start(b binding) (*process, error) {
	theirRequests, requests, err := os.Pipe()
	if err != nil {
		return nil, proc.OrShortage(err)
	}
	defer theirRequests.Close()
	answers, theirAnswers, err := proc.NewReplies()
	if err != nil {
		return nil, errors.Join(proc.OrShortage(err), requests.Close())
	}
	defer theirAnswers.Close()

	ctx, terminate := context.WithCancel(context.Background())
	hears := new(listener)
	stdout := &stream{log: c.log, name: "stdout", which: job.Stdout, listener: hears}
	stderr := &stream{log: c.log, name: "stderr", which: job.Stderr, listener: hears}
	p := &process{
		requests: requests, answers: answers, lines: bufio.NewReaderSize(answers, 64<<10),
		stderr: stderr, listener: hears, terminate: terminate, gone: make(chan struct{}), binding: b, ticket: c.desk.Issue(),
	}
	p.meter.Limit = b.share.Memory
	started := make(chan error, 1)
	go func() {
		defer close(p.gone)
		defer p.ticket.Revoke()
		var err error
		p.exit, err = c.runner.Run(ctx, proc.Command{
			Args: c.args, Env: p.ticket.AddTo(c.environment(b.share)), Stdout: stdout, Stderr: stderr,
			Files:   []*os.File{theirRequests, theirAnswers},
			Started: func(int) { started <- nil }, Control: &p.control, Drain: &p.drain, Meter: &p.meter,
		})
		if err != nil {
			started <- err
		}
		stdout.endLine()
		stderr.endLine()
		// A stranger that was handed the other ends may hold them for ever.
		_ = requests.SetDeadline(time.Now())
		answers.SetDeadline(time.Now().Add(exitTimeout))
	}()
	if err := <-started; err != nil {
		p.end()
		return nil, err
	}
	return p, nil
}

// offerScratch adds a folder to the first request of a session's process. The folder lasts as long as the process.
// If the store has no room for it, the task may well do without, and the next tries again.
func (p *process) offerScratch(task *worker.Task, request []byte) []byte {
	if p.removeScratch != nil || p.binding.session == "" {
		return request
	}
	dir, remove, err := task.WorkDir()
	if err != nil {
		return request
	}
	p.removeScratch = sync.OnceFunc(remove)
	quoted, _ := json.Marshal(dir) // a string cannot fail
	return slices.Concat([]byte(`{"scratch":`), quoted, []byte(","), request[1:])
}

// exchange sends a request, unless that is nil, and reads its answer. After an error the process is of no more use.
// untouched then says that it never read any of the request.
func (p *process) exchange(request []byte, id uint64) (_ answer, untouched bool, _ error) {
	written := make(chan int, 1)
	write := func() {
		n, err := p.requests.Write(request)
		if errors.Is(err, syscall.EPIPE) {
			p.answers.SetDeadline(time.Now()) // it may live on, with only descriptor 3 closed
		}
		written <- n
	}
	switch {
	case request == nil:
		written <- 0
	case len(request) <= smallRequest:
		write()
	default:
		go write() // a process may write nonsense instead of reading
	}
	line, err := readLine(p.lines)
	var a answer
	switch {
	case err == nil:
		a, err = decodeAnswer(line, id)
	case !errors.Is(err, errLongLine):
		err = errHungUp
		if p.exitsWithin(exitTimeout) {
			err = p.exitError()
		}
	}
	if err == nil {
		p.answered = true
		return a, false, nil
	}
	p.terminate()
	<-p.gone
	return a, <-written == proc.Unread(p.requests), err
}

// fit is false for an idle process that has exited, or has written what nobody asked for.
func (p *process) fit() bool {
	select {
	case <-p.gone:
		return false
	default:
		return p.lines.Buffered() == 0 && p.answers.Unread() == 0 || p.onlyBlankLines()
	}
}

// onlyBlankLines reads what is waiting, up to the first byte that is not white space.
func (p *process) onlyBlankLines() bool {
	for range p.lines.Buffered() + p.answers.Unread() {
		if b, err := p.lines.ReadByte(); err != nil || b > ' ' {
			return false
		}
	}
	return true
}

func (p *process) exitsWithin(limit time.Duration) bool {
	select {
	case <-p.gone:
		return true
	case <-time.After(limit):
		return false
	}
}

func (p *process) exitError() error {
	if p.exit.Signal != 0 {
		return fmt.Errorf("was ended by signal %d (%v)", p.exit.Signal, syscall.Signal(p.exit.Signal))
	}
	return fmt.Errorf("exited with status %d", p.exit.Code)
}

// dismiss ends the requests of idle processes, which asks them to exit, and gives them a moment for that.
func dismiss(idle []*process) {
	for _, p := range idle {
		_ = p.requests.Close()
	}
	deadline := time.Now().Add(exitTimeout)
	for _, p := range idle {
		p.exitsWithin(time.Until(deadline))
	}
}

// end returns when the process and its descendants are gone.
func (p *process) end() {
	p.terminate()
	<-p.gone
	_ = p.requests.Close()
	p.answers.Close()
	if p.removeScratch != nil {
		p.removeScratch()
	}
}

// blame makes the error of a process that is gone.
func (p *process) blame(what error) error {
	if tail := p.stderr.end(); tail != "" {
		return fmt.Errorf("its process %w; the end of its stderr:\n%s", what, tail)
	}
	return fmt.Errorf("its process %w", what)
}
