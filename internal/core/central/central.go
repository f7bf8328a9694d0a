// Package central places long tasks.
package central

import "github.com/harrier-sched/harrier/internal/core/owner"

// PlanRequest is a copy of what the central needs plans for.
type PlanRequest = owner.PlanRequest

// The planners.
const (
	NoPlanner = owner.NoPlanner
	PlanSteps = owner.PlanSteps
)

// CheckPlanner says what is wrong with the name of a planner.
func CheckPlanner(name string) error { return owner.CheckPlanner(name) }
