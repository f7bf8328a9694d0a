package main

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestJudgeFindsEachBrokenPromise(t *testing.T) {
	first, second := result{0, 1, "a", "succeeded", "1", ""}, result{1, 1, "b", "succeeded", "2", ""}
	for name, test := range map[string]struct {
		results    []result
		starts     string
		violations int
	}{
		"all is well":                {[]result{second, first}, "untouched/0", 0},
		"missing":                    {[]result{first}, "", 1},
		"twice":                      {[]result{first, first}, "", 1},
		"another's payload":          {[]result{first, {1, 1, "b", "succeeded", "1", ""}}, "", 1},
		"failed":                     {[]result{first, {1, 1, "b", "failed", "2", ""}}, "", 1},
		"lost":                       {[]result{first, {1, 3, "b", "lost", "", "x, y, z"}}, "", 1},
		"restarted after its worker": {[]result{first, second}, "killed/0 untouched/0", 0},
		"restarted for no reason":    {[]result{first, second}, "untouched/0 untouched/0", 1},
	} {
		starts := filepath.Join(t.TempDir(), "starts")
		if err := os.WriteFile(starts, []byte(test.starts), 0o600); err != nil {
			t.Fatal(err)
		}
		c := &cluster{tally: &tally{}, workers: []*daemon{{name: "untouched"}}}
		c.judge(name, &job{Durable: true, Tasks: []task{{ID: "a", want: "1", starts: starts}, {ID: "b", want: "2"}}}, test.results, nil)
		if c.violations != test.violations {
			t.Errorf("%s: %d violations, want %d", name, c.violations, test.violations)
		}
	}
}

func TestKillerMustBeFoundOutSoon(t *testing.T) {
	for name, test := range map[string]struct {
		state               string
		victims, violations int
	}{
		"found out": {"lost", 4, 0}, "too late": {"lost", maxKills + 1, 1}, "never ran": {"lost", 0, 1}, "harmless": {"failed", 1, 1},
	} {
		c := &cluster{tally: &tally{}}
		if c.judgeKiller([]result{{state: test.state}}, make([]string, test.victims), nil); c.violations != test.violations {
			t.Errorf("%s: %d violations, want %d", name, c.violations, test.violations)
		}
	}
}

func TestStoreOverItsBudgetIsAViolation(t *testing.T) {
	c, d := &cluster{tally: &tally{}}, &daemon{role: "worker", storeDir: t.TempDir()}
	blob := filepath.Join(d.storeDir, "blob")
	for over := range 2 {
		if err := errors.Join(os.WriteFile(blob, nil, 0o600), os.Truncate(blob, storeBudgets[d.role]+int64(over))); err != nil {
			t.Fatal(err)
		}
		c.judgeStore(d, bytesIn(d.storeDir))
		if c.violations != over {
			t.Errorf("%d bytes over: %d violations", over, c.violations)
		}
	}
}

func TestWarmingUpIsNoLeak(t *testing.T) {
	warming, leaking := gauge{mib: []float64{10, 30, 50, 51, 49, 52}}, gauge{mib: []float64{30, 35, 40, 45, 50, 55}}
	if warming.grows() || !leaking.grows() {
		t.Errorf("warming up grows: %v; a leak grows: %v", warming.grows(), leaking.grows())
	}
}
