package e2e

import (
	"strings"
	"testing"
)

func TestOnlyTheFailedTasksAreListed(t *testing.T) {
	scheduler, _ := newUser(t).smallCluster("2")
	u := scheduler.asked()
	id := u.submitText(flawedJob)
	u.harrier(1, "wait", id)
	if got := u.harrier(0, "status", id, "--state", "failed,lost").stdout; strings.Count(got, "\n") != 2 || !strings.Contains(got, "check") {
		t.Errorf("got %q", got)
	}
	u.expectOutput(u.harrier(0, "status", id, "--state", "running"), "", "There are no such tasks; the job has 1 succeeded, 1 failed, 1 skipped.\n")
}
