package worker

import (
	"time"

	core "github.com/harrier-sched/harrier/internal/core/worker"
)

const (
	instant = 10 * time.Microsecond
	// A function is trusted after about sixteen calls, and a slow call costs it up to two thousand.
	trustedCredit = 16 * instant
	mostCredit    = 100 * instant
	mostDebt      = 2000 * instant
)

// instants follows the function that ran last. While its calls average under an instant, a link's
// reader makes them itself.
type instants struct {
	name   string
	credit time.Duration
}

func (i *instants) note(name string, ran time.Duration) {
	if name != i.name {
		i.name, i.credit = name, min(i.credit, 0)
	}
	i.credit = min(max(i.credit+instant-ran, -mostDebt), mostCredit)
}

func (i *instants) trusts(a *core.Attempt) bool {
	return i.credit >= trustedCredit && a.Task.Func == i.name && a.Task.Command == nil && a.Shared == nil && a.Files == nil && len(a.Task.Needs()) == 0
}
