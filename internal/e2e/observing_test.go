package e2e

import (
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/harrier-sched/harrier"
)

// until polls for a state of another process that no event announces.
func (u *user) until(state string, holds func() bool) {
	u.Helper()
	for start := time.Now(); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Since(start) > patience/2 {
			u.Fatalf("gave up waiting until %s", state)
		}
	}
}

// untilFile is a script that waits for the user to save a file.
func untilFile(name string) string {
	return `for i in $(seq 3000); do [ -e ` + name + ` ] && break; sleep 0.02; done; [ -e ` + name + ` ]`
}

type jobStatus struct {
	State  string
	Counts struct{ Pending, Running int }
}

func (d *daemon) awaitJob(path, state string, holds func(jobStatus) bool) {
	d.user.Helper()
	token := d.user.token()
	d.user.until("the job "+state, func() bool { return holds(parsed[jobStatus](d.callAs(token, 200, "GET "+path, ""))) })
}

func (d *daemon) awaitRunning(path string, tasks int) {
	d.user.Helper()
	d.awaitJob(path, "fills its slots", func(s jobStatus) bool { return s.Counts.Running == tasks })
}

// results waits for a job's end, and gives its results in order of completion.
func (d *daemon) results(path string) (results []result) {
	d.user.Helper()
	for line := range strings.Lines(d.call(200, "GET "+path+"/results", "")) {
		if !strings.HasPrefix(line, `{"end":`) {
			results = append(results, parsed[result](line))
		}
	}
	return results
}

// expectOneSuccessEach returns how many of the tasks took more than one attempt.
func (u *user) expectOneSuccessEach(results []result, tasks int) (repeated int) {
	u.Helper()
	seen := map[int]bool{}
	for _, r := range results {
		if r.State != "succeeded" || seen[r.Index] {
			u.Fatalf("task %d is %s, and came before: %v. %s", r.Index, r.State, seen[r.Index], r.Error)
		}
		if seen[r.Index] = true; r.Attempt > 1 {
			repeated++
		}
	}
	if len(seen) != tasks {
		u.Fatalf("%d results for %d tasks", len(seen), tasks)
	}
	return repeated
}

// expectNoWarning fails if a daemon has, for one thing, given a peer up for dead.
func (u *user) expectNoWarning(daemons ...*daemon) {
	u.Helper()
	for _, d := range daemons {
		if warning := d.warning.Load(); warning != nil {
			u.Errorf("%s logged %s", d.addr, *warning)
		}
	}
}

func (u *user) dial(config harrier.ClientConfig) *harrier.Client {
	client := must(harrier.Dial(u.Context(), config))
	u.Cleanup(func() { client.Close() })
	return client
}

func (d *daemon) client() *harrier.Client {
	return d.user.dial(harrier.ClientConfig{Addrs: []string{d.addr}, Token: d.user.token()})
}

func (p *process) residentMiB() int {
	kibibytes := must(exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(p.Process.Pid)).Output())
	return must(strconv.Atoi(strings.TrimSpace(string(kibibytes)))) >> 10
}
