package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"
)

const (
	violationsShown = 20
	// warmUp lets the retained jobs level off, and the journal's mapped file reach its first snapshot.
	warmUp = 100 * time.Second
)

// tally counts what happened, and what should not have.
type tally struct {
	mu         sync.Mutex
	counts     map[string]int
	violations int
}

func (t *tally) count(what string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[what] += n
}

func (t *tally) violate(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.violations++; t.violations <= violationsShown {
		fmt.Fprintln(os.Stderr, time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
	}
}

// gauge is the resident memory of a process that is never killed.
type gauge struct {
	name string
	pid  int
	mib  []float64
}

func watchMemory(ctx context.Context, gauges []*gauge) error {
	for pause(ctx, 500*time.Millisecond) {
		for _, g := range gauges {
			text, err := exec.Command("ps", "-o", "rss=", "-p", strconv.Itoa(g.pid)).Output()
			if err != nil {
				return fmt.Errorf("asking ps about %s: %w", g.name, err)
			}
			kib, err := strconv.ParseFloat(strings.TrimSpace(string(text)), 64)
			if err != nil {
				return err
			}
			g.mib = append(g.mib, kib/1024)
		}
	}
	return nil
}

// median is that of a third of the run, counted from 0.
func (g *gauge) median(third int) float64 {
	part := slices.Sorted(slices.Values(g.mib[third*len(g.mib)/3 : (third+1)*len(g.mib)/3]))
	if len(part) == 0 {
		return 0
	}
	return part[len(part)/2]
}

// grows allows for the collector's rhythm.
func (g *gauge) grows() bool { return g.median(2) > 1.1*g.median(1)+4 }

func (t *tally) report(to io.Writer, gauges []*gauge, judgeMemory bool) (violations int) {
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	defer table.Flush()
	for _, what := range slices.Sorted(maps.Keys(t.counts)) {
		fmt.Fprintf(table, "%s\t%d\n", what, t.counts[what])
		if via, refused := strings.CutSuffix(what, errNotAccepted.Error()); refused && t.counts[via+"jobs ended"] == 0 {
			t.violate("%sno job was accepted", via)
		}
	}
	for _, g := range gauges {
		fmt.Fprintf(table, "%s: median MiB in each third\t%.0f, %.0f, %.0f\n", g.name, g.median(0), g.median(1), g.median(2))
		if judgeMemory && g.grows() {
			t.violate("the memory of %s grows", g.name)
		}
	}
	if !judgeMemory {
		fmt.Fprintf(table, "memory\tnot judged in under %v\n", 3*warmUp)
	}
	fmt.Fprintf(table, "violations\t%d\n", t.violations)
	return t.violations
}
