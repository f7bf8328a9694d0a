package e2e

import (
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const (
	family   = `sleep 100 & echo >&3; sleep 100`
	stubborn = `trap "" TERM; ` + family
	appender = `(for i in $(seq 2000); do echo >&3; sleep 0.05; done) & wait`
)

func TestCancelAndTimeoutLeaveNothing(t *testing.T) {
	for name, script := range map[string]string{"plain": family, "trapping TERM": stubborn} {
		for _, ending := range []string{"cancelled", "timed_out"} {
			t.Run(name+"/"+ending, func(t *testing.T) {
				u := newUser(t)
				scheduler, _ := u.smallCluster("1")
				line := u.newLifeline()
				spec := jobOf(line.holding(script))
				if ending == "timed_out" {
					spec = strings.Replace(spec, "{", `{"timeout": "1s", `, 1)
				}
				job := scheduler.submit(spec)
				if line.awaitUp(); ending == "cancelled" {
					scheduler.call(200, "DELETE "+job, "")
				}
				u.expectIn(scheduler.call(200, "GET "+job+"/results", ""), `"id":"","state":"`+ending+`"`)
				line.awaitGone()
				if next := scheduler.wait(jobOf([]string{"true"})); next.State != "succeeded" {
					t.Errorf("the next job in the slot: %+v", next)
				}
			})
		}
	}
}

func TestKilledWorkerTakesItsGrandchildren(t *testing.T) {
	u := newUser(t)
	scheduler, worker := u.smallCluster("1")
	line := u.newLifeline()
	scheduler.submit(jobOf(line.holding(appender)))
	line.awaitUp()
	worker.signal(syscall.SIGKILL)
	line.awaitGone()
}

// everywhere runs a test of `harrier run` on this machine and on a cluster.
func everywhere(t *testing.T, test func(*user)) {
	t.Parallel()
	t.Run("local", func(t *testing.T) { test(newUser(t)) })
	t.Run("cluster", func(t *testing.T) {
		u := newUser(t)
		scheduler, _ := u.smallCluster("2")
		test(u.with("HARRIER_ADDR=" + scheduler.addr))
	})
}

func TestSignalToRunStopsItsTasks(t *testing.T) {
	everywhere(t, func(u *user) {
		for sig, want := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGTERM: 130, syscall.SIGHUP: 130, syscall.SIGKILL: -1} {
			if sig == syscall.SIGHUP && signal.Ignored(sig) {
				continue // the tests run under nohup, and so would the program
			}
			line := u.newLifeline()
			run := u.start(u.command("harrier", slices.Concat([]string{"run", "--"}, line.holding(appender), []string{":::", "x"})...))
			line.awaitUp()
			if status := run.signal(sig).status(); status != want {
				u.Errorf("%v: got status %d, want %d", sig, status, want)
			}
			line.awaitGone()
		}
	})
}

func TestClosedStdoutStopsTheTasks(t *testing.T) {
	everywhere(t, func(u *user) {
		line := u.newLifeline()
		// The printer waits until the other task has started.
		cmd := u.command("harrier", "run", "-j", "2", "--", "sh", "-c", "{}", line.path, ":::",
			`exec 3>"$0"; : >started; `+family, `for i in $(seq 1500); do [ -e started ] && break; sleep 0.02; done; echo hello`)
		reader, writer := u.pipe()
		reader.Close()
		cmd.Stdout = writer
		if status := u.start(cmd).status(); status != 141 {
			u.Errorf("got status %d", status)
		}
		line.awaitGone()
	})
}
