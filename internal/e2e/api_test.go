package e2e

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
)

var record = flag.Bool("record", false, "write the lists in api/, instead of comparing with them")

const recordCommand = "go test ./internal/e2e -run TestAPI -record"

// TestAPI holds what users can depend on against the lists in api/. A line is one promise, so that an
// addition only adds lines and a break loses one.
func TestAPI(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector adds nothing to it")
	}
	t.Parallel()
	for name, list := range map[string]func(*user) []string{
		"go": goPromises, "python": pythonPromises, "commands": commandPromises, "output": outputPromises, "http": httpPromises,
		"metrics": metricPromises, "variables": variablePromises,
	} {
		t.Run(name, func(t *testing.T) {
			file := "api/" + name + ".txt"
			now := slices.Compact(slices.Sorted(slices.Values(list(newUser(t)))))
			text, err := os.ReadFile("../../" + file)
			if err != nil && !*record {
				t.Fatal(err)
			}
			recorded := lines(string(text))
			lost, added := without(recorded, now), without(now, recorded)
			if *record {
				if err := os.WriteFile("../../"+file, []byte(strings.Join(now, "\n")+"\n"), 0o644); err != nil {
					t.Fatal(err)
				}
				return
			}
			if len(lost) > 0 {
				t.Errorf("this breaks users, who were promised in %s:\n%s", file, strings.Join(lost, "\n"))
			}
			if len(added) > 0 {
				t.Errorf("%s lacks these. If they are to stay for good, run `%s`:\n%s", file, recordCommand, strings.Join(added, "\n"))
			}
		})
	}
}

func lines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
}

func without(all, these []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(line string) bool { return slices.Contains(these, line) })
}
