package files

import (
	"strings"
	"testing"
)

func TestPatterns(t *testing.T) {
	needAnyName(t)
	dir := tree{
		"a.gz": "a", "b.gz": "b", ".c.gz": "c", "[x].txt": "x", "\xe9*.bin": "odd", "\xe9z.bin": "z",
		"out/1/r.csv": "1", "out/r.csv": "r", "out/.git/r.csv": "g", "out/none": "/", "last": "-> out/1", "best.csv": "-> out/r.csv",
	}.make(t)
	for pattern, want := range map[string]string{
		"./a.gz": "a.gz", "*.gz": "a.gz b.gz", ".*.gz": ".c.gz", "[!a].gz": "b.gz", "?.gz": "a.gz b.gz", `\[x].txt`: "[x].txt", "[x].txt": "[x].txt",
		QuotePattern("\xe9*") + ".bin": "\xe9*.bin", "\xe9*.bin": "\xe9*.bin \xe9z.bin", "**/r.csv": "out/1/r.csv out/r.csv", "**/**/1/*": "out/1/r.csv",
		"*/r.csv": "out/r.csv", "out/none/": "out/none", "out/1/**": "out/1/r.csv", "last": "last last/r.csv", "best.csv": "best.csv", "b*.csv": "best.csv@",
		"out": "out out/.git out/.git/r.csv out/1 out/1/r.csv out/none out/r.csv",
	} {
		var got []string
		for _, e := range must(Collect(t.Context(), dir, []string{pattern})).entries {
			got = append(got, e.Path+map[Kind]string{Link: "@"}[e.Kind])
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %q", pattern, got)
		}
	}
	for pattern, want := range map[string]string{"": "empty", "/tmp/a": "outside", "a/../../b": "outside", `\.\./a`: "not a valid", "a[": "not a valid", `a\`: "not a valid"} {
		refused(t, CheckPattern(pattern), want)
	}
}

func TestCollectSaysWhatIsWrong(t *testing.T) {
	dir := tree{"task/in": "1", "task/out/a": "a", "task/leak": "-> ../other", "other/b": "b"}.make(t) + "/task"
	for pattern, want := range map[string]string{
		"in.gz": "made no in.gz; its folder has in, leak, out", "out/*.csv": "nothing that matches out/*.csv; out has a", "in/x": "made no in/x",
		"leak": "outside", "leak/b": "outside", "leak/*": "outside", "*": "outside", ".": "outside",
	} {
		_, err := Collect(t.Context(), dir, []string{"in", pattern})
		refused(t, err, want)
	}
}

func TestWildcardsLeaveOutWhatWasGiven(t *testing.T) {
	given := newMemory().takeTree(t, tree{"same": "1", "named": "2", "edited": "3", "d/same": large})
	dir := tree{"same": "1", "named": "2", "edited": "4", "d/same": large, "d/new": "5"}.make(t)
	tree{"named": "2", "edited": "4", "d/new": "5"}.expectIn(t, filled(t, must(Collect(t.Context(), dir, []string{".", "named"}, given))))
	_, err := Collect(t.Context(), dir, []string{"s*", "d"}, given)
	refused(t, err, "made nothing that matches s*")
}
