package e2e

import (
	"io"
	"regexp"
	"syscall"
	"testing"
)

var readOnAt = regexp.MustCompile(`"code":"unavailable".* (/v1/jobs/[^/]+/results)`)

func TestCallersOutlastTheDrainAndNoTaskRunsAgain(t *testing.T) {
	t.Parallel()
	for name, alone := range map[string]bool{"heir": false, "restart": true} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t).with("TMPDIR="+t.TempDir(), "HARRIER_SCHEDULER_DRAIN_TIMEOUT=10ms")
			flags := []string{"--listen", freePair(), "--gossip-listen", "127.0.0.1:0"}
			first := u.daemon("scheduler", flags...)
			u.daemon("worker", "--join", first.addr, "--slots", "8")
			first.awaitWorkers(1)
			var next *daemon
			if !alone {
				next = u.daemon("scheduler", "--join", first.addr)
			}
			script := counted(untilFile("go")) + "; echo last"
			spec, answers := `{"estimate": "1ms",`+shells(1, script)[1:], make(chan string, 2)
			for route, status := range map[string]int{"POST /v1/jobs?wait=true": 503, "POST /v1/jobs?stream=true": 200} {
				go func() {
					answer := ""
					defer func() { answers <- answer }()
					answer = first.call(status, route, spec)
				}()
			}
			run, printed := u.inBackground("run", "--addr", first.addr, "--on-lost", "fail", "--estimate", "1ms", "--range", "1-1", "--", "sh", "-c", script)
			u.until("all have started", func() bool { return u.starts() == 3 })
			if status := first.signal(syscall.SIGTERM).status(); status != 0 {
				t.Errorf("the scheduler exited with %d", status)
			}
			if alone {
				next = u.daemon("scheduler", flags...)
			}
			u.save("go", "")
			for range 2 {
				answer := <-answers
				route := readOnAt.FindStringSubmatch(answer)
				if route == nil {
					t.Fatalf("the answer is %s", answer)
				}
				u.expectIn(next.call(200, "GET "+route[1], ""), `"stdout":"last\n"`, `"attempt":1`, `{"end":true,"state":"succeeded"}`)
			}
			if output := string(must(io.ReadAll(printed))); output != "last\n" || run.status() != 0 || u.starts() != 3 {
				t.Errorf("the run has printed %q, after %d starts", output, u.starts())
			}
		})
	}
}
