package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// sweepExamples are typed into bash after sweepFiles. P is GNU parallel or harrier run. S is the same for a
// command that needs a shell, which only Harrier has to be told.
var sweepExamples = []string{
	`P echo ::: red green ::: S M L`,
	`P echo {3}/{1}.{2} {-1} {-3} ::: a b ::: 1 2 ::: x y`,
	`P echo {1/} {1//} {1/.} {2.} {-1/.} {#} ::: in/a.tar.gz b ::: out/c.txt`,
	`P printf '%s,' {} {.} x{/}y ::: 'p q.r' ::: d/e.f`,
	`P echo ::: ann bob cy :::+ 31 42 ::: am pm :::+ 9 17 23`,
	`P echo :::: hosts ports`,
	`P echo ::: a b c ::::+ hosts ports`,
	`P -a hosts -a ports echo {2} {1} {3} ::: up down`,
	`seq 2 | P echo :::: hosts - ::: z`,
	`P echo {1}@{2} :::: <(seq 2) <(seq 3 4)`,
	`P --tag echo ::: 'a b' c ::: 1`,
	`P --colsep '\t' echo {2} {1.} {-1} :::: moves.tsv`,
	`printf ' a , b\nc,\n' | P -C , printf '%s/' {2} {1} {}`,
	`printf 'make  all\nmake clean   now\n' | P --colsep ' +' printf '%s/'`,
	`P --colsep = echo {3} {2} {1} ::: a=1 b=2 ::: x`,
	`P --header : echo {size}-{file/.} {file//} {2} ::: size 8 16 ::: file in/a.png`,
	`P --header : echo {to} {from.} :::: named.tsv`,
	`tr '\t' , < named.tsv | P --header : --colsep , echo {n} {to} {} :::: - ::: n 1 2`,
	`seq 7 | P -N3 echo`,
	`seq 5 | P -N2 echo {2} {1} {-1} {#}`,
	`P -N2 echo -i{} {.}.o ::: a.c b.c c.c`,
	`P -N2 echo {1}{2}{3}{4} x{}y ::: a b c ::: 1 2`,
	`P -N0 echo again {#} ::: a b`,
	`printf 'a b\0c\nd\0e\0' | P -0 -N2 printf '%s/'`,
	`P -j1 echo {%} ::: a b`,
	`S 'echo {2} | tr a-z A-Z; echo $(({1} * 2))' ::: 3 4 ::: 'x y' z`,
	`S -N2 'for x in {} ; do echo "$x"; done; echo {2} .' ::: 'a b' '$c' d`,
	`P < commands`,
	`P :::: commands`,
	`P ::: echo 'printf %s' ::: 'a  b' c`,
	`seq 10 | P --pipe -N4 paste -sd+`,
	`seq 300000 | P --pipe wc -l`,
	`seq 30000 | P --pipe --block 50k cksum`,
	`seq 30000 | P --pipe --block 50K --header : cksum`,
	`seq 9 | P --pipe --header 2 -N3 paste -sd,`,
	`printf 'a\r\n\n\377\0b' | S --pipe -N2 'echo {#}; od -c'`,
}

func (u *user) sweepFiles() {
	u.save("hosts", "alpha\nbeta\n")
	u.save("ports", "80\n443\n")
	u.save("moves.tsv", "old one.txt\tnew.txt\nb.c\td\n")
	u.save("named.tsv", "from\tto\na.wav\ta.mp3\nb c.wav\td.mp3\n")
	u.save("commands", "echo one | tr o 0\n# a note\nfor i in 1 2; do echo $i {}; done\n")
}

// typeExamples gives the output of each.
func (u *user) typeExamples(functions string) []string {
	const between = "\n--next--\n"
	cmd := exec.CommandContext(u.Context(), "bash", "-ec", functions+"\n"+strings.Join(sweepExamples, "\nprintf %s '"+between+"'\n"))
	cmd.Dir, cmd.Env = u.home, u.with("PATH="+programs+string(filepath.ListSeparator)+os.Getenv("PATH")).env
	got := u.finish(cmd)
	if got.status != 0 {
		u.Fatalf("%s: %s", sweepExamples[strings.Count(got.stdout, between)], got.stderr)
	}
	return strings.Split(got.stdout, between)
}

func TestSweepsAgreeWithGNUParallel(t *testing.T) {
	if version, _ := exec.Command("parallel", "--version").Output(); !strings.HasPrefix(string(version), "GNU") {
		t.Skip("GNU parallel is not installed")
	}
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("bash is not installed")
	}
	u := newUser(t)
	u.sweepFiles()
	want := u.typeExamples(`P() { parallel -k "$@"; }; S() { P "$@"; }`)
	scheduler, _ := u.smallCluster("2")
	for where, u := range map[string]*user{"locally": u, "on a cluster": scheduler.asked()} {
		for i, got := range u.typeExamples(`P() { harrier run -k "$@"; }; S() { P --shell "$@"; }`) {
			if got != want[i] || got == "" {
				t.Errorf("%s, %s:\ngot  %q\nwant %q", sweepExamples[i], where, got, want[i])
			}
		}
	}
}

