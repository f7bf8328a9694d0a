package owner

import (
	"github.com/harrier-sched/harrier/internal/core/backlog"
	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
	"github.com/harrier-sched/harrier/internal/job"
)

// grouper divides a job's tasks into groups, by what they need.
type grouper struct {
	fleet     *fleet.Fleet
	backlogs  *backlog.Set
	jobs      *roster
	mostEager int // groups of one job
}

func (gr *grouper) newGroup(j *Job, need proto.Need) *group {
	g := &group{job: j, number: len(j.groups.all), need: need, line: j.tasks.NewLine(), cover: cover{retryAt: proto.Never}, starvation: starvation{at: proto.Never}, bidsFrom: proto.Never}
	if len(need.Prefer) > 0 {
		j.affinity.noteWish()
	}
	gr.backlogs.Enter(&g.Group, g, (*hooks)(j), j.held.tenant, &g.need, j.spreads(), j.Spec.Depth, poolFor(gr.fleet, j, need))
	gr.jobs.groups[g.ID] = g
	j.groups.add(g, gr.mostEager)
	return g
}

// groupFor is the number of the job's group with a need, which is made if there is none.
func (gr *grouper) groupFor(j *Job, need proto.Need) int {
	key := need.Key()
	if number := j.groups.find(key); number >= 0 {
		return number
	}
	j.groups.index(key)
	return gr.newGroup(j, need).number
}

// seclude moves an idle task to the group with the seclusion that its record asks for.
func (gr *grouper) seclude(j *Job, a *task.Attempt) {
	if need, span := j.groups.of(a).need, j.tasks.Try(a.Index()).Seclusion; need.Seclusion != span {
		need.Seclusion = span
		a.Regroup(gr.groupFor(j, need))
	}
}

// sorting gives the groups of some tasks, one after another, as a job's table takes them.
type sorting struct {
	grouper *grouper
	job     *Job
	first   int // the index of the first of them
	likes   likes
}

func (gr *grouper) sort(j *Job, tasks []job.Task) sorting {
	return sorting{grouper: gr, job: j, first: len(j.tasks.Attempts()), likes: likes{tasks: tasks}}
}

func (s *sorting) groupOf(i int) int {
	if s.job.lease != nil {
		return 0
	}
	var number int
	if like := s.likes.next(i); like < i {
		number = s.job.tasks.Attempts()[s.first+like].Group()
	} else {
		number = s.grouper.groupFor(s.job, proto.NeedOf(&s.job.Spec, &s.likes.tasks[i]))
	}
	if s.grouper.fleet.Timed() {
		return s.grouper.timed(s.job, number, &s.likes.tasks[i])
	}
	return number
}

// likes finds the tasks that ask for the same in their own words. So what a task takes from
// its job, which may be long, is not looked at again for each.
type likes struct {
	tasks  []job.Task
	first  map[proto.NeedKey]int
	last   int
	runEnd int // the tasks before it are like the last
}

// next must be called for each place in turn. It gives that of the first task which is like the one there.
func (l *likes) next(i int) int {
	if i == l.runEnd {
		l.startRun(i)
	}
	return l.last
}

// startRun looks a task up, and passes over the plain ones after it that call the same function.
func (l *likes) startRun(i int) {
	plain := func(t *job.Task) bool {
		o := t.Overrides
		return o == nil || o.Require == nil && o.Resources == nil && o.Prefer == nil
	}
	t, end := &l.tasks[i], i+1
	for plain(t) && end < len(l.tasks) && plain(&l.tasks[end]) && l.tasks[end].Func == t.Func {
		end++
	}
	l.runEnd = end
	if i == 0 {
		return
	}
	if l.first == nil {
		l.first = map[proto.NeedKey]int{ownKey(&l.tasks[0]): 0}
	}
	key := ownKey(t)
	if _, known := l.first[key]; !known {
		l.first[key] = i
	}
	l.last = l.first[key]
}

func ownKey(t *job.Task) proto.NeedKey {
	key := proto.NeedKey{Func: t.Func}
	if o := t.Overrides; o != nil {
		encoded, _ := (&job.Extras{Require: o.Require, Resources: o.Resources, Prefer: o.Prefer}).MarshalMsg(nil) // plain fields cannot fail
		key.Encoded = string(encoded)
	}
	return key
}
