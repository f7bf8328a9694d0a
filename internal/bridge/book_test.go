package bridge

import (
	"slices"
	"testing"

	"github.com/harrier-sched/harrier/internal/job"
)

func TestCallThatWasPutBackLeavesItsIndexToAnother(t *testing.T) {
	b, r := newBook(&outbox{filled: newSignal()}, 1, nil), &run{calls: map[int]*call{}}
	first, second := &call{id: 1}, &call{id: 2}
	b.add(first)
	refused := b.take()
	b.enter(r, refused)
	b.putBack(refused)
	b.add(second)
	slices.Reverse(b.queue)
	b.enter(r, b.take())
	b.cancel(first.id)
	b.onResult(r, &job.Result{State: job.Succeeded})
	if len(b.byID) > 0 || b.sent != 0 {
		t.Errorf("%v are unanswered, and %d count as sent", b.byID, b.sent)
	}
}
