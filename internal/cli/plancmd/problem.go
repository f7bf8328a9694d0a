package plancmd

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/plan"
)

// problemFlags say what to plan.
type problemFlags struct {
	ETC         string             `name:"etc" group:"Tasks" required:"" placeholder:"FILE" help:"Expected seconds of each task on each machine: CSV with a row for each task, or one value a line. - is stdin."`
	Uncertainty float64            `group:"Tasks" placeholder:"F" help:"Fraction by which a time may be off. race ranks its plans under such errors."`
	Demand      map[string]float64 `group:"Tasks" mapsep:"," placeholder:"speed=F,cost=X,reliability=F" help:"What every task would like of its machine, for ms-gtsa."`
	TaskFile    string             `group:"Tasks" placeholder:"FILE" help:"CSV of each task's own speed, cost and reliability demands, for ms-gtsa, deadline and waited, for fuzzy, and bytes, holder, running and done, which change its times."`

	Machines          *int      `group:"Machines" placeholder:"N" help:"Number of machines; needed for one value a line."`
	Costs             []float64 `group:"Machines" placeholder:"X" help:"Cost of a second on each machine."`
	Reliabilities     []float64 `group:"Machines" placeholder:"F" help:"Chance that a task succeeds on each machine."`
	FreeTimes         []float64 `group:"Machines" placeholder:"SECONDS" help:"When each machine can start."`
	Racks             []string  `group:"Machines" placeholder:"NAME" help:"The rack of each machine."`
	command.RateFlags `group:"Machines"`

	QoS      map[string]float64 `name:"qos" group:"Goal" mapsep:"," placeholder:"time=W,cost=W,reliability=W" help:"What counts, and how much. The default is time alone."`
	Deadline *time.Duration     `group:"Goal" placeholder:"DURATION" help:"Limit of the makespan."`
	MaxCost  *float64           `group:"Goal" placeholder:"X" help:"Limit of the cost."`
}

// field is a number that a user may set, from 0 to most.
type field struct {
	value *float64
	most  float64
}

func (f field) set(value float64) error {
	if !(value >= 0 && value <= f.most) {
		return fmt.Errorf("%v is not from 0 to %g", value, f.most)
	}
	*f.value = value
	return nil
}

type fields map[string]field

func (f fields) names() string { return strings.Join(slices.Sorted(maps.Keys(f)), ", ") }

func (f fields) set(flag string, values map[string]float64) error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		target, known := f[strings.TrimSpace(name)]
		if !known {
			return invalid("%s: %q is not one of %s", flag, name, f.names())
		}
		if err := target.set(values[name]); err != nil {
			return invalid("%s: %s: %v", flag, name, err)
		}
	}
	return nil
}

func demandFields(d *plan.Demand) fields {
	return fields{"speed": {&d.Speed, 1}, "cost": {&d.Cost, plan.MaxValue}, "reliability": {&d.Reliability, 1}}
}

func (f *problemFlags) problem(stdin io.Reader) (p plan.Problem, err error) {
	if p.Goal, err = f.goal(); err != nil {
		return p, err
	}
	if err := (field{&p.Uncertainty, 1}).set(f.Uncertainty); err != nil {
		return p, invalid("--uncertainty: %v", err)
	}
	machines := 0
	if f.Machines != nil {
		if machines = *f.Machines; machines < 1 || machines > maxMachines {
			return p, invalid("--machines: it must be from 1 to %d", maxMachines)
		}
	}
	var names []string
	if err := readSheet("--etc", f.ETC, stdin, func(s *sheet) (err error) {
		p.Times, names, err = s.matrix(machines)
		return err
	}); err != nil {
		return p, err
	}
	if p.Machines, err = f.machines(len(p.Times[0])); err != nil {
		return p, err
	}
	links, err := f.links(len(p.Machines))
	if err != nil || len(f.Demand) == 0 && f.TaskFile == "" {
		return p, err
	}
	every := task{place: nowhere}
	if err := demandFields(&every.Demand).set("--demand", f.Demand); err != nil {
		return p, err
	}
	tasks := slices.Repeat([]task{every}, len(p.Times))
	if f.TaskFile != "" {
		if err := readSheet("--task-file", f.TaskFile, stdin, func(s *sheet) error { return s.describe(tasks, names) }); err != nil {
			return p, err
		}
	}
	for t := range tasks {
		if p.Times[t], err = links.timesOf(tasks[t].place, p.Times[t]); err != nil {
			return p, invalid("--task-file: task %d: %v", t, err)
		}
		p.Tasks = append(p.Tasks, tasks[t].Task)
	}
	return p, nil
}

func (f *problemFlags) goal() (g plan.Goal, err error) {
	weights := fields{"time": {&g.Time, plan.MaxValue}, "cost": {&g.Cost, plan.MaxValue}, "reliability": {&g.Reliability, plan.MaxValue}}
	if err := weights.set("--qos", f.QoS); err != nil {
		return g, err
	}
	if f.Deadline != nil {
		if g.Deadline = f.Deadline.Seconds(); g.Deadline <= 0 {
			return g, invalid("--deadline: it must be above 0; leave it out for none")
		}
	}
	if f.MaxCost != nil {
		if g.MaxCost = *f.MaxCost; !(g.MaxCost > 0 && g.MaxCost <= plan.MaxValue) {
			return g, invalid("--max-cost: it must be above 0 and up to %g; leave it out for none", plan.MaxValue)
		}
	}
	switch {
	case g.Cost+g.MaxCost > 0 && len(f.Costs) == 0:
		return g, invalid("the goal counts cost, but the machines have none; give --costs")
	case g.Reliability > 0 && len(f.Reliabilities) == 0:
		return g, invalid("the goal counts reliability, but no machine ever fails; give --reliabilities")
	}
	return g, nil
}

func (f *problemFlags) machines(count int) ([]plan.Machine, error) {
	machines := make([]plan.Machine, count)
	for m := range machines {
		pick := func(flag string, values []float64, target field) error {
			if len(values) == 0 {
				return nil
			}
			if len(values) != count && len(values) != 1 {
				return invalid("%s: %d values for %d machines; give one for each, or one for all", flag, len(values), count)
			}
			if err := target.set(values[m%len(values)]); err != nil {
				return invalid("%s: %v", flag, err)
			}
			return nil
		}
		reliability := 1.0
		if err := cmp.Or(
			pick("--costs", f.Costs, field{&machines[m].Cost, plan.MaxValue}),
			pick("--reliabilities", f.Reliabilities, field{&reliability, 1}),
			pick("--free-times", f.FreeTimes, field{&machines[m].Free, plan.MaxValue}),
		); err != nil {
			return nil, err
		}
		machines[m].Failure = 1 - reliability
	}
	return machines, nil
}
