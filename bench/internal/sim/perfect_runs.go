package sim

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/worker"
)

// run is an attempt in a slot.
type run struct {
	attempt *worker.Attempt // nil while the slot is free
	length  time.Duration   // at full speed
	left    time.Duration   // of that, as of since
	since   proto.Time
	speed   float64
	ends    proto.Time

	suspended, killed bool
}

func (r *run) setSuspended(on *machine, suspended bool) {
	switch {
	case suspended && !r.suspended:
		on.park(r.attempt, 1)
	case !suspended && r.suspended:
		on.park(r.attempt, -1)
	}
	r.suspended = suspended
}

// setSuspended passes over the attempts that have yet to start.
func (n *node) setSuspended(attempts []*worker.Attempt, suspended bool) {
	for _, a := range attempts {
		if a.Slot < len(n.runs) && n.runs[a.Slot].attempt != nil {
			n.runs[a.Slot].setSuspended(&n.machine, suspended)
			n.lent = true
		}
	}
}

// runEnd is when a run should end, unless its speed has changed since.
type runEnd struct {
	node *node
	slot int
}

func (w *perfectWorkers) begin(now proto.Time, n *node, a *worker.Attempt, length time.Duration) {
	for len(n.runs) <= a.Slot {
		n.runs = append(n.runs, run{})
	}
	n.runs[a.Slot] = run{attempt: a, length: length, left: length, since: now, speed: 1, ends: now + length}
	w.ends.push(now+length, runEnd{n, a.Slot})
	w.running++
}

// chargeHosts has a worker's hosts share what its guests leave. A host whose whole slot is lent makes no progress.
func (w *perfectWorkers) chargeHosts(now proto.Time, n *node) {
	lent := n.worker.Crowded()
	if !lent && !n.lent {
		return
	}
	n.lent = lent
	for slot := range n.runs {
		r := &n.runs[slot]
		if r.attempt == nil {
			continue
		}
		speed := n.worker.Pace(r.attempt)
		if speed == r.speed {
			continue
		}
		r.left, r.since, r.speed = max(0, r.left-proto.Scaled(now-r.since, r.speed)), now, speed
		r.ends = proto.Never
		if speed > 0 {
			r.ends = now + proto.Scaled(r.left, 1/speed)
			w.ends.push(r.ends, runEnd{n, slot})
		}
	}
}
