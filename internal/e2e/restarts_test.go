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
			if left := must(os.ReadDir(scratch)); len(left) > 0 {
				t.Errorf("%v is left in TMPDIR", left)
			}
		})
	}
}
