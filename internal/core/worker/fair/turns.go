package fair

import (
	"cmp"
	"math"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/reuse"
)

const (
	// maxDebt is the most service, in typical tasks, by which a tenant counts as ahead of the others.
	maxDebt = 8
	// maxCredit is the most by which one that has just run here counts as behind, for the turns that it could not take.
	maxCredit = 3
	// damping counts what a tenant holds now for so many more tasks' time, so that it catches up gradually.
	damping = 4
	// briefTask is the length up to which taking turns soon evens the tenants out.
	briefTask = 250 * time.Millisecond
)

// contender is a task that could start now.
type contender struct {
	account  *account
	kind     *proto.Kind
	priority int
}

// Turn says which tenant is served next. The zero Turn is everybody's.
type Turn struct {
	Contested   bool          // another tenant contended too
	LongestTask time.Duration // the longest of the contending tenants' typical run times
	winner      *account
}

// Includes reports whether the turn is for tasks of a kind.
func (t Turn) Includes(kind *proto.Kind) bool {
	return t.winner == nil || t.winner.tenant == kind.TenantName()
}

// Contend enters a task that could start now for the next decision. The accounts must be active.
func (t *Tenants) Contend(kind *proto.Kind, priority int) {
	t.contenders = append(t.contenders, contender{t.open(kind), kind, priority})
}

// decision is what all contenders are judged against. Its times are in seconds.
type decision struct {
	shares, weights float64       // of the contending tenants, added up
	longestTask     time.Duration // of their typical ones
	taskTime        float64       // for how long the next task is expected to hold its slot
	unit            float64       // the typical task in which debt and credit are measured
	brief           bool          // tasks are known to be brief
	leastPresent    float64       // the least service of the tenants that have not just turned up; infinite if all have
}

// Decide gives the turn to one of the contenders with the highest priority, and forgets them all.
// A slot is taken for at least a round trip, however brief its task.
func (t *Tenants) Decide(roundTrip time.Duration) Turn {
	d := t.survey(roundTrip)
	turn := Turn{LongestTask: d.longestTask}
	var bestPriority int
	var bestScore, leastService float64
	for i, c := range t.contenders {
		a := c.account
		shareAfter := proto.DominantShare(a.slots+c.kind.Width(), t.slots, a.resources.Plus(c.kind.Amounts(), 1), t.resources)
		a.service = max(a.service, t.minService(&d, a, shareAfter))
		score := t.score(&d, a, shareAfter)
		if i == 0 || a.service < leastService {
			leastService = a.service
		}
		turn.Contested = turn.Contested || i > 0 && a != turn.winner
		if i == 0 || cmp.Or(cmp.Compare(bestPriority, c.priority), cmp.Compare(score, bestScore)) < 0 {
			turn.winner, bestPriority, bestScore = a, c.priority, score
		}
	}
	t.contenders = reuse.Emptied(t.contenders)
	if turn.winner != nil {
		t.floor = leastService
	}
	for _, a := range t.accounts {
		a.service = min(a.service, t.maxService(&d, a))
	}
	return turn
}

// survey begins a decision, and marks the tenants that contend for it.
func (t *Tenants) survey(roundTrip time.Duration) (d decision) {
	t.decisions++
	for _, c := range t.contenders {
		if a := c.account; a.contended != t.decisions {
			a.newcomer = a.contended == 0 || a.contended != t.decisions-1
			a.contended = t.decisions
			d.shares += t.share(a)
			d.weights += a.weight
			d.longestTask = max(d.longestTask, a.typical)
		}
	}
	d.taskTime = max(t.typical, roundTrip, time.Microsecond).Seconds()
	d.unit = max(d.taskTime, min(d.longestTask, briefTask).Seconds())
	d.brief = t.typical != 0 && t.typical <= briefTask // until a task has ended, they may be of any length
	d.leastPresent = math.Inf(1)
	for _, c := range t.contenders {
		if a := c.account; t.heldLately(&d, a) || !a.newcomer {
			d.leastPresent = min(d.leastPresent, a.service)
		}
	}
	return d
}

func (t *Tenants) heldLately(d *decision, a *account) bool {
	return a.lastHeld > 0 && (t.accrued-a.lastHeld).Seconds() <= maxCredit*d.unit
}

// minService keeps a tenant from saving up the service that it did not ask for.
func (t *Tenants) minService(d *decision, a *account, shareAfter float64) float64 {
	switch lately := t.heldLately(d, a); {
	case lately && d.brief:
		return t.floor - maxCredit*d.unit/a.weight
	case lately || !a.newcomer || math.IsInf(d.leastPresent, 1):
		return t.floor
	}
	// A newcomer starts one task behind the others. So it is next, but they owe it nothing for the time before it came.
	return max(t.floor, d.leastPresent-shareAfter*d.taskTime/a.weight)
}

// maxService keeps a tenant from paying for long for what it took beyond its share.
func (t *Tenants) maxService(d *decision, a *account) float64 {
	return t.floor + maxDebt*d.unit/a.weight
}

// score is the service that a tenant will have had once its task has run; the lowest goes first.
// But unless tasks are brief, a tenant that would still be within its part of the worker goes ahead of all that
// would not, since making up for the past would swing whole workers to and fro.
func (t *Tenants) score(d *decision, a *account, shareAfter float64) float64 {
	share := t.share(a)
	service := min(a.service, t.maxService(d, a)) + (shareAfter+damping*share)*d.taskTime/a.weight
	if !d.brief && shareAfter <= (d.shares-share+shareAfter)*a.weight/d.weights+1e-9 {
		return -1 / service // below all others, and in the same order
	}
	return service
}
