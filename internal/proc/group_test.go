package proc

import (
	"context"
	"os/exec"
	"strings"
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
			if !hasLiveMember(task.pid) {
				t.Fatal("the group is not running")
			}
			task.cancel()
			if exit := receive(t, task.exit); exit.Signal != int(c.signal) {
				t.Errorf("got %+v, want %v", exit, c.signal)
			}
			assertGone(t, task.pid)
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

func TestLeftoversAreKilled(t *testing.T) {
	for name, script := range map[string]string{
		"detached from the pipes": "echo $$; sleep 300 >/dev/null 2>&1 &",
		"holding the pipes":       "echo $$; sleep 300 &",
		"writing for ever":        "echo $$; while echo more; do sleep 0.01; done &",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			group, _, _ := strings.Cut(output(t, newRunner(t, 0), Command{Args: shell(script)}), "\n")
			assertGone(t, number(t, group))
		})
	}
}

func TestFloodingLeftoverIsKilled(t *testing.T) {
	t.Parallel()
	slow := writerFunc(func(b []byte) (int, error) { time.Sleep(time.Millisecond); return len(b), nil })
	if exit, err := newRunner(t, 0).Run(t.Context(), Command{Args: shell("yes &"), Stdout: slow}); err != nil || exit.Code != 0 {
		t.Errorf("got %+v, %v", exit, err)
	}
}

func TestEscapedProcessDoesNotHoldUpRun(t *testing.T) {
	if _, err := exec.LookPath("setsid"); err != nil {
		t.Skip(err)
	}
	t.Parallel()
	task := begin(t, newRunner(t, 0), `exec 3>&1; { setsid sh -c 'echo $$ >&3; echo; exec sleep 60' & } | read -r _`)
	defer func() { _ = syscall.Kill(task.pid, syscall.SIGKILL) }()
	receive(t, task.exit)
	if !hasLiveMember(task.pid) {
		t.Error("the process did not escape")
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
					time.Sleep(2 * lingerTicks * lingerTick)
				}
				got += len(b)
				return len(b), nil
			})
			if _, err := newRunner(t, 0).Run(t.Context(), Command{Args: shell(c.script), Stdout: slow}); err != nil || got != c.want {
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
		assertGone(t, task.pid)
		if exit := receive(t, task.exit); exit.Signal != int(syscall.SIGKILL) {
			t.Errorf("got %+v", exit)
		}
	}
}
