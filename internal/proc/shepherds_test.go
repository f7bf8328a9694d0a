package proc

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const holderVariable = "PROC_TEST_HOLDER"

// holdRunner is the main function of a process that is there to be killed. It runs a script over and over.
func holdRunner(script string) {
	r := NewRunner(Config{Env: os.Environ()})
	for range 3 {
		go func() {
			for {
				_, _ = r.Run(context.Background(), Command{Args: shell(script), Stdout: os.Stdout})
			}
		}()
	}
	_, _ = io.Copy(io.Discard, os.Stdin)
	os.Exit(1)
}

// killHolder kills a holder's whole group, as a supervisor might, once its tasks have printed three
// lines. They inherit a pipe, which ends when the last process has gone.
func killHolder(t *testing.T, script string) {
	t.Helper()
	watched, inherited, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer watched.Close()
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), holderVariable+"=echo >&9; "+script)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.ExtraFiles = append(make([]*os.File, 6), inherited)
	stdin, _ := cmd.StdinPipe()
	defer stdin.Close()
	stdout, _ := cmd.StdoutPipe()
	if err := errors.Join(cmd.Start(), inherited.Close()); err != nil {
		t.Fatal(err)
	}
	for lines, n := bufio.NewScanner(stdout), 0; n < 3 && lines.Scan(); n++ {
		t.Log("started ", lines.Text())
	}
	if err := syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	_ = cmd.Wait()
	_ = watched.SetDeadline(time.Now().Add(patience))
	if written, err := io.Copy(io.Discard, watched); err != nil || written < 3 {
		t.Errorf("%d tasks had the pipe, and reading it ended with %v", written, err)
	}
}

func TestTasksDieWithTheirRunner(t *testing.T) {
	killHolder(t, "trap '' TERM HUP; (sleep 60 & echo $$; wait) & wait")
}

func TestEscapedProcessesDieWithTheirRunner(t *testing.T) {
	needLinux(t)
	for name, escape := range escapes {
		t.Run(name, func(t *testing.T) { killHolder(t, escape+" sleep 60") })
	}
	t.Run("in the instant of starting", func(t *testing.T) {
		for range 5 {
			killHolder(t, "setsid sleep 60 & echo $!")
		}
	})
	t.Run("after a signal to the shepherd", func(t *testing.T) {
		killHolder(t, "for s in TERM INT HUP QUIT; do kill -$s $PPID; done; "+escapes["daemon"]+" sleep 60")
	})
}

func parentOfNext(t *testing.T, r *Runner) int {
	t.Helper()
	return number(t, output(t, r, Command{Args: shell("echo $PPID")}))
}

func TestShepherdIsKeptUntilItHasBeenIdle(t *testing.T) {
	r := newRunner(t, 0)
	first := parentOfNext(t, r)
	r.idle.sweep()
	if second := parentOfNext(t, r); second != first {
		t.Errorf("shepherd %d was replaced by %d", first, second)
	}
	r.idle.sweep()
	r.idle.sweep()
	assertGone(t, first)
}

func TestKilledShepherd(t *testing.T) {
	r := newRunner(t, 0)
	if err := syscall.Kill(parentOfNext(t, r), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	parentOfNext(t, r) // an idle one costs no task anything
	if _, err := r.Run(t.Context(), Command{Args: shell("kill -9 $PPID; exec sleep 60")}); !errors.Is(err, ErrShepherdKilled) {
		t.Errorf("got %v", err)
	}
	parentOfNext(t, r)
}

// These scripts are silent and quick, so that the worker has most likely not yet heard that they have started.
func TestGroupDiesWithAShepherdThatHasYetToReport(t *testing.T) {
	needLinux(t)
	// The shepherd lets go of the command's stdin once it has noted the leader.
	const script = `while [ /proc/$PPID/fd/4 -ef /dev/null ]; do :; done; sleep 60 >"$1" & while [ ! /proc/$!/fd/1 -ef "$1" ]; do :; done; kill -9 $PPID`
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	held, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer held.Close()
	if _, err := newRunner(t, 0).Run(t.Context(), Command{Args: shell(script, path), Stdout: io.Discard}); !errors.Is(err, ErrShepherdKilled) {
		t.Errorf("got %v", err)
	}
	_ = held.SetDeadline(time.Now().Add(patience))
	if _, err := io.Copy(io.Discard, held); err != nil {
		t.Errorf("its sleep still runs: %v", err)
	}
}

func TestCommandThatStopsItsShepherdAtOnceCanBeCancelled(t *testing.T) {
	task := begin(t, newRunner(t, 10*time.Millisecond), "kill -STOP $PPID; echo $$; exec sleep 60")
	task.cancel()
	receive(t, task.exit)
	assertGone(t, task.pid)
}

func TestCommandsFollowThisProcessToAnotherFolder(t *testing.T) {
	r := newRunner(t, 0)
	parentOfNext(t, r)
	folder, _ := filepath.EvalSymlinks(t.TempDir())
	t.Chdir(folder)
	if got := output(t, r, Command{Args: shell("pwd -P")}); got != folder+"\n" {
		t.Errorf("got %q, want %q", got, folder)
	}
}

func TestCommandsInheritNothingOfTheShepherds(t *testing.T) {
	needLinux(t)
	const script = "cat /proc/self/timerslack_ns; grep -E '^Sig(Ign|Blk)' /proc/self/status; ls /proc/self/fd; ulimit -n"
	want, err := exec.Command("sh", "-c", script).Output()
	if err != nil {
		t.Skip(err)
	}
	if got := output(t, newRunner(t, 0), Command{Args: shell(script)}); got != string(want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Go raises its own soft limit, and the shepherd is a Go program.
func TestCommandsGetTheWorkersFormerLimitOnDescriptors(t *testing.T) {
	holder := exec.Command("sh", "-c", `ulimit -Sn 200 && exec "$0"`, os.Args[0])
	holder.Env = append(os.Environ(), holderVariable+"=ulimit -Sn")
	stdin, _ := holder.StdinPipe()
	stdout, _ := holder.StdoutPipe()
	if err := holder.Start(); err != nil {
		t.Fatal(err)
	}
	got, err := bufio.NewReader(stdout).ReadString('\n')
	_, _ = stdin.Close(), stdout.Close()
	_ = holder.Wait()
	if got != "200\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

// No package can act on the world in its init without os, or at least without time.
func TestShepherdRunsNoInitOfTheEmbeddingProgram(t *testing.T) {
	inits := func(env ...string) string {
		cmd := exec.Command(os.Args[0], "-test.list=^$")
		cmd.Env = append([]string{"GODEBUG=inittrace=1"}, env...)
		trace, _ := cmd.CombinedOutput()
		return string(trace)
	}
	usual, asShepherd := inits(), inits(shepherdEnv[0])
	for _, line := range []string{"init os @", "init time @"} {
		if !strings.Contains(usual, line) || strings.Contains(asShepherd, line) {
			t.Errorf("%q must be only in the first of these:\n%s\n%s", line, usual, asShepherd)
		}
	}
}
