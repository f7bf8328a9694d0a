package owner

import (
	"fmt"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// A task that kills its workers must end, and the tasks beside it must not. So a death is blamed on
// a task only if it had the worker to itself. A task under which workers keep dying is secluded, to
// find that out: for a set time before and after its start, its worker starts nothing else.
const (
	// secludeAfter is the deaths after which a task is secluded. One death is usually the machine's.
	secludeAfter = 2
	// A task ends lost when its worker dies during a seclusion, if that makes so many deaths that are blamed on it.
	blameBudget = 2
	// maxLosses ends a task whatever took its attempts, such as workers that always leave too soon for it.
	maxLosses = 100

	// Each further death makes the seclusion longer, so that it comes to cover a task that kills late.
	firstSeclusion   = 5 * time.Second
	seclusionGrowth  = 8
	longestSeclusion = job.MaxDuration
)

// suspicion is the record of a task under which workers have died.
type suspicion struct {
	workers []string
	blamed  int
}

// seclusion is for how long to seclude the next attempt, or zero. One that would be over before
// the task has got as far as last time would only idle a worker.
func (p suspicion) seclusion(lasted time.Duration) time.Duration {
	span := firstSeclusion
	for range len(p.workers) - secludeAfter {
		span = min(span*seclusionGrowth, longestSeclusion)
	}
	if len(p.workers) < secludeAfter || span < lasted {
		return 0
	}
	return span
}

// lose writes off an attempt that will have no outcome. Losses do not use up retries.
func (s *Scheduler) lose(now proto.Time, j *Job, index int, died bool, out *Outbox) {
	t := j.keepOnly(index, &j.progress[index], out)
	v, record := t.worker, j.suspects[index]
	lasted := v.unlinked - t.granted
	secluded := lasted < j.groups[t.group].need.Seclusion
	j.release(t)
	if died {
		record.workers = append(record.workers, v.info.Name)
		if secluded || v.slots == 1 && !t.ahead {
			record.blamed++
		}
		j.suspect(index, record)
		s.seclude(j, t, record.seclusion(lasted))
	}
	var cause string
	switch {
	case j.Spec.AtMostOnce:
		cause = "it was lost with the worker that had it: " + v.info.Name
	case died && secluded && record.blamed >= blameBudget:
		cause = "it was lost with the workers that had it, also when it ran alone: " + strings.Join(record.workers, ", ")
	case int(t.attempt)-int(t.failures) >= maxLosses:
		cause = fmt.Sprintf("it was lost %d times, last with %s; it may take longer than its workers stay", maxLosses, v.info.Name)
	default:
		j.putBack(now, index, out)
		return
	}
	j.finish(now, index, job.Result{State: job.Lost, Worker: v.info.Name, Fault: &job.Fault{Code: job.FaultLost, Message: cause}}, out)
	s.haltIfDue(now, j, out)
}

func (j *Job) suspect(index int, record suspicion) {
	if j.suspects == nil {
		j.suspects = map[int]suspicion{}
	}
	j.suspects[index] = record
}

// acquit clears a task whose attempt has ended with its worker alive.
func (s *Scheduler) acquit(j *Job, index int) {
	if _, suspected := j.suspects[index]; suspected {
		delete(j.suspects, index)
		s.seclude(j, &j.progress[index], 0)
	}
}

// seclude moves a task that is neither out nor queued to the group with the given seclusion.
func (s *Scheduler) seclude(j *Job, t *taskState, span time.Duration) {
	if need := j.groups[t.group].need; need.Seclusion != span {
		need.Seclusion = span
		t.group = int32(s.groupFor(j, need))
	}
}
