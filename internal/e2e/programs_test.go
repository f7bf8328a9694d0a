package e2e

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	_ "github.com/harrier-sched/harrier/internal/cli" // so that a change to the programs voids the cached test result
)

// patience turns a hang into a failure.
const patience = 3 * time.Minute

var programs string // the folder of the built programs

func TestMain(m *testing.M) {
	programs = must(os.MkdirTemp("", "harrier-e2e"))
	defer os.RemoveAll(programs)
	if out, err := exec.Command("go", "build", "-o", programs, "../../cmd/...").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("building the programs: %v\n%s", err, out))
	}
	m.Run()
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// user is somebody with an empty home, which is also their working folder.
type user struct {
	*testing.T
	home string
	env  []string
}

func newUser(t *testing.T) *user {
	t.Parallel()
	home := t.TempDir()
	env := slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "HARRIER_") })
	return &user{t, home, append(env, "HOME="+home, "XDG_CONFIG_HOME="+filepath.Join(home, ".config"))}
}

// with is the same user with more variables set.
func (u *user) with(env ...string) *user { return &user{u.T, u.home, slices.Concat(u.env, env)} }

func (u *user) save(name, text string) {
	if err := os.WriteFile(filepath.Join(u.home, name), []byte(text), 0o600); err != nil {
		u.Fatal(err)
	}
}

// command is killed if it outlasts the test or patience.
func (u *user) command(program string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(u.Context(), patience)
	u.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, filepath.Join(programs, program), args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = u.home, u.env, time.Second
	return cmd
}

func (u *user) pipe() (reader, writer *os.File) {
	reader, writer, err := os.Pipe()
	if err != nil {
		u.Fatal(err)
	}
	u.Cleanup(func() { reader.Close(); writer.Close() })
	return reader, writer
}

type outcome struct {
	stdout, stderr string
	status         int
}

func (u *user) finish(cmd *exec.Cmd) outcome {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		u.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// harrier runs the program, which must exit with status.
func (u *user) harrier(status int, args ...string) outcome {
	u.Helper()
	got := u.finish(u.command("harrier", args...))
	if got.status != status {
		u.Fatalf("harrier %.200q: got status %d, want %d\n%s", args, got.status, status, got.stderr)
	}
	return got
}

func (u *user) expectIn(text string, words ...string) {
	u.Helper()
	for _, want := range words {
		if !strings.Contains(text, want) {
			u.Errorf("%q is not in %q", want, text)
		}
	}
}

// process is a program that runs beside the test.
type process struct {
	*exec.Cmd
	exited chan struct{}
}

func (u *user) start(cmd *exec.Cmd) *process {
	if err := cmd.Start(); err != nil {
		u.Fatal(err)
	}
	p := &process{cmd, make(chan struct{})}
	go func() {
		_ = cmd.Wait() // the status says it all
		close(p.exited)
	}()
	u.Cleanup(func() { <-p.exited })
	return p
}

func (p *process) status() int {
	<-p.exited
	return p.ProcessState.ExitCode()
}

func (p *process) signal(signal syscall.Signal) *process {
	_ = p.Process.Signal(signal) // if it has exited, the status tells
	return p
}

// peakMiB needs the process to be running. What wait reports would include the peak of this test's
// own memory, which a child inherits. Without /proc, it is only the present size.
func (p *process) peakMiB() int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Process.Pid))
	if _, peak, found := strings.Cut(string(status), "VmHWM:"); found {
		return must(strconv.Atoi(strings.Fields(peak)[0])) >> 10
	}
	return p.residentMiB()
}

// lifeline is a named pipe that a task and all its descendants hold open. Its end of file shows
// that they have all gone, which a process id cannot: it may be reused, or linger as a zombie.
type lifeline struct {
	*testing.T
	path     string
	up, gone chan struct{}
}

func (u *user) newLifeline() *lifeline {
	l := &lifeline{u.T, filepath.Join(u.TempDir(), "lifeline"), make(chan struct{}), make(chan struct{})}
	if err := syscall.Mkfifo(l.path, 0o600); err != nil {
		u.Fatal(err)
	}
	go func() {
		pipe := must(os.Open(l.path))
		defer pipe.Close()
		lines := bufio.NewReader(pipe)
		if _, err := lines.ReadString('\n'); !errors.Is(err, io.EOF) {
			close(l.up)
		}
		_, _ = io.Copy(io.Discard, lines)
		close(l.gone)
	}()
	return l
}

// holding is a command that runs script with the lifeline as descriptor 3. A line there says "up".
func (l *lifeline) holding(script string) []string {
	return []string{"sh", "-c", `exec 3>"$0"; ` + script, l.path}
}

func (l *lifeline) awaitUp()   { l.Helper(); l.await(l.up, "the task never started") }
func (l *lifeline) awaitGone() { l.Helper(); l.await(l.gone, "a process of the task is left") }

func (l *lifeline) await(event chan struct{}, otherwise string) {
	l.Helper()
	select {
	case <-event:
	case <-time.After(30 * time.Second):
		l.Fatal(otherwise)
	}
}
