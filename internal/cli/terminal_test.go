package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

func TestWorkersAlignWhateverTheirNames(t *testing.T) {
	workers := []job.Worker{
		{Name: "計算機", Slots: 8, Running: 5, Long: 3, Reserved: 1, Speed: 1},
		{Name: "a\x1b[H\n", Slots: 2, Speed: 1, Silent: true, Labels: map[string]string{"z": "\r", "a": "b"}},
	}
	const want = `NAME         STATE   SLOTS  SHORT  LONG  RESERVED  LABELS
計算機       ready   8      2      3     1         -
"a\x1b[H\n"  silent  2      ?      ?     0         "a=b,z=\r"
`
	if got := workerTable(workers).render(false); got != want {
		t.Errorf("got\n%s", got)
	}
	coloured := workerTable(workers).render(true)
	if plain := strings.NewReplacer("\x1b[31m", "", "\x1b[32m", "", "\x1b[0m", "").Replace(coloured); plain != want || plain == coloured {
		t.Errorf("in colour, got\n%s", coloured)
	}
	workers[0].Lends, workers[0].Running, workers[0].Long, workers[0].Lent = true, 8, 9, 3
	if got := workerTable(workers).render(false); !strings.Contains(got, "SHORT  LONG  LENT") || !strings.Contains(got, "8      2      9     3 ") {
		t.Errorf("of a worker that lends, got\n%s", got)
	}
	workers[0].Speed, workers[0].Cost = 2.5, 0.25
	if got := workerTable(workers).render(false); !strings.Contains(got, "SPEED  COST") || !strings.Contains(got, "2.5    0.25") {
		t.Errorf("of unequal workers, got\n%s", got)
	}
}

func TestForecastIsShown(t *testing.T) {
	s := job.Status{State: job.Running, Forecast: &job.Forecast{Remaining: 200400 * time.Millisecond, Margin: 1234 * time.Millisecond, Chance: 0.996}}
	if got := describeStatus(s, false); !strings.Contains(got, "Forecast   ends in 3m20s, give or take 1.2s; 99% likely to meet its deadline\n") {
		t.Errorf("got\n%s", got)
	}
	if got := jobTable([]job.Status{s}).render(false); !strings.Contains(got, "LEFT\n") || !strings.HasSuffix(got, "~3m20s\n") {
		t.Errorf("got\n%s", got)
	}
}
