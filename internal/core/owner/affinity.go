package owner

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/backoff"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
	"github.com/harrier-sched/harrier/internal/job"
)

// Preferences, `together` and workers that are set aside all become part of the need of a group's pool,
// which every way of finding a slot already honours. Only `spread` changes too often for that.

// leastWait is for how many round trips a preference holds, however short prefer_wait is.
const leastWait = 3

// sitePauses is how long a job that keeps together, and has not begun, waits before it looks for a better site.
var sitePauses = backoff.Doubling{First: time.Second, Longest: time.Minute}

// affinity is where a job's tasks should go, beyond what each requires.
type affinity struct {
	site      string // the value of the label to keep together on
	sited     bool
	sitePause time.Duration
	resiteAt  proto.Time

	wishes  bool // something is given up after prefer_wait
	relaxed bool // and has been
	relaxAt proto.Time
	renew   bool // that wait should start again

	lasts      time.Duration // of a task that has no time of its own, once workers have time limits
	leastLasts time.Duration // of a gang that a time limit has cut short
	outlived   map[int]int   // by task: how many workers it has outlasted

	aside *aside // nil until a worker may have to be set aside
}

func newAffinity(spec *job.Spec) affinity {
	return affinity{wishes: spec.Spread.Soft || spec.Together.Soft, relaxAt: proto.Never}
}

func (a *affinity) noteWish() { a.wishes = true }

// noteReady is called when tasks become ready while none waited.
func (a *affinity) noteReady() { a.renew = a.renew || a.wishes }

// noteAdded is called when tasks have been added or have become ready. The first that have a wish start the wait, even if others were waiting.
func (a *affinity) noteAdded(noneWaited bool) {
	if noneWaited || a.relaxAt == proto.Never && !a.relaxed {
		a.noteReady()
	}
}

func (a *affinity) setSite(site string) { a.site, a.sited = site, true }

// atSite is met by no worker until a site is chosen.
func (a *affinity) atSite(label string) job.Constraint {
	c := job.Constraint{Label: label}
	if a.sited {
		c.Values = []string{a.site}
	}
	return c
}

// mayResite reports whether a job that keeps together is still free to go elsewhere.
func (j *Job) mayResite() bool {
	return j.Spec.Together.Label != "" && j.lease == nil && !j.tasks.Held() && j.Counts.Pending > 0 && j.Counts.Running+j.Counts.Succeeded+j.Counts.Failures() == 0
}

// hardNeed is what a task's worker must meet, wherever the job's other tasks are.
func hardNeed(spec *job.Spec, need proto.Need) proto.Need {
	need.Prefer = nil
	for _, a := range [...]job.Affinity{spec.Spread, spec.Together} {
		if a.Label != "" && !a.Soft {
			need = need.With(job.Constraint{Label: a.Label, Op: job.Has})
		}
	}
	return need
}

// poolFor is where a job's tasks with a need may go at present. A wish that no worker meets is passed over.
func poolFor(f *fleet.Fleet, j *Job, wanted proto.Need) *fleet.Pool {
	a, need, together := &j.affinity, hardNeed(&j.Spec, wanted), j.Spec.Together
	need.Avoid, need.Lasts = append(a.aside.workers(), wanted.Avoid...), cmp.Or(wanted.Lasts, a.lasts)
	if together.Label != "" && !together.Soft && j.lease == nil { // a lease takes the site where it first has enough
		need = need.With(a.atSite(together.Label))
	}
	p := f.Pool(need)
	if a.relaxed || !a.wishes {
		return p
	}
	wish := func(narrower proto.Need) {
		if to := f.Pool(narrower); to.Workers() > 0 {
			p = to
		}
	}
	if together.Soft {
		wish(p.Need.With(a.atSite(together.Label)))
	}
	if len(wanted.Prefer) > 0 {
		preferred := p.Need
		preferred.Prefer = wanted.Prefer
		wish(preferred)
	}
	return p
}

// siting keeps a job's groups in the pools that its affinity asks for.
type siting struct {
	fleet  *fleet.Fleet
	rng    *rand.Rand
	jobs   *roster
	queuer *queuer
	policy *policy
}

// regroup moves a job's groups to the pools that hold for them now. A lazy one that has nothing
// under way moves when it next has tasks.
func (s *siting) regroup(now proto.Time, j *Job, out *Outbox) {
	for _, g := range j.groups.all {
		g.misplaced = g.lazy() && g.line.Len() == 0 && !g.demand.made() && g.starvation.at == proto.Never
		if g.misplaced {
			continue
		}
		if to := poolFor(s.fleet, j, g.need); to != g.Pool() {
			s.policy.leavePool(now, g, out)
			g.move(to)
			g.noteChanged()
		}
	}
	s.queuer.changed(j)
}

