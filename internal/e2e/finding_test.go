package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestJobsAreFoundAndCancelledSeveralAtATime(t *testing.T) {
	scheduler, _ := newUser(t).smallCluster("2")
	u := scheduler.asked()
	stuck := func(name, tenant string) string {
		return u.submitText(fmt.Sprintf("name: %s\ntenant: %s\nwait_for_workers: true\ntasks: [func: absent]", name, tenant))
	}
	nightly, web, daily, weekly := stuck("Nightly-1", "ads"), stuck("nightly-2", "web"), stuck("daily", "ads"), stuck("weekly", "ads")
	expectListed := func(args string, want ...string) {
		t.Helper()
		var got []string
		for _, j := range parsed[struct{ Jobs []struct{ ID string } }](u.harrier(0, strings.Fields(args+" --json")...).stdout).Jobs {
			got = append(got, j.ID)
		}
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("%s lists %v; want %v", args, got, want)
		}
	}
	expectListed("jobs --name NIGHT", web, nightly)
	expectListed("cancel --name night --tenant ads --dry-run", nightly)
	u.harrier(1, "run", "--addr", scheduler.addr, "test", "-e", ":::", "absent")
	u.expectIn(u.harrier(0, "jobs", "--name", "TEST -e", "--failures").stdout, "  test -e  ")

	for _, args := range [][]string{
		{}, {"--state", "pending"}, {"--failures"}, {"--name", ""}, {"--name", "", "--tenant", "ads"}, {"--name", "night", "--tenant", ""},
		{daily, "--all"}, {daily, weekly, "--task", "0"}, {"--all", "--task", "0"}, {"--all", "--state", "failed"}, {""},
	} {
		u.harrier(2, append([]string{"cancel"}, args...)...)
	}
	expectListed("jobs --state pending", weekly, daily, web, nightly)

	u.expectIn(u.harrier(0, "cancel", "--name", "night", "--tenant", "ads").stdout, nightly+" (Nightly-1) is cancelled")
	got := u.harrier(2, "cancel", daily, "nonsense", weekly)
	u.expectIn(got.stdout, daily, weekly)
	u.expectIn(got.stderr, "Job nonsense could not", "1 of 3 jobs")
	expectListed("jobs --state pending", web)
	u.expectIn(u.harrier(0, "cancel", "--all").stdout, web)
	u.expectIn(u.harrier(0, "cancel", "--all").stderr, "No unfinished job")
}

func TestARetryIsLinkedAndChanged(t *testing.T) {
	scheduler, _ := newUser(t).smallCluster("2")
	u := scheduler.asked()
	id := u.submitText(`tasks:
  - {command: ["true"]}
  - {id: a, command: [sh, -c, "sleep 0.05; test -e mended || sleep 600"], timeout: 1ms}
  - {func: noop, after: [a]}`)
	u.harrier(1, "wait", id)
	u.save("mended", "")
	u.expectIn(u.harrier(0, "retry", id, "--dry-run").stdout, "2 tasks of job "+id+", of which 1 was skipped")
	u.expectIn(u.harrier(2, "retry", id, "--resource", "slots=9").stderr, "slots")
	u.expectIn(u.harrier(2, "retry", id, "--retries", "-1").stderr, "between 0 and 1000")
	again := strings.TrimSpace(u.harrier(0, "retry", id, "--wait", "--timeout", "0").stdout)
	u.expectIn(u.harrier(0, "status", id).stdout, "Retried as "+again)
	u.expectIn(u.harrier(0, "status", again).stdout, "Retry of   "+id)
	u.expectIn(u.harrier(0, "status", again, "--tasks").stdout, "INDEX  FIRST", "\n1      2  ")
	u.expectIn(u.harrier(2, "retry", id).stderr, again, "no failed task")
}
