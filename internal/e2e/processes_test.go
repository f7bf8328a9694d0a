package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
)

func (u *user) needLinuxWith(programs ...string) {
	if runtime.GOOS != "linux" {
		u.Skip("this is promised only on Linux")
	}
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			u.Skip(err)
		}
	}
}

func TestProcessSubstitutionIsNotCutShort(t *testing.T) {
	everywhere(t, func(u *user) {
		u.needLinuxWith("bash")
		u.harrier(0, "run", "--", "bash", "-c", `seq 40000 > >(sleep 0.7; sort -R > "$0")`, ":::", "out")
		if lines := strings.Count(string(must(os.ReadFile(filepath.Join(u.home, "out")))), "\n"); lines != 40000 {
			u.Errorf("got %d lines", lines)
		}
	})
}

func TestEscapedProcessesEndWithTheirTaskOrWorker(t *testing.T) {
	const escapees = `(setsid env -i nohup sleep 100 >/dev/null 2>&1 &); timeout 100 sh -c 'echo >&3; sleep 100'; echo done`
	for _, ending := range []string{"cancel", "TERM", "KILL"} {
		t.Run(ending, func(t *testing.T) {
			u := newUser(t)
			u.needLinuxWith("setsid", "timeout")
			scheduler := u.daemon("scheduler")
			worker := u.daemon("worker", "--join", scheduler.addr, "--drain-timeout", "10ms")
			scheduler.awaitWorkers(1)
			line := u.newLifeline()
			job := scheduler.submit(jobOf(line.holding(escapees)))
			line.awaitUp()
			switch ending {
			case "cancel":
				scheduler.call(200, "DELETE "+job, "")
			case "TERM":
				worker.signal(syscall.SIGTERM)
			case "KILL":
				worker.signal(syscall.SIGKILL)
			}
			line.awaitGone()
		})
	}
}

func TestResultNamesWhatWasKilled(t *testing.T) {
	u := newUser(t)
	u.needLinuxWith("setsid")
	scheduler, _ := u.smallCluster("1")
	line := u.newLifeline()
	answer := scheduler.call(200, "POST /v1/jobs?wait=true", jobOf(line.holding(`setsid sleep 100 >/dev/null 2>&1 &`)))
	u.expectIn(answer, `"state":"succeeded"`, `"killed":["sleep"]`)
	line.awaitGone()
	u.expectIn(u.harrier(0, "logs", "--addr", scheduler.addr, parsed[jobAnswer](answer).ID).stderr, `left running, ["sleep"]`)
}

func TestNextStoreClearsOnlyADeadWorkersFolders(t *testing.T) {
	temporary := t.TempDir()
	u := newUser(t).with("TMPDIR=" + temporary)
	files := func() []string { return must(filepath.Glob(temporary + "/*/work/*/shared")) }
	holdData := func() *daemon {
		scheduler, worker := u.smallCluster("1")
		line := u.newLifeline()
		scheduler.submit(strings.Replace(jobOf(line.holding("echo >&3; sleep 100")), "{", `{"shared": "x", `, 1))
		line.awaitUp()
		return worker
	}
	holdData()
	living := files()
	holdData().signal(syscall.SIGKILL).status()
	if len(living) != 1 || len(files()) != 2 {
		t.Fatalf("the first worker made %q, and both %q", living, files())
	}
	u.harrier(0, "run", "--return", "{}", "touch", ":::", "x")
	if !slices.Equal(files(), living) {
		t.Errorf("got %q, want only %q", files(), living)
	}
}

// limited makes a program run under a shell's ulimit, and returns its name for command and daemon.
func (u *user) limited(program, limit string) string {
	path := filepath.Join(u.home, program)
	// Written by another process, since one that this test forks meanwhile would hold the file open.
	script := fmt.Sprintf("#!/bin/sh\nulimit %s && exec '%s' \"$@\"", limit, filepath.Join(programs, program))
	if err := exec.Command("sh", "-c", `printf '%s\n' "$1" > "$0" && chmod +x "$0"`, path, script).Run(); err != nil {
		u.Fatal(err)
	}
	return must(filepath.Rel(programs, path))
}

func TestRunWaitsForDescriptors(t *testing.T) {
	u := newUser(t)
	got := u.finish(u.command(u.limited("harrier", "-n 64"), "run", "-j", "30", "--range", "1-60", "--shell", "sleep 0.1; echo {}"))
	if got.status != 0 || len(strings.Fields(got.stdout)) != 60 {
		t.Errorf("got %+v", got)
	}
}

func TestWorkerThatIsShortOfDescriptorsKeepsServing(t *testing.T) {
	u := newUser(t)
	scheduler := u.daemon("scheduler", "--reserve", "0")
	worker := u.daemon(u.limited("worker", "-n 64"), "--join", scheduler.addr, "--slots", "40")
	scheduler.awaitWorkers(1)
	gate := filepath.Join(u.home, "gate")
	if err := syscall.Mkfifo(gate, 0o600); err != nil {
		t.Fatal(err)
	}
	opened := must(os.OpenFile(gate, os.O_RDWR, 0))
	defer opened.Close()
	held := scheduler.submit(shells(30, "read -r _ < gate"))
	u.until("the worker says that tasks wait", func() bool {
		warning := worker.warning.Load()
		return warning != nil && strings.Contains(*warning, "ulimit -n")
	})

	// A new scheduler needs a new link.
	second := u.daemon("scheduler", "--join", worker.addr, "--reserve", "0")
	second.awaitWorkers(1)

	must(opened.WriteString(strings.Repeat("\n", 30)))
	if results := scheduler.call(200, "GET "+held+"/results", ""); strings.Count(results, `"id":"","state":"succeeded"`) != 30 {
		t.Errorf("got %s", results)
	}
}

func TestTaskThatReadsTheTerminalFailsAndSaysWhy(t *testing.T) {
	u := newUser(t)
	u.needLinuxWith("script", "timeout")
	// Under timeout the reader is in a group of its own, and its parent does not stop with it.
	cmd := u.command("harrier")
	cmd.Path, cmd.Args = must(exec.LookPath("script")), []string{"script", "-qec", cmd.Path + " run --no-progress -- timeout 100 cat ::: /dev/tty", os.DevNull}
	got := u.finish(cmd)
	if u.expectIn(got.stdout, "a task has no terminal"); got.status != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestRunLeavesItsTasksRoomToFork(t *testing.T) {
	u := newUser(t)
	if u.needLinuxWith("prlimit"); os.Getuid() != 0 {
		t.Skip("the limit on processes counts all of a user's, so this needs root, to become a user who has none")
	}
	if err := os.Chmod(programs, 0o755); err != nil {
		t.Fatal(err)
	}
	cmd := u.with("PATH=/usr/bin:/bin").command("harrier", "run", "-j", "30", "--range", "1-30", "--shell", "sleep 0.1 | cat; echo {}")
	cmd.Path, cmd.Args, cmd.Dir = must(exec.LookPath("prlimit")), append([]string{"prlimit", "--nproc=80"}, cmd.Args...), "/"
	cmd.Env = append(cmd.Env, "GOMAXPROCS=2")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 54321, Gid: 54321}}
	if unprivileged := (&exec.Cmd{Path: cmd.Path, Args: []string{"prlimit", filepath.Join(programs, "harrier"), "version"}, Dir: "/", SysProcAttr: cmd.SysProcAttr}); unprivileged.Run() != nil {
		t.Skip("another user cannot run the programs here")
	}
	if got := u.finish(cmd); got.status != 0 || len(strings.Fields(got.stdout)) != 30 {
		t.Errorf("got %+v", got)
	}
}