// Each task holds a folder for its slot, and waits until a task has had the other slot.
func TestNoTwoTasksHaveOneSlotNumber(t *testing.T) {
	everywhere(t, func(u *user) {
		jobs := []string{"-j", "2"}
		if slices.ContainsFunc(u.env, func(pair string) bool { return strings.HasPrefix(pair, "HARRIER_ADDR=") }) {
			jobs = nil // it has two slots
		}
		script := `mkdir held{%} && touch had{%} && until [ -e had1 -a -e had2 ]; do sleep 0.01; done; rmdir held{%} && echo {%}`
		got := u.harrier(0, slices.Concat([]string{"run", "--range", "1-12", "--shell"}, jobs, []string{script})...)
		if slots := slices.Compact(slices.Sorted(slices.Values(lines(got.stdout)))); !slices.Equal(slots, []string{"1", "2"}) {
			u.Errorf("got %+v", got)
		}
	})
}

func TestASweepIsLeftToRun(t *testing.T) {
	scheduler, _ := newUser(t).smallCluster("2")
	u := scheduler.asked()
	u.sweepFiles()
	u.save("job", "tasks: [command: [echo, from a file]]")
	u.save("job.yaml", "{retries: 5, name: kept, tasks: [command: [sh, -c, 'echo tried; false']]}")
	logs := func(status int, args ...string) string {
		id := strings.TrimSpace(u.harrier(0, append([]string{"submit"}, args...)...).stdout)
		u.harrier(status, "wait", id)
		return strings.Join(slices.Sorted(slices.Values(lines(u.harrier(0, "logs", id, "--tag", "--all-attempts").stdout))), "|")
	}
	for args, want := range map[string]string{
		"-j 1 -- echo -w {2}{1} ::: a b ::: 1": "a 1\t-w 1a|b 1\t-w 1b",
		"-- echo ::: a a":                      "0\ta|1\ta",
		"--header : -a named.tsv -- echo {to}": "a.wav a.mp3\ta.mp3|b c.wav d.mp3\td.mp3",
		"--pipe -N1 -a ports -- cat":           "0\t80|1\t443",
		"-a hosts -- echo":                     "alpha\talpha|beta\tbeta",
		"::: echo ::: x":                       "echo x\tx",
		"job --no-durable":                     "0\tfrom a file",
	} {
		if got := logs(0, strings.Fields(args)...); got != want {
			t.Errorf("%s: got %q", args, got)
		}
	}
	if got := logs(1, "--retries", "0", "--", "job.yaml"); got != "0\ttried" {
		t.Errorf("a flag did not beat the file: %q", got)
	}
	u.expectIn(u.harrier(0, "jobs").stdout, "kept", "echo -w {2}{1}")
	u.expectOutput(u.harrier(0, "submit", "--dry-run", "--", "gzip", ":::", "a b"), "gzip 'a b'\n", "")

	before := u.harrier(0, "jobs", "--json").stdout
	u.save("ragged", "a,1\nb\n")
	for args, want := range map[string]string{
		"":                                      "nothing to submit",
		"gzip ::: a":                            "-- COMMAND",
		"--shell job.yaml":                      "-- COMMAND",
		"-- echo {%} ::: a":                     "harrier run",
		"-- echo :::":                           "no inputs",
		"-C , -- echo {2} :::: ragged":          "line 2",
		"--timeout 9000h -- echo ::: a":         "timeout",
		"--range 1-9999 --range 1-9999 -- echo": "limit",
	} {
		u.expectIn(u.harrier(2, append([]string{"submit"}, strings.Fields(args)...)...).stderr, want)
	}
	if after := u.harrier(0, "jobs", "--json").stdout; strings.Count(after, `"id"`) != strings.Count(before, `"id"`) {
		t.Errorf("a refused sweep left a job: %s", after)
	}
}

func TestPipeStreamsInBoundedMemory(t *testing.T) {
	const mebibytes, mostMiB = 300, 200
	if testing.Short() {
		t.Skip("the race detector multiplies memory")
	}
	u := newUser(t)
	scheduler, worker := u.smallCluster("2")
	cmd := scheduler.asked().command("harrier", "run", "--pipe", "--", "wc", "-c")
	stdin, writer := u.pipe()
	var stdout strings.Builder
	cmd.Stdin, cmd.Stdout = stdin, &stdout
	run := u.start(cmd)
	stdin.Close()
	block := strings.Repeat(fmt.Sprintf("%1023d\n", 0), 1024)
	for range mebibytes {
		must(writer.WriteString(block))
	}
	for _, p := range []*process{run, scheduler.process, worker.process} {
		if peak := p.peakMiB(); peak > mostMiB {
			t.Errorf("%.40q took %d MiB", p.Args, peak)
		}
	}
	writer.Close()
	if status := run.status(); status != 0 || strings.Count(stdout.String(), "1048576\n") != mebibytes {
		t.Errorf("got status %d and %.80q", status, stdout.String())
	}
}
