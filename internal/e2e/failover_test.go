package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestRunOutlivesItsScheduler(t *testing.T) {
	const inputs, lines = 24, 20_000 // each output takes several chunks
	u := newUser(t)
	first, _ := u.smallCluster("4")
	u.daemon("scheduler", "--join", first.addr).awaitWorkers(1)

	cmd := u.command("harrier", "run", "--addr", first.addr, "-k", "--shell", "--", fmt.Sprintf("seq -f {}:%%g %d", lines))
	stdin, typed := u.pipe()
	printed, stdout := u.pipe()
	cmd.Stdin, cmd.Stdout = stdin, stdout
	run := u.start(cmd)
	stdout.Close()

	var want strings.Builder
	for input := range inputs {
		for line := range lines {
			fmt.Fprintf(&want, "%d:%d\n", input, line+1)
		}
	}
	output := bufio.NewReader(printed)
	for input := range inputs {
		if input == inputs/2 {
			must(output.Peek(1))
			first.signal(syscall.SIGKILL)
		}
		fmt.Fprintln(typed, input)
	}
	typed.Close()

	if got := string(must(io.ReadAll(output))); got != want.String() {
		t.Errorf("got %d bytes that differ from the %d of each output once, in order", len(got), want.Len())
	}
	if status := run.status(); status != 0 {
		t.Errorf("status %d", status)
	}
}

// The first attempt takes its time to clean up, and would then remove what the second has made.
func TestMovedCommandWaitsForItsOldAttempt(t *testing.T) {
	const script = `if [ -e ran ]; then [ -e cleaned ]; exit; fi
		trap 'sleep 0.3; touch cleaned; exit 1' TERM
		touch ran; echo >up; sleep 100 & wait`
	for name, stop := range map[string]func(scheduler, worker *daemon){
		"the scheduler is killed": func(scheduler, _ *daemon) { scheduler.signal(syscall.SIGKILL) },
		"the worker is stopped":   func(_, worker *daemon) { worker.signal(syscall.SIGTERM) },
	} {
		t.Run(name, func(t *testing.T) {
			u, folder := newUser(t), t.TempDir()
			first := u.daemon("scheduler")
			worker := u.daemon("worker", "--join", first.addr, "--slots", "2", "--drain-timeout", "10ms")
			second := u.daemon("scheduler", "--join", first.addr)
			up := filepath.Join(folder, "up")
			must(0, syscall.Mkfifo(up, 0o600))
			run := u.start(u.command("harrier", "run", "--addr", first.addr+","+second.addr, "--workdir", folder, "--", "sh", "-c", script, ":::", "x"))
			must(os.ReadFile(up))
			u.daemon("worker", "--join", first.addr, "--slots", "2")
			stop(first, worker)
			if status := run.status(); status != 0 {
				t.Errorf("status %d", status)
			}
		})
	}
}
