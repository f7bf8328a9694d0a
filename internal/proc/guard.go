package proc

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"syscall"
	"time"
)

// guardScript waits for its input to end, which happens when this process dies
// in any way, and then kills the groups that are listed in file 3.
const guardScript = `trap '' HUP INT QUIT TERM
read -r _
while read -r group; do [ -z "$group" ] || kill -s KILL -- "-$group"; done <&3`

const (
	// blankLine has room for any process id: Linux stops at 2^22.
	blankLine    = "       \n"
	restartPause = 100 * time.Millisecond
)

// guard kills the running groups if this process dies. It is a sleeping shell
// and a nameless file with a line for each group, so a command costs two small
// writes and never wakes the shell.
type guard struct {
	table       *os.File
	tableFd     int
	input, hold *os.File // the two ends of the shell's input
	closing     chan struct{}
	watcher     sync.WaitGroup

	mu    sync.Mutex
	lines int64
	free  []int64
}

func startGuard() (*guard, error) {
	table, err := namelessFile()
	if err != nil {
		return nil, err
	}
	input, hold, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, table.Close())
	}
	g := &guard{table: table, tableFd: int(table.Fd()), input: input, hold: hold, closing: make(chan struct{})}
	shell := g.shell()
	if err := shell.Start(); err != nil {
		g.close()
		return nil, err
	}
	g.watcher.Go(func() { g.watch(shell) })
	return g, nil
}

func (g *guard) shell() *exec.Cmd {
	return &exec.Cmd{
		Path:       "/bin/sh",
		Args:       []string{"sh", "-c", guardScript, "harrier-guard"},
		Env:        []string{},
		Dir:        "/",
		Stdin:      g.input,
		ExtraFiles: []*os.File{g.table},
		// In a group of its own, it survives a signal to ours.
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true},
	}
}

// watch replaces the shell if somebody kills it.
func (g *guard) watch(shell *exec.Cmd) {
	for {
		_ = shell.Wait()
		select {
		case <-g.closing:
			return
		case <-time.After(restartPause):
		}
		shell = g.shell()
		_ = shell.Start() // if it fails so does Wait, and we try again
	}
}

func (g *guard) close() {
	close(g.closing)
	_ = g.hold.Close()
	g.watcher.Wait()
	_ = g.input.Close()
	_ = g.table.Close()
}

// guardLine is one line of the guard's table.
type guardLine struct {
	guard  *guard
	offset int64
}

// reserve finds a blank line. The file grows here, before there is a process,
// so that listing one is quick and needs no new space.
func (g *guard) reserve() (guardLine, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if last := len(g.free) - 1; last >= 0 {
		line := guardLine{g, g.free[last]}
		g.free = g.free[:last]
		return line, nil
	}
	line := guardLine{g, g.lines * int64(len(blankLine))}
	if err := line.write([]byte(blankLine)); err != nil {
		return line, fmt.Errorf("growing the table of running tasks: %w", err)
	}
	g.lines++
	return line, nil
}

func (l guardLine) set(group int) {
	text := []byte(blankLine)
	strconv.AppendInt(text[:0], int64(group), 10)
	_ = l.write(text)
}

func (l guardLine) release() {
	_ = l.write([]byte(blankLine))
	l.guard.mu.Lock()
	defer l.guard.mu.Unlock()
	l.guard.free = append(l.guard.free, l.offset)
}

// write leaves the file's position, which the shell shares, at the start.
func (l guardLine) write(text []byte) error {
	return retry(func() error {
		_, err := syscall.Pwrite(l.guard.tableFd, text, l.offset)
		return err
	})
}

func unlinkedTempFile() (*os.File, error) {
	f, err := os.CreateTemp("", "harrier-guard-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}
