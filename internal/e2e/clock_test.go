package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier"
)

func (u *user) goTool(args ...string) string {
	u.Helper()
	got := u.finish(exec.Command("go", args...))
	if got.status != 0 {
		u.Fatalf("go %q: %s", args, got.stderr)
	}
	return strings.TrimSpace(got.stdout)
}

// skewedWorker builds a worker whose time.Now is off, since Go reads the clock past any preloaded
// library. An overlay would compile every package anew. The patch leaves what the time package
// exports as it is, so it is enough to compile that, and link it with the usual others.
func (u *user) skewedWorker(skew time.Duration) (program string) {
	const (
		worker  = "../../cmd/worker"
		reading = "sec, nsec, mono := runtimeNow()"
	)
	patched, archive, packages := filepath.Join(u.home, "time.go"), filepath.Join(u.home, "time.a"), filepath.Join(u.home, "packages")
	sources := strings.Split(u.goTool("list", "-f", `{{range .GoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}`, "time"), "\n")
	clock := slices.IndexFunc(sources, func(path string) bool { return filepath.Base(path) == "time.go" })
	u.save("time.go", strings.Replace(string(must(os.ReadFile(sources[clock]))), reading, fmt.Sprintf("%s; sec += %d", reading, skew/time.Second), 1))
	folder := filepath.Dir(sources[clock])
	sources[clock] = patched

	const others = `{{if and .Export (ne .ImportPath "time")}}packagefile {{.ImportPath}}={{.Export}}{{end}}`
	u.save("packages", "packagefile time="+archive+"\n"+u.goTool("list", "-export", "-deps", "-f", others, worker))
	// The names of its files are among a package's exports.
	names := patched + "=>$GOROOT/src/time/time.go"
	if strings.Contains(u.goTool("env", "GOFLAGS"), "-trimpath") {
		names = patched + "=>time/time.go;" + folder + "=>time"
	}
	u.goTool(append([]string{"tool", "compile", "-std", "-p", "time", "-pack", "-importcfg", packages, "-o", archive, "-trimpath", names}, sources...)...)
	program = "worker" + skew.String()
	u.goTool("tool", "link", "-w", "-importcfg", packages, "-o", filepath.Join(programs, program), u.goTool("list", "-export", "-f", "{{.Export}}", worker))
	return program
}

func TestWorkerWhoseClockIsOff(t *testing.T) {
	if testing.Short() {
		t.Skip("it links two more programs")
	}
	t.Parallel()
	for _, skew := range []time.Duration{-5 * time.Minute, 5 * time.Minute} {
		t.Run(skew.String(), func(t *testing.T) {
			u := newUser(t)
			program := u.skewedWorker(skew)
			u.harrier(0, "init", "--dir", "tls") // for a slow clock, this is in the future
			scheduler := u.daemon("scheduler", "--tls-dir", "tls")
			worker := u.daemon(program, "--tls-dir", "tls", "--join", scheduler.addr, "--slots", "4")
			if off := worker.readyAt.Sub(scheduler.readyAt); (off - skew).Abs() > patience {
				t.Fatalf("the worker's clock is off by %v", off)
			}
			client := u.dial(harrier.ClientConfig{Addrs: []string{scheduler.addr}, TLSDir: filepath.Join(u.home, "tls")})

			// Limits that were read off the wrong clock would end the naps at once, or the others after the deadline.
			const nap = 50 * time.Millisecond
			start := time.Now()
			job := must(client.Submit(t.Context(), harrier.JobSpec{Timeout: time.Minute, Deadline: 2 * time.Minute, WaitForWorkers: true, Tasks: []harrier.TaskSpec{
				{Func: "sleep", Input: []byte(`"50ms"`)},
				{Command: []string{"sleep", "0.05"}},
				{Func: "sleep", Input: []byte(`"1h"`), Timeout: new(2 * nap)},
				{Command: []string{"sleep", "3600"}, Timeout: new(2 * nap)},
			}}))
			results := must(job.Wait(t.Context()))
			whole := time.Since(start)
			for i, want := range []string{"", "", "timeout", "timeout"} {
				r := results[i]
				lasted := r.Ran
				if want == "timeout" { // which counts from before the command has been started
					lasted += r.Queued
				}
				if r.ErrorCode != want || r.Attempt != 1 || lasted < nap || r.Ran > whole || r.Queued < 0 || r.Queued > whole {
					t.Errorf("in a job that took %v: %+v", whole, r)
				}
			}
			u.expectNoWarning(scheduler, worker)
		})
	}
}
