package command

import (
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/plan/flow"
)

// RateFlags say how fast data moves between workers.
type RateFlags struct {
	RackRate      *Size `placeholder:"SIZE" help:"Bytes a second between two workers of one rack (default: 125MB)."`
	CrossRackRate *Size `placeholder:"SIZE" help:"Bytes a second between racks (default: 12.5MB)."`
}

// Rates has zero for a default.
func (f *RateFlags) Rates() (r flow.Rates, err error) {
	if f.RackRate != nil {
		r.WithinRack = float64(*f.RackRate)
	}
	if f.CrossRackRate != nil {
		r.AcrossRacks = float64(*f.CrossRackRate)
	}
	if f.RackRate != nil && r.WithinRack == 0 || f.CrossRackRate != nil && r.AcrossRacks == 0 || r.Check() != "" {
		return r, job.Errorf(job.Invalid, "--rack-rate and --cross-rack-rate: each must be above 0, and the second at most the first; write them like 1GB and 100MB")
	}
	return r, nil
}
