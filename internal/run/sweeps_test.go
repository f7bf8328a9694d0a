package run

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/harrier-sched/harrier/internal/job"
)

// repeating prints each task's arguments and stdin, and fails those that hold "bad".
func repeating() *fakeJob {
	return &fakeJob{work: func(_ int, c *job.Command) job.Result {
		text := strings.Join(c.Args[1:], "/") + string(c.Stdin) + ";"
		if strings.Contains(text, "bad") {
			return failed("", "")
		}
		return succeeded(text, "")
	}}
}

func TestASweepResumesByItsValues(t *testing.T) {
	for _, c := range []struct{ first, firstIn, second, secondIn, want string }{
		{"x ::: a b ::: 1", "", "x ::: c b a ::: 1 2", "", "c/1;c/2;b/2;a/2;"},
		{"-C , x", "a b,c\n", "-C , x", "a,b c\n\"a b\", c\r\n", "a/b c;"},
		{"--header : x {n}", "n\na\n", "--header : x {n}", "n\nb\na\n", "b;"},
		{"-N2 x", "a\nb\n", "-N2 x", "a\nb\nc\n", "c;"},
		{"-N0 x", "a\n", "-N0 x", "a\na\n", ";"},
		{"-k", "a\n", "-k", "b\na\n", "-c/b;"},
		{"--pipe -N1 x", "a\nb\n", "--pipe -N1 x", "a\nb\na\nc\n", "a\n;c\n;"},
		{"--pipe --block 1K x", "a\n", "--pipe --block 1024 x", "a\n", ""},
	} {
		log := []string{"--joblog", filepath.Join(t.TempDir(), "log"), "--resume"}
		expect(t, runWith(t, repeating(), c.firstIn, slices.Concat(log, strings.Fields(c.first))...).err, nil)
		expect(t, runWith(t, repeating(), c.secondIn, slices.Concat(log, strings.Fields(c.second))...), outcome{stdout: c.want})
	}
}

func TestAnotherLayoutIsAnotherCommand(t *testing.T) {
	for first, second := range map[string]string{
		"x":                            "-C , x",
		"x ::: a":                      "x ::: a ::: b",
		"-N2 x":                        "-N3 x",
		"--pipe x":                     "--pipe --block 2M x",
		"--pipe -N1 x":                 "--pipe -N1 --header : x",
		"--header : x ::: m a ::: n b": "--header : x ::: n a ::: m b",
		"-k":                           "x",
	} {
		log := []string{"--joblog", filepath.Join(t.TempDir(), "log"), "--resume"}
		expect(t, runWith(t, repeating(), "a\n", slices.Concat(log, strings.Fields(first))...).err, nil)
		expectRefusal(t, runWith(t, repeating(), "a\n", slices.Concat(log, strings.Fields(second))...).err, "another command")
	}
}

// The rows and headings of sweeps are part of version 2, so later releases must match them too.
func TestJoblogsOfSweepsResume(t *testing.T) {
	for name, args := range map[string]string{
		"joblog-2-columns.tsv": "--colsep , --header : -N2 echo :::: - ::: seed 1",
		"joblog-2-blocks.tsv":  "--pipe --block 12 --header : cat",
	} {
		recorded, err := os.ReadFile(filepath.Join("testdata", name))
		expect(t, err, nil)
		resume := append([]string{"--joblog", writeFile(t, string(recorded)), "--resume"}, strings.Fields(args)...)
		expect(t, runWith(t, repeating(), "id,path\n1,a b\n2,it's\n3,\n", resume...), outcome{})
	}
}

func TestOutputNamesASweepsInputs(t *testing.T) {
	got := runWith(t, repeating(), "", "--tag", "x", ":::", "a b", "bad", ":::", "1")
	expect(t, got.stdout, "a b 1\ta b/1;")
	expect(t, got.stderr, "harrier: input \"bad 1\": exit status 3\n")
	got = runWith(t, repeating(), "h\na\nb\nbad\n", "--tag", "--pipe", "--header", ":", "-N2", "x")
	expect(t, got.stdout, "1\th\n1\ta\n1\tb\n1\t;")
	expect(t, got.stderr, "harrier: block 2, from line 4: exit status 3\n")
	expect(t, runWith(t, repeating(), "", "--dry-run", "--json", "x", "{2}", ":::", "a b", "\xff", ":::", "1").stdout,
		`{"index":0,"input":"'a b' 1","values":["a b","1"],"command":"x 1"}`+"\n"+
			`{"index":1,"input":null,"input_base64":"J/8nIDE=","values":null,"command":"x 1"}`+"\n")
}

func TestATaskWaitsForASlotNumber(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLive(t, "-k", "--range", "1-5", "x", "{%}")
		synctest.Wait()
		expectInputs(t, l.fakeJob, "1", "2", "3")
		l.end(1, succeeded("", "")) // -k holds back its output, but not its slot
		expectInputs(t, l.fakeJob, "1", "2", "3", "2")
		l.interrupt()
		<-l.done
	})
}

func TestLargeBlocksFillEverySlotAndNoMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := startLive(t, "--pipe", "--block", "15M", "-j2", "x")
		block := strings.Repeat("a", 15<<20-1) + "\n"
		for range 5 {
			l.enter(block)
		}
		expect(t, l.added(), 4)
		l.end(0, succeeded("", ""))
		expect(t, l.added(), 5)
		l.stdin.Close()
		l.interrupt()
		<-l.done
	})
}
