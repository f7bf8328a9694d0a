package product

import (
	"fmt"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

func TestBlobIsCopiedFromTheNearestHolder(t *testing.T) {
	f, s := fleet.New(time.Millisecond), newSpread(1)
	for i, c := range []struct {
		zone, rack, host string
		from             proto.NodeID
	}{
		{"a", "1", "h", 0}, {"b", "1", "i", 1}, {"b", "2", "j", 2}, {"b", "2", "k", 3}, {"b", "2", "j", 3}, {"a", "2", "l", 1},
	} {
		id := proto.NodeID(1 + i)
		f.Add(&proto.WorkerInfo{ID: id, Name: fmt.Sprint(id), Slots: 1, Labels: map[string]string{"zone": c.zone, "rack": c.rack, "host": c.host}}, proto.WorkerStatus{})
		if i == 0 {
			continue
		}
		if from := s.assign(f, id, 0); from != c.from {
			t.Errorf("%+v copies from %d", c, from)
		}
	}
}
