package run

import (
	"maps"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func expectReturned(t *testing.T, text string, want map[string]occurrence) history {
	t.Helper()
	h, err := readHistory(strings.NewReader(text))
	if err != nil || !maps.Equal(h.returned, want) {
		t.Errorf("%q: got %v, %v; want %v", text, h.returned, err, want)
	}
	return h
}

func TestJoblogVersion3(t *testing.T) {
	odd := "=tab\there\n\xff\" "
	clean := readFile(t, "testdata/joblog-3.tsv")
	saved := "\ufeff" + strings.TrimSpace(strings.ReplaceAll(clean, "\n", "\t\r\n\r\n"))
	quoted := `"` + strings.NewReplacer(`"`, `""`, "\t", "\"\t\"", "\n", "\"\r\"").Replace(strings.TrimSpace(clean)) + "\"\r"
	for _, text := range []string{clean, saved, quoted} {
		expectReturned(t, text, map[string]occurrence{"out/a": {"a", 1}, odd: {"a", 1}, "out/b": {"b", 1}})
		j := echoing()
		runWith(t, j, "b\nnew\na\nbad\n", "--resume", "--joblog", writeFile(t, text), "--return", "*", "x")
		expectInputs(t, j, "new")
	}
}

func TestReturnedPathsCountOnlyWithTheirRow(t *testing.T) {
	lines := strings.SplitAfter(readFile(t, "testdata/joblog-3.tsv"), "\n")
	heading, first := lines[0], strings.Join(lines[:4], "")
	for cut := len(heading); cut < len(first)-1; cut++ {
		expect(t, expectReturned(t, first[:cut], nil).length, int64(len(heading)))
	}
	withoutItsRow := strings.Join(lines[:3], "") + strings.Join(lines[5:], "")
	expectReturned(t, withoutItsRow, map[string]occurrence{"out/b": {"b", 1}})
}

func TestRowsAreSyncedInGroupsAndAtTheEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var syncs atomic.Int32
		s := startSyncer(func() error {
			syncs.Add(1)
			return nil
		})
		for range 1000 {
			expect(t, s.ask(), nil)
		}
		time.Sleep(5 * syncPause)
		expect(t, syncs.Load(), 1)
		expect(t, s.ask(), nil)
		expect(t, s.finish(), nil)
		expect(t, syncs.Load(), 2)

		s = startSyncer(func() error { return syscall.EIO })
		expect(t, s.ask(), nil)
		time.Sleep(2 * syncPause)
		expect[error](t, s.ask(), syscall.EIO)
		expect[error](t, s.finish(), syscall.EIO)
	})
}
