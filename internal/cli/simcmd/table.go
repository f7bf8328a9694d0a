package simcmd

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/harrier-sched/harrier/bench"
)

// class is a part of the jobs that reports sum up.
type class struct {
	name string
	of   func(*bench.Report) bench.Summary
}

// classes lists those with jobs. All jobs are a class of their own beside two others, or none.
func classes(r *bench.Report) []class {
	short := class{"short", func(r *bench.Report) bench.Summary { return r.Short }}
	long := class{"long", func(r *bench.Report) bench.Summary { return r.Long }}
	all := class{"all", func(r *bench.Report) bench.Summary { return r.All }}
	switch {
	case r.Short.Jobs+r.Long.Jobs == 0:
		return []class{all}
	case r.Long.Jobs == 0:
		return []class{short}
	case r.Short.Jobs == 0:
		return []class{long}
	}
	return []class{short, long, all}
}

func tables(reports []*bench.Report, verbose bool) string {
	return preface(reports[0]) + aligned(sections(reports, verbose)...)
}

// aligned puts an empty line before each table.
func aligned(tables ...[][]string) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	for _, rows := range tables {
		fmt.Fprintln(table)
		for _, cells := range rows {
			fmt.Fprintln(table, strings.Join(cells, "\t")+"\t")
		}
	}
	table.Flush()
	return text.String()
}

// preface says how to read the tables.
func preface(first *bench.Report) string {
	var text strings.Builder
	cutoff := fmt.Sprintf("%.9g s", first.Cutoff)
	if first.Live == nil {
		text.WriteString("Job response times in seconds")
	} else {
		text.WriteString("Job response times, from when each was due")
		if cutoff = duration(first.Cutoff); first.Live.Generators > 1 {
			fmt.Fprintf(&text, ", merged from %d generators", first.Live.Generators)
		}
	}
	if first.Cutoff > 0 {
		text.WriteString(". A job is long from a mean task time of " + cutoff)
	}
	if first.CutoffAuto {
		text.WriteString(", as worked out from the whole workload")
	}
	text.WriteString(".\n")
	if first.Skipped > 0 {
		fmt.Fprintf(&text, "Jobs left out, since the trace does not know their time or size: %d.\n", first.Skipped)
	}
	if first.Unfit > 0 {
		fmt.Fprintf(&text, "Jobs left out, since no worker could run them: %d.\n", first.Unfit)
	}
	if first.Speedup != 0 && first.Live != nil {
		fmt.Fprintf(&text, "Arrivals and task times are both sped up %s times; all times here are by the clock.\n", figure(first.Speedup))
	} else if first.Speedup != 0 {
		fmt.Fprintf(&text, "Arrivals are sped up %s times.\n", figure(first.Speedup))
	}
	if _, gpus := first.Peaks["gpu"]; gpus {
		text.WriteString("A pod's fraction of a GPU counts as a whole one.\n")
	}
	return text.String()
}

// sections is the tables, as rows of cells under a header.
func sections(reports []*bench.Report, verbose bool) [][][]string {
	first := reports[0]
	if first.Live != nil {
		return liveSections(reports)
	}
	all := [][][]string{responseRows(reports)}
	switch {
	case first.ListSchedule > 0:
		all = append(all, workflowRows(reports))
	case first.Tenants != nil:
		all = append(all, tenantRows(reports))
	case first.Waits != nil:
		all = append(all, waitRows(reports), peakRows(reports))
	}
	if first.Moved != nil {
		all = append(all, movedRows(reports))
	}
	if rows := forecastRows(reports); len(rows) > 1 {
		all = append(all, rows)
	}
	if slices.ContainsFunc(reports, func(r *bench.Report) bool { return r.Cost > 0 || r.Plans > 0 }) {
		all = append(all, planRows(reports))
	}
	if first.Faults != nil {
		all = append(all, faultRows(reports))
	}
	if verbose {
		all = append(all, messageRows(reports))
	}
	return all
}

