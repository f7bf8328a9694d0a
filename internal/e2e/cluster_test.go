package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// daemon is a member that has said that it is ready.
type daemon struct {
	*process
	user     *user
	addr     string
	readyAt  time.Time // by its own clock
	draining chan struct{}
	warning  atomic.Pointer[string] // the first since it was ready

	metricsAddr string        // with --metrics-listen
	wholeLog    chan []string // once it has exited
}

// latePing is what gossip says of one ping that took over a second, which gives nobody up.
var latePing = regexp.MustCompile(`^Failed fallback TCP ping: timeout|UDP probes failed`)

// daemon starts a program on a free port, and learns the port from its log. Workers do not lend
// unless the user is asByDefault, or else a task that a test holds for a second would let another start.
func (u *user) daemon(program string, args ...string) *daemon {
	u.Helper()
	if !slices.Contains(args, "--listen") {
		args = append(args, "--listen", "127.0.0.1:0")
	}
	cmd := u.command(program, append(args, "--log-format", "json")...)
	cmd.Env = append([]string{"HARRIER_WORKER_LEND=false", "HARRIER_DEV_LEND=false"}, cmd.Env...)
	logs, logged := u.pipe()
	cmd.Stderr = logged
	d := &daemon{process: u.start(cmd), user: u, draining: make(chan struct{}), wholeLog: make(chan []string, 1)}
	logged.Close()

	type entry struct{ Level, TS, Msg, Listen, Detail string }
	lines := bufio.NewScanner(logs)
	var log []string
	for d.addr == "" {
		if !lines.Scan() {
			u.Fatalf("%s %q ended before it was ready:\n%s", program, args, strings.Join(log, "\n"))
		}
		log = append(log, lines.Text())
		switch e := new(entry); {
		case json.Unmarshal(lines.Bytes(), e) != nil:
		case e.Msg == "serving metrics":
			d.metricsAddr = e.Listen
		case e.Msg == "ready":
			d.addr, d.readyAt = e.Listen, must(time.Parse("2006-01-02T15:04:05.000Z0700", e.TS))
		}
	}
	go func() {
		defer func() { d.wholeLog <- log }()
		for lines.Scan() {
			log = append(log, lines.Text())
			switch e := new(entry); {
			case json.Unmarshal(lines.Bytes(), e) != nil, e.Level != "info" && !latePing.MatchString(e.Detail):
				d.warning.CompareAndSwap(nil, new(lines.Text()))
			case e.Msg == "draining":
				close(d.draining)
			}
		}
	}()
	return d
}

// smallCluster is a scheduler and one worker.
func (u *user) smallCluster(slots string) (scheduler, worker *daemon) {
	scheduler = u.daemon("scheduler")
	worker = u.daemon("worker", "--join", scheduler.addr, "--slots", slots)
	scheduler.awaitWorkers(1)
	return scheduler, worker
}

var web = &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}

func (u *user) token() string { return strings.TrimSpace(u.harrier(0, "token").stdout) }

// call makes a request, whose answer must have the status.
func (d *daemon) call(status int, route, body string) string {
	d.user.Helper()
	return d.callAs(d.user.token(), status, route, body)
}

func (d *daemon) callAs(token string, status int, route, body string) string {
	d.user.Helper()
	method, path, _ := strings.Cut(route, " ")
	request := must(http.NewRequest(method, "http://"+d.addr+path, strings.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+token)
	answer := must(web.Do(request))
	defer answer.Body.Close()
	text := string(must(io.ReadAll(answer.Body)))
	if answer.StatusCode != status {
		d.user.Fatalf("%s: got %s %s; want %d", route, answer.Status, text, status)
	}
	return text
}

type result struct {
	Index, Attempt               int
	State, Worker, Stdout, Error string
	StdoutBase64                 []byte `json:"stdout_base64"`
}

type jobAnswer struct {
	ID, State string
	Results   []result
}

func parsed[T any](text string) (value T) {
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		panic(fmt.Sprintf("%v in %q", err, text))
	}
	return value
}

func jobOf(commands ...[]string) string {
	var tasks []any
	for _, command := range commands {
		tasks = append(tasks, map[string]any{"command": command})
	}
	return string(must(json.Marshal(map[string]any{"tasks": tasks})))
}

func (d *daemon) wait(job string) jobAnswer {
	d.user.Helper()
	return parsed[jobAnswer](d.call(200, "POST /v1/jobs?wait=true", job))
}

func (d *daemon) submit(job string) (path string) {
	d.user.Helper()
	return "/v1/jobs/" + parsed[jobAnswer](d.call(202, "POST /v1/jobs", job)).ID
}

func (d *daemon) awaitWorkers(n int) {
	d.user.Helper()
	token := d.user.token()
	d.user.until(fmt.Sprintf("%s has %d workers", d.addr, n), func() bool {
		return len(parsed[struct{ Workers []any }](d.callAs(token, 200, "GET /v1/workers", "")).Workers) == n
	})
}

// meeting is a task that ends only once n of its kind have started in folder, so n must run at once.
func meeting(folder string, n int) []string {
	const script = `cd "$0"; : >$$; for i in $(seq 1500); do [ $(ls | wc -l) -ge %d ] && exit; sleep 0.02; done; exit 1`
	return []string{"sh", "-c", fmt.Sprintf(script, n), folder}
}

