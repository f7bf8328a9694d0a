package run

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/harrier-sched/harrier/internal/job"
)

// openTerminal returns the two ends of a pseudo-terminal.
func openTerminal(t *testing.T) (user, program *os.File) {
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		t.Skip("no pseudo-terminal:", err)
	}
	user = os.NewFile(uintptr(fd), "terminal")
	t.Cleanup(func() { user.Close() })
	expect(t, user.SetReadDeadline(time.Now().Add(time.Minute)), nil)
	expect(t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0), nil)
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	expect(t, err, nil)
	if program, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0); err != nil {
		t.Skip("no pseudo-terminal:", err)
	}
	t.Cleanup(func() { program.Close() })
	t.Setenv("TERM", "xterm")
	return user, program
}

func TestTerminalOnStdinRunsTheCommandOnce(t *testing.T) {
	_, terminal := openTerminal(t)
	j := echoing()
	expect(t, Run(t.Context(), parse(t, "x", "/{}"), j.open, terminal, io.Discard, io.Discard), nil)
	expectInputs(t, j, "/{}")
}

func TestBarLeavesOnlyTheOutputOnScreen(t *testing.T) {
	user, terminal := openTerminal(t)
	j, done, flags := &fakeJob{}, make(chan error), parse(t, "x", ":::", "a", "b", "c")
	go func() { done <- Run(t.Context(), flags, j.open, nil, terminal, terminal) }()
	seen := ""
	await := func(text string) {
		for buffer := make([]byte, 4096); !strings.Contains(seen, text); {
			n, err := user.Read(buffer)
			if seen += string(buffer[:n]); err != nil {
				t.Fatalf("%v before %q in %q", err, text, seen)
			}
		}
	}
	await("0/3 done")
	j.finish(0, succeeded("one\n", ""))
	await("1/3 done [====")
	j.finish(1, succeeded("two", ""))
	await("two")
	j.finish(2, succeeded("", " three"))
	expect(t, <-done, nil)
	fmt.Fprint(terminal, "$")
	await("$")
	// A carriage return and an erasure wipe all that the line held.
	visible := regexp.MustCompile(`[^\n]*\r\x1b\[K`).ReplaceAllString(seen, "")
	expect(t, visible, "one\r\ntwo three$")
}

func TestBarNeverOverwritesAnUnendedLine(t *testing.T) {
	var s screen
	c := newConsole(io.Discard, &s)
	fmt.Fprint(&streamWriter{console: c, stream: job.Stderr}, "unended")
	expect(t, c.flush(), nil)
	c.drawBar([]byte("bar"))
	expect(t, s.String(), "unended")
}

func TestNoProgress(t *testing.T) {
	flags := parse(t, "--no-progress")
	expect(t, flags.Progress != nil && !*flags.Progress, true)
	expect(t, parse(t).Progress, nil)
}
