package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// Ledger is the durable jobs as the committed entries leave them. Every peer of the journal keeps
// one, and a new leader resumes from its own. The zero value is empty.
type Ledger struct {
	LastJob     proto.JobID
	LastArchive int
	Retries     Retries
	archives    []Archive
	jobs        map[proto.JobID]*keptJob
}

// keptJob is a job that entries still change.
type keptJob struct {
	SavedJob
	tries map[int]Try
}

// NextBatch takes entries from the front, up to a size that replicates quickly.
func NextBatch(at int64, entries []Entry) (batch Batch, rest []Entry) {
	n := 0
	for size := 0; n < len(entries) && size < proto.MessageBytes; n++ {
		size += entries[n].Msgsize()
	}
	return Batch{At: at, Entries: entries[:n]}, entries[n:]
}

// Apply takes a committed batch. An error means that it is not what an owner wrote.
func (l *Ledger) Apply(b *Batch) error {
	for i := range b.Entries {
		e := &b.Entries[i]
		j, fits := l.jobs[e.Job], true
		switch {
		case e.Kind == Begun && e.Spec != nil:
			l.Put(SavedJob{ID: e.Job, Spec: *e.Spec, Submitted: b.At})
		case e.Kind == Archived:
			fits = l.applyArchived(e)
		case e.Kind == ArchiveExpired:
			fits = l.applyArchiveExpired(e)
		case j == nil:
			fits = false
		case e.Kind == Forgotten:
			delete(l.jobs, e.Job)
			delete(l.Retries, e.Job)
		case e.Kind == Sealed:
			j.Sealed = true
			l.Retries.Add(j.ID, j.Spec.Origin)
		default:
			fits = j.apply(b.At, e)
		}
		if !fits {
			return fmt.Errorf("an entry of kind %d does not fit job %d", e.Kind, e.Job)
		}
	}
	return nil
}

func (j *keptJob) apply(at int64, e *Entry) (fits bool) {
	switch e.Kind {
	case Added:
		j.Tasks = append(j.Tasks, e.Data)
		j.Counts.Total += e.Number
		j.Ended = append(j.Ended, make([]byte, (j.Counts.Total+7)/8-len(j.Ended))...)
		j.Succeeded = append(j.Succeeded, make([]byte, len(j.Ended)-len(j.Succeeded))...)
	case Sited:
		j.Site = new(string(e.Data))
	case Preceded:
		if e.Number < 0 || e.Number >= len(j.Spec.Times().AfterJobs) {
			return false
		}
		j.Spec.SetTimes(j.Spec.Times().Preceded(e.Number, string(e.Data)))
	case CancelledBy:
		j.Spec.Audit = j.Spec.Audit.WithCanceller(string(e.Data))
	case Outlined:
		j.addPack(job.Pack{First: e.Number, Data: e.Data})
	case Tried:
		if e.Try == nil || !Unfinished(&j.SavedJob, e.Try.Index) {
			return false
		}
		j.tries[e.Try.Index] = *e.Try
	case TaskEnded:
		r := e.Result
		if r == nil || !Unfinished(&j.SavedJob, r.Index) {
			return false
		}
		markEnded(&j.SavedJob, r.Index, r.State)
		delete(j.tries, r.Index)
		j.Counts.Add(r.State)
		if e.Task != nil && r.State != job.Succeeded {
			j.Setbacks.Add(r.Index, r.State, e.Task)
		} else if p := job.ProductOf(r, cmp.Or(e.Task, &job.Task{})); p != nil {
			j.Setbacks.Products = append(j.Setbacks.Products, *p)
		}
		j.Results.Append(r, j.Counts.Total)
	case JobStopped:
		j.Stopped = e.Number + 1
		return e.Number >= 0 && e.Number < stopCauses
	case JobEnded:
		if !j.Spec.Retriable(&j.Counts) {
			j.Spec.Shared, j.Setbacks = nil, job.Setbacks{}
		}
		if e.Outline != nil {
			packs := j.Outline.Packs
			j.Outline = *e.Outline
			j.Outline.Packs = packs
		}
		if len(e.Data) > 0 {
			j.Class = e.Data[0]
		}
		j.State, j.EndedAt, j.Tasks, j.Ended, j.Succeeded, j.tries = job.State(e.Number), at, nil, nil, nil, nil
	case Trimmed:
		j.Results.Trim(0, e.Number)
	case Spilled:
		if e.Spill == nil || e.Spill.End > j.Results.Count {
			return false
		}
		j.Results.Spill(*e.Spill)
	default:
		return false
	}
	return true
}

// addPack starts afresh at the first task, since a leader may have gone between a job's packs and its end.
func (j *keptJob) addPack(pack job.Pack) {
	if pack.First == 0 {
		j.Outline.Packs = nil
	}
	j.Outline.Packs = append(j.Outline.Packs, pack)
}

// Unfinished reports whether the job has a task at an index, without a result.
func Unfinished(j *SavedJob, index int) bool {
	return !j.State.Ended() && index >= 0 && index < j.Counts.Total && !bit(j.Ended, index)
}

// HasSucceeded reports whether a task of an unfinished job has.
func HasSucceeded(j *SavedJob, index int) bool { return bit(j.Succeeded, index) }

func markEnded(j *SavedJob, index int, state job.State) {
	setBit(j.Ended, index)
	if state == job.Succeeded {
		setBit(j.Succeeded, index)
	}
}

func setBit(bits []byte, index int) { bits[index/8] |= 1 << (index % 8) }

func bit(bits []byte, index int) bool { return bits[index/8]&(1<<(index%8)) != 0 }

// Put enters a job, as from a snapshot.
func (l *Ledger) Put(saved SavedJob) {
	if l.jobs == nil {
		l.jobs = map[proto.JobID]*keptJob{}
	}
	j := keptJob{saved, map[int]Try{}}
	for _, try := range j.Tries {
		j.tries[try.Index] = try
	}
	j.Tries = nil
	l.jobs[j.ID], l.LastJob = &j, max(l.LastJob, j.ID)
}

// Jobs is a copy of the jobs, in order, that later entries do not change.
func (l *Ledger) Jobs() []SavedJob {
	jobs := make([]SavedJob, 0, len(l.jobs))
	for _, id := range slices.Sorted(maps.Keys(l.jobs)) {
		j := l.jobs[id].SavedJob
		j.Tries = slices.SortedFunc(maps.Values(l.jobs[id].tries), func(a, b Try) int { return cmp.Compare(a.Index, b.Index) })
		j.Ended, j.Succeeded, j.Results = slices.Clone(j.Ended), slices.Clone(j.Succeeded), j.Results.Clone()
		j.Setbacks.Data = slices.Clip(j.Setbacks.Data)
		jobs = append(jobs, j)
	}
	return jobs
}
