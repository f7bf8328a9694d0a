package launch

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/core/alloc"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/token"
)

const secret = "the-secret-token"

// awkward is text that a shell or sbatch would act on.
var awkward = []string{"--label=a=$(touch hit) `touch hit`; touch hit", "it's \"so\" \\ *", "--label=b=\n#SBATCH --nodes=9"}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// standIns puts scripts first on the path, in a new working folder. The worker among them writes down its arguments.
func standIns(t *testing.T, scripts map[string]string) *Folder {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	t.Setenv(token.Variable, secret)
	scripts["stand-in"] = `printf '%s\0' "$@" >args; echo "$GREETING" >greeting; cat >stdin`
	for name, script := range scripts {
		must(0, os.WriteFile(name, []byte("#!/bin/sh\n"+script+"\n"), 0o700))
	}
	folder := must(OpenFolder(filepath.Join(dir, "100% state")))
	t.Cleanup(func() { _ = folder.Close() })
	return folder
}

func read(name string) string { return string(must(os.ReadFile(name))) }

func checkWorker(t *testing.T) {
	t.Helper()
	if args := strings.Split(read("args"), "\x00"); args[0] != "worker" || !slices.Equal(args[1:1+len(awkward)], awkward) {
		t.Errorf("the worker got %q", args)
	}
	if _, err := os.Stat("hit"); err == nil || read("greeting") != "it's set\n" {
		t.Errorf("text was run as code, or the setup was not: %q", read("greeting"))
	}
	if strings.Contains(read("seen")+read("args"), secret) {
		t.Error("the token is in a command line, a script or the environment")
	}
}

var worker = Worker{Program: "stand-in", Flags: awkward, Setup: `export GREETING="it's set"; cat # a comment`}

func TestSlurmKeepsTextAsTextAndTheTokenInAPrivateFile(t *testing.T) {
	folder := standIns(t, map[string]string{"sbatch": `cat >script; { echo "$@"; env; cat script; } >seen; sh script </dev/null; echo "a word of welcome"; echo "42;cluster"`})
	s := &Slurm{Folder: folder, JobName: "x", Worker: worker, Token: token.Token{Value: secret, Source: token.Variable}, Limit: 90 * time.Second}
	must(0, s.Prepare(t.Context()))
	if a := must(s.Start(t.Context(), 0)); a.ID != "42" {
		t.Errorf("got %+v", a)
	}
	checkWorker(t)
	if seen := read("seen"); !strings.Contains(seen, "--time=2 ") || !strings.Contains(seen, "100%% state/%j.log") {
		t.Errorf("sbatch got %s", seen)
	}
	if file := folder.file(token.File); must(os.Stat(file)).Mode().Perm() != 0o600 || read(file) != secret+"\n" || !strings.Contains(read("args"), file) {
		t.Error("the worker gets no private file with the token")
	}
	for _, option := range []string{"--time=5", "-N2", "--array"} {
		if s.Options = []string{option}; !errors.Is(s.Prepare(t.Context()), job.Invalid) {
			t.Errorf("%s is let through", option)
		}
	}
}

func TestSlurmListsWhatGoesOnAndWhyTheKnownHaveEnded(t *testing.T) {
	t.Setenv("SQUEUE_PARTITION", "other")
	s := &Slurm{Folder: standIns(t, map[string]string{"squeue": `[ -z "$SQUEUE_PARTITION" ] && printf '%s\n' 'CLUSTER: x' \
		'1 PENDING Nodes are DOWN' '2 RUNNING None' '3 FAILED NonZeroExitCode' '4 COMPLETED None' '5 SOMETHING_NEW None'`})}
	for _, id := range []string{"2", "3", "4"} {
		must(0, os.WriteFile(s.Folder.file(id+".log"), []byte(strings.Repeat("old\n", 1000)+"one\ntwo\n"), 0o600))
	}
	want := []alloc.Allocation{
		{ID: "1", Detail: "Nodes are DOWN"}, {ID: "2", State: alloc.Running, Detail: "RUNNING"},
		{ID: "3", State: alloc.Failed, Detail: "FAILED: one; two"}, {ID: "5", State: alloc.Running, Detail: "SOMETHING_NEW"},
	}
	if got := must(s.List(t.Context(), []string{"3", "6"})); len(got) != 5 || !slices.Equal(got[:4], want) || got[4].State != alloc.Ended {
		t.Errorf("got %+v", got)
	}
	if logs := must(filepath.Glob(s.Folder.file("*.log"))); !slices.Equal(logs, []string{s.Folder.file("2.log"), s.Folder.file("failed.log")}) {
		t.Errorf("the logs are %q", logs)
	}
}

func FuzzParseJobs(f *testing.F) {
	f.Add("1 PENDING Priority\n2 RUNNING\n")
	f.Fuzz(func(t *testing.T, text string) {
		for _, a := range parseJobs(text) {
			if strings.Trim(a.ID, "0123456789") != "" {
				t.Errorf("%q is taken for an id", a.ID)
			}
		}
	})
}

func awaitEnd(t *testing.T, s *SSH) alloc.Allocation {
	for {
		if a := must(s.List(t.Context(), s.Hosts))[0]; a.State >= alloc.Ended {
			return a
		}
		runtime.Gosched()
	}
}

func TestSSHKeepsTextAsTextAndIsFoundByTheNextAllocator(t *testing.T) {
	folder := standIns(t, map[string]string{"ssh": `{ echo "$@"; env; } >seen; until [ -e go ]; do sleep 0.01; done; for last; do :; done; exec sh -c "$last"`})
	s := &SSH{Folder: folder, Hosts: []string{"ssh://ann@a:22"}, Worker: worker, Credentials: Credentials{Token: secret}}
	must(s.Start(t.Context(), 0))
	next := &SSH{Folder: folder, Hosts: s.Hosts}
	if list := must(next.List(t.Context(), nil)); len(list) != 1 || list[0].State != alloc.Running {
		t.Errorf("the next allocator finds %+v", list)
	}
	if _, err := next.Start(t.Context(), 0); !errors.Is(err, errLocked) {
		t.Errorf("a second start gives %v", err)
	}
	must(0, os.WriteFile("go", nil, 0o600))
	if own, found := awaitEnd(t, s), awaitEnd(t, next); own.State != alloc.Ended || found.State != alloc.Ended || !strings.Contains(read("stdin"), secret) {
		t.Errorf("got %+v and %+v, and the worker read %q", own, found, read("stdin"))
	}
	checkWorker(t)

	s.Worker.Program = "no-such-program"
	must(s.Start(t.Context(), 0))
	if a := awaitEnd(t, s); a.State != alloc.Failed || !strings.Contains(a.Detail, "no-such-program") || !strings.Contains(a.Detail, "--program") {
		t.Errorf("got %+v", a)
	}
}

func TestCheckHosts(t *testing.T) {
	must(0, CheckHosts([]string{"a", "ann@10.0.0.1", "ssh://[::1]:2222"}))
	for _, hosts := range [][]string{{""}, {"-oProxyCommand=x"}, {"a b"}, {"a;b"}, {"a", "a"}} {
		if err := CheckHosts(hosts); !errors.Is(err, job.Invalid) {
			t.Errorf("%q gives %v", hosts, err)
		}
	}
}
