package owner

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
	"github.com/harrier-sched/harrier/internal/core/timing"
	"github.com/harrier-sched/harrier/internal/job"
)

// A learned amount may be wrong, and what holds the memory may never end. So if no task with such an amount
// has run for a stallTime, one waiting task may start without its own, for a trialTime.
const (
	stallTime = time.Minute
	trialTime = 5 * time.Second
)

// sizing has the tasks that declare no memory reserve what they are expected to use, by moving
// them to groups whose need has that much. To a worker such an amount is never a limit.
type sizing struct {
	fleet   *fleet.Fleet
	grouper *grouper
	queuer  *queuer
	recheck *recheck
	history *timing.History

	heard      uint64 // the history's news
	running    int    // granted attempts with a learned amount
	quietSince proto.Time
}

// footprint is the memory of a job that uses enough of it to matter.
type footprint struct {
	timing.Footprint
	sizing    *sizing
	basis     basis
	targets   map[*group]*group // where the tasks of each group should wait, on that basis
	reserved  int64             // the last amount that was chosen
	checkAt   proto.Time        // for a stall
	trialEnds proto.Time
}

// basis is what the choice of an amount depends on.
type basis struct {
	amount, memory int64
	slots          int
}

// track is nil for a job that keeps to the needs that it came with. A lease and a site are chosen by those,
// and a nested job must fit beside the tasks that wait for it.
func (s *sizing) track(j *Job) *footprint {
	if j.footprint == nil && j.lease == nil && j.Spec.Together.Label == "" && j.Spec.Depth == 0 {
		j.footprint = &footprint{sizing: s, targets: map[*group]*group{}, checkAt: proto.Never}
	}
	return j.footprint
}

func declaresMemory(need *proto.Need) bool { return !need.Learned && need.Size.Of(job.Memory) > 0 }

// learn takes an outcome that says what was used. It reports whether a task that was too much for its worker may run again on a larger one.
func (s *sizing) learn(j *Job, a *task.Attempt, outcome *proto.Outcome) (goesOn bool) {
	g, peak := j.groups.of(a), outcome.Used.PeakMemory
	if outcome.State != job.Failed {
		j.times.Used(outcome.Used)
	}
	if declaresMemory(&g.need) || j.footprint == nil && (peak < timing.NotableMemory || s.track(j) == nil) {
		return false
	}
	switch f := j.footprint; {
	case outcome.State != job.Failed:
		f.Ended(peak, j.Counts.Total)
	case outcome.Crowded && peak > g.need.Size.Of(job.Memory):
		f.Outgrew(peak)
	case !outcome.Crowded && outcome.Fault != nil && outcome.Fault.Code == job.FaultOutOfMemory:
		had := max(peak, a.Worker().Info.Resources.Of(job.Memory))
		if largest, _ := s.survey(j, withMemory(g.need, 0)); timing.RoundDown(largest) > had {
			f.Outgrew(had)
			return true
		}
	}
	return false
}

// review precedes any grant of tasks that have come to wait.
func (s *sizing) review(now proto.Time, j *Job) {
	if j.times.NewsOfMemory() && j.Counts.Pending > 0 {
		if peak := j.times.Learned().Memory; peak >= timing.NotableMemory && s.track(j) != nil {
			j.footprint.Presume(peak)
		}
	}
	if j.footprint != nil {
		s.resize(now, j, j.footprint)
	}
}

func (s *sizing) resize(now proto.Time, j *Job, f *footprint) {
	if s.running > 0 {
		s.quietSince = now
	}
	if j.Counts.Running > 0 || j.Counts.Pending == 0 {
		f.checkAt, f.trialEnds = proto.Never, 0
	}
	if now < f.trialEnds {
		return
	}
	if b := (basis{f.Amount(), s.fleet.Resources().Of(job.Memory), s.fleet.Slots()}); b != f.basis {
		f.basis = b
		clear(f.targets)
		j.groups.attendToAll()
	}
	for _, g := range j.groups.attended() {
		if g.line.Len() == 0 || g.seconds || declaresMemory(&g.need) {
			continue
		}
		if to := f.targets[g]; to == nil || to.need.Learned && to.Pool().Workers() == 0 {
			f.targets[g] = s.target(j, g)
		}
		s.shift(j, g, f.targets[g], job.MaxTasks)
	}
	if f.reserved > 0 && j.Counts.Running == 0 && j.Counts.Pending > 0 {
		f.checkAt = min(f.checkAt, now+stallTime)
	}
}

func (s *sizing) shift(j *Job, from, to *group, most int) {
	if from != to {
		j.tasks.Shift(from.number, to.number, most)
		s.queuer.changed(j)
	}
}

// target is the group for the tasks of another. They reserve no more than some worker has, and nothing if every worker would run out of slots first.
func (s *sizing) target(j *Job, g *group) *group {
	f, amount := j.footprint, j.footprint.basis.amount
	if largest, tightest := s.survey(j, withMemory(g.need, 0)); amount <= tightest || len(j.groups.all) >= job.MaxNeeds/2 {
		amount = 0
	} else {
		amount = min(amount, timing.RoundDown(largest))
	}
	f.reserved = amount
	return j.groups.all[s.grouper.groupFor(j, withMemory(g.need, amount))]
}

// survey goes through the workers that a job's tasks may use. It gives the most memory that one has, and the least that one has for each task.
func (s *sizing) survey(j *Job, need proto.Need) (largest, tightest int64) {
	pool := poolFor(s.fleet, j, need)
	tightest = 1 << 62
	for v := range s.fleet.Members(pool) {
		if memory := v.Info.Resources.Of(job.Memory); memory > 0 && !v.Draining() {
			largest, tightest = max(largest, memory), min(tightest, memory/int64(max(1, pool.PlacesIn(v, v.Info.Slots))))
		}
	}
	return largest, tightest
}

func withMemory(need proto.Need, learned int64) proto.Need {
	need.Size, need.Learned = need.Size.With(job.Memory, learned), learned > 0
	return need
}

// onAlarm ends a trial, or begins one if the job has stalled.
func (s *sizing) onAlarm(now proto.Time, j *Job) {
	f := j.footprint
	if now < f.checkAt {
		return
	}
	f.checkAt = proto.Never
	if s.running > 0 || now < s.quietSince+stallTime || j.headroom() == 0 {
		return
	}
	for _, g := range j.groups.all {
		if g.need.Learned && !g.seconds && g.line.Len() > 0 {
			s.quietSince, f.trialEnds, f.checkAt = now, now+trialTime, now+trialTime
			s.shift(j, g, j.groups.all[s.grouper.groupFor(j, withMemory(g.need, 0))], 1)
			return
		}
	}
}

// spreadNews follows a job's end, and has the waiting jobs reviewed if that has shown a need for more memory.
func (s *sizing) spreadNews(now proto.Time) {
	if news := s.history.News(); news != s.heard {
		s.heard = news
		s.recheck.soon(now)
	}
}
