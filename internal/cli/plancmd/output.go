package plancmd

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/harrier-sched/harrier/internal/plan"
)

// report is a plan in JSON.
type report struct {
	Planner     string   `json:"planner,omitempty"`
	Makespan    float64  `json:"makespan"`
	Cost        float64  `json:"cost"`
	Reliability float64  `json:"reliability"`
	DemandsMet  float64  `json:"demands_met"`
	Late        bool     `json:"late"`
	OverCost    bool     `json:"over_cost"`
	Steps       int      `json:"steps"`
	Assignment  []int    `json:"assignment"`
	Front       []report `json:"front,omitempty"`
}

func (r result) report() report {
	out := report{r.planner, r.Makespan, r.Cost, r.Reliability, r.DemandsMet, r.Late, r.OverCost, r.Steps, r.Assignment, nil}
	for _, p := range r.Front {
		out.Front = append(out.Front, result{Plan: p}.report())
	}
	return out
}

// column is a measure of a plan in a table.
type column struct {
	heading string
	cell    func(plan.Plan) string
}

func hasCosts(p plan.Problem) bool {
	return slices.ContainsFunc(p.Machines, func(m plan.Machine) bool { return m.Cost > 0 })
}

func hasFailures(p plan.Problem) bool {
	return slices.ContainsFunc(p.Machines, func(m plan.Machine) bool { return m.Failure > 0 })
}

// measures leaves out the columns that the problem gives no meaning.
func measures(p plan.Problem) []column {
	columns := []column{{"makespan", func(p plan.Plan) string { return figure(p.Makespan) }}}
	if hasCosts(p) {
		columns = append(columns, column{"cost", func(p plan.Plan) string { return figure(p.Cost) }})
	}
	if hasFailures(p) {
		columns = append(columns, column{"reliability", func(p plan.Plan) string { return percent(p.Reliability) }})
	}
	if p.Tasks != nil {
		columns = append(columns, column{"demands met", func(p plan.Plan) string { return percent(p.DemandsMet) }})
	}
	if p.Goal.Deadline+p.Goal.MaxCost > 0 {
		columns = append(columns, column{"limits", limits})
	}
	return columns
}

func limits(p plan.Plan) string {
	switch {
	case p.Late && p.OverCost:
		return "late, over cost"
	case p.Late:
		return "late"
	case p.OverCost:
		return "over cost"
	}
	return "met"
}

// tables compares the plans with each other and with start, min-min's. Of a single planner it also shows the schedule.
func tables(problem plan.Problem, results []result, start plan.Plan) string {
	var text strings.Builder
	fmt.Fprintf(&text, "Tasks: %d. Machines: %d. Times are in seconds.\n", len(problem.Times), len(problem.Machines))
	write := func(heading string, columns []column, rows []result) {
		table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
		fmt.Fprintf(table, "\n%s\t", heading)
		for _, c := range columns {
			fmt.Fprintf(table, "%s\t", c.heading)
		}
		for _, r := range rows {
			fmt.Fprintf(table, "\n%s\t", r.planner)
			for _, c := range columns {
				fmt.Fprintf(table, "%s\t", c.cell(r.Plan))
			}
		}
		fmt.Fprintln(table)
		table.Flush()
	}
	write("planner", append(measures(problem),
		column{"against min-min", func(p plan.Plan) string { return against(p, start) }},
		column{"steps", func(p plan.Plan) string { return strconv.Itoa(p.Steps) }},
	), results)
	if len(results) > 1 {
		return text.String()
	}
	only := results[0]
	if len(only.Front) > 1 {
		var front []result
		for _, p := range only.Front {
			if front = append(front, result{Plan: p}); slices.Equal(p.Assignment, only.Assignment) {
				front[len(front)-1].planner = "chosen"
			}
		}
		write("front", measures(problem), front)
	}
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "\nmachine\tends\t  tasks")
	for m, tasks := range only.Order {
		end := problem.Machines[m].Free
		for _, t := range tasks {
			end += problem.Times[t][m]
		}
		fmt.Fprintf(table, "%d\t%s\t  %s\n", m, figure(end), cmp.Or(strings.Trim(fmt.Sprint(tasks), "[]"), "none"))
	}
	table.Flush()
	return text.String()
}

// against compares two plans by the goal. Scores say nothing of how much better one is once a limit is passed.
func against(p, start plan.Plan) string {
	if p.Late || p.OverCost || start.Late || start.OverCost || start.Score == 0 {
		return [...]string{"better", "same", "worse"}[1+cmp.Compare(p.Score, start.Score)]
	}
	return fmt.Sprintf("%+.2f%%", 100*(p.Score/start.Score-1))
}

func percent(share float64) string { return fmt.Sprintf("%.2f%%", 100*share) }

// figure writes three decimals, or four significant digits of a small value.
func figure(value float64) string {
	if value != 0 && math.Abs(value) < 1 {
		return strconv.FormatFloat(value, 'g', 4, 64)
	}
	return strconv.FormatFloat(value, 'f', 3, 64)
}
