package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/link"
	nodedaemon "github.com/harrier-sched/harrier/internal/node/daemon"
)

// sendRaw writes bytes that no HTTP client would, and returns the connection and its first answer.
func (d *daemon) sendRaw(text string) (net.Conn, *bufio.Reader, *http.Response) {
	conn := must(net.Dial("tcp", d.addr))
	d.user.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	must(io.WriteString(conn, text))
	reader := bufio.NewReader(conn)
	return conn, reader, must(http.ReadResponse(reader, nil))
}

func TestDaemonsOutliveBadInput(t *testing.T) {
	u := newUser(t)
	scheduler, worker := u.smallCluster("1")
	authorised := "Host: test\r\nAuthorization: Bearer " + u.token() + "\r\n"
	const post = "POST /v1/jobs?wait=true"

	u.expectIn(scheduler.call(400, post, `{"tasks": [}`), "malformed JSON at line 1, column 12")
	u.expectIn(scheduler.call(400, post, `{"tasks": [{"comand": ["ls"]}]}`), "tasks[0].comand: unknown field")
	u.expectIn(scheduler.call(400, post, `{"tasks": []}`), "no tasks")
	u.expectIn(scheduler.call(200, post, jobOf([]string{"no-such-program"})), "start_failed", "no-such-program")
	u.expectIn(u.harrier(1, "run", "--addr", scheduler.addr, "--", "no-such-program", ":::", "x").stderr, "no-such-program")
	u.expectIn(scheduler.call(422, post, `{"tasks": [{"func": "no-such-func"}]}`), "unschedulable", "no-such-func")

	_, _, answer := scheduler.sendRaw(fmt.Sprintf("%s HTTP/1.1\r\n%sContent-Length: %d\r\n\r\n", post, authorised, nodedaemon.MaxBody+1))
	u.expectIn(answer.Status+string(must(io.ReadAll(answer.Body))), "413", "256 MiB")

	stranger := u.with("HARRIER_TOKEN=wrong")
	u.expectIn(scheduler.callAs("wrong", 401, post, jobOf([]string{"true"})), "harrier token")
	u.expectIn(stranger.harrier(2, "run", "--addr", scheduler.addr, "--", "true", ":::", "x").stderr, "harrier token", "HARRIER_TOKEN")
	u.expectIn(stranger.harrier(2, "worker", "--join", scheduler.addr).stderr, "harrier token", "HARRIER_TOKEN")

	u.expectIn(u.harrier(2, "scheduler", "--listen", scheduler.addr).stderr, scheduler.addr, "in use")
	u.expectIn(u.harrier(2, "scheduler", "--listen", "127.0.0.1:0", "--join", worker.addr, "--policy", "hawk").stderr, "hawk", "cluster has harrier")

	for _, d := range []*daemon{scheduler, worker} {
		_, _, answer := d.sendRaw("not HTTP\r\n\r\n")
		u.expectIn(answer.Status+string(must(io.ReadAll(answer.Body))), "400", "HTTP request")

		conn, reader, answer := d.sendRaw("GET " + link.Path + " HTTP/1.1\r\n" + authorised + "Connection: Upgrade\r\nUpgrade: harrier\r\n\r\n")
		u.expectIn(answer.Status, "101")
		must(io.WriteString(conn, "this is no frame"))
		u.expectIn(string(must(io.ReadAll(reader))), "garbage on the link")
	}

	if after := scheduler.wait(jobOf([]string{"echo", "alive"})); after.Results[0].Stdout != "alive\n" {
		t.Errorf("afterwards: %+v", after)
	}
}

func TestWrongUsage(t *testing.T) {
	u := newUser(t)
	for args, want := range map[string]string{
		"":                                    "harrier --help",
		"rnu":                                 `did you mean "run"`,
		"token":                               "no token",
		"run --pipe":                          "no command",
		"run --timeout 5x -- true ::: a":      `"5x" is not a duration`,
		"run --require zone=a -- true ::: a":  "zone",
		"worker":                              "--join",
		"worker --join x --slots 0":           "--slots",
		"worker --join x --label zone":        "--label",
		"worker --join x --token-file absent": "absent",
		"scheduler --cutoff soon":             "--cutoff",
		"scheduler --log-level loud":          "--log-level",
		"scheduler --max-output lots":         "--max-output",
		"dev --workers -1":                    "--workers",
	} {
		u.expectIn(u.harrier(2, strings.Fields(args)...).stderr, want)
	}
}

func TestOnlyTheFirstDaemonCreatesTheToken(t *testing.T) {
	u := newUser(t)
	scheduler := u.with("HARRIER_TOKEN=elsewhere").daemon("scheduler")
	u.expectIn(u.harrier(2, "worker", "--join", scheduler.addr).stderr, "harrier token", u.home)
	u.harrier(2, "token")
	u.save("copied", "\uFEFFelsewhere\r\n\r\n")
	u.daemon("worker", "--join", scheduler.addr, "--token-file", "copied")
}

func TestDaemonsLinkOnlyWhatTheyNeed(t *testing.T) {
	t.Parallel()
	imports := string(must(exec.Command("go", "list", "-deps", "../../cmd/scheduler", "../../cmd/worker").Output()))
	for _, unwanted := range []string{"/mpb", "gonum.org", "/internal/cli\n", "/internal/run\n"} {
		if strings.Contains(imports, unwanted) {
			t.Errorf("they import %q", unwanted)
		}
	}
}
