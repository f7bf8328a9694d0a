package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestHelpIsAlsoACommand(t *testing.T) {
	u := newUser(t)
	u.expectIn(u.harrier(0, "help").stdout, "Usage: harrier <command>")
	u.expectIn(u.harrier(0, "help", "logs").stdout, "Usage: harrier logs")
}

func TestCtrlCEndsTheWaitForAnInput(t *testing.T) {
	u := newUser(t)
	for _, args := range [][]string{{"plan", "--etc"}, {"sim", "--workers", "1", "--trace"}, {"bench", "--trace"}} {
		pipe := filepath.Join(t.TempDir(), "pipe")
		if err := syscall.Mkfifo(pipe, 0o600); err != nil {
			t.Fatal(err)
		}
		reader, _ := u.inBackground(append(args, pipe)...)
		writer := must(os.OpenFile(pipe, os.O_WRONLY, 0)) // which waits until the program has opened it
		if status := reader.signal(syscall.SIGINT).status(); status != 130 {
			t.Errorf("%s: got status %d", args[0], status)
		}
		writer.Close()
	}
}

func TestAReportThatCannotBeWrittenIsRefusedBeforeTheRun(t *testing.T) {
	u := newUser(t)
	u.save("file", "")
	for _, report := range []string{".", "file/report.html"} {
		if got := u.harrier(2, "sim", "--jobs", "1", "--workers", "1", "--report", report); got.stdout != "" {
			t.Errorf("%s: got %+v", report, got)
		}
	}
}

func TestAReportThatDoesNotFitLeavesTheOldOne(t *testing.T) {
	u := newUser(t)
	u.save("report.html", "the old one")
	cmd := u.command("harrier", "sim", "--jobs", "1", "--workers", "1", "--report", "report.html")
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -f 1; exec "$@"`, "sh"}, cmd.Args...)
	got := u.finish(cmd)
	if left := must(os.ReadFile(filepath.Join(u.home, "report.html"))); got.status != 1 || string(left) != "the old one" {
		t.Errorf("got %+v, and the file holds %.40q", got, left)
	}
	if left := must(os.ReadDir(u.home)); len(left) != 1 {
		t.Errorf("the folder holds %v", left)
	}
}

// Only run is tried, since it has no default address to dial if this breaks.
func TestAnEmptyAddrCountsAsNotGiven(t *testing.T) {
	u := newUser(t)
	scheduler := u.daemon("scheduler")
	u.daemon("worker", "--join", scheduler.addr, "--name", "remote")
	scheduler.awaitWorkers(1)
	run := []string{"run", "--addr", "", "--json", "true", ":::", "a"}
	u.expectIn(u.with("HARRIER_ADDR="+scheduler.addr).harrier(0, run...).stdout, `"worker":"remote"`)
	u.expectIn(u.harrier(0, run...).stdout, `"worker":"worker-1"`)
}

func TestTasksAreChosenByStateOrName(t *testing.T) {
	scheduler, _ := newUser(t).smallCluster("2")
	u := scheduler.asked()
	id := u.submitText(flawedJob)
	u.harrier(1, "wait", id)
	if got := u.harrier(0, "status", id, "--state", "failed,lost").stdout; strings.Count(got, "\n") != 2 || !strings.Contains(got, "check") {
		t.Errorf("got %q", got)
	}
	u.expectOutput(u.harrier(0, "status", id, "--state", "running"), "", "There are no such tasks; the job has 1 succeeded, 1 failed, 1 skipped.\n")
	u.expectIn(u.harrier(2, "logs", id, "--task", "").stderr, `no task ""`) // as from a variable that is not set
}
