package e2e

import "testing"

func TestRunSaysWhyATaskRunsOn(t *testing.T) {
	u := newUser(t)
	got := u.harrier(1, "run", "--timeout", "3s", "--shell", "sleep 100 & echo {}", ":::", "a")
	u.expectIn(got.stderr, `input "a": a task goes on after its command has exited`, `timeout of 3s: its command had exited`, `left running, ["sleep"]`)
}

func TestRunNamesWhatWasKilled(t *testing.T) {
	everywhere(t, func(u *user) {
		got := u.harrier(0, "run", "--json", "--shell", "sleep 100 >/dev/null 2>&1 & echo {}", ":::", "a")
		u.expectIn(got.stdout, `"killed":["sleep"]`)
		u.expectIn(got.stderr, `input "a": killed what it left running, ["sleep"]`)
	})
}

func TestRunSaysWhyTasksWait(t *testing.T) {
	u := newUser(t)
	got := u.finish(u.command(u.limited("harrier", "-n 64"), "run", "-j", "30", "--range", "1-30", "--shell", "sleep 0.5; echo {}"))
	u.expectIn(got.stderr, "harrier: tasks wait their turn: the worker is short of file descriptors; raise its ulimit -n")
}
