package simcmd

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/harrier-sched/harrier/bench"
)

var timeColumns = []string{"mean", "p50", "p90", "p95", "p99", "p99.9", "max"}

// liveSections is the tables of a real cluster.
func liveSections(reports []*bench.Report) (all [][][]string) {
	tables := [][][]string{
		classRows(reports),
		partRows("name", reports, func(l *bench.Live) []bench.Part {
			if len(l.Mix) == 1 {
				return nil // its figures are those of all jobs
			}
			return l.Mix
		}),
		partRows("stage", reports, func(l *bench.Live) []bench.Part { return l.Stages }),
	}
	for _, table := range liveTables {
		rows := [][]string{table.header}
		for _, r := range reports {
			rows = append(rows, table.rows(r)...)
		}
		tables = append(tables, rows)
	}
	for _, rows := range tables {
		if len(rows) > 1 {
			all = append(all, rows)
		}
	}
	return all
}

func times(s bench.Summary) []string {
	if s.Jobs == 0 {
		return slices.Repeat([]string{"-"}, len(timeColumns))
	}
	return durations(s.Mean, s.P50, s.P90, s.P95, s.P99, s.P999, s.Max)
}

func durations(seconds ...float64) (cells []string) {
	for _, s := range seconds {
		cells = append(cells, duration(s))
	}
	return cells
}

func classRows(reports []*bench.Report) [][]string {
	rows := [][]string{slices.Concat([]string{"class", "jobs", "policy"}, timeColumns, []string{"mean/ideal"})}
	for _, c := range classes(reports[0]) {
		for _, r := range reports {
			s := c.of(r)
			rows = append(rows, slices.Concat([]string{c.name, strconv.Itoa(s.Jobs), r.Policy}, times(s), []string{figure(s.Mean / s.IdealMean)}))
		}
		s := c.of(reports[0])
		ideal := bench.Summary{Jobs: s.Jobs, Mean: s.IdealMean, P50: s.IdealP50, P90: s.IdealP90, P99: s.IdealP99}
		_, ideal.P95 = s.Quantile(0.95)
		_, ideal.P999 = s.Quantile(0.999)
		_, ideal.Max = s.Quantile(1)
		rows = append(rows, slices.Concat([]string{c.name, strconv.Itoa(s.Jobs), "ideal"}, times(ideal), []string{"-"}))
	}
	return rows
}

// partRows puts the policies of each part next to each other.
func partRows(title string, reports []*bench.Report, parts func(*bench.Live) []bench.Part) [][]string {
	rows := [][]string{slices.Concat([]string{title, "policy", "sent", "errors", "jobs/s"}, timeColumns)}
	for i := range parts(reports[0].Live) {
		for _, r := range reports {
			p := parts(r.Live)[i]
			rows = append(rows, append([]string{p.Name, r.Policy, strconv.Itoa(p.Sent), share(p.ErrorRate), figure(p.Throughput)}, times(p.Times)...))
		}
	}
	return rows
}

// liveTables have the rows of each policy in turn.
var liveTables = []struct {
	header []string
	rows   func(*bench.Report) [][]string
}{
	{append([]string{"time in", "policy"}, timeColumns...), timeInRows},
	{[]string{"policy", "slots", "time", "sent", "failed", "rejected", "cancelled", "errors", "jobs/s"}, countRows},
	{[]string{"cause of errors", "policy", "jobs"}, failureRows},
	{[]string{"assertion", "policy", "measured", "verdict"}, assertionRows},
	{[]string{"sweep", "rate", "jobs/s", "p50", "p99", "failed", "rejected", "generator", "verdict"}, sweepRows},
	{[]string{"policy", "highest rate that passed"}, highestRows},
}

func timeInRows(r *bench.Report) [][]string {
	row := func(name string, s bench.Summary) []string { return append([]string{name, r.Policy}, times(s)...) }
	return [][]string{row("lag", r.Live.Lag), row("scheduling", r.Live.Scheduling), row("queueing", r.Live.Queueing), row("running", r.Live.Running)}
}

func countRows(r *bench.Report) [][]string {
	l, n := r.Live, strconv.Itoa
	return [][]string{{r.Policy, n(l.Slots), duration(l.Seconds), n(l.Sent), n(r.Failed), n(r.Rejected), n(l.Cancelled), share(l.ErrorRate), figure(l.Throughput)}}
}

func failureRows(r *bench.Report) (rows [][]string) {
	for _, f := range r.Live.Failures {
		rows = append(rows, []string{f.Cause, r.Policy, strconv.Itoa(f.Jobs)})
	}
	return rows
}

func assertionRows(r *bench.Report) (rows [][]string) {
	for _, a := range r.Live.Assertions {
		rows = append(rows, []string{a.Text, r.Policy, measured(a), either(a.Held, "passed", "FAILED")})
	}
	return rows
}

func sweepRows(r *bench.Report) (rows [][]string) {
	for _, s := range r.Live.Sweep {
		rows = append(rows, []string{
			r.Policy, figure(s.Live.Rate), figure(s.Live.Throughput), duration(s.All.P50), duration(s.All.P99), strconv.Itoa(s.Failed), strconv.Itoa(s.Rejected),
			either(s.Live.Behind, "behind", "on time"), either(s.Live.Passed, "passed", "FAILED"),
		})
	}
	return rows
}

func highestRows(r *bench.Report) [][]string {
	if r.Live.Sweep == nil {
		return nil
	}
	return [][]string{{r.Policy, either(r.Live.Passed, fmt.Sprintf("%s jobs/s", figure(r.Live.Rate)), "none")}}
}

func measured(a bench.Assertion) string {
	if a.Value == nil {
		return "no samples"
	}
	return either(a.AtLeast, "over ", "") + withUnit(*a.Value, a.Unit)
}

func either(which bool, yes, no string) string {
	if which {
		return yes
	}
	return no
}
