package run

import (
	"errors"
	"os/exec"
	"strings"
	"testing"

	"github.com/harrier-sched/harrier/internal/job"
)

func TestPlaceholders(t *testing.T) {
	const word = "{}|{.}|{/}|{//}|{/.}|{#}"
	inputs := []string{"d/e/f.tar.gz", "a.b/c", ".rc", "a/b/", "/", "/a", "", "a//b.c", "..", "{/}{#}"}
	const want = `d/e/f.tar.gz|d/e/f.tar|f.tar.gz|d/e|f.tar|1
a.b/c|a.b/c|c|a.b|c|2
.rc||.rc|.||3
a/b/|a/b/||a||4
/|/||/||5
/a|/a|a|/|a|6
|||.||7
a//b.c|a//b|b.c|a|b|8
..|.|..|.|.|9
{/}{#}|{/}{#}|}{#}|{|}{#}|10
`
	expect(t, runWith(t, echoing(), "", append([]string{"x", word, ":::"}, inputs...)...), outcome{stdout: want})
}

func TestPlaceholdersAgreeWithGNUParallel(t *testing.T) {
	if version, _ := exec.Command("parallel", "--version").Output(); !strings.HasPrefix(string(version), "GNU") {
		t.Skip("GNU parallel is not installed")
	}
	const word = "{},{.},{/},{//},{/.},{#},lr={1},{1.},{1/},{1//},{1/.},{-1},{-1/.},{01},{1 .}"
	inputs := []string{""}
	for i := 0; len(inputs[i]) < 3; i++ {
		inputs = append(inputs, inputs[i]+"a", inputs[i]+".", inputs[i]+"/")
	}
	args := append([]string{"-k", "echo", word, ":::"}, inputs...)
	cmd := exec.Command("parallel", args...)
	cmd.Env = append(cmd.Environ(), "PARALLEL_HOME="+t.TempDir())
	want, err := cmd.Output()
	expect(t, err, nil)
	expect(t, runWith(t, echoing(), "", args...).stdout, string(want))
}

func TestShellGetsInputsAsData(t *testing.T) {
	for script, shape := range map[string]string{
		`printf '<%s>'`:                                                      "<@>",
		"printf '<%s>'\n":                                                    "<@>",
		`printf '<%s>' {} "x {} y" 'x {} y'`:                                 "<@><x @ y><x @ y>",
		`printf '<%s>' "it's {}" '"{}"' \'{}`:                                `<it's @><"@"><'@>`,
		`printf '<%s>' "$(printf %s. {} '{}' "{}")"`:                         "<@.@.@.>",
		"printf '<%s>' \"`printf %s. {}`\"":                                  "<@.>",
		`printf '<%s>' "${}" "\{}" \{} "\"{}"`:                               `<$@><\@><{}><"@>`,
		`f() { printf '<%s>' {}; }; shift; f x`:                              "<@>",
		`printf '<%s>' "$(case {} in x) ;; *) printf %s. {} '{}';; esac){}"`: "<@.@.@>",
		`printf '<%s>' "$(echo case x){}"`:                                   "<case x@>",
		"# don't {}\nprintf '<%s>' a#{}":                                     "<a#@>",
		"x={}; cat <<END\n'$x\nEND":                                          "'@\n",
		`printf '<%s>' $(( $(: {}; echo 1) + 1 ))`:                           "<2>",
	} {
		want := ""
		for _, input := range awkward {
			want += strings.ReplaceAll(shape, "@", input)
		}
		got := runWith(t, executing(), "", append([]string{"--shell", script, ":::"}, awkward...)...)
		if got != (outcome{stdout: want}) {
			t.Errorf("%s:\ngot  %#v\nwant %q", script, got, want)
		}
	}
}

func TestShellArithmeticTakesOnlyNumbers(t *testing.T) {
	got := runWith(t, executing(), "", "--shell", "echo", "$(( ({/.} + 1) * 2 ))", "{#}", ":::", "d/4.txt", "a[1]")
	expect(t, got.stdout, "10 1\n")
	expect(t, errors.Is(got.err, job.Invalid), true)
}

func TestShellArithmeticTakesAPaddedNumberAsDecimal(t *testing.T) {
	expect(t, runWith(t, executing(), "", "--range", "009-010", "--shell", "echo {} $(({} + 1))"), outcome{stdout: "009 10\n010 11\n"})
	expect(t, errors.Is(runWith(t, executing(), "18446744073709551617\n", "--shell", "echo $(({}))").err, job.Invalid), true)
}

func TestAScriptMayUseEveryPlaceholderTwice(t *testing.T) {
	got := runWith(t, executing(), "7\n", "--shell", "echo {} {.} {/} {//} {/.} {#} $(({} + {.} + {/} + {/.} + {#}))")
	expect(t, got, outcome{stdout: "7 7 7 . 7 1 29\n"})
}

func TestAnInputThatEmptiesTheWorkdirIsRefused(t *testing.T) {
	j := echoing()
	expect(t, errors.Is(runWith(t, j, "", "--workdir", "{/}", "x", ":::", "a", "b/").err, job.Invalid), true)
	expectInputs(t, j, "a")
}

func TestDryRunPrintsWhatAShellCanRun(t *testing.T) {
	j := echoing()
	expect(t, runWith(t, j, "", "--dry-run", "gzip", "-9", ":::", "a.txt", "b c"), outcome{stdout: "gzip -9 a.txt\ngzip -9 'b c'\n"})
	expect(t, runWith(t, j, "", "--dry-run", "--json", "x", ":::", "a").stdout, `{"index":0,"input":"a","command":"x a"}`+"\n")

	args := []string{"--dry-run", "--env", "K=v w", "--workdir", "/", "--shell", `printf '<%s>' "$K$(pwd)"`, ":::"}
	out, err := exec.Command("sh", "-c", runWith(t, j, "", append(args, awkward...)...).stdout).Output()
	expect(t, err, nil)
	expect(t, string(out), "<v w/><"+strings.Join(awkward, "><v w/><")+">")
	expect(t, j.onOutput == nil, true)
}
