package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/bench/internal/workload"
)

func TestNoMethodHearsOfAJobBeforeItHasEnded(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log.swf")
	line := func(submit, wait, took string) string {
		return "1 " + submit + " " + wait + " " + took + " 2 -1 -1 2 -1 -1 1 7 7 3 -1 -1 -1 -1\n"
	}
	if err := os.WriteFile(path, []byte(line("0", "50", "50")+line("60", "-1", "900")+line("100", "0", "900")+line("101", "0", "900")), 0o600); err != nil {
		t.Fatal(err)
	}
	log, err := workload.ReadLog(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range []method{newLearner(), lastJobs{1, map[string][]time.Duration{}}} {
		if got := replay(log, m, len(log)); !slices.Equal(got, []time.Duration{0, 0, 0, 50 * time.Second}) {
			t.Errorf("%T estimates %v", m, got)
		}
	}
}

func TestLearnedEstimatesBeatTheLastJobAndTheUsers(t *testing.T) {
	for _, name := range []string{"KTH-SP2-1996-2.1-cln.swf", "NASA-iPSC-1993-3.1-cln.swf.gz"} {
		path := filepath.Join(os.Getenv("HARRIER_TRACES"), name)
		if _, err := os.Stat(path); err != nil {
			t.Skip("HARRIER_TRACES does not name the folder of the public traces: ", err)
		}
		log, err := workload.ReadLog(path)
		if err != nil {
			t.Fatal(err)
		}
		scores := judge(log)
		for _, other := range scores {
			if learned := scores[0]; strings.HasPrefix(other.method, "the user's") && (learned.error >= other.error || learned.factor >= other.factor) {
				t.Errorf("%s: %v is no better than %v", name, learned, other)
			}
		}
	}
}
