package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func (d *daemon) asked() *user { return d.user.with("HARRIER_ADDR=" + d.addr) }

// submitText submits a job on stdin, and returns its id.
func (u *user) submitText(text string, flags ...string) string {
	u.Helper()
	cmd := u.command("harrier", append([]string{"submit", "-"}, flags...)...)
	cmd.Stdin = strings.NewReader(text)
	got := u.finish(cmd)
	if got.status != 0 {
		u.Fatalf("submitting %.200q: got %+v", text, got)
	}
	return strings.TrimSpace(got.stdout)
}

// inBackground starts harrier, and returns its stdout and stderr as one stream.
func (u *user) inBackground(args ...string) (*process, *bufio.Reader) {
	cmd := u.command("harrier", args...)
	output, written := u.pipe()
	defer written.Close()
	cmd.Stdout, cmd.Stderr = written, written
	return u.start(cmd), bufio.NewReader(output)
}

func (u *user) expectOutput(got outcome, stdout, stderr string) {
	u.Helper()
	if got.stdout != stdout || got.stderr != stderr {
		u.Errorf("got %.500q and %.500q; want %.500q and %q", got.stdout, got.stderr, stdout, stderr)
	}
}

const flawedJob = `name: "report\e[2J"
tasks:
  - {id: fetch, command: [echo, 1.50]}
  - {id: check, command: [sh, -c, "test -e mended || { echo oops >&2; exit 3; }"], after: [fetch]}
  - {id: merge, func: echo, input: {n: 1}, after: [check]}
`

func TestAJobIsManagedThroughAnyScheduler(t *testing.T) {
	for kind, flags := range map[string][]string{"ordinary": nil, "durable": {"--central", "--data-dir", "data"}} {
		t.Run(kind, func(t *testing.T) {
			u := newUser(t)
			owner := u.daemon("scheduler", flags...)
			u.daemon("worker", "--join", owner.addr, "--name", "w", "--slots", "2")
			other := u.daemon("scheduler", "--join", owner.addr)
			owner.awaitWorkers(1)
			id := owner.asked().submitText(flawedJob)
			u = other.asked()

			shown := u.harrier(1, "wait", id).stdout
			u.expectIn(shown, `("report\x1b[2J") failed`, "1 succeeded, 1 failed, 1 skipped", `Task "check" failed on w: exit status 3`)
			for _, args := range [][]string{{"jobs"}, {"status", id}, {"status", id, "--tasks"}, {"explain", id}} {
				shown += u.harrier(0, args...).stdout
			}
			if u.expectIn(shown, "\n"+id+"  ", "State      failed", "exit 3"); strings.Contains(shown, "\x1b") {
				t.Errorf("an escape got into %q", shown)
			}
			if got := parsed[struct{ Durable bool }](u.harrier(0, "status", id, "--json").stdout); got.Durable != (kind == "durable") {
				t.Errorf("got %+v", got)
			}
			for route, args := range map[string][]string{
				"jobs": {"jobs"}, "workers": {"workers"}, "jobs/" + id: {"cancel", id},
				"jobs/" + id + "/explain": {"status", id}, "jobs/" + id + "/tasks": {"status", id, "--tasks"},
			} {
				u.expectOutput(u.harrier(0, append(args, "--json")...), other.call(200, "GET /v1/"+route, ""), "")
			}

			const failure = "harrier: task \"check\" failed on w: exit status 3: oops\n"
			u.expectOutput(u.harrier(0, "logs", id), "1.50\n", "oops\n"+failure)
			u.expectOutput(u.harrier(1, "logs", id, "--follow", "--tag"), "fetch\t1.50\n", "check\toops\n"+failure)
			u.expectOutput(u.harrier(0, "logs", id, "--task", "0"), "1.50\n", "")
			u.expectIn(other.call(200, "GET /v1/jobs/"+id+"/results", ""), u.harrier(0, "logs", id, "--json").stdout+`{"end"`)

			u.save("mended", "")
			again := strings.TrimSpace(u.harrier(0, "retry", "--wait", id).stdout)
			u.expectOutput(u.harrier(0, "logs", again, "--tag"), "merge\t{\"n\":1}\n", "")
			u.expectIn(u.harrier(2, "retry", again).stderr, "no failed task")
			if listed := u.harrier(0, "jobs", "--state", "succeeded").stdout; !strings.Contains(listed, again) || strings.Contains(listed, id) {
				t.Errorf("got\n%s", listed)
			}
			u.expectIn(u.harrier(0, "jobs", "--limit", "1").stderr, "There are more")
			u.save("job.json", `{"durable": false, "wait_for_workers": true, "tasks": [{"func": "noop"}]}`)
			u.expectIn(u.harrier(0, "submit", "job.json", "--wait", "--json").stdout, `"state":"succeeded"`, `"durable":false`)
		})
	}
}

