package simcmd

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"time"
	"unicode"

	"golang.org/x/term"

	"github.com/harrier-sched/harrier/bench"
)

// progress shows each second of a run: on one line of a terminal, and elsewhere on a line each.
type progress struct {
	out    io.Writer
	policy string
	width  int // 0 without a terminal
}

const clearLine = "\r\x1b[K"

func newProgress(out io.Writer, policy string) *progress {
	p := &progress{out: out, policy: policy}
	if file, ok := out.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		p.width, _, _ = term.GetSize(int(file.Fd()))
	}
	return p
}

func (p *progress) show(s bench.Sample) {
	line := cmp.Or(p.policy, "bench")
	if s.Rate > 0 {
		line += " at " + figure(s.Rate) + "/s"
	}
	line += fmt.Sprintf(" %5v: %d done, p99 %s, %d in flight, %d/%d slots",
		time.Duration(math.Round(s.At))*time.Second, s.Succeeded, either(s.Succeeded > 0, duration(s.P99), "-"), s.InFlight, s.Busy, s.Slots)
	if s.Failed+s.Rejected > 0 {
		line += fmt.Sprintf(", %d failed, %d rejected", s.Failed, s.Rejected)
	}
	if p.width > 0 {
		fmt.Fprintf(p.out, "%s%.*s", clearLine, p.width-1, line)
	} else {
		fmt.Fprintln(p.out, line)
	}
}

func (p *progress) end() {
	if p.width > 0 {
		fmt.Fprint(p.out, clearLine)
	}
}

func warn(out io.Writer, r *bench.Report) {
	for _, warning := range warnings(r) {
		fmt.Fprintln(out, warning)
	}
}

// printable keeps text from a cluster or a file from acting on the terminal.
func printable(text string) string {
	return strings.Join(strings.FieldsFunc(text, unicode.IsControl), " ")
}

// warnings is what a reader must know before trusting a report's figures.
func warnings(r *bench.Report) (all []string) {
	add := func(format string, args ...any) {
		all = append(all, r.Policy+": "+printable(fmt.Sprintf(format, args...)))
	}
	live := r.Live
	if live.Behind {
		add("the generator fell behind, by %s at p99, which is part of the response times; lower the rate, or give it a machine of its own", duration(live.Lag.P99))
	}
	if live.Stopped != "" {
		add("the run ended early: %s", live.Stopped)
	}
	for _, warning := range live.Warnings {
		add("%s", warning)
	}
	for _, f := range live.Failures {
		add("%s, %d of the jobs; the first: %q", f.Cause, f.Jobs, f.First)
	}
	if live.Cancelled > 0 {
		add("unfinished jobs were cancelled: %d; the response times lack them, and so may be too low", live.Cancelled)
	} else if r.All.Jobs == 0 {
		add("no job that was due after the warm-up succeeded, so nothing was measured")
	}
	for _, a := range live.Assertions {
		if !a.Held {
			add("%s does not hold: %s", a.Text, measured(a))
		}
	}
	return all
}
