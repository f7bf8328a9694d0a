package proc

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

const patience = 20 * time.Second

func TestMain(m *testing.M) {
	if script := os.Getenv(holderVariable); script != "" {
		holdRunner(script)
	}
	goleak.VerifyTestMain(m)
}

func newRunner(t *testing.T, grace time.Duration) *Runner {
	r := NewRunner(Config{Env: []string{"PATH=" + os.Getenv("PATH"), "BASE=base"}, Grace: grace})
	t.Cleanup(r.Close)
	return r
}

func shell(script string, args ...string) []string {
	return append([]string{"sh", "-c", script, "sh"}, args...)
}

// output runs c, which must succeed, and returns its standard output.
func output(t *testing.T, r *Runner, c Command) string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	c.Stdout, c.Stderr = &stdout, &stderr
	if exit, err := r.Run(t.Context(), c); err != nil || exit.Code != 0 {
		t.Fatalf("%q: %+v, %v: %s", c.Args, exit, err, &stderr)
	}
	return stdout.String()
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(b []byte) (int, error) { return f(b) }

// running is a script that has printed a process id, to say that it is ready.
type running struct {
	pid       int
	cancel    context.CancelFunc
	exit      chan Exit
	said      chan string
	lingering chan []string
}

func begin(t *testing.T, r *Runner, script string) running {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	task := running{cancel: cancel, exit: make(chan Exit, 1), said: make(chan string, 16), lingering: make(chan []string, 1)}
	go func() {
		exit, err := r.Run(ctx, Command{Args: shell(script), Stdout: writerFunc(func(b []byte) (int, error) {
			task.said <- strings.TrimSpace(string(b))
			return len(b), nil
		}), Lingering: func(programs []string) { task.lingering <- programs }})
		if err != nil {
			t.Error(err)
		}
		task.exit <- exit
	}()
	task.pid = number(t, receive(t, task.said))
	return task
}

func number(t *testing.T, text string) int {
	t.Helper()
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func receive[T any](t *testing.T, c <-chan T) T {
	t.Helper()
	select {
	case v := <-c:
		return v
	case <-time.After(patience):
		t.Fatal("timed out")
		panic("unreachable")
	}
}

func needLinux(t *testing.T) {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("only Linux lets a process adopt its descendants")
	}
	for _, program := range []string{"setsid", "timeout", "bash"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(err)
		}
	}
}

// exists takes a process id, or the negative of a group's. A shepherd leaves no zombie.
func exists(id int) bool { return syscall.Kill(id, 0) == nil }

func assertGone(t *testing.T, id int) {
	t.Helper()
	if exists(id) {
		_ = syscall.Kill(id, syscall.SIGKILL)
		t.Errorf("%d is still running", id)
	}
}
