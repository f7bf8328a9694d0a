package session

import (
	"cmp"
	"maps"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// Parcel is a job on its way to another scheduler, where its tasks keep their indexes.
type Parcel struct {
	Spec  job.Spec
	Past  *job.Past
	Tasks []job.Task // those that the past brings
}

// Outcome is the state of a job that has all its tasks, if each has its result. Such a job does
// not move, since only the word that it has ended was lost.
func (b *Backup) Outcome() (state job.State, ended bool) {
	if slices.Contains(b.states, byte(job.Pending)) {
		return job.Pending, false
	}
	counts := (&job.Past{States: b.states}).Counts()
	return counts.Outcome(b.abandoned), true
}

// Pack makes the job ready to leave the scheduler at which it has an id. An open job has more tasks to come.
func (b *Backup) Pack(id string, spec job.Spec, open bool) *Parcel {
	if b.anyResult {
		spec.Key = "" // whoever repeats the key wants every result, and the next scheduler will lack these
	}
	spec.FirstID = cmp.Or(spec.FirstID, b.firstID, id)
	b.firstID = spec.FirstID
	if open {
		spec.WaitForWorkers = true // for the tasks to come: the next scheduler may still be linking
	}
	b.former = append(slices.Clone(b.former[max(0, len(b.former)-job.MaxFormer+1):]), id)
	past := &job.Past{
		Former: b.former, States: slices.Clone(b.states), FailuresDropped: b.failedBytes > job.MaxSetbackBytes,
		Memo: job.Memo{Site: b.site, Spent: b.spent, Met: slices.Clone(b.met)},
	}
	_, past.Memo.CancelledTasks = b.Cancels()
	for _, index := range slices.Sorted(maps.Keys(b.tries)) {
		past.Memo.Tries = append(past.Memo.Tries, b.tries[index])
	}
	past.Products = b.productsWithTasks()
	return &Parcel{Spec: spec, Past: past, Tasks: b.tasksThat(past.Brings)}
}

// LeaveOut drops a parcel's tasks from an index on, to be added later. It does not if one of them is known to have reached a scheduler.
func LeaveOut(p *Parcel, first int) bool {
	past := p.Past
	if slices.ContainsFunc(past.States[first:], func(state byte) bool { return job.State(state) != job.Pending }) ||
		slices.ContainsFunc(past.Memo.Tries, func(try job.Try) bool { return try.Index >= first }) {
		return false
	}
	p.Tasks, past.States = p.Tasks[:len(p.Tasks)-len(past.States[first:])], past.States[:first]
	past.Memo.CancelledTasks = slices.DeleteFunc(past.Memo.CancelledTasks, func(index int) bool { return index >= first })
	return true
}

func (b *Backup) productsWithTasks() []job.Product {
	if len(b.products) == 0 {
		return nil
	}
	all := slices.SortedFunc(slices.Values(b.products), func(p, q job.Product) int { return p.Index - q.Index })
	makers := map[int]bool{}
	for _, p := range all {
		makers[p.Index] = len(p.Made.Values) > 0
	}
	tasks := b.tasksThat(func(index int) bool { return makers[index] })
	for i := range all {
		if makers[all[i].Index] {
			all[i].Task, tasks = tasks[0], tasks[1:]
		}
	}
	return all
}

// From is the tasks from an index on, none of which has a result.
func (b *Backup) From(first int) []job.Task {
	return b.tasksThat(func(index int) bool { return index >= first })
}

func (b *Backup) tasksThat(wanted func(index int) bool) (tasks []job.Task) {
	for _, batch := range b.batches {
		for index, data := batch.first, batch.data; index < batch.end; index++ {
			if batch.pending == 0 && !batch.whole && job.State(b.states[index]) == job.Succeeded {
				continue
			}
			var task job.Task
			data, _ = task.UnmarshalMsg(data) // NewBatch wrote it
			if wanted(index) {
				tasks = append(tasks, task)
			}
		}
	}
	return tasks
}

// Dispatch comes before each offer of the parcel to a scheduler. It brings the job's age and its pauses up to
// date, and fails if the job has been abandoned by then.
func (b *Backup) Dispatch(now proto.Time, p *Parcel) error {
	if b.abandoned {
		return job.Errorf(job.JobLost, "job %s was cancelled, and its last results were lost with its scheduler", b.former[len(b.former)-1])
	}
	if p.Spec.Deadline > 0 || p.Spec.Timing != nil {
		p.Past.Age = now - b.accepted
	}
	for i := range p.Past.Memo.Tries {
		try := &p.Past.Memo.Tries[i]
		try.Pause = max(0, b.pauseEnds[try.Index]-now)
	}
	return nil
}
