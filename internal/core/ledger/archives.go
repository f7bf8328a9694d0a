package ledger

import (
	"iter"
	"slices"
	"sort"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// JobSet is some jobs' numbers, as spans in order that do not touch. It is never changed in place.
type JobSet []Span

// SetOf sorts the numbers that it is given.
func SetOf(ids []proto.JobID) (set JobSet) {
	slices.Sort(ids)
	for _, id := range ids {
		if n := len(set); n > 0 && id-set[n-1].Last <= 1 {
			set[n-1].Last = id
		} else {
			set = append(set, Span{id, id})
		}
	}
	return slices.Clip(set)
}

// locate gives the span that has a job, or else the place for one.
func (s JobSet) locate(id proto.JobID) (i int, has bool) {
	i = sort.Search(len(s), func(i int) bool { return s[i].Last >= id })
	return i, i < len(s) && s[i].First <= id
}

// Has reports whether a job is in the set.
func (s JobSet) Has(id proto.JobID) bool {
	if len(s) == 0 || id < s[0].First || id > s[len(s)-1].Last {
		return false
	}
	_, has := s.locate(id)
	return has
}

// With is the set and a job.
func (s JobSet) With(id proto.JobID) JobSet {
	from, has := s.locate(id)
	if has {
		return s
	}
	to, span := from, Span{id, id}
	if from > 0 && s[from-1].Last == id-1 {
		from--
		span.First = s[from].First
	}
	if to < len(s) && s[to].First == id+1 {
		span.Last = s[to].Last
		to++
	}
	return slices.Concat(s[:from], JobSet{span}, s[to:])
}

// Without is the set but for a job.
func (s JobSet) Without(id proto.JobID) JobSet {
	i, has := s.locate(id)
	if !has {
		return s
	}
	var left JobSet
	if s[i].First < id {
		left = append(left, Span{s[i].First, id - 1})
	}
	if id < s[i].Last {
		left = append(left, Span{id + 1, s[i].Last})
	}
	return slices.Concat(s[:i], left, s[i+1:])
}

// All gives the jobs in order.
func (s JobSet) All() iter.Seq[proto.JobID] {
	return func(yield func(proto.JobID) bool) {
		for _, span := range s {
			for id := span.First; id <= span.Last; id++ {
				if !yield(id) {
					return
				}
			}
		}
	}
}

// Count is the number of jobs.
func (s JobSet) Count() (n int) {
	for _, span := range s {
		n += int(span.Last-span.First) + 1
	}
	return n
}

// Holds reports whether a job is in the archive.
func (a Archive) Holds(id proto.JobID) bool { return JobSet(a.Jobs).Has(id) }

// Entry is the one that moves the archive's jobs out of the ledger.
func (a Archive) Entry() Entry {
	data, _ := a.MarshalMsg(nil) // plain fields cannot fail
	return Entry{Kind: Archived, Data: data}
}

func (l *Ledger) applyArchived(e *Entry) (fits bool) {
	var a Archive
	if _, err := a.UnmarshalMsg(e.Data); err != nil || a.Number <= l.LastArchive {
		return false
	}
	for id := range JobSet(a.Jobs).All() {
		if j := l.jobs[id]; j == nil || !j.State.Ended() {
			return false
		}
		delete(l.jobs, id)
	}
	l.PutArchive(a)
	return true
}

func (l *Ledger) applyArchiveExpired(e *Entry) (fits bool) {
	i := slices.IndexFunc(l.archives, func(a Archive) bool { return a.Number == e.Number })
	if i < 0 {
		return false
	}
	l.Retries.Forget(&l.archives[i])
	l.archives = slices.Delete(l.archives, i, i+1)
	return true
}

// PutArchive enters an archive, as from a snapshot.
func (l *Ledger) PutArchive(a Archive) {
	l.archives, l.LastArchive = append(l.archives, a), max(l.LastArchive, a.Number)
}

// SetLastArchive enters the highest number that an archive has had, as from a snapshot.
func (l *Ledger) SetLastArchive(number int) { l.LastArchive = number }

// Archives is a copy of the archives, in order, that later entries do not change.
func (l *Ledger) Archives() []Archive { return slices.Clone(l.archives) }

// HasForgotten reports whether a job has come and gone.
func (l *Ledger) HasForgotten(id proto.JobID) bool {
	if id > l.LastJob || l.jobs[id] != nil {
		return false
	}
	for i := range l.archives {
		if l.archives[i].Holds(id) {
			return false
		}
	}
	return true
}

// HasForgottenArchive reports whether an archive has come and gone, or was written by a leader that never
// committed it. Numbers only rise, so it is false for one that is still being written.
func (l *Ledger) HasForgottenArchive(number int, holder string) bool {
	return number <= l.LastArchive && !slices.ContainsFunc(l.archives, func(a Archive) bool { return a.Holder == holder })
}
