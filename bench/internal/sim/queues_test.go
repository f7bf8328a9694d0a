package sim

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/harrier-sched/harrier/internal/core"
)

func TestQueuesReleaseInOrderOfTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			heap       agenda[core.Time]
			fifo       = line[core.Time]{delay: 7}
			dues, sent []core.Time
		)
		for now, due := range rapid.SliceOfN(rapid.Int64Range(-20, 50), 100, 300).Draw(t, "a due time, or below 0 a pop") {
			if due >= 0 {
				heap.push(core.Time(due), core.Time(due))
				fifo.push(core.Time(now), core.Time(now))
				dues, sent = append(dues, core.Time(due)), append(sent, core.Time(now))
			} else if len(dues) > 0 {
				slices.Sort(dues)
				got := []core.Time{heap.next(), heap.pop(), fifo.next(), fifo.pop()}
				if want := []core.Time{dues[0], dues[0], sent[0] + 7, sent[0]}; !slices.Equal(got, want) {
					t.Fatalf("got %v, want %v", got, want)
				}
				dues, sent = dues[1:], sent[1:]
			}
		}
	})
}
