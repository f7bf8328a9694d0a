package central

import (
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/plan"
)

func TestOnlyUnequalTasksGetALongSearch(t *testing.T) {
	equal, unequal := planPart{aims: aims{sizes: []time.Duration{1, 1}}}, planPart{aims: aims{sizes: []time.Duration{1, 2}}}
	r, used := &PlanRequest{parts: []planPart{equal, unequal, unequal, unequal}}, 0.25
	whole := plan.Budget{Steps: 40 * PlanSteps, Used: func() float64 { return used }}
	if b := r.budgetOf(0, whole); b.Steps != PlanSteps/4 {
		t.Errorf("equal tasks get %d steps", b.Steps)
	}
	b := r.budgetOf(1, whole)
	if used = 0.5; b.Steps != 10*PlanSteps || b.Used() != 1 {
		t.Errorf("unequal tasks get %d steps, and a third of the time left is %v of theirs", b.Steps, b.Used())
	}
	if used = 1; r.budgetOf(3, whole).Steps != PlanSteps/4 {
		t.Error("a part that finds the time gone does not get the short search")
	}
}
