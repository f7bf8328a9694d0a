package e2e

import (
	"strings"
	"testing"

	"github.com/harrier-sched/harrier/internal/hardware"
)

type slotUse struct {
	Running, Short, Long, Lent, Reserved int
	Lends                                bool
}

// awaitUse waits until `harrier workers` says this of the only worker.
func (d *daemon) awaitUse(state string, want slotUse) {
	d.user.Helper()
	d.user.until(state, func() bool {
		workers := parsed[struct{ Workers []slotUse }](d.user.harrier(0, "workers", "--addr", d.addr, "--json").stdout).Workers
		return len(workers) == 1 && workers[0] == want
	})
}

// asByDefault is the same user, whose daemons lend as they do outside these tests.
func (u *user) asByDefault() *user { return u.with("HARRIER_WORKER_LEND=", "HARRIER_DEV_LEND=") }

// heldPair has no estimate, and its two tasks end once the user saves the file "end".
func heldPair() string {
	held := []string{"sh", "-c", untilFile("end")}
	return jobOf(held, held)
}

func needMemoryToLend(t *testing.T) {
	if !hardware.MemoryHeadroom().ToSpare() {
		t.Skip("this machine is short of memory, so its workers do not lend")
	}
}

func TestShortJobBorrowsTheSlotOfALongOne(t *testing.T) {
	needMemoryToLend(t)
	u := newUser(t).asByDefault()
	scheduler := u.daemon("scheduler", "--metrics-listen", "127.0.0.1:0")
	worker := u.daemon("worker", "--join", scheduler.addr, "--slots", "2", "--metrics-listen", "127.0.0.1:0")
	scheduler.awaitWorkers(1)
	long := scheduler.submit(heldPair())
	full := slotUse{Running: 2, Long: 2, Lends: true}
	scheduler.awaitUse("long tasks fill every slot", full)

	u.expectOneSuccessEach(scheduler.wait(jobOf([]string{"true"})).Results, 1)
	scheduler.awaitUse("the slot is given back", full)

	// A guest that stays turns long too, which keeps the figures still while they are read.
	guest := scheduler.submit(`{"tasks": [{"func": "sleep", "input": "1h"}]}`)
	scheduler.awaitUse("a slot is lent", slotUse{Running: 2, Long: 3, Lent: 1, Lends: true})
	u.expectIn(u.harrier(0, "workers", "--addr", scheduler.addr).stdout, "LONG  LENT", "2      0      3     1 ")
	u.expectIn(scheduler.call(200, "GET /v1/capacity", ""), `"slots":2`, `"running":2`, `"lent":1`)
	w, s := worker.scrape(), scheduler.scrape()
	if w.sum("worker_slots_busy") != 2 || w.sum("worker_slots_lent") != 1 || w.sum("worker_lends") != 1 || s.sum("cluster_lending_slots") != 2 {
		t.Errorf("with one of two slots lent, the worker's metrics are %v, and the scheduler's %v", w, s)
	}
	scheduler.call(200, "DELETE "+guest, "")

	u.save("end", "")
	if repeated := u.expectOneSuccessEach(scheduler.results(long), 2); repeated > 0 {
		t.Errorf("%d of the long tasks ran again", repeated)
	}
}

func TestWebPageDrawsALentSlotOnce(t *testing.T) {
	needMemoryToLend(t)
	b := newUser(t).newBrowser()
	dev, link := b.dev("--workers", "1", "--slots", "1", "--lend")
	dev.submit(jobOf([]string{"sleep", "3600"}))
	dev.awaitUse("a long task fills the slot", slotUse{Running: 1, Long: 1, Lends: true})
	dev.submit(`{"tasks": [{"func": "sleep", "input": "1h"}]}`)
	b.open(link)
	b.see("#workers [aria-label='0 short and 2 long in 1 slot, 0 reserved, 1 lent']", "")
	b.see("#workers .heading", "1 / 1")
	b.see(".tiles", "on 1 worker, 1 lent")
	b.expect(`[...document.querySelectorAll("#workers .slots i")].map(i => i.className + " " + i.style.width).join()`, "long 100%")
	b.expectCleanConsole()
}

func TestNothingIsLentAgainstAWish(t *testing.T) {
	for name, c := range map[string]struct {
		scheduler, worker, submit []string
		lends                     bool
	}{
		"of the job":    {submit: []string{"--yield", "never"}, lends: true},
		"of the worker": {scheduler: []string{"--reserve", "0"}, worker: []string{"--no-lend"}},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t).asByDefault()
			scheduler := u.daemon("scheduler", c.scheduler...)
			u.daemon("worker", append(c.worker, "--join", scheduler.addr, "--slots", "2")...)
			scheduler.awaitWorkers(1)
			u.save("long.json", heldPair())
			u.harrier(0, append([]string{"submit", "--addr", scheduler.addr, "long.json"}, c.submit...)...)
			full := slotUse{Running: 2, Long: 2, Lends: c.lends}
			scheduler.awaitUse("long tasks fill every slot", full)

			// It fails if it starts before the long tasks may end.
			short := scheduler.submit(jobOf([]string{"test", "-e", "end"}))
			scheduler.awaitUse("the worker still runs only those", full)
			why := u.harrier(0, "explain", "--addr", scheduler.addr, strings.TrimPrefix(short, "/v1/jobs/"), "--json").stdout
			u.expectIn(why, `"state":"pending"`, `"reason":"busy"`)
			u.save("end", "")
			u.expectOneSuccessEach(scheduler.results(short), 1)
		})
	}
}

func TestUnknownYieldsAreRefused(t *testing.T) {
	u := newUser(t)
	u.save("good.yaml", "tasks: [{func: noop}]")
	u.save("bad.yaml", "yield: pause\ntasks: [{func: noop}]")
	const advice = "write share, suspend, restart or never"
	scheduler, _ := u.smallCluster("1")
	u.expectIn(u.harrier(2, "submit", "--addr", scheduler.addr, "bad.yaml").stderr, "yield", `"pause"`, advice)
	u.expectIn(u.harrier(2, "submit", "--addr", scheduler.addr, "--yield", "stop", "good.yaml").stderr, "--yield", advice)
	u.expectIn(u.harrier(2, "run", "--yield", "opportunistic", "--", "true", ":::", "a").stderr, "--yield", advice)

	keyed := func(yield string) string { return `{"key": "k", "yield": ` + yield + `, "tasks": [{"func": "noop"}]}` }
	u.expectIn(scheduler.call(400, "POST /v1/jobs", keyed(`"stop"`)), advice)
	if first, again := scheduler.wait(keyed("null")), scheduler.wait(keyed(`"share"`)); first.ID != again.ID {
		t.Errorf("spelling out the default made job %s of job %s", again.ID, first.ID)
	}
	u.expectIn(scheduler.call(400, "POST /v1/jobs", keyed(`"never"`)), "yield")
}
