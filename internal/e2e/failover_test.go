package e2e

import (
	"bufio"
	"fmt"
	"io"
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
