package job

import "time"

//msgp:vartuple Past Memo Try

// Past is what a job that moves has behind it. Its client gathers that, since the scheduler may die
// at any moment. The job's tasks come with it, except those that have succeeded.
type Past struct {
	States []byte        // the State of each task: Pending, or how it ended
	Age    time.Duration // since it was first accepted, if it has a deadline or a delay
	Memo   Memo
	// FailuresDropped says that only the pending tasks come with it, as the others were too many to keep.
	FailuresDropped bool
	// Former is its latest ids, under which attempts may still run.
	Former   []string
	Products []Product
}

// MaxFormer bounds Past.Former.
const MaxFormer = 16

// Memo is what a job's results do not say of it, or say too late to a reader that lags.
type Memo struct {
	Tries          []Try
	CancelledTasks []int
	Cancelled      bool    // the whole job
	Site           *string // the value of the label that it keeps together on
	Spent          float64 // of its budget
	Met            []int   // as in Timing
}

// Try is what a task with no result has used up.
type Try struct {
	Index    int
	Attempts int
	Failures int
	// The workers that have died under it, how many of them it is blamed for, and how long it must run alone.
	LostOn    []string
	Blamed    int
	Seclusion time.Duration
	Pause     time.Duration // how long it has yet to wait for its next attempt
}

// Brings reports whether the task at an index comes with the job.
func (p *Past) Brings(index int) bool {
	state := State(p.States[index])
	return state == Pending || state != Succeeded && !p.FailuresDropped
}

// Counts counts the tasks that have ended, and leaves Pending at zero.
func (p *Past) Counts() Counts {
	counts := Counts{Total: len(p.States)}
	for _, state := range p.States {
		if State(state).Ended() {
			counts.Add(State(state))
		}
	}
	return counts
}

// Ended is the number of tasks that have had their results.
func (p *Past) Ended() (tasks int) {
	for _, state := range p.States {
		if State(state).Ended() {
			tasks++
		}
	}
	return tasks
}

// Validate checks that it fits a job that comes with so many tasks.
func (p *Past) Validate(brought int) *Error {
	pending := func(index int) bool { return index >= 0 && index < len(p.States) && State(p.States[index]) == Pending }
	fits := len(p.States) <= MaxTasks && len(p.Former) <= MaxFormer
	for index, state := range p.States {
		fits = fits && State(state) != Running && State(state) <= Skipped
		if p.Brings(index) {
			brought--
		}
	}
	for _, try := range p.Memo.Tries {
		fits = fits && pending(try.Index) && try.Pause <= MaxDuration
	}
	for _, index := range p.Memo.CancelledTasks {
		fits = fits && pending(index)
	}
	for _, made := range p.Products {
		fits = fits && made.Index >= 0 && made.Index < len(p.States) && State(p.States[made.Index]) == Succeeded
	}
	if !fits || brought != 0 {
		return Errorf(Invalid, "job: it cannot move, since its past does not fit its tasks; submit it again")
	}
	return nil
}

// Arrange puts the tasks that came with the job at their indexes, and leaves the others empty.
func (p *Past) Arrange(brought []Task) []Task {
	if len(brought) == len(p.States) {
		dropMetLinks(brought)
		return brought
	}
	tasks := make([]Task, len(p.States))
	for index := range tasks {
		if p.Brings(index) {
			tasks[index], brought = brought[0], brought[1:]
		}
	}
	for _, made := range p.Products { // so that those which come after it still get what it made
		tasks[made.Index].ID = made.Task.ID
	}
	dropMetLinks(tasks)
	return tasks
}
