package simcmd

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/plot/plotter"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/job"
)

func TestReportOfASimulationHoldsItsCharts(t *testing.T) {
	path := filepath.Join(t.TempDir(), "report.html")
	if _, err := run(t, sample+"--cutoff 5s --policy harrier,batch --report", path); err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(path)
	for want, count := range map[string]int{`src="data:image/svg`: 4, "src=": 4, "href=": 0, "<td>batch</td>": 3, `alt="Use of slots"`: 1} {
		if got := strings.Count(string(text), want); got != count {
			t.Errorf("%s is there %d times, not %d", want, got, count)
		}
	}
	if out, err := run(t, sample+"--report", filepath.Join(path+".absent", "report.html")); !errors.Is(err, job.Invalid) || out != "" {
		t.Errorf("a missing folder gave %v, after printing %q", err, out)
	}
}

func TestReportReplacesOnlyAPage(t *testing.T) {
	path := filepath.Join(t.TempDir(), "report")
	for range 2 {
		if _, err := run(t, "--jobs 1 --workers 1 --report", path); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.WriteFile(path, []byte("my notes"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := run(t, "--jobs 1 --workers 1 --report", path)
	if text, _ := os.ReadFile(path); !errors.Is(err, job.Invalid) || string(text) != "my notes" {
		t.Errorf("got %v, and the file holds %.40q", err, text)
	}
}

func TestReportKeepsUsersTextAsText(t *testing.T) {
	path := filepath.Join(t.TempDir(), "report.html")
	_, _, err := runBench(t, "--workers 1 --jobs 1 --report", path, "--job", jobFile(t, `{"tasks": [{"func": "sleep", "input": "<b>bold</b>"}]}`))
	text, _ := os.ReadFile(path)
	if !errors.Is(err, command.ErrReported) || strings.Contains(string(text), "<b>") || !strings.Contains(string(text), "&lt;b&gt;bold") {
		t.Errorf("%v: %s", err, text)
	}
}

func TestANarrowTimeAxisHasLabels(t *testing.T) {
	var labels []string
	for _, tick := range timeTicks(0.15, 2.1) {
		if tick.Label != "" && tick.Value <= 2.1 {
			labels = append(labels, tick.Label)
		}
	}
	if got := strings.Join(labels, " "); got != "0.2 0.5 1 2" {
		t.Errorf("the labels are %s", got)
	}
}

func TestALongRunsChartKeepsItsSpike(t *testing.T) {
	points := make(plotter.XYs, 86_400)
	points[54_321] = plotter.XY{X: 54_321, Y: 9}
	if kept := thinned(points); len(kept) > 1000 || !slices.Contains(kept, points[54_321]) {
		t.Errorf("%d points were kept", len(kept))
	}
}
