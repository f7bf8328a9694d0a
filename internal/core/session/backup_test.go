package session

import (
	"fmt"
	"testing"
	"time"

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

func TestParcelHasWhatIsLeftOfEachWait(t *testing.T) {
	var b Backup
	b.Keep(NewBatch(make([]job.Task, 2)))
	b.Accepted(time.Second)
	b.NoteMemo(2*time.Second, &job.Memo{Met: []int{1}, Tries: []job.Try{{Index: 0, Pause: time.Second}, {Index: 1, Pause: time.Minute}}})
	p := b.Pack("id", job.Spec{Timing: &job.Timing{Delay: time.Hour}}, false)
	for _, now := range []time.Duration{5 * time.Second, 9 * time.Second} {
		err, memo := b.Dispatch(now, p), p.Past.Memo
		if err != nil || p.Past.Age != now-time.Second || memo.Tries[0].Pause != 0 || memo.Tries[1].Pause != 62*time.Second-now || len(memo.Met) != 1 {
			t.Errorf("at %v the past is %+v: %v", now, p.Past, err)
		}
	}
}