func TestTwoSchedulersShareFourWorkers(t *testing.T) {
	u := newUser(t)
	first := u.daemon("scheduler", "--central", "--reserve", "0")
	w1 := u.daemon("worker", "--join", first.addr, "--slots", "1")
	second := u.daemon("harrier", "scheduler", "--join", w1.addr)
	w2 := u.daemon("harrier", "worker", "--join", second.addr, "--slots", "1")
	u.with("HARRIER_WORKER_JOIN="+w2.addr, "HARRIER_WORKER_SLOTS=1").daemon("worker")
	u.with("HARRIER_WORKER_JOIN="+w1.addr, "HARRIER_WORKER_SLOTS=1").daemon("harrier", "worker", "--label", "zone=a", "--name", "zoned")
	expectAllWorkers := func(results []result) {
		t.Helper()
		workers := map[string]bool{}
		for _, r := range results {
			workers[r.Worker] = r.State == "succeeded"
		}
		if len(workers) != 4 || !workers["zoned"] {
			t.Errorf("got %+v", results)
		}
	}

	for _, pair := range [][2]*daemon{{first, second}, {second, first}} {
		owner, other := pair[0], pair[1]
		owner.awaitWorkers(4)
		task := meeting(t.TempDir(), 4)
		answer := owner.wait(jobOf(task, task, task, task))
		expectAllWorkers(answer.Results)
		u.expectIn(other.call(200, "GET /v1/jobs/"+answer.ID, ""), `"succeeded":4`)
		u.expectIn(other.call(200, "GET /v1/jobs/"+answer.ID+"/results", ""), `"worker":"zoned"`, `{"end":true,"state":"succeeded"}`)
		u.expectIn(other.call(200, "GET /v1/jobs", ""), answer.ID)

		var results []result
		args := append([]string{"run", "--addr", owner.addr, "--json", "--range", "1-4", "--"}, meeting(t.TempDir(), 4)...)
		for line := range strings.Lines(u.harrier(0, args...).stdout) {
			results = append(results, parsed[result](line))
		}
		expectAllWorkers(results)
	}
	u.expectIn(u.harrier(0, "run", "--addr", first.addr, "--json", "--require", "zone=a", "--", "true", ":::", "x").stdout, `"zoned"`)

	orphan := second.submit(jobOf([]string{"true"}))
	second.signal(syscall.SIGKILL).status()
	u.expectIn(first.call(410, "GET "+orphan, ""), "job_lost")
	u.harrier(0, "run", "--addr", second.addr+","+first.addr, "--", "true", ":::", "x")
	u.expectIn(u.harrier(3, "run", "--addr", second.addr, "--", "true", ":::", "x").stderr, second.addr)
}

func TestDevIsAWholeCluster(t *testing.T) {
	u := newUser(t)
	dev, _ := u.dev("--workers", "3")
	u.expectIn(dev.call(200, "GET /v1/workers", ""), "dev-1", "dev-2", "dev-3")
	if got := u.with("HARRIER_ADDR="+dev.addr).harrier(0, "run", "--json", "--", "echo", ":::", "hello"); !strings.Contains(got.stdout, `"dev-`) {
		t.Errorf("got %+v", got)
	}
	if status := dev.signal(syscall.SIGINT).status(); status != 0 {
		t.Errorf("got status %d", status)
	}
}

func TestTermDrainsAWorker(t *testing.T) {
	u := newUser(t)
	scheduler, worker := u.smallCluster("1")
	line := u.newLifeline()
	job := scheduler.submit(jobOf(line.holding(`echo >&3; for i in $(seq 1500); do [ -e go ] && exit; sleep 0.02; done; exit 1`)))
	line.awaitUp()
	worker.callAs("", 200, "GET /readyz", "")
	worker.signal(syscall.SIGTERM)
	line.await(worker.draining, "the worker never drained")
	worker.callAs("", 200, "GET /healthz", "")
	u.save("go", "")
	u.expectIn(scheduler.call(200, "GET "+job+"/results", ""), `{"end":true,"state":"succeeded"}`, `"attempt":1`)
	if w, s := worker.status(), scheduler.signal(syscall.SIGTERM).status(); w != 0 || s != 0 {
		t.Errorf("the worker exited with %d, and the scheduler with %d", w, s)
	}
}

func TestDrainingEndsAtItsTimeoutOrASecondSignal(t *testing.T) {
	for timeout, want := range map[string]int{"10ms": 0, "1h": 130} {
		t.Run(timeout, func(t *testing.T) {
			u := newUser(t)
			scheduler, worker := u.with("HARRIER_WORKER_DRAIN_TIMEOUT=" + timeout).smallCluster("1")
			line := u.newLifeline()
			scheduler.submit(jobOf(line.holding(family)))
			line.awaitUp()
			worker.signal(syscall.SIGTERM)
			if line.await(worker.draining, "the worker never drained"); want == 130 {
				worker.signal(syscall.SIGTERM)
			}
			if status := worker.status(); status != want {
				t.Errorf("got status %d, want %d", status, want)
			}
			line.awaitGone()
		})
	}
}

func TestTasksDoNotGetTheToken(t *testing.T) {
	u := newUser(t).with("HARRIER_TOKEN=a-secret-word")
	scheduler, _ := u.smallCluster("1")
	for _, env := range []string{scheduler.wait(jobOf([]string{"env"})).Results[0].Stdout, u.harrier(0, "run", "--", "env", ":::", "A=b").stdout} {
		if !strings.Contains(env, "HOME="+u.home) || strings.Contains(env, "a-secret-word") {
			t.Error("a task's environment lacks HOME, or has the token")
		}
	}
}
