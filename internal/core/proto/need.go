package proto

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/job"
)

// NeedOf is what a task asks for, with what it takes from its job.
func NeedOf(spec *job.Spec, t *job.Task) Need {
	size := spec.ResourcesOf(t)
	if size.Of(job.Slots) == 1 {
		size = size.With(job.Slots, 0)
	}
	return Need{Func: t.Func, Require: spec.RequireOf(t), Size: size, Prefer: spec.PreferOf(t)}
}

// NeedKey is the same for equal needs. A need that is only a function's name is not encoded.
type NeedKey struct{ Func, Encoded string }

// Key is the need as the key of a map.
func (n Need) Key() NeedKey {
	if len(n.Require)+len(n.Avoid)+len(n.Size)+len(n.Prefer) == 0 && n.Seclusion == 0 && n.Lasts == 0 {
		return NeedKey{Func: n.Func}
	}
	encoded, _ := n.MarshalMsg(nil) // plain fields cannot fail
	return NeedKey{Encoded: string(encoded)}
}

// With is the need and one more constraint.
func (n Need) With(c job.Constraint) Need {
	n.Require = append(slices.Clip(n.Require), c)
	return n
}

// Kind is the size of a task with this need. It has no tenant.
func (n *Need) Kind() Kind {
	if len(n.Size) == 0 {
		return Kind{Seclusion: n.Seclusion}
	}
	return Kind{Slots: int(n.Size.Of(job.Slots)), Resources: n.Size.With(job.Slots, 0), Seclusion: n.Seclusion}
}

// Label is the value of one of a worker's labels.
func (w *WorkerInfo) Label(name string) (value string, has bool) {
	if name == job.WorkerLabel {
		return w.Name, true
	}
	value, has = w.Labels[name]
	return value, has
}

// Meets reports whether the worker's labels meet a constraint.
func (w *WorkerInfo) Meets(c job.Constraint) bool { return c.Holds(w.Label(c.Label)) }

// Amount is how much the worker has of a resource, or of slots.
func (w *WorkerInfo) Amount(resource string) int64 {
	if resource == job.Slots {
		return int64(w.Slots)
	}
	return w.Resources.Of(resource)
}

// Refuses says why the worker could never run a task, or nothing. It leaves time limits aside.
func (w *WorkerInfo) Refuses(n *Need) (reason, detail string) {
	switch {
	case n.Func == "" && !w.Commands:
		return job.WorkerNoCommands, ""
	case n.Func != "" && !slices.Contains(w.Funcs, n.Func):
		return job.WorkerMissingFunc, n.Func
	}
	for _, c := range n.Require {
		if !w.Meets(c) {
			return job.WorkerMissingLabel, c.String()
		}
	}
	for _, a := range n.Size {
		if w.Amount(a.Name) < a.Count {
			return job.WorkerTooSmall, job.Resources{a}.String()
		}
	}
	switch {
	case slices.Contains(n.Avoid, w.ID):
		return job.WorkerSetAside, ""
	case len(n.Prefer) > 0 && !slices.ContainsFunc(n.Prefer, w.Meets):
		return job.WorkerNotPreferred, ""
	}
	return "", ""
}

// Admits reports whether the worker could run a task.
func (w *WorkerInfo) Admits(n *Need) bool {
	reason, _ := w.Refuses(n)
	return reason == ""
}

// Raised reports whether the flag asks for anything.
func (f *Flag) Raised() bool { return len(f.Backlogs) > 0 }

// Addresses reports whether one of the flag's backlogs may have tasks for a worker.
func (f *Flag) Addresses(backlog GroupID, w *WorkerInfo) bool {
	forAll := true
	for _, a := range f.Only {
		if a.Group != backlog {
			continue
		}
		forAll = false
		if !slices.ContainsFunc(a.Require, func(c job.Constraint) bool { return !w.Meets(c) }) {
			return true
		}
	}
	return forAll
}
