package core

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// Label is the value of one of a worker's labels.
func (w *WorkerInfo) Label(name string) (value string, has bool) {
	if name == job.WorkerLabel {
		return w.Name, true
	}
	value, has = w.Labels[name]
	return value, has
}

func (w *WorkerInfo) meets(c job.Constraint) bool { return c.Holds(w.Label(c.Label)) }

func (w *WorkerInfo) amount(resource string) int64 {
	if resource == job.Slots {
		return int64(w.Slots)
	}
	return w.Resources.Of(resource)
}

// refuses says why a worker could never run a task, or nothing. The index gives the same answer
// for all workers at once, without the reason.
func (w *WorkerInfo) refuses(n *Need) (reason, detail string) {
	switch {
	case n.Func == "" && !w.Commands:
		return job.WorkerNoCommands, ""
	case n.Func != "" && !slices.Contains(w.Funcs, n.Func):
		return job.WorkerMissingFunc, n.Func
	}
	for _, c := range n.Require {
		if !w.meets(c) {
			return job.WorkerMissingLabel, c.String()
		}
	}
	for _, a := range n.Size {
		if w.amount(a.Name) < a.Count {
			return job.WorkerTooSmall, job.Resources{a}.String()
		}
	}
	switch {
	case slices.Contains(n.Avoid, w.ID):
		return job.WorkerSetAside, ""
	case len(n.Prefer) > 0 && !slices.ContainsFunc(n.Prefer, w.meets):
		return job.WorkerNotPreferred, ""
	}
	return "", ""
}

func (w *WorkerInfo) admits(n *Need) bool {
	reason, _ := w.refuses(n)
	return reason == ""
}

type needKey struct{ function, rest string }

func (n Need) key() needKey {
	if len(n.Require)+len(n.Avoid)+len(n.Size)+len(n.Prefer) == 0 && n.Seclusion == 0 {
		return needKey{function: n.Func}
	}
	encoded, _ := n.MarshalMsg(nil) // plain fields cannot fail
	return needKey{rest: string(encoded)}
}

// with is the need and one more constraint.
func (n Need) with(c job.Constraint) Need {
	n.Require = append(slices.Clip(n.Require), c)
	return n
}

func needOf(spec *job.Spec, t *job.Task) Need {
	size := spec.ResourcesOf(t)
	if size.Of(job.Slots) == 1 {
		size = size.With(job.Slots, 0)
	}
	return Need{Func: t.Func, Require: spec.RequireOf(t), Size: size, Prefer: spec.PreferOf(t)}
}

// sameNeed spares most tasks the look-up of their group.
func sameNeed(tasks []job.Task, i int) bool {
	plain := func(o *job.Overrides) bool {
		return o == nil || o.Require == nil && o.Resources == nil && o.Prefer == nil
	}
	return i > 0 && tasks[i].Func == tasks[i-1].Func && plain(tasks[i].Overrides) && plain(tasks[i-1].Overrides)
}

// kind has no tenant.
func (n *Need) kind() Kind {
	if len(n.Size) == 0 {
		return Kind{Seclusion: n.Seclusion}
	}
	return Kind{Slots: int(n.Size.Of(job.Slots)), Resources: n.Size.With(job.Slots, 0), Seclusion: n.Seclusion}
}

// width is the slots that one task takes.
func (k *Kind) width() int {
	if k == nil {
		return 1
	}
	return max(1, k.Slots)
}

func (k *Kind) resources() job.Resources {
	if k == nil {
		return nil
	}
	return k.Resources
}

func (k *Kind) tenant() string {
	if k == nil {
		return ""
	}
	return k.Tenant
}

func (k *Kind) seclusion() time.Duration {
	if k == nil {
		return 0
	}
	return k.Seclusion
}

// sized reports whether a task takes more than a slot.
func (k *Kind) sized() bool {
	return k != nil && (k.Slots > 1 || len(k.Resources) > 0 || k.Seclusion > 0)
}

// fits is how many tasks fit so many slots and resources.
func (k *Kind) fits(slots int, resources job.Resources) int {
	if !k.sized() {
		return slots
	}
	if k.Seclusion > 0 {
		slots = min(slots, k.width())
	}
	return resources.Holds(k.Resources, slots/k.width())
}

// dominantShare is the largest fraction that is used of any resource.
func dominantShare(slots, ofSlots int, used, of job.Resources) float64 {
	share := float64(slots) / float64(max(1, ofSlots))
	for _, a := range used {
		share = max(share, float64(a.Count)/float64(max(a.Count, of.Of(a.Name))))
	}
	return share
}
