package proc

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

const (
	holderVariable = "PROC_TEST_HOLDER"
	holderTasks    = 5
)

// holdRunner is the main function of a process that is there to be killed. For
// each line of its input it prints how many groups the guard would kill.
func holdRunner(script string) {
	r := NewRunner(Config{Env: os.Environ()})
	_, _ = r.Run(context.Background(), Command{Args: []string{"true"}})
	for range holderTasks {
		go func() { _, _ = r.Run(context.Background(), Command{Args: shell(script), Stdout: os.Stdout}) }()
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		fmt.Println(len(listed(r)))
	}
	os.Exit(1)
}

func listed(r *Runner) []string {
	table, _ := io.ReadAll(io.NewSectionReader(r.guard.table, 0, 1<<20))
	return strings.Fields(string(table))
}

type holder struct {
	pid    int
	groups []int
}

func startHolder(t *testing.T) holder {
	t.Helper()
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), holderVariable+"=trap '' TERM HUP; (sleep 60 & echo $$; wait) & wait")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	stdin, _ := cmd.StdinPipe()
	stdout, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = stdin.Close()
		_ = cmd.Wait()
	})
	lines := bufio.NewScanner(stdout)
	next := func() int {
		lines.Scan()
		return number(t, lines.Text())
	}
	h := holder{pid: cmd.Process.Pid}
	for range holderTasks {
		h.groups = append(h.groups, next())
	}
	eventually(t, "all are listed", func() bool {
		fmt.Fprintln(stdin)
		return next() == holderTasks
	})
	return h
}

// killAndCheck kills the holder's whole group, as a supervisor might.
func (h holder) killAndCheck(t *testing.T) {
	t.Helper()
	for _, group := range h.groups {
		if !hasLiveMember(group) {
			t.Fatalf("group %d ended too soon", group)
		}
	}
	if err := syscall.Kill(-h.pid, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	for _, group := range h.groups {
		eventually(t, "the grandchildren are dead", func() bool { return !hasLiveMember(group) })
	}
}

func TestTasksDieWithTheirRunner(t *testing.T) {
	startHolder(t).killAndCheck(t)
}

func TestKilledGuardIsReplaced(t *testing.T) {
	if _, err := exec.LookPath("pgrep"); err != nil {
		t.Skip(err)
	}
	h := startHolder(t)
	findGuard := func() string {
		pid, _ := exec.Command("pgrep", "-P", strconv.Itoa(h.pid), "-f", "harrier-guard").Output()
		return string(pid)
	}
	first := findGuard()
	if err := syscall.Kill(number(t, first), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	eventually(t, "there is a new guard", func() bool {
		now := findGuard()
		return now != "" && now != first
	})
	h.killAndCheck(t)
}

func TestFinishedTasksAreUnlisted(t *testing.T) {
	r := newRunner(t, 0)
	for range 3 {
		output(t, r, Command{Args: []string{"true"}})
	}
	if groups := listed(r); len(groups) > 0 || r.guard.lines != 1 {
		t.Errorf("%d lines list %v", r.guard.lines, groups)
	}
}
