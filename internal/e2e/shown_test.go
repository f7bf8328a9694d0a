package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// varying is a word that differs from run to run, such as an id, a time or a worker's name.
var varying = regexp.MustCompile(`[\w.:-]*(?:\d[a-zA-Zµ.:-]|[a-zA-Z.:-]\d)[\wµ.:-]*`)

// firstMissing is a line that the page shows and that was not printed. Order and spacing do not count,
// and "..." stands for anything.
func firstMissing(shown, printed string) string {
	plain := func(line string) string {
		return strings.Join(strings.Fields(varying.ReplaceAllString(line, "#")), " ")
	}
	var lines []string
	for line := range strings.Lines(printed) {
		lines = append(lines, plain(line))
	}
	for line := range strings.Lines(shown) {
		want := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(plain(strings.ReplaceAll(line, "...", "…"))), "…", ".*") + "$")
		if strings.TrimSpace(line) != "" && !slices.ContainsFunc(lines, want.MatchString) {
			return line
		}
	}
	return ""
}

func TestShownOutputIsHeldAgainstThePrinted(t *testing.T) {
	const printed = "ID    STATE   TASKS  TIME\n7f3a  failed  3      1.5s\n"
	for shown, want := range map[string]bool{
		"ID STATE TASKS TIME\n\n09bc failed 3 20ms\n": true,
		"09bc failed ...\n...\n":                      true,
		"09bc succeeded 3 20ms\n":                     false,
		"09bc failed 4 20ms\n":                        false,
		"ID STATE\n":                                  false,
	} {
		if got := firstMissing(shown, printed) == ""; got != want {
			t.Errorf("%q: got %v", shown, got)
		}
	}
}