func TestARunningJobIsFollowedCancelledAndDrained(t *testing.T) {
	scheduler, worker := newUser(t).smallCluster("3")
	u := scheduler.asked()
	id := u.submitText(jobOf([]string{"echo", "first"}, []string{"sh", "-c", untilFile("go") + "; echo last"}, []string{"sleep", "600"}))
	following, lines := u.inBackground("logs", id, "--follow")
	u.expectIn(must(lines.ReadString('\n')), "first")
	interrupted, said := u.inBackground("logs", id, "--follow")
	must(said.ReadString('\n'))
	if status := interrupted.signal(syscall.SIGINT).status(); status != 130 {
		t.Errorf("got status %d", status)
	}
	u.expectIn(must(said.ReadString('\n')), "goes on")
	u.expectIn(u.harrier(0, "logs", id).stderr, "2 tasks have not ended")
	u.expectIn(u.harrier(2, "retry", id).stderr, "has not ended")
	u.expectIn(u.harrier(2, "cancel", id, "--task", "").stderr, "has no task")
	u.until("both run", func() bool { return strings.Contains(u.harrier(0, "workers", "--json").stdout, `"running":2`) })
	u.expectIn(u.harrier(0, "cancel", id, "--task", "2").stdout, "1 running, 1 succeeded, 1 cancelled")

	name := parsed[result](u.harrier(0, "logs", id, "--task", "0", "--json").stdout).Worker
	draining, progress := u.inBackground("drain", name, "--wait")
	u.expectIn(must(progress.ReadString('\n')), "is draining")
	u.expectIn(u.harrier(0, "workers").stdout, name+"  draining")
	u.save("go", "")
	if rest := string(must(io.ReadAll(lines))); rest != "last\n" || following.status() != 1 || draining.status() != 0 || worker.status() != 0 {
		t.Errorf("got %q, and the statuses %d, %d and %d", rest, following.status(), draining.status(), worker.status())
	}

	stuck := u.submitText("wait_for_workers: true\ntasks: [func: noop]")
	u.expectIn(u.harrier(0, "status", stuck).stdout, "1 task waits")
	u.expectIn(u.harrier(0, "cancel", stuck).stdout, "is cancelled")
	u.expectIn(u.harrier(1, "wait", stuck, "--json").stdout, `"state":"cancelled"`)
}

func TestLogsOfManyBatchesAreComplete(t *testing.T) {
	scheduler, _ := newUser(t).smallCluster("2")
	u := scheduler.asked()
	line := `"` + strings.Repeat("x", 4000) + `"`
	id := u.submitText("tasks:\n- &t {func: echo, input: "+line+"}\n"+strings.Repeat("- *t\n", 999), "--wait")
	for _, flag := range []string{"--follow=false", "--follow", "--consume"} {
		u.expectOutput(u.harrier(0, "logs", id, flag), strings.Repeat(line+"\n", 1000), "")
	}
}

func TestCommandsTellMistakesFromOutages(t *testing.T) {
	scheduler, _ := newUser(t).smallCluster("1")
	u := scheduler.asked()
	u.save("odd.yaml", "tasks:\n- func: noop\n- func: absent\n")
	u.save("bad.yaml", "tasks:\n- \"\\e[H\": 1\n")
	u.save("good.yaml", "tasks: [func: noop]")
	for args, want := range map[string]string{
		"submit odd.yaml":            `odd.yaml: line 3: tasks[1]: no worker could run it (1 without the function "absent")`,
		"submit bad.yaml":            "bad.yaml: line 2: tasks[0].\uFFFD[H: unknown field",
		"submit none.yaml":           "none.yaml: no such file",
		"submit good.yaml --durable": "--data-dir",
		"wait nonsense":              "is not a job's id",
		"drain nobody":               `"nobody"`,
		"jobs --state odd":           "--state",
	} {
		u.expectIn(u.harrier(2, strings.Fields(args)...).stderr, want)
	}
	u.with("HARRIER_TOKEN=not-the-right-one").harrier(2, "jobs")
	id := u.submitText("tasks: [func: noop]")
	scheduler.kill()
	for _, args := range []string{"submit good.yaml", "workers", "wait " + id} {
		u.expectIn(u.harrier(3, strings.Fields(args)...).stderr, scheduler.addr)
	}
}

func TestWaitingOutlivesAScheduler(t *testing.T) {
	u := newUser(t)
	schedulers := map[string]*daemon{"a": u.daemon("scheduler", "--name", "a")}
	u.daemon("worker", "--join", schedulers["a"].addr, "--slots", "1")
	schedulers["b"] = u.daemon("scheduler", "--name", "b", "--join", schedulers["a"].addr)
	u = u.with("HARRIER_ADDR=" + schedulers["a"].addr + "," + schedulers["b"].addr)
	u.save("job.json", `{"wait_for_workers": true,`+shells(1, untilFile("go"))[1:])
	waiting, lines := u.inBackground("submit", "job.json", "--wait")
	id := strings.TrimSpace(must(lines.ReadString('\n')))
	schedulers[parsed[struct{ Scheduler string }](u.harrier(0, "status", id, "--json").stdout).Scheduler].kill()
	u.harrier(3, "wait", id)
	u.save("go", "")
	if u.expectIn(string(must(io.ReadAll(lines))), "goes on as job", "1 succeeded"); waiting.status() != 0 {
		t.Errorf("got status %d", waiting.status())
	}
}

