package simcmd

import (
	"fmt"
	"strconv"

	"github.com/harrier-sched/harrier/bench"
)

// liveSections is the tables that only a real cluster has.
func liveSections(reports []*bench.Report) [][][]string {
	counts := [][]string{{"policy", "slots", "seconds", "sent", "failed", "rejected", "cancelled", "jobs/s"}}
	parts := [][]string{{"time in", "policy", "mean", "p50", "p90", "p99", "p99.9"}}
	verdicts := [][]string{{"assertion", "policy", "measured", "verdict"}}
	steps := [][]string{{"sweep", "rate", "jobs/s", "p50", "p99", "failed", "rejected", "generator", "verdict"}}
	highest := [][]string{{"policy", "highest rate that passed"}}
	n := strconv.Itoa
	for _, r := range reports {
		l := r.Live
		counts = append(counts, []string{r.Policy, n(l.Slots), figure(l.Seconds), n(l.Sent), n(r.Failed), n(r.Rejected), n(l.Cancelled), figure(l.Throughput)})
		for i, s := range []bench.Summary{l.Lag, l.Scheduling, l.Queueing, l.Running} {
			name := [...]string{"lag", "scheduling", "queueing", "running"}[i]
			parts = append(parts, append([]string{name, r.Policy}, spread(s)...))
		}
		for _, a := range l.Assertions {
			verdicts = append(verdicts, []string{a.Text, r.Policy, measured(a), either(a.Held, "passed", "FAILED")})
		}
		for _, s := range l.Sweep {
			steps = append(steps, []string{
				r.Policy, figure(s.Live.Rate), figure(s.Live.Throughput), figure(s.All.P50), figure(s.All.P99), n(s.Failed), n(s.Rejected),
				either(s.Live.Behind, "behind", "on time"), either(s.Live.Passed, "passed", "FAILED"),
			})
		}
		if l.Sweep != nil {
			highest = append(highest, []string{r.Policy, either(l.Passed, fmt.Sprintf("%s jobs/s", figure(l.Rate)), "none")})
		}
	}
	var sections [][][]string
	for _, rows := range [][][]string{parts, counts, verdicts, steps, highest} {
		if len(rows) > 1 {
			sections = append(sections, rows)
		}
	}
	return sections
}

func measured(a bench.Assertion) string {
	if a.Value == nil {
		return "no samples"
	}
	return figure(*a.Value)
}

func either(which bool, yes, no string) string {
	if which {
		return yes
	}
	return no
}
