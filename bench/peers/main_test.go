package main

import (
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func TestRatiosArePairedByRound(t *testing.T) {
	w := workload{
		figures: []string{"rate, 1/s"}, details: []string{"time, s"},
		sides: []side{{name: "a", beside: "b"}, {name: "b"}, {name: "slow", beside: "b"}},
	}
	got := w.table(measured{
		"a":    {{9000, 0.25}, {1000, 0.25}, {3456, 0.5}},
		"b":    {{4500, math.NaN()}, {250, math.NaN()}, {6912, math.NaN()}},
		"slow": {{45, math.Inf(1)}, {2.5, math.Inf(1)}},
	})
	const want = `|  | rounds | rate, 1/s | time, s | divided by | ratio |
|---|---|---|---|---|---|
| a | 3 | 3,460 | 0.250 | b | 2.00 (0.50 to 4.00) |
| b | 3 | 4,500 |  |  |  |
| slow | 2 | 23.8 | over 15 | b | 0.01 (0.01 to 0.01) |
`
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestEachRowIsDividedByOneThatExists(t *testing.T) {
	for _, w := range workloads {
		for _, s := range w.sides {
			if s.beside != "" && !slices.ContainsFunc(w.sides, func(other side) bool { return other.name == s.beside }) {
				t.Errorf("%s has no row %q", w.name, s.beside)
			}
		}
	}
}

func TestWritingReplacesOnlyItsOwnTable(t *testing.T) {
	const rest = "\ntext\n<!-- peers: unended -->\nprose\n<!-- peers: b -->\n| b |\n<!-- end -->"
	file := filepath.Join(t.TempDir(), "page.md")
	if err := os.WriteFile(file, []byte("# Title\n<!-- peers: a -->\r\n\r\n| old |\r\n<!-- end -->"+rest), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := findMarkers(file, []workload{{name: "a"}, {name: "unended"}}); err == nil {
		t.Error("a marker with no end was accepted")
	}
	err := writeTable(file, "a", "| $1 |\n")
	if got, _ := os.ReadFile(file); err != nil || string(got) != "# Title\n<!-- peers: a -->\n\n| $1 |\n\n<!-- end -->"+rest {
		t.Errorf("got %v and\n%s", err, got)
	}
}

func TestShareErrorIsOfTheWorstWindowAndTheSmallerShare(t *testing.T) {
	whole := span{0, 10 * time.Second}
	few := &tenant{spans: []span{whole, whole, whole}}
	many := &tenant{spans: []span{{0, 4500 * time.Millisecond}, {5500 * time.Millisecond, whole.to}}}
	// In the windows that hold its pause, many has 1 of 7 slot-seconds where a quarter is due.
	if got := worstError(few, many, 3, 0, whole.to); math.Abs(got-3.0/7) > 1e-9 {
		t.Errorf("got %v", got)
	}
}
