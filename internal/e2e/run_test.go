package e2e

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

var awkward = []string{
	`it's`, `"quoted"`, "two words", " padded ", "new\nline", "return\r", "tab\t", "$x", "$(date)", "`date`", "-n", "--help",
	`back\slash`, "*", "a;b", "a|b&", "{}", "{.}", "é日本語🙂", "not\xff\xfeutf8", "~", "#", "%s", "a,b",
}

func TestAwkwardFileNamesHashAsWithSha256sum(t *testing.T) {
	if _, err := exec.LookPath("sha256sum"); err != nil {
		t.Skip("sha256sum is not installed")
	}
	everywhere(t, func(u *user) {
		var names []string
		for i := range 500 {
			name := awkward[i%len(awkward)] + strings.Repeat(strconv.Itoa(i), min(1, i/len(awkward)))
			if runtime.GOOS == "darwin" {
				name = strings.ToValidUTF8(name, "?") // its file system takes nothing else
			}
			u.save(name, strings.Repeat(name, i))
			names = append(names, name)
		}
		reference := exec.Command("sha256sum", append([]string{"--"}, names...)...)
		reference.Dir = u.home
		want := outcome{stdout: string(must(reference.Output()))}

		listed := u.command("harrier", append([]string{"run", "-k", "--", "sha256sum", "--", ":::"}, names...)...)
		piped := u.command("harrier", "run", "-k", "-0", "--", "sha256sum", "--")
		piped.Stdin = strings.NewReader(strings.Join(names, "\x00"))
		for _, cmd := range []*exec.Cmd{listed, piped} {
			if got := u.finish(cmd); got != want {
				u.Errorf("got %+v\nwant %+v", got, want)
			}
		}
	})
}

func TestArgumentsKeepTheirBytes(t *testing.T) {
	everywhere(t, func(u *user) {
		inputs := append([]string{""}, awkward...)
		for _, command := range [][]string{{"--", "printf", "<%s>\xff"}, {"--shell", "--", "printf '<%s>\xff' {}"}} {
			got := u.harrier(0, slices.Concat([]string{"run", "-k"}, command, []string{":::"}, inputs)...)
			if want := "<" + strings.Join(inputs, ">\xff<") + ">\xff"; got.stdout != want {
				u.Errorf("got %q\nwant %q", got.stdout, want)
			}
		}
	})
}

func everyByte() []byte {
	all := make([]byte, 256)
	for i := range all {
		all[i] = byte(i)
	}
	return all
}

func TestEveryByteComesBack(t *testing.T) {
	u := newUser(t)
	u.save("bytes", string(everyByte()))
	scheduler, _ := u.smallCluster("1")
	if got := scheduler.wait(jobOf([]string{"cat", "bytes"})).Results[0]; !bytes.Equal(got.StdoutBase64, everyByte()) {
		t.Errorf("over HTTP: got %+v", got)
	}
	for _, u := range []*user{u, u.with("HARRIER_ADDR=" + scheduler.addr)} {
		got := u.harrier(0, "run", "--", "sh", "-c", "cat $0; cat $0 >&2", ":::", "bytes")
		if got.stdout != string(everyByte()) || got.stderr != got.stdout {
			t.Errorf("got %#v", got)
		}
	}
}

