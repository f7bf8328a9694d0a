package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// nestingCluster has a worker whose tasks find harrier in their PATH, and the scheduler in $ADDR.
func (u *user) nestingCluster(slots string) (scheduler *daemon) {
	needMemoryToLend(u.T)
	scheduler = u.daemon("scheduler")
	u.asByDefault().with("ADDR="+scheduler.addr, "PATH="+programs+":"+os.Getenv("PATH")).daemon("worker", "--join", scheduler.addr, "--slots", slots)
	scheduler.awaitWorkers(1)
	return scheduler
}

func TestCommandsThatWaitForTheirOwnJobsLendTheirSlots(t *testing.T) {
	// The estimate keeps the children from being guests, which would get a slot anyway.
	const submit = `task="{command: [sh, tree, '$below']}"; printf '%s\n' "estimate: 1h" "tasks: [$task, $task]" | harrier submit --addr $ADDR`
	for name, children := range map[string]string{
		"run":             `harrier run --addr $ADDR --estimate 1h -- sh tree ::: $below $below`,
		"submit --wait":   `id=$(` + submit + ` --wait -); harrier logs --addr $ADDR $id`,
		"wait":            `id=$(` + submit + ` -); harrier wait --addr $ADDR $id >&2; harrier logs --addr $ADDR $id`,
		"logs -f":         `id=$(` + submit + ` -); harrier logs --addr $ADDR -f $id`,
		"below local run": `harrier run --shell -- "harrier run --addr $ADDR --estimate 1h --range 1-2 -- sh tree" ::: $below`,
	} {
		for _, slots := range []string{"1", "2"} {
			t.Run(name+" on "+slots, func(t *testing.T) {
				u := newUser(t)
				u.save("tree", `set -e; below=$(($1 - 1)); if [ $1 = 0 ]; then echo leaf; else `+children+`; fi`)
				got := u.harrier(0, "run", "--addr", u.nestingCluster(slots).addr, "--estimate", "1h", "--", "sh", "tree", ":::", "3", "1")
				if got.stdout != strings.Repeat("leaf\n", 10) {
					t.Errorf("got %+v", got)
				}
			})
		}
	}
}

func TestNestedJobHasItsTasksTenantUnlessItNamesOne(t *testing.T) {
	u := newUser(t)
	u.save("outer", `harrier run --addr $ADDR --name inner$1 --tenant "$1" -- true ::: x`)
	scheduler := u.nestingCluster("1")
	u.harrier(0, "run", "--addr", scheduler.addr, "--tenant", "lab", "--opportunistic", "--", "sh", "outer", ":::", "", "other")
	for tenant, want := range map[string]string{"lab": "inner ", "other": "innerother "} {
		u.expectIn(u.harrier(0, "jobs", "--addr", scheduler.addr, "--tenant", tenant).stdout, want)
	}
}

func TestManyWaitingCommandsAreNotAllStarted(t *testing.T) {
	const outer, slots = 200, 2
	u := newUser(t)
	scheduler := u.nestingCluster(fmt.Sprint(slots))
	u.harrier(0, "run", "--addr", scheduler.addr, "--range", fmt.Sprint("1-", outer), "--shell", "--",
		`echo in >>log; harrier run --addr $ADDR -- true ::: {} && echo out >>log`)
	alive, most := 0, 0
	for word := range strings.FieldsSeq(string(must(os.ReadFile(filepath.Join(u.home, "log"))))) {
		alive += map[string]int{"in": 1, "out": -1}[word]
		most = max(most, alive)
	}
	if most > 2*slots {
		t.Errorf("%d outer tasks ran at once", most)
	}
}

func TestStaleParentDoesNoHarm(t *testing.T) {
	u := newUser(t)
	scheduler := u.nestingCluster("1")
	stale := u.harrier(0, "run", "--addr", scheduler.addr, "--", "printenv", ":::", "HARRIER_PARENT").stdout
	u = u.with("HARRIER_PARENT=" + strings.TrimSpace(stale))
	u.harrier(0, "run", "--addr", scheduler.addr, "--", "true", ":::", "x")

	// A worker that has inherited the value gives its tasks their own.
	inner := u.nestingCluster("1")
	u.harrier(0, "run", "--addr", inner.addr, "--", "harrier", "run", "--addr", inner.addr, "--range", "1-1", ":::", "true")
}
