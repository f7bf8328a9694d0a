package e2e

import (
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"
)

func gang(job string) string { return `{"gang":true,` + job[1:] }

func TestDurableGangRunsOnThroughAChangeOfLeader(t *testing.T) {
	u := newUser(t)
	flags := []string{"--central", "--data-dir", "data", "--gossip-listen", "127.0.0.1:0"}
	central := u.daemon("scheduler", flags...)
	u.daemon("worker", "--join", central.addr, "--slots", "3")
	job := central.submit(gang(durable(shells(3, counted(`[ $HARRIER_RANK = 0 ] && exit; `+untilFile("go"))))))
	u.until("all have started", func() bool { return u.starts() == 3 })

	central.kill()
	central = u.daemon("scheduler", append(flags, "--listen", central.addr)...)
	u.save("go", "")
	if repeated := u.expectOneSuccessEach(central.results(job), 3); repeated > 0 || u.starts() != 3 {
		t.Errorf("%d starts, and %d repeated", u.starts(), repeated)
	}
}

func TestGangStartsOverWhenAWorkerDies(t *testing.T) {
	u := newUser(t)
	scheduler, doomed := u.smallCluster("1")
	u.daemon("worker", "--join", scheduler.addr, "--slots", "1")
	scheduler.awaitWorkers(2)
	job := scheduler.submit(gang(shells(2, counted(untilFile("go")))))
	u.until("both have started", func() bool { return u.starts() == 2 })

	doomed.kill()
	u.daemon("worker", "--join", scheduler.addr, "--slots", "1")
	u.until("both have started again", func() bool { return u.starts() == 4 })
	u.save("go", "")
	if repeated := u.expectOneSuccessEach(scheduler.results(job), 2); repeated != 2 {
		t.Errorf("%d tasks were repeated; want both", repeated)
	}
}

func TestOutputOfAGangsStoppedTaskIsKept(t *testing.T) {
	u := newUser(t)
	scheduler, _ := u.smallCluster("2")
	script := `[ $HARRIER_RANK = 1 ] && { echo last words; : >said; exec sleep 300; }; until [ -e said ]; do sleep 0.01; done; exit 3`
	id := strings.TrimSpace(u.harrier(1, "submit", "--addr", scheduler.addr, "--gang", "--wait", "-N0", "--", "sh", "-c", script, ":::", "a", "b").stdout)
	u.until("the output is there", func() bool {
		return strings.Contains(scheduler.call(200, "GET /v1/jobs/"+id+"/tasks/1/stdout", ""), "last words")
	})
}

func TestSlotsOfAKilledFrameworkComeBack(t *testing.T) {
	u := newUser(t)
	if out, err := exec.Command("go", "build", "-o", filepath.Join(programs, "framework"), "../../examples/framework").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	scheduler, _ := u.smallCluster("2")
	cmd := u.command("framework", "-addr", scheduler.addr, "-slots", "2")
	stdin, input := u.pipe()
	cmd.Stdin = stdin
	framework := u.start(cmd)
	must(input.WriteString(counted("exec sleep 300") + "\n"))
	u.until("its task has started", func() bool { return u.starts() == 1 })

	framework.kill()
	u.expectOneSuccessEach(scheduler.results(scheduler.submit(gang(shells(2, "true")))), 2)
}

func TestWaitingGangKeepsToACapThatIsLowered(t *testing.T) {
	u := newUser(t)
	scheduler, _ := u.smallCluster("2")
	busy := scheduler.submit(shells(2, counted(untilFile("go"))))
	u.until("both have started", func() bool { return u.starts() == 2 })
	id := path.Base(scheduler.submit(`{"tenant":"ads",` + gang(shells(2, counted("true")))[1:]))
	waitsFor := func(why string) {
		u.until("the gang waits since "+why, func() bool {
			return strings.Contains(u.harrier(0, "explain", "--addr", scheduler.addr, id).stdout, why)
		})
	}
	waitsFor("it holds 0 of the 2 places")
	u.harrier(0, "config", "set", "--addr", scheduler.addr, "--tenant-cap", "ads=0.5")
	u.save("go", "")
	u.expectOneSuccessEach(scheduler.results(busy), 2)
	waitsFor("larger than its tenant's cap")
}
