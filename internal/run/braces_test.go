package run

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/sweep"
)

// printed is what a word becomes as an argument, and within quotes in a script.
func printed(t *testing.T, word string, flags ...string) (asArgument, inScript outcome) {
	t.Helper()
	const input = "d/f.x\n"
	return runWith(t, executing(), input, slices.Concat(flags, []string{"printf", "%s|", word})...),
		runWith(t, executing(), input, slices.Concat(flags, []string{"--shell", "printf '%s|' " + sweep.ShellWords([]string{word})})...)
}

func expectPrinted(t *testing.T, word, want string, flags ...string) {
	t.Helper()
	asArgument, inScript := printed(t, word, flags...)
	expect(t, asArgument, outcome{stdout: want})
	expect(t, inScript, outcome{stdout: want})
}

func TestNumberedPlaceholdersNameTheOnlySource(t *testing.T) {
	expectPrinted(t, "lr={1} {1.} {1/} {1//} {1/.} {1#} {-1} {-1/.}", "lr=d/f.x d/f f.x d f 1 d/f.x f|")
	j := echoing()
	expect(t, runWith(t, j, "d/f.x\n", "--workdir", "/{1//}", "x").err, nil)
	expect(t, j.commands[0].Dir, "/d")
}

func TestOtherProgramsKeepTheirBraces(t *testing.T) {
	for _, word := range []string{
		`{print $1}`, `{ n++ } END { print n }`, `[0-9]{4}-\d{2}`, `(ab){2}`, `[0-9]{1,3}`, `a\{2\}`, `{"a":1,"b":[2]}`,
		`${1} ${2} ${10} ${1%.x} ${1//} ${var%.x} ${##}`, `{1..5}`, `x{,.bak}`, `%{http_code}`, `{{.Name}}`, `{% if %}`, `stash@{0}`, `$h{2}`,
	} {
		expectPrinted(t, word, word+"|d/f.x|")
	}
	expect(t, runWith(t, executing(), "a.x\n", "sh", "-c", `echo ${1} ${1%.x}`, "sh"), outcome{stdout: "a.x a\n"})
	expect(t, runWith(t, executing(), "a\n", "--shell", `echo \{2} \{1} \{}`), outcome{stdout: "{2} {1} {} a\n"})
}

func TestWhatCannotBeFilledInIsRefusedWithAWayToWriteIt(t *testing.T) {
	for word, want := range map[string]string{
		"{2}": "only one", "a{2}": "only one", "{2/.}": "only one", "{-2}": "only one", "{0} {1}": "only one", "{99999999999999999999}": "only one",
		"{= s/a/b/ =}": "Perl", "{=1 s/a/b/ =}": "Perl", "{1= s/a/b/ =}": "Perl",
		"{..}": "--plus", "{/...}": "--plus", "{+/}": "--plus", "{1+.}": "--plus", "{##}": "--plus", "{0#}": "--plus", "{0%}": "--plus",
		"[0-9]{1}": "a count", `\d{1}`: "a count", "HEAD@{1}": "a count",
		"find . -exec rm {} +": "that find has found",
	} {
		asArgument, inScript := printed(t, word)
		for _, got := range []outcome{asArgument, inScript, runWith(t, echoing(), "a\n", "--workdir", word, "x")} {
			if !errors.Is(got.err, job.Invalid) || !strings.Contains(got.err.Error(), want) || !strings.Contains(got.err.Error(), "--braces @@") {
				t.Errorf("%s: got %+v, want a refusal with %q", word, got, want)
			}
		}
		expectPrinted(t, word+" @@ @1/.@", word+" d/f.x f|", "--braces", "@@")
	}
}

func TestBracesAreReadAcrossWords(t *testing.T) {
	for command, want := range map[string]string{
		"echo {= s/a/b/ =}":                 "",
		"find {} -exec rm -r {} +":          "",
		"find {} -name x -exec cp x {1} ;":  "find a -name x -exec cp x a ';'\n",
		"--braces <> find <> -exec rm {} +": "find a -exec rm '{}' +\n",
	} {
		got := runWith(t, echoing(), "a\n", strings.Fields("--dry-run "+command)...)
		expect(t, got.stdout, want)
		expect(t, errors.Is(got.err, job.Invalid), want == "")
	}
}

func TestAPlaceholderInAVariableIsRefusedUnseen(t *testing.T) {
	for _, value := range []string{"secret{}", "secret{1.}", "secret{%}"} {
		err := runWith(t, echoing(), "a\n", "--env", "K="+value, "x").err
		if !errors.Is(err, job.Invalid) || !strings.Contains(err.Error(), "env K=") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v", value, err)
		}
	}
	t.Setenv("COPIED", "{}")
	j := echoing()
	expect(t, runWith(t, j, "a\n", "--env", "COPIED", "x").err, nil)
	expect(t, j.commands[0].Env[0], "COPIED={}")
}