// renewWait starts the wait for preferred workers anew, if tasks have become ready.
func (s *siting) renewWait(now proto.Time, j *Job, out *Outbox) {
	if a := &j.affinity; a.renew {
		a.renew, a.relaxed, a.relaxAt = false, false, now+max(j.Spec.PreferWait, leastWait*s.fleet.RoundTrip())
		s.regroup(now, j, out)
	}
}

func (*siting) alarmAt(j *Job) proto.Time {
	if j.mayResite() {
		return min(j.affinity.relaxAt, j.affinity.resiteAt)
	}
	return j.affinity.relaxAt
}

func (s *siting) onAlarm(now proto.Time, j *Job, out *Outbox) {
	a := &j.affinity
	if a.relaxAt <= now {
		a.relaxed, a.relaxAt = true, proto.Never
		for _, g := range j.groups.all {
			g.cover.drop()
			if g.ready > 0 {
				g.attend()
			}
		}
		s.regroup(now, j, out)
	}
	if j.mayResite() && a.resiteAt <= now {
		s.chooseSite(now, j, out)
	}
}

// checkSites refuses further needs if the job could not keep together with them.
func (s *siting) checkSites(j *Job, more []proto.Need) *job.Error {
	together := j.Spec.Together
	if together.Label == "" || together.Soft || j.Spec.WaitForWorkers || len(more) == 0 {
		return nil
	}
	sites := s.sites(j, more)
	if _, has := sites[j.affinity.site]; has || len(sites) > 0 && (!j.affinity.sited || j.mayResite()) {
		return nil
	}
	if !slices.ContainsFunc(more, func(need proto.Need) bool { return !awaitsWorkers(s.fleet, j, hardNeed(&j.Spec, need)) }) {
		return nil
	}
	return job.Errorf(job.Unschedulable, "job: together: no one value of the label %.100q has workers for all of the tasks; "+
		"start such workers, or set wait_for_workers", together.Label)
}

// sites is the values of the label at which each of the job's needs, and of some more, has a
// worker, and how many places seem free at each.
func (s *siting) sites(j *Job, more []proto.Need) map[string]int {
	needs, attempts := slices.Clone(more), j.tasks.Attempts()
	unfinished := make([]bool, len(j.groups.all))
	for index := 0; (j.tasks.IsGraph() || j.tasks.Rests()) && index < len(attempts); index++ {
		if a := &attempts[index]; a.State() != task.Ended {
			unfinished[a.Group()] = true
		}
	}
	for _, g := range j.groups.all {
		if g.line.Len() > 0 && !g.seconds || unfinished[g.number] { // not one whose tasks were all cancelled or skipped
			needs = append(needs, g.need)
		}
	}
	var common map[string]int
	for _, need := range needs {
		p, free := s.fleet.Pool(hardNeed(&j.Spec, need)), map[string]int{}
		for v := range s.fleet.Members(p) {
			value, has := v.Info.Label(j.Spec.Together.Label)
			if _, known := common[value]; has && !v.Draining() && (known || common == nil) {
				free[value] += max(0, p.PlacesIn(v, v.Slots)-p.UnderLong(v)-v.ShortAttempts())
			}
		}
		common = free
	}
	return common
}

// chooseSite draws a site by its free places. Those are only what gossip and this scheduler's own
// attempts show, so a job that gets nowhere draws again.
func (s *siting) chooseSite(now proto.Time, j *Job, out *Outbox) {
	a, sites, total := &j.affinity, s.sites(j, nil), 0.0
	if a.sited && len(sites) > 1 {
		delete(sites, a.site)
	}
	for _, value := range slices.Sorted(maps.Keys(sites)) {
		fitting := float64(min(sites[value], j.Counts.Pending))
		weight := fitting*fitting + 0.01
		total += weight
		if s.rng.Float64()*total < weight {
			a.setSite(value)
		}
	}
	if a.sited {
		s.jobs.journal.Note(ledger.Entry{Kind: ledger.Sited, Job: j.ID, Data: []byte(a.site)})
	}
	a.sitePause = sitePauses.After(a.sitePause)
	a.resiteAt = now + a.sitePause
	s.regroup(now, j, out)
}
