package e2e

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/harrier-sched/harrier"
)

func durable(job string) string { return `{"durable":true,"wait_for_workers":true,` + job[1:] }

// counted is a script that leaves a line in the file starts each time that it runs.
func counted(script string) string { return "echo >>starts; " + script }

func (u *user) starts() int {
	text, _ := os.ReadFile(filepath.Join(u.home, "starts")) // none yet
	return len(text)
}

func (p *process) kill() { p.signal(syscall.SIGKILL).status() }

func TestKilledCentralLosesAndRepeatsNothing(t *testing.T) {
	u := newUser(t)
	flags := []string{"--central", "--data-dir", "data", "--gossip-listen", "127.0.0.1:0"}
	central := u.daemon("scheduler", flags...)
	other := u.daemon("scheduler", "--join", central.addr)
	u.daemon("worker", "--join", other.addr, "--slots", "3")
	ended := other.submit(durable(shells(2, counted("echo done"))))
	before := other.call(200, "GET "+ended+"/results", "")
	early := central.submit(durable(shells(1, counted(untilFile("first")+"; : >over"))))
	running := central.submit(durable(shells(2, counted(untilFile("second")))))
	u.until("all have started", func() bool { return u.starts() == 5 })

	central.kill()
	u.save("first", "")
	u.until("a task has ended with no central", func() bool { _, err := os.Stat(filepath.Join(u.home, "over")); return err == nil })
	central = u.daemon("scheduler", append(flags, "--listen", central.addr)...) // with no --join
	repeated := u.expectOneSuccessEach(central.results(early), 1)
	u.save("second", "")
	repeated += u.expectOneSuccessEach(central.results(running), 2)
	if after := central.call(200, "GET "+ended+"/results", ""); after != before || repeated > 0 || u.starts() != 5 {
		t.Errorf("%d starts, %d repeated; the ended job had\n%sand has\n%s", u.starts(), repeated, before, after)
	}
}

func TestKilledLeadersLoseAndRepeatNothingOverTLS(t *testing.T) {
	u := newUser(t)
	u.harrier(0, "init", "--dir", "tls")
	front := u.daemon("scheduler", "--tls-dir", "tls")
	u.daemon("worker", "--join", front.addr, "--tls-dir", "tls", "--slots", "3")
	centrals := map[string]*daemon{}
	start := func(name string) {
		centrals[name] = u.daemon("scheduler", "--join", front.addr, "--tls-dir", "tls", "--name", name,
			"--central", "--central-peers", "3", "--data-dir", name)
	}
	for _, name := range []string{"a", "b", "c"} {
		start(name)
	}
	client := u.dial(harrier.ClientConfig{Addrs: []string{front.addr}, TLSDir: filepath.Join(u.home, "tls")})
	var jobs []*harrier.Job
	for round := range 3 {
		task := harrier.TaskSpec{Command: []string{"sh", "-c", counted(untilFile("go"))}}
		jobs = append(jobs, must(client.Submit(t.Context(), harrier.JobSpec{Durable: true, WaitForWorkers: true, Tasks: []harrier.TaskSpec{task}})))
		u.until("the task has started", func() bool { return u.starts() > round })
		leader := must(jobs[0].Status(t.Context())).Scheduler
		centrals[leader].kill()
		start(leader) // at another address
	}
	u.save("go", "")
	for _, job := range jobs {
		if r := must(job.Wait(t.Context())); len(r) != 1 || r[0].State != harrier.Succeeded || r[0].Attempt != 1 || u.starts() != len(jobs) {
			t.Errorf("after %d starts: %+v", u.starts(), r)
		}
	}
}

func TestBackupRestoresAndDamageIsRefused(t *testing.T) {
	u := newUser(t)
	run := func(dir string) *daemon {
		return u.daemon("harrier", "dev", "--workers", "1", "--data-dir", dir)
	}
	dev := run("data")
	kept := dev.submit(durable(shells(1, "echo kept")))
	dev.results(kept)
	u.expectIn(u.harrier(2, "recover", "--data-dir", "data").stderr, "data")
	dev.signal(syscall.SIGTERM).status()
	if err := os.CopyFS(filepath.Join(u.home, "backup"), os.DirFS(filepath.Join(u.home, "data"))); err != nil {
		t.Fatal(err)
	}
	dev = run("data")
	later := dev.submit(durable(shells(1, "echo later")))
	dev.kill()

	u.save("data/log.db", strings.Repeat("damage", 10_000))
	u.expectIn(u.harrier(2, "scheduler", "--central", "--data-dir", "data", "--listen", "127.0.0.1:0").stderr, "data", "damaged")
	u.harrier(0, "recover", "--data-dir", "backup")
	dev = run("backup")
	u.expectIn(fmt.Sprint(dev.results(kept)), "kept")
	dev.submit(durable(shells(1, "echo new")))
	dev.call(404, "GET "+later, "") // its id is not given out again
}

func TestStoppingSchedulerNamesTheDurableJobThatItsCallerWaitsFor(t *testing.T) {
	u := newUser(t)
	central := u.daemon("scheduler", "--central", "--data-dir", "data")
	u.daemon("worker", "--join", central.addr)
	stop := fmt.Sprintf("kill %d; %s", central.Process.Pid, untilFile("never"))
	u.expectIn(central.call(503, "POST /v1/jobs?wait=true", durable(shells(1, stop))), "-1 is durable", "ask any scheduler")
}

func TestDevKeepsTheResultOfADurableTaskThatEndsWhileItDrains(t *testing.T) {
	u := newUser(t)
	dev := u.daemon("harrier", "dev", "--workers", "2", "--data-dir", "data")
	path := dev.submit(durable(shells(1, counted(untilFile("go")))))
	u.until("the task has started", func() bool { return u.starts() == 1 })
	dev.signal(syscall.SIGTERM)
	u.until("a worker drains", func() bool { return strings.Contains(dev.call(200, "GET /v1/workers", ""), `"draining":true`) })
	u.save("go", "")
	dev.status()
	dev = u.daemon("harrier", "dev", "--workers", "1", "--data-dir", "data")
	if repeated := u.expectOneSuccessEach(dev.results(path), 1); repeated > 0 || u.starts() != 1 {
		t.Errorf("%d starts, %d repeated", u.starts(), repeated)
	}
}

func TestRetryOfADurableJobSaysThatNoWorkerCouldRunIt(t *testing.T) {
	u := newUser(t)
	central := u.daemon("scheduler", "--central", "--data-dir", "data")
	u.daemon("worker", "--join", central.addr)
	central.awaitWorkers(1)
	job := central.submit(`{"durable":true,` + shells(1, "false")[1:])
	central.results(job)
	if got := u.harrier(2, "retry", "--addr", central.addr, "--resource", "memory=60TiB", path.Base(job)); !strings.Contains(got.stderr, "no worker could run it") {
		t.Errorf("it says %q", got.stderr)
	}
}
