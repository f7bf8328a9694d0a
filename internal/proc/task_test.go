package proc

import (
	"context"
	"errors"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

func TestCancelEndsTheWholeGroup(t *testing.T) {
	for name, c := range map[string]struct {
		script string
		grace  time.Duration
		signal syscall.Signal
	}{
		"obedient":            {"sleep 300 & echo $$; wait", time.Hour, syscall.SIGTERM},
		"deaf to TERM":        {"trap '' TERM; sleep 300 & echo $$; sleep 300", 50 * time.Millisecond, syscall.SIGKILL},
		"only a child's deaf": {"(trap '' TERM; echo $$; exec sleep 300 >&-) & wait", 500 * time.Millisecond, syscall.SIGTERM},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			task := begin(t, newRunner(t, c.grace), c.script)
			if !exists(-task.pid) {
				t.Fatal("the group is not running")
			}
			task.cancel()
			if exit := receive(t, task.exit); exit.Signal != int(c.signal) {
				t.Errorf("got %+v, want %v", exit, c.signal)
			}
			assertGone(t, -task.pid)
		})
	}
}

func TestStoppedTaskActsOnTerm(t *testing.T) {
	task := begin(t, newRunner(t, time.Hour), "trap 'exit 7' TERM; echo $$; while :; do sleep 0.01; done")
	if err := syscall.Kill(-task.pid, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	task.cancel()
	if exit := receive(t, task.exit); exit.Code != 7 {
		t.Errorf("got %+v", exit)
	}
}

func TestGraceOutlastsTheLeader(t *testing.T) {
	t.Parallel()
	task := begin(t, newRunner(t, time.Hour), "(trap 'sleep 0.1; echo saved; exit' TERM; echo $$; while :; do sleep 0.01; done) & wait")
	task.cancel()
	if got := receive(t, task.said); got != "saved" {
		t.Errorf("got %q", got)
	}
	receive(t, task.exit)
}

func TestCancelWithABlockedWriter(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	exit, err := newRunner(t, time.Hour).Run(ctx, Command{Args: []string{"yes"}, Stdout: writerFunc(func([]byte) (int, error) {
		go cancel()
		<-ctx.Done()
		return 0, ctx.Err()
	})})
	if err != nil || exit.Signal != int(syscall.SIGTERM) {
		t.Errorf("got %+v, %v", exit, err)
	}
}

// escapes start a process that prints its id and sleeps, out of reach of a signal to the task's group.
var escapes = map[string]string{
	"own group":   `timeout 300 sh -c 'echo $$; exec sleep 300 >&-' &`,
	"own session": `setsid sh -c 'echo $$; exec sleep 300 >&-' &`,
	"daemon":      `(setsid env -i nohup /bin/sh -c '/bin/sh -c "trap \"\" TERM; echo \$\$; exec sleep 300 >&-" &' &);`,
}

func TestNoDescendantOutlivesItsTask(t *testing.T) {
	needLinux(t)
	for name, escape := range escapes {
		for ending, end := range map[string]func(*Runner, running){
			"cancel": func(_ *Runner, task running) { task.cancel() },
			"close":  func(r *Runner, _ running) { r.Close() },
		} {
			t.Run(name+"/"+ending, func(t *testing.T) {
				t.Parallel()
				r := newRunner(t, 50*time.Millisecond)
				task := begin(t, r, escape+" sleep 300")
				end(r, task)
				receive(t, task.exit)
				assertGone(t, task.pid)
			})
		}
	}
}

func TestEscapedProcessIsAskedFirst(t *testing.T) {
	needLinux(t)
	task := begin(t, newRunner(t, time.Hour), `setsid sh -c 'trap "echo saved; exit" TERM; echo $$; while :; do sleep 0.01; done' & wait`)
	task.cancel()
	if got := receive(t, task.said); got != "saved" {
		t.Errorf("got %q", got)
	}
	receive(t, task.exit)
}

func TestOnlyTheTasksOwnProcessesAreKilled(t *testing.T) {
	needLinux(t)
	stranger := exec.Command("cat")
	input, _ := stranger.StdinPipe()
	if err := stranger.Start(); err != nil {
		t.Fatal(err)
	}
	r := newRunner(t, 50*time.Millisecond)
	first, second := begin(t, r, escapes["daemon"]+" sleep 300"), begin(t, r, escapes["daemon"]+" sleep 300")
	first.cancel()
	receive(t, first.exit)
	if exists(first.pid) || !exists(second.pid) {
		t.Errorf("the cancelled task's daemon exists: %v; the other's: %v", exists(first.pid), exists(second.pid))
	}
	r.Close()
	if err := errors.Join(input.Close(), stranger.Wait()); err != nil {
		t.Errorf("another child of this process: %v", err)
	}
}

func TestSlowWriterLosesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		script string
		want   int
	}{
		"from the leader":   {"printf x; sleep 0.05; printf yz", 3},
		"from a descendant": {"head -c 1000000 /dev/zero &", 1000000},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := 0
			slow := writerFunc(func(b []byte) (int, error) {
				if got == 0 {
					time.Sleep(quietLinger + lookPauses.Longest)
				}
				got += len(b)
				return len(b), nil
			})
			if _, err := newRunner(t, 0).Run(t.Context(), Command{Args: shell(c.script), Stdout: slow, Lingering: func([]string) {}}); err != nil || got != c.want {
				t.Errorf("got %v and %d bytes, want %d", err, got, c.want)
			}
		})
	}
}

func TestCloseKillsAtOnce(t *testing.T) {
	r := newRunner(t, time.Hour)
	const script = "trap '' TERM; sleep 300 & echo $$; wait"
	busy, cancelled := begin(t, r, script), begin(t, r, script)
	cancelled.cancel()
	r.Close()
	for _, task := range []running{busy, cancelled} {
		assertGone(t, -task.pid)
		if exit := receive(t, task.exit); exit.Signal != int(syscall.SIGKILL) {
			t.Errorf("got %+v", exit)
		}
	}
}
