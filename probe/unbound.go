package probe

import "slices"

// Unbound holds the indexes of a job's tasks that no worker has yet. The zero value is empty.
// Consecutive indexes take constant space, so a job of a million tasks costs no more than one.
type Unbound struct {
	fresh    []span
	returned []int
	count    int
}

type span struct{ from, to int }

// Len is the number of tasks.
func (u *Unbound) Len() int { return u.count }

// Add puts a new task last.
func (u *Unbound) Add(index int) {
	u.count++
	if last := len(u.fresh) - 1; last >= 0 && u.fresh[last].to == index {
		u.fresh[last].to++
		return
	}
	u.fresh = append(u.fresh, span{index, index + 1})
}

// Return puts back a task that was bound. It has waited longest, so it goes ahead of new ones.
func (u *Unbound) Return(index int) {
	u.count++
	u.returned = append(u.returned, index)
}

// Remove takes a task out, if it is there.
func (u *Unbound) Remove(index int) {
	if at := slices.Index(u.returned, index); at >= 0 {
		u.returned, u.count = slices.Delete(u.returned, at, at+1), u.count-1
		return
	}
	if at := slices.IndexFunc(u.fresh, func(s span) bool { return s.from <= index && index < s.to }); at >= 0 {
		parts := []span{{u.fresh[at].from, index}, {index + 1, u.fresh[at].to}}
		u.fresh = slices.Replace(u.fresh, at, at+1, slices.DeleteFunc(parts, func(s span) bool { return s.from == s.to })...)
		u.count--
	}
}

// Bind takes the next task, or reports false if there is none.
func (u *Unbound) Bind() (index int, ok bool) {
	switch {
	case len(u.returned) > 0:
		index, u.returned = u.returned[0], u.returned[1:]
	case len(u.fresh) > 0:
		first := &u.fresh[0]
		index = first.from
		if first.from++; first.from == first.to {
			u.fresh = u.fresh[1:]
		}
	default:
		return 0, false
	}
	u.count--
	return index, true
}
