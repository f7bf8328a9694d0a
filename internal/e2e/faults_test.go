package e2e

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

func shells(n int, script string) string {
	return jobOf(slices.Repeat([][]string{{"sh", "-c", script}}, n)...)
}

func TestTaskThatKillsItsWorkersEndsLost(t *testing.T) {
	u := newUser(t)
	scheduler := u.daemon("scheduler", "--reserve", "0")
	workers := map[string]*daemon{}
	for _, name := range []string{"ash", "birch", "cedar", "elm", "fir"} {
		workers[name] = u.with("NAME="+name).daemon("worker", "--join", scheduler.addr, "--slots", "1", "--name", name)
		u.save(name+".pid", strconv.Itoa(workers[name].Process.Pid))
	}
	scheduler.awaitWorkers(5)

	// Losses have a budget of their own, which retries do not extend.
	killer := strings.Replace(shells(1, `kill -9 $(cat $NAME.pid); sleep 100`), "{", `{"retries": 10, `, 1)
	got := scheduler.wait(killer).Results[0]
	for name, worker := range workers {
		if strings.Contains(got.Error, name) {
			worker.status()
			delete(workers, name)
		}
	}
	if got.State != "lost" || len(workers) != 2 {
		t.Fatalf("got %+v, not a lost task that names three workers", got)
	}
	task := meeting(t.TempDir(), 2)
	for _, r := range scheduler.wait(jobOf(task, task)).Results {
		if r.State != "succeeded" || workers[r.Worker] == nil {
			t.Errorf("on the workers that were spared: %+v", r)
		}
	}
}

func TestKilledWorkerCostsWaitingTasksNothing(t *testing.T) {
	const slots, waiting = 2, 200
	u := newUser(t)
	scheduler := u.daemon("scheduler", "--reserve", "0")
	doomed := u.with("DOOMED=yes").daemon("worker", "--join", scheduler.addr, "--slots", strconv.Itoa(slots))
	scheduler.awaitWorkers(1)
	job := scheduler.submit(shells(slots+waiting, `[ -z "$DOOMED" ] || sleep 100`))
	scheduler.awaitRunning(job, slots)
	doomed.signal(syscall.SIGKILL).status()
	u.daemon("worker", "--join", scheduler.addr)
	if repeated := u.expectOneSuccessEach(scheduler.results(job), slots+waiting); repeated != slots {
		t.Errorf("%d tasks took another attempt, not the %d that were running", repeated, slots)
	}
}

func TestFrozenWorkerThawsAfterItsTasksHaveMoved(t *testing.T) {
	u := newUser(t)
	scheduler := u.daemon("scheduler", "--reserve", "0")
	frozen := u.daemon("worker", "--join", scheduler.addr, "--slots", "2")
	scheduler.awaitWorkers(1)

	// At the thaw one old attempt still runs, and the other has a result to offer.
	running, ended, moved := u.newLifeline(), u.newLifeline(), [2]*lifeline{u.newLifeline(), u.newLifeline()}
	task := func(first *lifeline, script string, second *lifeline) []string {
		either := `if [ "$SPARE" ]; then exec 3>"$1"; echo >&3; ` + untilFile("finish") + `; echo new; else exec 3>"$0"; ` + script + `; fi`
		return []string{"sh", "-c", either, first.path, second.path}
	}
	job := scheduler.submit(jobOf(task(running, family, moved[0]), task(ended, `echo >&3; `+untilFile("frozen")+`; echo old`, moved[1])))
	running.awaitUp()
	ended.awaitUp()
	u.with("SPARE=yes").daemon("worker", "--join", scheduler.addr, "--slots", "2", "--name", "spare")

	frozen.signal(syscall.SIGSTOP)
	moved[0].awaitUp()
	moved[1].awaitUp()
	u.save("frozen", "")
	ended.awaitGone()
	frozen.signal(syscall.SIGCONT)
	running.awaitGone()

	// The spare is full, so this shows the thawed worker to be back, with both slots free.
	meet := meeting(t.TempDir(), 2)
	u.expectOneSuccessEach(scheduler.wait(jobOf(meet, meet)).Results, 2)
	u.save("finish", "")
	results := scheduler.results(job)
	u.expectOneSuccessEach(results, 2)
	for _, r := range results {
		if r.Worker != "spare" || r.Attempt != 2 || r.Stdout != "new\n" {
			t.Errorf("got %+v", r)
		}
	}
}

func TestFrozenSchedulerHoldsNoSlot(t *testing.T) {
	const slots, backlog = 4, 100
	u := newUser(t)
	other := u.daemon("scheduler", "--reserve", "0")
	frozen := u.daemon("scheduler", "--join", other.addr)
	workers := []*daemon{u.daemon("worker", "--join", other.addr, "--slots", "2"), u.daemon("worker", "--join", frozen.addr, "--slots", "2")}
	other.awaitWorkers(2)
	frozen.awaitWorkers(2)
	job := frozen.submit(shells(backlog, untilFile("go")))
	frozen.awaitRunning(job, slots)

	frozen.signal(syscall.SIGSTOP)
	u.save("go", "")
	for range 3 {
		everySlot := slices.Repeat([][]string{meeting(t.TempDir(), slots)}, slots)
		u.expectOneSuccessEach(other.wait(jobOf(everySlot...)).Results, slots)
	}
	u.expectNoWarning(workers...) // so the slots were not freed by giving the scheduler up

	frozen.signal(syscall.SIGCONT)
	if repeated := u.expectOneSuccessEach(frozen.results(job), backlog); repeated > 0 {
		t.Errorf("%d tasks of the backlog were repeated", repeated)
	}
}

func TestBusyMachineIsNotTakenForDead(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes every core for seconds")
	}
	slots := 8 * runtime.GOMAXPROCS(0)
	u := newUser(t)
	scheduler := u.daemon("scheduler", "--reserve", "0")
	worker := u.daemon("worker", "--join", scheduler.addr, "--slots", strconv.Itoa(slots))
	scheduler.awaitWorkers(1)

	// Commands compete with the worker for the cores, and functions with its heartbeats for its threads.
	commands := scheduler.submit(shells(slots/4, `until [ -e stop ]; do :; done`))
	scheduler.awaitRunning(commands, slots/4)
	spinners := slices.Repeat([]string{`{"func": "spin", "input": "3500ms"}`}, slots-slots/4)
	spun := scheduler.wait(fmt.Sprintf(`{"tasks": [%s]}`, strings.Join(spinners, ",")))
	u.save("stop", "")
	if repeated := u.expectOneSuccessEach(spun.Results, len(spinners)) + u.expectOneSuccessEach(scheduler.results(commands), slots/4); repeated > 0 {
		t.Errorf("%d attempts were repeated", repeated)
	}
	u.expectNoWarning(scheduler, worker)
}
