package session

import (
	"fmt"
	"testing"

	"github.com/harrier-sched/harrier/internal/job"
)

func TestBackupKeepsPendingAndFailedTasksWithinItsLimit(t *testing.T) {
	b := &Backup{}
	add := func(input []byte, states ...job.State) {
		first, tasks := len(b.states), make([]job.Task, len(states))
		for i := range tasks {
			tasks[i] = job.Task{ID: fmt.Sprint(first + i), Func: "f", Input: input}
		}
		b.Keep(NewBatch(tasks))
		for i, state := range states {
			if state.Ended() {
				b.NoteResult(&job.Result{Index: first + i, State: state})
			}
		}
	}
	expect := func(want string, batches int) {
		t.Helper()
		parcel := b.Pack("id", job.Spec{}, false)
		past, tasks := parcel.Past, parcel.Tasks
		if err := past.Validate(len(tasks)); err != nil {
			t.Fatal(err)
		}
		got := ""
		for _, task := range past.Arrange(tasks) {
			got += task.ID + ","
		}
		if got != want || len(b.batches) != batches {
			t.Errorf("got %s in %d batches, want %s in %d", got, len(b.batches), want, batches)
		}
	}
	add(nil, job.Succeeded, job.Succeeded)
	add(nil, job.Succeeded, job.Failed, job.Succeeded, job.Cancelled)
	add(nil, job.Succeeded, job.Pending, job.Lost)
	expect(",,,3,,5,,7,8,", 2)
	add(make([]byte, job.MaxSetbackBytes), job.Failed)
	expect(",,,,,,,7,,,", 2)
}
