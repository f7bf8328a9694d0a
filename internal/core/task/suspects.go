package task

import (
	"fmt"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/job"
)

// A task that kills its workers must end, and the tasks beside it must not. So a death is blamed on
// a task only if it had the worker to itself. A task under which workers keep dying is secluded, to
// find that out: for a set time before and after its start, its worker starts nothing else.
const (
	// SecludeAfter is the deaths after which a task is secluded. One death is usually the machine's.
	SecludeAfter = 2
	// BlameBudget is the deaths blamed on a task with which it ends lost, if the last came during a seclusion.
	BlameBudget = 2
	// MaxLosses ends a task whatever took its attempts, such as workers that always leave too soon for it.
	MaxLosses = 100

	// Each further death makes the seclusion longer, so that it comes to cover a task that kills late.
	firstSeclusion   = 5 * time.Second
	seclusionGrowth  = 8
	longestSeclusion = job.MaxDuration
)

// suspicion is the record of an unfinished task under which workers have died.
type suspicion struct {
	workers   []string
	blamed    int
	seclusion time.Duration // of its next or present attempt
}

// nextSeclusion is zero if it would be over before the task has got as far as last time, and so only idle a worker.
func nextSeclusion(deaths int, lasted time.Duration) time.Duration {
	span := firstSeclusion
	for range deaths - SecludeAfter {
		span = min(span*seclusionGrowth, longestSeclusion)
	}
	if deaths < SecludeAfter || span < lasted {
		return 0
	}
	return span
}

// Lose records that a task's attempt, which is now idle, went with a worker that died or left.
// It says why the task must end lost, or nothing if it may run again. Losses do not use up retries.
func (t *Table) Lose(a *Attempt, v *fleet.Worker, died bool) (cause string) {
	record, lasted := t.suspects[a.Index()], v.Left()-a.grantedAt
	secluded := lasted < record.seclusion
	if died {
		record.workers = append(record.workers, v.Info.Name)
		if secluded || v.Slots == 1 && !v.Lends() && !a.terms.Ahead {
			record.blamed++
		}
		record.seclusion = nextSeclusion(len(record.workers), lasted)
		t.suspect(a.Index(), record)
	}
	switch {
	case t.cfg.Spec.AtMostOnce:
		return "it was lost with the worker that had it: " + v.Info.Name
	case died && secluded && record.blamed >= BlameBudget:
		return "it was lost with the workers that had it, also when it ran alone: " + strings.Join(record.workers, ", ")
	case a.Number()/max(1, t.cfg.Spec.Replicas)-int(a.failures) >= MaxLosses:
		return fmt.Sprintf("it was lost %d times, last with %s; it may take longer than its workers stay", MaxLosses, v.Info.Name)
	}
	return ""
}

func (t *Table) suspect(index int, record suspicion) {
	if t.suspects == nil {
		t.suspects = map[int]suspicion{}
	}
	t.suspects[index] = record
}

// HasSuspects reports whether workers have died under some task that is unfinished.
func (t *Table) HasSuspects() bool { return len(t.suspects) > 0 }

// Acquit clears a task whose attempt has ended with its worker alive.
func (t *Table) Acquit(a *Attempt) { delete(t.suspects, a.Index()) }

// Try is what an unfinished task has used up, and for how long to seclude its next attempt.
func (t *Table) Try(index int) job.Try {
	a, record := &t.attempts[index], t.suspects[index]
	return job.Try{
		Index: index, Attempts: a.Number(), Failures: int(a.failures), LostOn: record.workers, Blamed: record.blamed, Seclusion: record.seclusion,
	}
}
