package owner

import (
	"fmt"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/product"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/task"
	"github.com/harrier-sched/harrier/internal/job"
)

// supply sees to it that tasks get their files and values. It says where those are, and has lost ones made again.
type supply struct {
	fleet   *fleet.Fleet
	jobs    *roster
	queuer  *queuer
	grouper *grouper
	flows   bool // the central places long tasks by what they read
	blind   bool // no task prefers the worker that has its inputs
}

// productsOf is made when a job first needs it.
func (s *supply) productsOf(j *Job) *product.Set {
	if j.products == nil {
		j.products = product.NewSet(j.ID, s.fleet, &j.Setbacks.Products)
	}
	return j.products
}

// check refuses tasks that name values which the job lacks.
func (s *supply) check(j *Job, tasks []job.Task) *job.Error {
	for i := range tasks {
		if len(tasks[i].Needs()) == 0 {
			continue
		}
		after := slices.Sorted(slices.Values(tasks[i].After())) // the end of a fan-in may need a value of each
		for _, id := range tasks[i].Needs() {
			problem := ""
			switch _, awaited := slices.BinarySearch(after, id.ID); {
			case id.ID == "":
				problem = s.productsOf(j).Refuses(id)
			case !awaited:
				problem = fmt.Sprintf("the task %.100q is not in its after", id.ID)
			}
			if problem != "" {
				return job.Errorf(job.Invalid, "job: tasks[%d]: it needs a value, but %s", j.Counts.Total+i, problem)
			}
		}
	}
	return nil
}

// filesOf is nil for a task that needs no folder of its own.
func filesOf(j *Job, t *job.Task) *proto.Files {
	var own job.Overrides
	var files proto.Files
	if t.Overrides != nil {
		own = *t.Overrides
	}
	for _, manifest := range slices.Concat(j.Spec.Send, own.Send) {
		files.Send = append(files.Send, proto.Source{Blob: manifest})
	}
	files.Common = len(j.Spec.Send)
	if j.products != nil {
		for id, manifest := range j.products.Returned(t) {
			files.Send, files.From = append(files.Send, manifest), append(files.From, id)
		}
	}
	files.Return = slices.Concat(j.Spec.Return, own.Return)
	if len(files.Send)+len(files.Return) == 0 {
		return nil
	}
	return new(files)
}

// steer has an idle task prefer the worker that has most of what it reads, unless its job says where it should go,
// or the central will.
func (s *supply) steer(j *Job, a *task.Attempt) {
	t := j.tasks.Task(a.Index())
	if s.blind || len(j.Spec.PreferOf(t)) > 0 || j.Spec.Together.Label != "" || len(j.groups.all) >= job.MaxNeeds {
		return
	}
	need := j.groups.of(a).need
	need.Prefer = nil
	if v := j.products.Nearest(t); v != nil && !s.queuer.policy.placesByData(j.groups.of(a)) {
		need.Prefer = []job.Constraint{{Label: job.WorkerLabel, Values: []string{v.Info.Name}}}
	}
	a.Regroup(s.grouper.groupFor(j, need))
}

func (s *supply) onLocate(now proto.Time, v *fleet.Worker, m *proto.Locate, out *Outbox) {
	j, a := s.jobs.find(v, m.Attempt)
	answer, lost := proto.Located{}, (*product.Product)(nil)
	switch {
	case a == nil: // it is being stopped, or will be adopted
		answer.Later = true
	case m.Value == nil:
		answer.Source = s.productsOf(j).LocateFile(m.File, v.ID, m.Failed)
	default:
		answer, lost = s.locate(now, j, *m.Value, v.ID, m.Failed)
	}
	if lost != nil && a.Number() >= task.MaxLosses {
		answer, lost = proto.Located{Problem: fmt.Sprintf("the values that it needs were lost %d times", task.MaxLosses)}, nil
	}
	if lost == nil {
		answer.Ask = m.Ask
		out.Send(v.ID, &answer)
		return
	}
	out.Mishaps = append(out.Mishaps, Mishap{Attempt: m.Attempt, Worker: v.Info.Name, Restarted: true})
	s.remake(j, lost, j.tasks.TakeBack(a.Index(), &out.Mail))
}

// locate also gives the product if that has to be made again, and may be.
func (s *supply) locate(now proto.Time, j *Job, id job.ValueID, asker, failed proto.NodeID) (proto.Located, *product.Product) {
	p, problem := s.productsOf(j).Find(id)
	if p == nil {
		return proto.Located{Problem: problem}, nil
	}
	switch answer, lost := p.LocateValue(now, id.Name, asker, failed); {
	case !lost:
		return answer, nil
	case j.Spec.AtMostOnce:
		return proto.Located{Problem: fmt.Sprintf("it is no longer on any worker, and on_lost: fail forbids running task %d again", p.Index())}, nil
	case j.tasks.Stopped() != nil:
		return proto.Located{Problem: "it is no longer on any worker, and its job starts no more tasks"}, nil
	default:
		return answer, p
	}
}

// remake runs the maker of a lost product again, before an idle task that needs it, if there is one. It takes up all
// that is missing for either at once, since a worker's death usually costs many values.
func (s *supply) remake(j *Job, lost *product.Product, waiting *task.Attempt) {
	var idle []*task.Attempt
	reopen := func(p *product.Product) int {
		if !p.Remaking() {
			t := &p.Saved().Task
			p.Remake()
			j.products.Use(t)
			idle = append(idle, j.tasks.Reopen(p.Index(), *t, s.grouper.groupFor(j, proto.NeedOf(&j.Spec, t))))
		}
		return p.Index()
	}
	missing := func(a *task.Attempt) (makers []int) {
		for p, name := range j.products.Inputs(j.tasks.Task(a.Index())) {
			if p.Missing(name) {
				makers = append(makers, reopen(p))
			}
		}
		return makers
	}
	first := reopen(lost)
	if waiting != nil {
		j.tasks.Await(waiting, append(missing(waiting), first))
	}
	for i := 0; i < len(idle); i++ {
		makers := missing(idle[i])
		j.tasks.Await(idle[i], makers)
	}
	s.queuer.changed(j)
}

// onUnwanted takes an outcome that counts for nothing. Its worker keeps the values until it is told.
func (s *supply) onUnwanted(v *fleet.Worker, outcome *proto.Outcome, out *Outbox) {
	if outcome.Made == nil || len(outcome.Made.Values) == 0 {
		return
	}
	if j := s.jobs.byID[outcome.ID.Job]; j != nil {
		s.productsOf(j).NoteWorker(v.ID)
	} else {
		out.Send(v.ID, &proto.Free{Job: outcome.ID.Job})
	}
}

// Unblocking implements [task.Job].
func (h *hooks) Unblocking(a *task.Attempt) {
	if a != nil && h.products != nil {
		h.roster.supply.steer((*Job)(h), a)
	}
	h.affinity.noteAdded(h.tasks.Waiting() == 0)
}

// Produced implements [task.Job].
func (h *hooks) Produced(p *job.Product, users int) {
	h.roster.supply.productsOf((*Job)(h)).Add(p, users)
}

// Leaving implements [task.Job].
func (h *hooks) Leaving(t *job.Task) {
	if h.products != nil {
		h.products.Leave(t, !h.sealed)
	}
}

// Remade implements [task.Job].
func (h *hooks) Remade(index int, r *job.Result) { h.products.Of(index).Remade(r) }
