package e2e

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// stop gives a daemon's whole log.
func (d *daemon) stop() []string {
	d.user.Helper()
	if status := d.signal(syscall.SIGTERM).status(); status != 0 {
		d.user.Errorf("%s exited with %d", d.addr, status)
	}
	return <-d.wholeLog
}

func TestLogsAreQuietWhenAllIsWell(t *testing.T) {
	u := newUser(t)
	central := u.daemon("scheduler", "--central", "--data-dir", "data")
	other := u.daemon("scheduler", "--join", central.addr)
	early, late := u.daemon("worker", "--join", central.addr), u.daemon("worker", "--join", central.addr)
	for _, scheduler := range []*daemon{central, other} {
		scheduler.awaitWorkers(2)
		scheduler.wait(`{"tasks": [{"func": "noop"}, {"command": ["false"], "retries": 1}]}`)
		scheduler.call(200, "DELETE "+scheduler.submit(`{"estimate": "1h", "tasks": [{"func": "sleep", "input": "1h"}]}`), "")
		scheduler.call(400, "POST /v1/jobs", "{")
		scheduler.call(200, "GET /metrics", "")
		u.harrier(0, "run", "--addr", scheduler.addr, "--range", "1-10", "--", "true")
	}
	other.wait(`{"durable": true, "tasks": [{"func": "noop"}]}`)

	alsoWell := map[*daemon][]string{
		other:   {"has handed its jobs over"},
		central: {"leads the durable jobs", "goes on with the jobs of a scheduler that has stopped", "keeps its jobs for its restart"},
	}
	for _, d := range []*daemon{early, other, late, central} {
		log := d.stop()
		var messages []string
		for _, line := range log {
			if message := parsed[struct{ Msg string }](line).Msg; !slices.Contains(alsoWell[d], message) {
				messages = append(messages, message)
			}
		}
		if !slices.Equal(messages, []string{"ready", "draining", "stopped"}) {
			t.Errorf("got\n%s", strings.Join(log, "\n"))
		}
	}
}

func TestLogsNameJobsAndAttemptsAsTheAPIDoes(t *testing.T) {
	u := newUser(t)
	scheduler := u.daemon("scheduler", "--central", "--data-dir", "data", "--log-level", "debug")
	worker := u.daemon("worker", "--join", scheduler.addr, "--name", "one", "--log-level", "debug")
	scheduler.awaitWorkers(1)
	var schedulerLines, workerLines []string
	for _, durable := range []bool{true, false} {
		id := scheduler.wait(fmt.Sprintf(`{"name": "two\nlines", "durable": %v, "tasks": [{"func": "noop"}, {"command": ["false"], "retries": 1}]}`, durable)).ID
		job := fmt.Sprintf(`","job":%q,`, id)
		schedulerLines = append(schedulerLines,
			`a task ended`+job+`"task":0,"attempt":1,"state":"succeeded","worker":"one"}`,
			`an attempt failed, and is retried`+job+`"task":1,"attempt":1,"worker":"one","code":"exit_status"`,
			`a task ended`+job+`"task":1,"attempt":2,"state":"failed"`,
			`a job ended`+job+`"name":"two\nlines","state":"failed"`)
		workerLines = append(workerLines, `an attempt ended`+job+`"task":1,"attempt":2,"state":"failed"`)
	}
	for d, lines := range map[*daemon][]string{worker: workerLines, scheduler: schedulerLines} {
		log := strings.Join(d.stop(), "\n")
		if u.expectIn(log, lines...); strings.Contains(log, u.token()) {
			t.Error("the log has the token")
		}
	}
}

func TestLostAttemptsAreWarnedOfButDoNotDrownTheLog(t *testing.T) {
	u := newUser(t)
	scheduler := u.daemon("scheduler", "--reserve", "0")
	worker := u.daemon("worker", "--join", scheduler.addr, "--slots", "30")
	scheduler.awaitWorkers(1)
	sleep := `{"func": "sleep", "input": "1h"}`
	job := scheduler.submit(`{"on_lost": "fail", "tasks": [` + strings.Repeat(sleep+",", 29) + sleep + `]}`)
	scheduler.awaitRunning(job, 30)
	worker.signal(syscall.SIGKILL)
	scheduler.results(job)
	log := strings.Join(scheduler.stop(), "\n")
	u.expectIn(log, "lost the link to a worker", "too many attempts go wrong")
	if n := strings.Count(log, fmt.Sprintf(`"lost an attempt with its worker","job":%q,"task":`, path.Base(job))); n != 20 {
		t.Errorf("got %d warnings in\n%s", n, log)
	}
}
