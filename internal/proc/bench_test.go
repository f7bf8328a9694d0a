package proc

import (
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

const benchSlots = 16

func truePath(b *testing.B) string {
	path, err := exec.LookPath("true")
	if err != nil {
		b.Skip(err)
	}
	return path
}

// BenchmarkRun runs true, 16 at a time, with both outputs captured.
func BenchmarkRun(b *testing.B) {
	r := NewRunner(Config{Env: os.Environ()})
	defer r.Close()
	c := Command{Args: []string{truePath(b), "x"}, Stdout: io.Discard, Stderr: io.Discard}
	b.ReportAllocs()
	var started atomic.Int64
	var slots sync.WaitGroup
	for range benchSlots {
		slots.Go(func() {
			for started.Add(1) <= int64(b.N) {
				if exit, err := r.Run(b.Context(), c); err != nil || exit.Code != 0 {
					b.Error(exit, err)
					return
				}
			}
		})
	}
	slots.Wait()
}

// BenchmarkXargs is the yardstick for BenchmarkRun. It captures no output.
func BenchmarkXargs(b *testing.B) {
	if _, err := exec.LookPath("xargs"); err != nil {
		b.Skip(err)
	}
	xargs := exec.Command("xargs", "-P", strconv.Itoa(benchSlots), "-n", "1", truePath(b))
	xargs.Stdin = strings.NewReader(strings.Repeat("x\n", b.N))
	if err := xargs.Run(); err != nil {
		b.Fatal(err)
	}
}