func TestWaitingForADurableJobOutlivesItsCentral(t *testing.T) {
	u := newUser(t)
	flags := []string{"--central", "--data-dir", "data", "--gossip-listen", "127.0.0.1:0"}
	central := u.daemon("scheduler", flags...)
	u.daemon("worker", "--join", central.addr, "--slots", "2")
	central.awaitWorkers(1)
	u = central.asked()
	id := u.submitText(jobOf([]string{"echo", "first"}, []string{"sh", "-c", counted(untilFile("go")) + "; echo last"}))
	following, lines := u.inBackground("logs", id, "--follow")
	must(lines.ReadString('\n'))
	u.until("the second has started", func() bool { return u.starts() == 1 })
	central.kill()
	u.save("go", "")
	u.daemon("scheduler", append(flags, "--listen", central.addr)...)
	if rest := string(must(io.ReadAll(lines))); !strings.HasSuffix(rest, "last\n") || strings.Contains(rest, "first") || following.status() != 0 {
		t.Errorf("got %q, and status %d", rest, following.status())
	}
}

func TestOneVariableNamesTheTLSFolder(t *testing.T) {
	u := newUser(t)
	u.harrier(0, "init", "--dir", "tls")
	u = u.daemon("scheduler", "--tls-dir", "tls").asked().with("HARRIER_TLS_DIR=tls")
	u.expectIn(u.harrier(0, "workers").stderr, "There are no workers")
	u.expectIn(u.harrier(0, "token", "--json").stdout, "tls/token")
}

func TestBashCompletes(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("bash is not installed")
	}
	u := newUser(t)
	scheduler := u.daemon("scheduler")
	u.daemon("worker", "--join", scheduler.addr, "--name", "rack:1")
	u.daemon("worker", "--join", scheduler.addr, "--name", "r$(x)")
	scheduler.awaitWorkers(2)
	u = scheduler.asked().with("PATH=" + programs + string(filepath.ListSeparator) + os.Getenv("PATH"))
	id := u.submitText("tasks: [func: noop]")
	for line, want := range map[string]string{
		"wo": "workers worker", "submit --no": "--no-durable", "submit ": "", "jobs --state=f": "failed", "completion z": "zsh",
		"logs --task 3 -f ": id, "drain r": "rack:1", "drain rack:": "1", "run -- echo --j": "",
	} {
		word := line[strings.LastIndexAny(line, " =:")+1:]
		cmd := exec.CommandContext(t.Context(), "bash", "-c", fmt.Sprintf(
			`eval "$(harrier completion bash)"; COMP_LINE=%q; COMP_POINT=${#COMP_LINE}; _harrier harrier %q; echo "${COMPREPLY[*]}"`, "harrier "+line, word))
		cmd.Env = u.env
		u.expectOutput(u.finish(cmd), want+"\n", "")
	}
}

func TestDrainAwaitsEveryWorkerOfAName(t *testing.T) {
	scheduler := newUser(t).daemon("scheduler", "--reserve", "0")
	u := scheduler.asked()
	twins := []*daemon{u.twin(scheduler, "a"), u.twin(scheduler, "b")}
	scheduler.awaitWorkers(2)
	busy := "b"
	if twins[0].addr > twins[1].addr { // the idle one is to be listed first
		twins[0], twins[1], busy = twins[1], twins[0], "a"
	}
	u.submitText(encoded(object{"require": object{"twin": busy}, "tasks": []object{{"command": []string{"sh", "-c", untilFile("go")}}}}))
	u.until("it runs", func() bool { return strings.Contains(u.harrier(0, "workers", "--json").stdout, `"running":1`) })

	draining, progress := u.inBackground("drain", "twin", "--wait")
	u.expectIn(must(progress.ReadString('\n')), "0 slots")
	u.expectIn(must(progress.ReadString('\n')), "1 slot")
	twins[0].status()
	u.expectIn(u.harrier(0, "workers").stdout, "twin  draining")
	select {
	case <-draining.exited:
		t.Fatal("it did not wait for the busy one")
	default:
	}
	u.save("go", "")
	if u.expectIn(must(progress.ReadString('\n')), "They have left"); draining.status() != 0 || twins[1].status() != 0 {
		t.Errorf("got the statuses %d and %d", draining.status(), twins[1].status())
	}
}

func (u *user) twin(scheduler *daemon, label string) *daemon {
	return u.daemon("worker", "--join", scheduler.addr, "--name", "twin", "--slots", "1", "--label", "twin="+label)
}
