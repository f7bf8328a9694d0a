package simcmd

import (
	"strconv"
	"strings"

	"github.com/harrier-sched/harrier/bench"
	"github.com/harrier-sched/harrier/internal/cli/command"
	"github.com/harrier-sched/harrier/internal/core/central"
)

// plannerMark joins a policy and a planner into the name of a run.
const plannerMark = "/"

// unequalFlags make a simulated cluster's workers differ.
type unequalFlags struct {
	Speeds  []float64          `group:"Unequal workers" placeholder:"X" help:"Speeds to deal out to the workers in turn, such as 1,2,3,4."`
	Costs   []float64          `group:"Unequal workers" placeholder:"COST" help:"Costs of a slot-second, dealt out in the same way."`
	Planner []string           `group:"Unequal workers" placeholder:"NAME" help:"Planners to compare (default: race). With none, long tasks take the next free slot; with blind they also ignore where their inputs are."`
	QoS     map[string]float64 `group:"Unequal workers" name:"qos" mapsep:"," placeholder:"AIM=WEIGHT" help:"Every job's weights of time, cost and reliability, such as time=1,cost=3."`
	MaxCost float64            `group:"Unequal workers" placeholder:"COST" help:"Plan every job to cost at most this, in the unit of --costs."`

	Racks             int `group:"Racks" placeholder:"N" help:"Divide the workers into N racks, and have the tasks of a workflow fetch their files."`
	command.RateFlags `group:"Racks"`
}

func (f *unequalFlags) configure(cfg *bench.SimConfig) error {
	cfg.Speeds, cfg.Costs, cfg.QoS.Budget = f.Speeds, f.Costs, f.MaxCost
	rates, err := f.Rates()
	if err != nil {
		return err
	}
	cfg.Racks, cfg.RackRate, cfg.CrossRackRate = f.Racks, rates.WithinRack, rates.AcrossRacks
	weights := map[string]*float64{"time": &cfg.QoS.Time, "cost": &cfg.QoS.Cost, "reliability": &cfg.QoS.Reliability}
	for aim, weight := range f.QoS {
		if weights[aim] == nil {
			return invalid("--qos: %.100q is not time, cost or reliability; write it like time=1,cost=3", aim)
		}
		*weights[aim] = weight
	}
	for _, planner := range f.Planner { // before any run has been waited for
		if err := central.CheckPlanner(strings.TrimSpace(planner)); err != nil && strings.TrimSpace(planner) != "blind" {
			return err
		}
	}
	return nil
}

// runs names the simulations: one for each planner under the policy that plans, and one for each other policy.
func (f *unequalFlags) runs(policies []string) (names []string) {
	for _, policy := range policies {
		if policy = strings.TrimSpace(policy); policy != "harrier" || len(f.Planner) == 0 {
			names = append(names, policy)
			continue
		}
		for _, planner := range f.Planner {
			names = append(names, policy+plannerMark+strings.TrimSpace(planner))
		}
	}
	return names
}

// meanSpeed makes a load a fraction of what the workers can do. Speeds that will be refused count as 1.
func (f *unequalFlags) meanSpeed(workers int) float64 {
	sum := 0.0
	for i, speed := range f.Speeds {
		if !(speed > 0) {
			return 1
		}
		sum += speed * float64((workers-i+len(f.Speeds)-1)/len(f.Speeds))
	}
	if sum == 0 {
		return 1
	}
	return sum / float64(workers)
}

func forecastRows(reports []*bench.Report) [][]string {
	rows := [][]string{{"forecast", "jobs", "policy", "median error", "p90 error", "within margin"}}
	for _, class := range []string{"short", "long"} {
		for _, r := range reports {
			if f := r.Forecasts[class]; f.Jobs > 0 {
				rows = append(rows, []string{class, strconv.Itoa(f.Jobs), r.Policy, percent(f.MedianError), percent(f.P90Error), percent(f.WithinMargin)})
			}
		}
	}
	return rows
}

func planRows(reports []*bench.Report) [][]string {
	rows := [][]string{{"policy", "plans", "cost"}}
	for _, r := range reports {
		rows = append(rows, []string{r.Policy, strconv.Itoa(r.Plans), figure(r.Cost)})
	}
	return rows
}

func movedRows(reports []*bench.Report) [][]string {
	rows := [][]string{{"MB fetched", "across racks", "within racks", "from the scheduler"}}
	for _, r := range reports {
		megabytes := func(bytes int64) string { return strconv.FormatFloat(float64(bytes)/1e6, 'f', 1, 64) }
		rows = append(rows, []string{r.Policy, megabytes(r.Moved.AcrossRacks), megabytes(r.Moved.WithinRacks), megabytes(r.Moved.FromScheduler)})
	}
	return rows
}
