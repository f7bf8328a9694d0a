package owner

import (
	"maps"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// Preferences, `together` and workers that are set aside all become part of a group's need, which
// every way of finding a slot already honours. Only `spread` changes too often for that.
const (
	// leastWait is for how many round trips a preference holds, however short prefer_wait is.
	leastWait = 3
	// A job that keeps together, and has not begun, looks for a better site after a pause that doubles.
	firstSitePause   = time.Second
	longestSitePause = time.Minute
)

// affinity is where a job's tasks should go, beyond what each requires.
type affinity struct {
	running map[string]int // attempts, by the value of the label to spread over

	site      string // the value of the label to keep together on
	sited     bool
	sitePause time.Duration
	resiteAt  proto.Time

	soft    bool // something is given up after prefer_wait
	relaxed bool // and has been
	relaxAt proto.Time
	fresh   bool // tasks have become ready while none waited
}

func (j *Job) allows(v *workerView) bool {
	value, _ := v.info.Label(j.Spec.Spread.Label)
	return j.running[value] == 0 || j.relaxed && j.Spec.Spread.Soft
}

func (j *Job) countSite(v *workerView, by int) {
	value, _ := v.info.Label(j.Spec.Spread.Label)
	if j.running[value] += by; j.running[value] > 0 {
		return
	}
	delete(j.running, value)
	for _, g := range j.groups {
		g.covered = max(0, g.covered-1) // the workers there were told that it has nothing for them
	}
}

// hard is what a task's worker must meet, wherever the job's others are.
func (j *Job) hard(need proto.Need) proto.Need {
	need.Prefer = nil
	for _, a := range [...]job.Affinity{j.Spec.Spread, j.Spec.Together} {
		if a.Label != "" && !a.Soft {
			need = need.With(job.Constraint{Label: a.Label, Op: job.Has})
		}
	}
	return need
}

// poolFor is where tasks may go at present. A wish that no worker meets is passed over.
func (s *Scheduler) poolFor(j *Job, wanted proto.Need) *pool {
	need, together := j.hard(wanted), j.Spec.Together
	need.Avoid = append(j.aside.avoid(), wanted.Avoid...)
	if together.Label != "" && !together.Soft {
		need = need.With(j.atSite())
	}
	p := s.fleet.pool(need)
	if j.relaxed || !j.soft {
		return p
	}
	wish := func(narrower proto.Need) {
		if to := s.fleet.pool(narrower); to.workers > 0 {
			p = to
		}
	}
	if together.Soft {
		wish(p.need.With(j.atSite()))
	}
	if need = p.need; len(wanted.Prefer) > 0 {
		need.Prefer = wanted.Prefer
		wish(need)
	}
	return p
}

// atSite is met by no worker until a site is chosen.
func (j *Job) atSite() job.Constraint {
	c := job.Constraint{Label: j.Spec.Together.Label}
	if j.sited {
		c.Values = []string{j.site}
	}
	return c
}

// regroup moves a job's groups to the pools that hold for them now. A distant one that has nothing
// under way moves when it next has tasks.
func (s *Scheduler) regroup(now proto.Time, j *Job, out *Outbox) {
	for _, g := range j.groups {
		if g.misplaced = g.distant && g.unbound.Len() == 0 && g.demandMean == 0 && g.starvesAt == proto.Never; g.misplaced {
			continue
		}
		if to := s.poolFor(j, g.need); to != g.pool {
			s.withdraw(now, g, out)
			s.stopWithholding(g, out)
			s.move(g, to)
			g.noteMoved()
		}
	}
	s.changed(j)
}

func (s *Scheduler) move(g *group, to *pool) {
	s.enqueue(g, g.backlog, to)
	g.nextRound, g.bounced, g.misplaced = proto.Never, false, false
}

// checkSites refuses further needs if the job could not keep together with them.
func (s *Scheduler) checkSites(j *Job, more []proto.Need) *job.Error {
	together := j.Spec.Together
	if together.Label == "" || together.Soft || j.Spec.WaitForWorkers || len(more) == 0 {
		return nil
	}
	sites := s.sites(j, more)
	if _, has := sites[j.site]; has || len(sites) > 0 && (!j.sited || j.mayResite()) {
		return nil
	}
	return job.Errorf(job.Unschedulable, "job: together: no one value of the label %.100q has workers for all of the tasks; "+
		"start such workers, or set wait_for_workers", together.Label)
}

// sites is the values of the label at which each of the job's needs, and of some more, has a
// worker, and how many places seem free at each.
func (s *Scheduler) sites(j *Job, more []proto.Need) map[string]int {
	needs := slices.Clone(more)
	unfinished := make([]bool, len(j.groups))
	for index := 0; j.graph != nil && index < len(j.progress); index++ {
		if t := &j.progress[index]; !t.ended {
			unfinished[t.group] = true
		}
	}
	for number, g := range j.groups {
		if g.unbound.Len() > 0 || unfinished[number] { // not one whose tasks were all cancelled or skipped
			needs = append(needs, g.need)
		}
	}
	var common map[string]int
	for _, need := range needs {
		p, free := s.fleet.pool(j.hard(need)), map[string]int{}
		for n := range p.members.all() {
			v := s.fleet.index.workers[n]
			value, has := v.info.Label(j.Spec.Together.Label)
			if _, known := common[value]; has && !v.Draining && (known || common == nil) {
				free[value] += max(0, p.placesIn(v, v.slots)-p.underLong(v)-v.own)
			}
		}
		common = free
	}
	return common
}

// chooseSite draws a site by its free places. Those are only what gossip and this scheduler's own
// attempts show, so a job that gets nowhere draws again.
func (s *Scheduler) chooseSite(now proto.Time, j *Job, out *Outbox) {
	sites, total := s.sites(j, nil), 0.0
	if j.sited && len(sites) > 1 {
		delete(sites, j.site)
	}
	for _, value := range slices.Sorted(maps.Keys(sites)) {
		fitting := float64(min(sites[value], j.Counts.Pending))
		weight := fitting*fitting + 0.01
		if total += weight; s.rng.Float64()*total < weight {
			j.site, j.sited = value, true
		}
	}
	if j.sited {
		j.note(ledger.Entry{Kind: ledger.Sited, Data: []byte(j.site)})
	}
	j.sitePause = min(max(2*j.sitePause, firstSitePause), longestSitePause)
	j.resiteAt = now + j.sitePause
	s.regroup(now, j, out)
}

// mayResite reports whether a job that keeps together is still free to go elsewhere.
func (j *Job) mayResite() bool {
	return j.Spec.Together.Label != "" && j.Counts.Pending > 0 && j.Counts.Running+j.Counts.Succeeded+j.Counts.Failures() == 0
}

// refresh starts the wait for preferred workers anew, for tasks that have become ready.
func (s *Scheduler) refresh(now proto.Time, j *Job, out *Outbox) {
	if j.fresh {
		j.fresh, j.relaxed, j.relaxAt = false, false, now+max(j.Spec.PreferWait, leastWait*s.roundTrip)
		s.regroup(now, j, out)
	}
}

func (j *Job) noteReady() {
	j.fresh = j.fresh || j.soft && j.unbound == 0
}

func (s *Scheduler) onAffinityTimer(now proto.Time, j *Job, out *Outbox) {
	if j.relaxAt <= now {
		j.relaxed, j.relaxAt = true, proto.Never
		for _, g := range j.groups {
			if g.covered = 0; g.ready > 0 {
				g.attend()
			}
		}
		s.regroup(now, j, out)
	}
	if j.mayResite() && j.resiteAt <= now {
		s.chooseSite(now, j, out)
	}
}