func TestHugeOutputNeedsLittleMemoryAndHoldsNobodyUp(t *testing.T) {
	const mostMiB = 128
	onCluster, locally := 3*mostMiB, 2*mostMiB
	if build, _ := debug.ReadBuildInfo(); testing.Short() || slices.Contains(build.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		onCluster, locally = 16, 16
	}
	u := newUser(t)
	block := bytes.Repeat(everyByte()[:251], 1<<20/251+1) // a prime, so that no two chunks in a row are alike
	u.save("block", string(block))
	scheduler, worker := u.smallCluster("2")
	expectSmall := func(p *process) {
		if peak := p.peakMiB(); peak > mostMiB {
			t.Errorf("%.40q took %d MiB", p.Args, peak)
		}
	}
	for where, mebibytes := range map[*user]int{u: locally, u.with("HARRIER_ADDR=" + scheduler.addr): onCluster} {
		line := u.newLifeline()
		printer := line.holding(`echo >&3; exec cat $(yes block | head -n "$1")`)
		cmd := where.command("harrier", slices.Concat([]string{"run", "--"}, printer, []string{":::", strconv.Itoa(mebibytes)})...)
		stdout, writer := u.pipe()
		cmd.Stdout = writer
		run := u.start(cmd)
		writer.Close()
		line.awaitUp()
		if other := scheduler.wait(jobOf([]string{"true"})); other.State != "succeeded" {
			t.Errorf("a job beside the unread output: %+v", other)
		}
		got := make([]byte, len(block))
		for i := range mebibytes {
			if i == mebibytes-1 { // the last block keeps it running
				expectSmall(run)
			}
			if _, err := io.ReadFull(stdout, got); err != nil || !bytes.Equal(got, block) {
				t.Fatalf("block %d of %d differs: %v", i, mebibytes, err)
			}
		}
		if extra := must(io.Copy(io.Discard, stdout)); extra > 0 || run.status() != 0 {
			t.Errorf("got status %d, and %d bytes too many", run.status(), extra)
		}
	}
	expectSmall(scheduler.process)
	expectSmall(worker.process)
}

func TestResumeRunsOnlyTheFailedAndTheNew(t *testing.T) {
	everywhere(t, func(u *user) {
		var inputs []string
		for i := range 100 {
			inputs = append(inputs, fmt.Sprint(i))
		}
		broken := []string{"7", "42", "99"}
		for _, name := range broken {
			u.save(name, "")
		}
		run := []string{"run", "-k", "--joblog", "log", "--resume-failed", "--", "sh", "-c", `echo $0; [ ! -e $0 ]`, ":::"}
		if got := u.harrier(1, slices.Concat(run, inputs)...); !slices.Equal(strings.Fields(got.stdout), inputs) {
			u.Fatalf("the first run: %+v", got)
		}
		for _, name := range broken {
			_ = os.Remove(filepath.Join(u.home, name)) // the second run shows whether it went
		}
		if got := u.harrier(0, slices.Concat(run, []string{"new"}, inputs)...); got.stdout != "new\n7\n42\n99\n" {
			u.Errorf("the second run: %+v", got)
		}
	})
}

func TestAJoblogIsHeldByItsRunAlone(t *testing.T) {
	u := newUser(t)
	line := u.newLifeline()
	run := slices.Concat([]string{"run", "--joblog", "log", "--resume", "--"},
		line.holding(`ls -l /proc/$$/fd >files; echo >&3; exec sleep 600`), []string{":::", "a"})
	first := u.start(u.command("harrier", run...))
	line.awaitUp()
	u.expectIn(u.harrier(2, run...).stderr, "another run is using log")
	if files := string(must(os.ReadFile(filepath.Join(u.home, "files")))); strings.Contains(files, "/log\n") {
		t.Errorf("the task holds the joblog:\n%s", files)
	}
	first.signal(syscall.SIGKILL).status()

	u.harrier(1, "run", "--joblog", "log", "--resume", "false", ":::", "a")
	u.expectIn(u.harrier(1, "run", "--joblog", "log", "--resume", "false", ":::", "a").stderr, "failed earlier")
	u.expectIn(u.harrier(2, "run", "--joblog", "log", "--resume", "true", ":::", "a").stderr, "another command")
	u.harrier(0, "run", "--joblog", "log", "--resume-failed", "true", ":::", "a")
}

func TestProgressWithNoTerminal(t *testing.T) {
	u := newUser(t)
	if got := u.harrier(0, "run", "-k", "--range", "1-3", "--", "echo"); got != (outcome{stdout: "1\n2\n3\n"}) {
		t.Errorf("by default: %+v", got)
	}
	if got := u.harrier(0, "run", "-k", "--progress", "--range", "1-3", "--", "echo"); got.stdout != "1\n2\n3\n" || got.stderr == "" || strings.ContainsAny(got.stderr, "\x1b\r") {
		t.Errorf("with --progress: %+v", got)
	}
	if left := must(os.ReadDir(u.home)); len(left) > 0 {
		t.Errorf("a local run left %v in the home folder", left)
	}
}
