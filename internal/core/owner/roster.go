package owner

import (
	"maps"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
	"github.com/harrier-sched/harrier/internal/core/tenant"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/pq"
	"github.com/harrier-sched/harrier/internal/reuse"
)

// passPause is the least time between two passes over many groups, for each of them.
const passPause = 20 * time.Microsecond

// roster is the unfinished jobs, and what they leave for the end of an event.
type roster struct {
	byID     map[proto.JobID]*Job
	groups   map[proto.GroupID]*group
	lastID   proto.JobID
	highest  int // priority that any job has had
	held     int // jobs
	alarms   pq.Queue[*alarm]
	stopping stopping
	supply   *supply
	// movedFrom is, for each job that has moved here, the jobs that it was before.
	movedFrom map[proto.JobID][]proto.JobRef

	touched []*Job
	results []Delivery
	journal *ledger.Writer // nil unless the jobs are durable
}

// alarm is a job's turn for upkeep: at the end of this event if it was touched, and at a time.
type alarm struct {
	job     *Job
	touched bool
	at      proto.Time
	place   pq.Place
}

func (a *alarm) Place() *pq.Place { return &a.place }

func (a *alarm) Before(other *alarm) bool {
	return a.at < other.at || a.at == other.at && a.job.ID < other.job.ID
}

func (r *roster) add(j *Job) {
	j.roster, j.alarm.job = r, j
	r.byID[j.ID], r.lastID = j, max(r.lastID, j.ID)
	r.highest = max(r.highest, proto.PriorityOf(&j.Spec))
}

func (r *roster) countHeld(j *Job, held bool) {
	switch {
	case held && !j.countedHeld:
		r.held++
	case !held && j.countedHeld:
		r.held--
	}
	j.countedHeld = held
}

// retire ends a job that is over.
func (r *roster) retire(j *Job, out *Outbox) {
	for _, g := range j.groups.all {
		g.Leave()
		delete(r.groups, g.ID)
	}
	if j.products != nil {
		j.products.FreeAll(&out.Mail)
	}
	r.countHeld(j, false)
	r.alarms.Remove(&j.alarm)
	delete(r.byID, j.ID)
	delete(r.movedFrom, j.ID)
	j.end()
	r.journal.NoteEnd(j.ID, j.State, byte(j.Class), &j.Outline)
	out.Ended = append(out.Ended, j)
}

// find is the attempt that a worker speaks of, or nil if that one was written off.
func (r *roster) find(v *fleet.Worker, id proto.AttemptID) (*Job, *task.Attempt) {
	j := r.byID[id.Job]
	if j == nil {
		return nil, nil
	}
	return j, j.tasks.Find(v, id)
}

// inOrder keeps map order out of every decision.
func (r *roster) inOrder() []*Job {
	jobs := make([]*Job, 0, len(r.byID))
	for _, id := range slices.Sorted(maps.Keys(r.byID)) {
		jobs = append(jobs, r.byID[id])
	}
	return jobs
}

// passInterval spaces the passes over all jobs, so that they take the same small part of the time however many wait.
func (r *roster) passInterval() time.Duration { return time.Duration(len(r.groups)) * passPause }

// touch has upkeep look at a job at the end of this event.
func (r *roster) touch(j *Job) {
	if !j.alarm.touched {
		j.alarm.touched = true
		r.touched = append(r.touched, j)
	}
}

// untouch lets a job whose upkeep is under way be touched again.
func (*roster) untouch(j *Job) { j.alarm.touched = false }

func (r *roster) setAlarm(j *Job, at proto.Time) {
	switch a := &j.alarm; {
	case at == proto.Never:
		r.alarms.Remove(a)
	case at != a.at || !a.place.Queued():
		a.at = at
		r.alarms.Set(a)
	}
}

func (r *roster) nextAlarm() proto.Time {
	if first := r.alarms.First(); first != nil {
		return first.at
	}
	return proto.Never
}

// takeAlarm is the job whose alarm is the next.
func (r *roster) takeAlarm() *Job {
	first := r.alarms.First()
	r.alarms.Remove(first)
	return first.job
}

// endEvent forgets which jobs were touched, and puts the results and the journal's entries in the outbox.
func (r *roster) endEvent(out *Outbox) {
	reuse.Empty(&r.touched)
	r.journal.MoveTo(&out.Entries)
	switch {
	case len(r.results) == 0:
	case len(out.Results) == 0:
		out.Results, r.results = r.results, out.Results
	default:
		out.Results = append(out.Results, r.results...)
		r.results = reuse.Emptied(r.results)
	}
}

// running yields the running tasks of each job.
func (r *roster) running(yield func(tenant.Running) bool) {
	for _, j := range r.byID {
		slots := int64(j.Counts.Running) * max(1, j.Spec.Resources.Of(job.Slots))
		wants := 0
		for _, g := range j.groups.eager() {
			wants += min(g.ready, g.Pool().Places(), g.Allowance()) * g.Kind().Width()
		}
		if slots+int64(wants) > 0 && !yield(tenant.Running{Tenant: j.held.tenant, Slots: slots, Mean: j.times.Mean(), Wants: wants, Burden: j.burden()}) {
			return
		}
	}
}

// loads yields how many tasks each group has in its pool. A job's running tasks are divided evenly over its groups.
func (r *roster) loads(yield func(*fleet.Pool, int) bool) {
	for _, g := range r.groups {
		groups := len(g.job.groups.all)
		if !yield(g.Pool(), g.ready+(g.job.Counts.Running+groups-1)/groups) {
			return
		}
	}
}
