package plancmd

import (
	"cmp"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/plan"
)

// Command holds the flags of "harrier plan".
type Command struct {
	problemFlags

	Planner []string      `group:"Planning" default:"race" help:"Planners to compare, or all."`
	Budget  time.Duration `group:"Planning" default:"1s" help:"Time that each search may take."`
	Steps   *int          `group:"Planning" placeholder:"N" help:"Give each search N steps in place of a time, so that a seed gives one plan."`
	Seed    uint64        `group:"Planning" default:"1" help:"Seed of the searches."`

	JSON      bool   `group:"Output" help:"Print one JSON object a line, for each planner."`
	Plot      string `group:"Output" placeholder:"FILE" help:"Draw the best plan's schedule into a .svg or .png file."`
	PlotFront string `group:"Output" placeholder:"FILE" help:"Draw the front of nsga2 into a .svg or .png file."`
}

// Help is the text under the summary.
func (*Command) Help() string {
	return `It needs no cluster. The planners are ` + strings.Join(plan.Names(), ", ") + `.

Examples:

	harrier plan --etc examples/plan/times.csv --plot schedule.svg
	harrier plan --etc examples/plan/times.csv --planner all --budget 100ms
	harrier plan --etc examples/plan/times.csv --costs 1,1,3,3,8,12 --qos cost=1 --deadline 10m
	harrier plan --etc examples/plan/times.csv --costs 1,1,3,3,8,12 --planner nsga2 --plot-front front.svg`
}

// result is a planner's plan.
type result struct {
	planner string
	plan.Plan
}

// Run plans the problem with each planner, and prints and draws the plans.
func (c *Command) Run(p *command.Process) error {
	names, err := c.planners()
	if err = cmp.Or(err, c.check(names)); err != nil {
		return err
	}
	problem, err := command.Interruptibly(p.Stop, func() (plan.Problem, error) { return c.problem(p.Stdin) })
	if err != nil {
		return err
	}
	var results []result
	for _, name := range names {
		r, err := c.solve(p, name, problem)
		if err != nil {
			return err
		}
		if results = append(results, r); c.JSON {
			if err := json.NewEncoder(p.Stdout).Encode(r.report()); err != nil {
				return err
			}
		}
	}
	if !c.JSON {
		start, err := c.solve(p, "min-min", problem)
		if err != nil {
			return err
		}
		if _, err := io.WriteString(p.Stdout, tables(problem, results, start.Plan)); err != nil {
			return err
		}
	}
	if c.Plot != "" {
		if err := save(c.scheduleFile(), schedulePlot(problem, best(results))); err != nil {
			return err
		}
	}
	if c.PlotFront != "" {
		return save(c.frontFile(), frontPlot(problem, results[slices.Index(names, "nsga2")].Plan))
	}
	return nil
}

func (c *Command) planners() (names []string, err error) {
	for _, name := range c.Planner {
		switch name = strings.TrimSpace(name); name {
		case "":
		case "all":
			names = append(names, plan.Names()...)
		default:
			if err := plan.Check(name); err != nil {
				return nil, invalid("--planner: %v, or all", err)
			}
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil, invalid("--planner: it names no planner; write one, like race")
	}
	return names, nil
}

// check finds the usual mistakes before the searches have been waited for.
func (c *Command) check(planners []string) error {
	switch {
	case c.Budget <= 0:
		return invalid("--budget: it must be above 0")
	case c.Steps != nil && *c.Steps < 1:
		return invalid("--steps: it must be at least 1")
	case c.PlotFront != "" && !slices.Contains(planners, "nsga2"):
		return invalid("--plot-front: only nsga2 has a front; add --planner nsga2")
	case c.PlotFront != "" && len(c.Costs)+len(c.Reliabilities) == 0:
		return invalid("--plot-front: there is nothing to trade time for; give --costs or --reliabilities")
	}
	schedule, front := c.scheduleFile(), c.frontFile()
	return cmp.Or(schedule.CheckImage(), front.CheckImage(), command.CheckOutputs([]string{c.ETC, c.TaskFile}, schedule, front))
}

func (c *Command) scheduleFile() command.Output { return command.Output{Flag: "--plot", Path: c.Plot} }

func (c *Command) frontFile() command.Output {
	return command.Output{Flag: "--plot-front", Path: c.PlotFront}
}

func (c *Command) solve(p *command.Process, name string, problem plan.Problem) (result, error) {
	budget, began := plan.Budget{Stop: func() bool { return p.Stop.Err() != nil }}, time.Now()
	if c.Steps != nil {
		budget.Steps = *c.Steps
	} else {
		budget.Used = func() float64 { return float64(time.Since(began)) / float64(c.Budget) }
	}
	made, err := plan.Solve(name, problem, budget, c.Seed)
	if err != nil {
		return result{}, invalid("%v", err)
	}
	return result{name, made}, p.Stop.Err()
}

func best(results []result) result {
	return slices.MinFunc(results, func(a, b result) int { return cmp.Compare(a.Score, b.Score) })
}

func invalid(format string, args ...any) error { return job.Errorf(job.Invalid, format, args...) }
