package proc

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestLeftoversAreKilledAndNamed(t *testing.T) {
	needLinux(t)
	for name, script := range map[string]string{
		"in the group":   "sleep 300 &",
		"in a session":   "setsid sleep 300 &",
		"deaf to TERM":   "trap '' TERM; setsid sleep 300 &",
		"with the stdin": "exec 3<&0; sleep 300 <&3 &",
		"feeding a pipe": "exec 3> >(cat >/dev/null); sleep 300 >&3 &",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(t.TempDir(), "pid")
			c := Command{Args: []string{"bash", "-c", script + ` echo $! > "$0"`, path}, Stdin: []byte("x"), Lingering: func([]string) {}}
			exit, err := newRunner(t, 50*time.Millisecond).Run(t.Context(), c)
			if err != nil || exit.Code != 0 || exit.Lingered || !slices.Equal(exit.Killed, []string{"sleep"}) {
				t.Errorf("got %+v, %v", exit, err)
			}
			pid, _ := os.ReadFile(path)
			assertGone(t, number(t, string(pid)))
		})
	}
}

func TestProcessSubstitutionFinishes(t *testing.T) {
	needLinux(t)
	for name, script := range map[string]string{
		"holding stderr":  `seq 9000 > >(sleep 0.7; sort -R > "$0")`,
		"holding nothing": `exec >/dev/null 2>&1; seq 9000 > >(sleep 0.7; sort -R > "$0.part"; cat < "$0.part" > "$0")`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(t.TempDir(), "out")
			c := Command{Args: []string{"bash", "-c", script, path}, Stdout: new(bytes.Buffer), Stderr: new(bytes.Buffer), Lingering: func([]string) {}}
			exit, err := newRunner(t, time.Millisecond).Run(t.Context(), c)
			written, _ := os.ReadFile(path)
			if lines := bytes.Count(written, []byte("\n")); err != nil || len(exit.Killed) > 0 || lines != 9000 {
				t.Errorf("got %+v, %v and %d lines", exit, err, lines)
			}
		})
	}
}

func TestTaskLastsWhileItsOutputIsHeldAndSaysSo(t *testing.T) {
	for _, cancelled := range []bool{false, true} {
		t.Run(map[bool]string{false: "to its end", true: "until cancelled"}[cancelled], func(t *testing.T) {
			t.Parallel()
			task := begin(t, newRunner(t, time.Hour), "sleep 300 & echo $!; exit 3")
			if programs := receive(t, task.lingering); !slices.Equal(programs, []string{"sleep"}) {
				t.Errorf("it is said to be held by %q", programs)
			}
			if cancelled {
				task.cancel()
			} else if err := syscall.Kill(task.pid, syscall.SIGTERM); err != nil {
				t.Fatal(err)
			}
			if exit := receive(t, task.exit); exit.Code != 3 || exit.Lingered != cancelled || slices.Contains(exit.Killed, "sleep") != cancelled {
				t.Errorf("got %+v", exit)
			}
			assertGone(t, task.pid)
		})
	}
}

func TestCommandThatMayNotLingerEndsWithItsProgram(t *testing.T) {
	for _, script := range []string{"echo $$; sleep 300 &", "echo $$; yes &"} {
		first := ""
		stdout := writerFunc(func(b []byte) (int, error) {
			if first == "" {
				first, _, _ = strings.Cut(string(b), "\n")
			}
			return len(b), nil
		})
		if exit, err := newRunner(t, 0).Run(t.Context(), Command{Args: shell(script), Stdout: stdout}); err != nil || len(exit.Killed) != 1 {
			t.Errorf("%s: got %+v, %v", script, exit, err)
		}
		assertGone(t, -number(t, first))
	}
}
