package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// longJob has one task, and further fields as JSON.
func longJob(fields string, command ...string) string {
	return `{"estimate": "1h", ` + fields + `, "tasks": [{"command": ` + string(must(json.Marshal(command))) + `}]}`
}

func (u *user) lendingCluster(flags ...string) (scheduler, worker *daemon) {
	needMemoryToLend(u.T)
	scheduler = u.daemon("scheduler")
	worker = u.asByDefault().daemon("worker", append(flags, "--join", scheduler.addr, "--lend")...)
	scheduler.awaitWorkers(1)
	return scheduler, worker
}

const (
	// daemonised runs a process in a session of its own, which reads the named pipe "end" and notes a TERM.
	daemonised = `mkfifo end; setsid sh -c 'trap ": >tidied; exit 1" TERM; echo $$ >pid; echo >&3; read -r _ <end' & trap wait TERM; wait $!`
	// untilStopped waits until that process is suspended.
	untilStopped = `until grep -q '^State:.T' /proc/$(cat pid)/status; do sleep 0.01; done; `
)

func TestSuspendedTimeDoesNotCountAgainstTheTimeout(t *testing.T) {
	u := newUser(t)
	u.needLinuxWith("setsid")
	scheduler, _ := u.lendingCluster("--slots", "1")
	line := u.newLifeline()
	host := scheduler.submit(longJob(`"yield": "suspend", "timeout": "3s"`, line.holding(daemonised)...))
	line.awaitUp()
	// The urgent task ends by a timeout as long as the host's, which began later.
	urgent := scheduler.wait(longJob(`"priority": 1, "timeout": "3s"`, "sh", "-c", untilStopped+"echo stopped; exec sleep 300")).Results[0]
	u.expectIn(urgent.State+urgent.Stdout, "timed_out", "stopped")
	end := must(os.OpenFile(filepath.Join(u.home, "end"), os.O_RDWR, 0))
	defer end.Close()
	must(end.WriteString("\n"))
	if repeated := u.expectOneSuccessEach(scheduler.results(host), 1); repeated > 0 {
		t.Error("the suspended task ran again")
	}
}

func TestSuspendedTaskEndsWithItsJobOrWorker(t *testing.T) {
	for _, ending := range []string{"cancel", "TERM", "KILL"} {
		t.Run(ending, func(t *testing.T) {
			u := newUser(t)
			u.needLinuxWith("setsid")
			scheduler, worker := u.lendingCluster("--slots", "1", "--drain-timeout", "10ms")
			line, urgent := u.newLifeline(), u.newLifeline()
			host := scheduler.submit(longJob(`"yield": "suspend"`, line.holding(daemonised)...))
			line.awaitUp()
			scheduler.submit(longJob(`"priority": 1`, urgent.holding(untilStopped+"echo >&3; exec sleep 300")...))
			urgent.awaitUp()
			switch ending {
			case "cancel":
				scheduler.call(200, "DELETE "+host, "")
			case "TERM":
				worker.signal(syscall.SIGTERM)
			case "KILL":
				worker.signal(syscall.SIGKILL)
			}
			line.awaitGone()
			if _, err := os.Stat(filepath.Join(u.home, "tidied")); err != nil && ending != "KILL" {
				t.Error("the task did not get to act on a TERM")
			}
		})
	}
}

func TestGPUPassesFromARestartedTaskToAnUrgentOne(t *testing.T) {
	u := newUser(t).with("CUDA_VISIBLE_DEVICES=5")
	scheduler, _ := u.lendingCluster("--slots", "2")
	line := u.newLifeline()
	// A folder stands for the device's memory: a task fails if another has it.
	const take, gpu = `mkdir gpu$CUDA_VISIBLE_DEVICES || exit; `, `"resources": {"gpu": 1}, `
	host := scheduler.submit(longJob(gpu+`"yield": "restart", "retries": 0`,
		line.holding(take+`[ -e served ] && exit; trap 'sleep 0.1; rmdir gpu5; exit 1' TERM; sleep 300 & echo >&3; wait`)...))
	line.awaitUp()
	// The second attempt must find a reader too.
	defer must(os.OpenFile(line.path, os.O_RDWR, 0)).Close()
	u.expectOneSuccessEach(scheduler.wait(longJob(gpu+`"priority": 1`, "sh", "-c", take+`: >served; rmdir gpu5`)).Results, 1)
	if repeated := u.expectOneSuccessEach(scheduler.results(host), 1); repeated != 1 {
		t.Error("the task that held the GPU was not restarted")
	}
}
