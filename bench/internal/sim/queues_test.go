package sim

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

func TestQueuesReleaseInOrderOfTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			heap       agenda[proto.Time]
			fifo       = line[proto.Time]{delay: 7}
			dues, sent []proto.Time
		)
		for now, due := range rapid.SliceOfN(rapid.Int64Range(-20, 50), 100, 300).Draw(t, "a due time, or below 0 a pop") {
			if due >= 0 {
				heap.push(proto.Time(due), proto.Time(due))
				fifo.push(proto.Time(now), proto.Time(now))
				dues, sent = append(dues, proto.Time(due)), append(sent, proto.Time(now))
			} else if len(dues) > 0 {
				slices.Sort(dues)
				got := []proto.Time{heap.next(), heap.pop(), fifo.next(), fifo.pop()}
				if want := []proto.Time{dues[0], dues[0], sent[0] + 7, sent[0]}; !slices.Equal(got, want) {
					t.Fatalf("got %v, want %v", got, want)
				}
				dues, sent = dues[1:], sent[1:]
			}
		}
	})
}