func responseRows(reports []*bench.Report) [][]string {
	rows := [][]string{{"class", "jobs", "policy", "mean", "p50", "p90", "p99", "p99.9", "mean/ideal", "messages/task"}}
	for _, c := range classes(reports[0]) {
		for _, r := range reports {
			s := c.of(r)
			rows = append(rows, slices.Concat([]string{c.name, strconv.Itoa(s.Jobs), r.Policy}, spread(s),
				[]string{figure(s.Mean / s.IdealMean), fmt.Sprintf("%.2f", r.MessagesPerTask)}))
		}
		s := c.of(reports[0])
		_, p999 := s.Quantile(0.999)
		rows = append(rows, []string{c.name, strconv.Itoa(s.Jobs), "ideal", figure(s.IdealMean), figure(s.IdealP50), figure(s.IdealP90), figure(s.IdealP99), figure(p999), "-", "-"})
	}
	return rows
}

func spread(s bench.Summary) []string {
	if s.Jobs == 0 {
		return slices.Repeat([]string{"-"}, 5)
	}
	return []string{figure(s.Mean), figure(s.P50), figure(s.P90), figure(s.P99), figure(s.P999)}
}

func workflowRows(reports []*bench.Report) [][]string {
	rows := [][]string{{"workflow", "seconds", "list schedule", "ratio"}}
	for _, r := range reports {
		rows = append(rows, []string{r.Policy, figure(r.All.Mean), figure(r.ListSchedule), figure(r.All.Mean / r.ListSchedule)})
	}
	return rows
}

func tenantRows(reports []*bench.Report) [][]string {
	rows := [][]string{{"tenant", "policy", "contended, s", "fair share", "got", "worst error in 2 s"}}
	for _, name := range slices.Sorted(maps.Keys(reports[0].Tenants)) {
		for _, r := range reports {
			s, got, worst := r.Tenants[name], "-", "-"
			if s.Seconds > 0 {
				got, worst = percent(s.Got), percent(s.WorstError)
			}
			rows = append(rows, []string{name, r.Policy, figure(s.Seconds), percent(s.Fair), got, worst})
		}
	}
	return rows
}

func waitRows(reports []*bench.Report) [][]string {
	rows := [][]string{{"waits", "tasks", "policy", "mean", "p50", "p90", "p99", "p99.9"}}
	for _, class := range slices.Sorted(maps.Keys(reports[0].Waits)) {
		for _, r := range reports {
			s := r.Waits[class]
			rows = append(rows, []string{class, strconv.Itoa(s.Jobs), r.Policy, figure(s.Mean), figure(s.P50), figure(s.P90), figure(s.P99), figure(s.P999)})
		}
	}
	return rows
}

func peakRows(reports []*bench.Report) [][]string {
	return rowsByKind("peak use", reports, func(r *bench.Report) map[string]float64 { return r.Peaks },
		func(_ *bench.Report, part float64) string { return percent(part) })
}

func percent(part float64) string { return fmt.Sprintf("%.1f%%", 100*part) }

func messageRows(reports []*bench.Report) [][]string {
	return rowsByKind("messages/task", reports, func(r *bench.Report) map[string]int { return r.Messages },
		func(r *bench.Report, count int) string { return fmt.Sprintf("%.3f", float64(count)/float64(r.Tasks)) })
}

func faultRows(reports []*bench.Report) [][]string {
	rows := rowsByKind("faults", reports, func(r *bench.Report) map[string]int { return r.Faults },
		func(_ *bench.Report, count int) string { return strconv.Itoa(count) })
	repeated, failed := []string{"repeated attempts"}, []string{"failed jobs"}
	for _, r := range reports {
		repeated, failed = append(repeated, strconv.Itoa(r.Repeated)), append(failed, strconv.Itoa(r.Failed))
	}
	return append(rows, repeated, failed)
}

// rowsByKind is a table with a row for each kind of thing counted, and a column for each policy.
func rowsByKind[T any](title string, reports []*bench.Report, counts func(*bench.Report) map[string]T, cell func(*bench.Report, T) string) [][]string {
	header, kinds := []string{title}, map[string]T{}
	for _, r := range reports {
		header = append(header, r.Policy)
		maps.Copy(kinds, counts(r))
	}
	rows := [][]string{header}
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		cells := []string{kind}
		for _, r := range reports {
			cells = append(cells, cell(r, counts(r)[kind]))
		}
		rows = append(rows, cells)
	}
	return rows
}

// figure writes four significant digits, or all those before the point.
func figure(value float64) string {
	switch {
	case value == 0:
		return "0"
	case math.IsInf(value, 0), math.IsNaN(value):
		return "-"
	}
	return strconv.FormatFloat(value, 'f', max(0, 3-int(math.Floor(math.Log10(value)))), 64)
}
