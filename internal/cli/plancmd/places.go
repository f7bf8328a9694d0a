package plancmd

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/harrier-sched/harrier/internal/plan"
	"github.com/harrier-sched/harrier/internal/plan/flow"
)

// place is where a task's input is, and where the task runs already. A machine is -1 for none.
type place struct{ bytes, holder, running, done float64 }

var nowhere = place{holder: -1, running: -1}

func (p *place) fields() fields {
	return fields{"bytes": {&p.bytes, plan.MaxValue}, "holder": {&p.holder, maxMachines}, "running": {&p.running, maxMachines}, "done": {&p.done, plan.MaxValue}}
}

// links is how the machines are joined.
type links struct {
	racks []string // by machine
	rates flow.Rates
}

func (f *problemFlags) links(machines int) (links, error) {
	rates, err := f.Rates()
	l := links{racks: f.Racks, rates: rates.OrDefault()}
	switch {
	case len(f.Racks) == 0:
		l.racks = make([]string, machines)
	case len(f.Racks) != machines:
		return l, invalid("--racks: %d names for %d machines; give one for each", len(f.Racks), machines)
	}
	return l, err
}

// timesOf adds to a task's time on each machine that of fetching its input. Where it runs already, it has the input and
// keeps what it has done, which is lost anywhere else. So every planner is judged on the same times.
func (l *links) timesOf(p place, times []float64) ([]float64, error) {
	for _, m := range []float64{p.holder, p.running} {
		if m != math.Trunc(m) || int(m) >= len(times) {
			return nil, fmt.Errorf("there is no machine %v; they are numbered from 0 to %d", m, len(times)-1)
		}
	}
	if p.done > 0 && p.running < 0 {
		return nil, errors.New("it has done some work, so say under running on which machine")
	}
	times = slices.Clone(times)
	for m := range times {
		switch holder := int(p.holder); {
		case m == int(p.running):
			times[m] = max(0, times[m]-p.done)
		case m == holder:
		case holder >= 0 && l.racks[m] == l.racks[holder]:
			times[m] += p.bytes / l.rates.WithinRack
		default:
			times[m] += p.bytes / l.rates.AcrossRacks
		}
	}
	return times, nil
}
