package proc

import (
	"errors"
	"sync"
	"syscall"
	"time"
)

const maxPollGap = 50 * time.Millisecond

// group is the process group of one command. Its id is its leader's.
type group struct {
	id   int
	line guardLine

	mu       sync.Mutex
	deadline *time.Timer // runs from TERM to KILL
	released bool        // the id may be somebody else's by now
}

// terminate asks the group to end, and kills it after grace. Only the first call counts.
func (g *group) terminate(grace time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.released || g.deadline != nil {
		return
	}
	_ = syscall.Kill(-g.id, syscall.SIGTERM)
	_ = syscall.Kill(-g.id, syscall.SIGCONT) // a stopped process cannot act on TERM
	g.deadline = time.AfterFunc(grace, g.kill)
}

func (g *group) kill() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.released {
		_ = syscall.Kill(-g.id, syscall.SIGKILL)
		_ = syscall.Kill(g.id, syscall.SIGKILL) // in case it has moved to another group
	}
}

// awaitEmpty polls, since nothing tells of the death of a grandchild.
func (g *group) awaitEmpty() {
	for gap := time.Millisecond; hasLiveMember(g.id); gap = min(2*gap, maxPollGap) {
		time.Sleep(gap)
	}
}

// reap kills what is left of a group whose leader has exited, and waits for it to go.
func (g *group) reap() Exit {
	g.mu.Lock()
	_ = syscall.Kill(-g.id, syscall.SIGKILL)
	g.released = true
	if g.deadline != nil {
		g.deadline.Stop()
	}
	g.mu.Unlock()
	g.line.release()

	var status syscall.WaitStatus
	err := retry(func() error {
		_, err := syscall.Wait4(g.id, &status, 0, nil)
		return err
	})
	if syscall.Kill(-g.id, 0) == nil { // only a question, and nearly always answered no
		g.awaitEmpty()
	}
	switch {
	case err != nil: // the embedding program reaps children that are not its own
		return Exit{Code: -1}
	case status.Signaled():
		return Exit{Code: 128 + int(status.Signal()), Signal: int(status.Signal())}
	}
	return Exit{Code: status.ExitStatus()}
}

// retry repeats a system call for as long as signals interrupt it.
func retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, syscall.EINTR) {
			return err
		}
	}
}
