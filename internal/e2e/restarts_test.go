package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// sourceFiles is this project's Go files.
func sourceFiles() []string {
	root := must(filepath.Abs("../.."))
	return slices.Concat(must(filepath.Glob(root+"/*.go")), must(filepath.Glob(root+"/*/*.go")), must(filepath.Glob(root+"/*/*/*.go")))
}

func TestRunMatchesXargsWhileEveryDaemonIsRestarted(t *testing.T) {
	t.Parallel()
	files := sourceFiles()
	xargs := exec.Command("xargs", "-0", "-n", "1", "gzip", "-nc")
	xargs.Stdin = strings.NewReader(strings.Join(files, "\x00"))
	want := string(must(xargs.Output()))
	if len(files) < 200 {
		t.Fatalf("only %d files were found", len(files))
	}

	for _, size := range []int{1, 2} {
		t.Run(fmt.Sprint(size, " of each"), func(t *testing.T) {
			scratch := t.TempDir()
			u := newUser(t).with("TMPDIR="+scratch, "HARRIER_SCHEDULER_DRAIN_TIMEOUT=1s", "HARRIER_WORKER_DRAIN_TIMEOUT=200ms")
			var daemons []*daemon
			var commands [][]string
			for i := range 2 * size {
				command := []string{"scheduler"}
				if i >= size {
					command = []string{"worker", "--slots", "2"}
				}
				if i > 0 {
					command = append(command, "--join", daemons[0].addr)
				}
				daemons, commands = append(daemons, u.daemon("harrier", command...)), append(commands, command)
			}
			daemons[0].awaitWorkers(size)

			// The first task outlasts every drain. Each of its attempts holds the lifeline, as does this test.
			line := u.newLifeline()
			held := must(os.OpenFile(line.path, os.O_WRONLY, 0))
			const script = `exec 3>"$0"; if [ "$1" = "$2" ]; then echo >&3; until [ -e go ]; do sleep 0.05; done; fi; gzip -nc "$1"`
			cmd := u.command("harrier", "run", "--addr", daemons[0].addr, "-k", "-0", "--", "sh", "-c", script, line.path, "{}", files[0])
			stdin, typed := u.pipe()
			printed, stdout := u.pipe()
			cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, os.Stderr
			run := u.start(cmd)
			stdout.Close()

			share := len(files)/len(daemons) + 1
			for i, part := range slices.Collect(slices.Chunk(files, share)) {
				fmt.Fprint(typed, strings.Join(part, "\x00")+"\x00")
				line.awaitUp()
				if status := daemons[i].signal(syscall.SIGTERM).status(); status != 0 {
					t.Errorf("%q exited with %d", commands[i], status)
				}
				daemons[i] = u.daemon("harrier", append(commands[i], "--listen", daemons[i].addr, "--gossip-listen", "127.0.0.1:0")...)
			}
			typed.Close()
			u.save("go", "")

			if got := string(must(io.ReadAll(printed))); got != want {
				t.Errorf("got %d bytes that differ from the %d of xargs", len(got), len(want))
			}
			if status := run.status(); status != 0 {
				t.Errorf("status %d", status)
			}
			held.Close()
			line.awaitGone()
			if left := slices.DeleteFunc(must(filepath.Glob(scratch+"/*")), isLocked); len(left) > 0 {
				t.Errorf("%v is left in TMPDIR", left)
			}
		})
	}
}

// isLocked is true of a running daemon's store, which it makes once a task is slow to end after it has printed.
func isLocked(path string) bool {
	f := must(os.Open(path))
	defer f.Close()
	return syscall.Flock(int(f.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil
}

func TestRestartingEverySchedulerLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 3} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			u := newUser(t).with("TMPDIR="+t.TempDir(), "HARRIER_SCHEDULER_DRAIN_TIMEOUT=200ms")
			var schedulers []*daemon
			var addrs []string
			for range size {
				addrs = append(addrs, freePair())
			}
			start := func(i int) *daemon {
				flags := []string{"--listen", addrs[i], "--gossip-listen", "127.0.0.1:0"}
				if len(schedulers) > 0 {
					flags = append(flags, "--join", strings.Join(addrs, ","))
				}
				return u.daemon("scheduler", flags...)
			}
			for i := range size {
				schedulers = append(schedulers, start(i))
			}
			u.daemon("worker", "--join", addrs[0], "--slots", "16")
			u = u.with("HARRIER_ADDR=" + strings.Join(addrs, ","))
			script := counted("seq 50000; "+untilFile("go")) + "; echo last"
			var ids []string
			for _, s := range schedulers {
				s.awaitWorkers(1)
				ids = append(ids, filepath.Base(s.submit(`{"estimate": "1ms",`+shells(1, script)[1:])))
			}
			run, printed := u.inBackground("run", "--estimate", "1ms", "--range", "1-1", "--", "sh", "-c", script)
			u.until("all have started", func() bool { return u.starts() == size+1 })
			waiting, _ := u.inBackground("wait", ids[0])
			following, followed := u.inBackground("logs", "-f", ids[0])
			first := must(followed.ReadString('\n'))
			for i := range 2 * size {
				if status := schedulers[i%size].signal(syscall.SIGTERM).status(); status != 0 {
					t.Errorf("a scheduler exited with %d", status)
				}
				schedulers[i%size] = start(i % size)
			}
			u.save("go", "")
			outputs := []string{string(must(io.ReadAll(printed))), first + string(must(io.ReadAll(followed)))}
			for _, id := range ids {
				u.harrier(0, "wait", id)
				outputs = append(outputs, u.harrier(0, "logs", id).stdout)
			}
			for i, output := range outputs {
				if strings.Count(output, "\n") != 50001 || !strings.HasSuffix(output, "50000\nlast\n") {
					t.Errorf("output %d has %d bytes, and ends in %q", i, len(output), output[max(0, len(output)-200):])
				}
			}
			if statuses := [...]int{run.status(), waiting.status(), following.status()}; statuses != [3]int{} || u.starts() != size+1 {
				t.Errorf("the statuses are %v, after %d starts", statuses, u.starts())
			}
		})
	}
}
