package e2e

import (
	"io"
	"path"
	"strings"
	"testing"
)

func TestLogsFollowsWholeLinesRetriesAndCancels(t *testing.T) {
	scheduler, _ := newUser(t).smallCluster("2")
	u := scheduler.asked()
	id := u.submitText(`{"retries": 1,` + jobOf(
		[]string{"sh", "-c", "printf half; : >begun; " + untilFile("rest") + "; echo ' a line'; exec sleep 600"},
		[]string{"sh", "-c", untilFile("begun") + "; [ -e fail ] && echo second && exit; echo first; " + untilFile("fail") + "; exit 1"},
	)[1:])
	following, lines := u.inBackground("logs", id, "--follow", "--tag")
	next := func(want string) {
		if t.Helper(); must(lines.ReadString('\n')) != want {
			t.Fatalf("the next line is not %q", want)
		}
	}
	next("1\tfirst\n")
	u.until("a running task shows", func() bool { return u.harrier(0, "logs", id, "--task", "0").stdout == "half" })
	u.save("fail", "")
	next("harrier: task #1 runs again, as attempt 2\n")
	next("1\tsecond\n")
	u.save("rest", "")
	next("0\thalf a line\n")
	u.until("the retry has ended", func() bool { return strings.Contains(u.harrier(0, "status", id).stdout, "1 succeeded") })
	u.harrier(0, "cancel", id)
	if rest := must(io.ReadAll(lines)); len(rest) > 0 || following.status() != 1 {
		t.Errorf("got %q and status %d", rest, following.status())
	}
	u.expectOutput(u.harrier(0, "logs", id), "second\nhalf a line\n", "")
	u.expectOutput(u.harrier(0, "logs", id, "--task", "1", "--attempt", "1"), "first\n", "")
	u.expectIn(u.harrier(0, "logs", id, "--all-attempts").stdout, "first\nsecond\n")
}

func TestFollowersOfOutputOutliveTheLeader(t *testing.T) {
	u := newUser(t)
	front := u.daemon("scheduler")
	u.daemon("worker", "--join", front.addr, "--slots", "1")
	centrals := map[string]*daemon{}
	for _, name := range []string{"a", "b", "c"} {
		centrals[name] = u.daemon("scheduler", "--join", front.addr, "--name", name, "--central", "--central-peers", "3", "--data-dir", name)
	}
	u = front.asked()
	job := front.submit(`{"wait_for_workers": true,` + shells(1, "echo first; "+untilFile("go")+"; seq 300000")[1:]) // durable by default
	following, lines := u.inBackground("logs", path.Base(job), "--follow")
	overHTTP := make(chan string, 1)
	go func() {
		defer close(overHTTP)
		overHTTP <- front.call(200, "GET "+job+"/tasks/0/stdout?follow=true&attempt=1", "")
	}()
	u.expectIn(must(lines.ReadString('\n')), "first")
	centrals[parsed[struct{ Scheduler string }](front.call(200, "GET "+job, "")).Scheduler].kill()
	u.save("go", "")
	rest := string(must(io.ReadAll(lines)))
	all := u.harrier(0, "logs", path.Base(job)).stdout
	if got := <-overHTTP; len(all) != 1988901 || got != all || !strings.HasSuffix(rest, all[len("first\n"):]) || following.status() != 0 {
		t.Errorf("logs gave %d bytes, its follower %d and HTTP %d", len(all), len(rest), len(got))
	}
}
