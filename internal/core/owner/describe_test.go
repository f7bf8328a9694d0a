package owner

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

var laneNames = [...]string{"short", "stated", "pilot", "unproven", "long"}

// words is a line of a script in the making.
type words []string

func (w *words) add(when bool, format string, args ...any) {
	if when {
		*w = append(*w, fmt.Sprintf(format, args...))
	}
}

func (w *words) group(id proto.GroupID) {
	w.add(!id.IsBacklog(), "g%d", id)
	w.add(id&proto.BacklogBit != 0, "b%d", id&^(proto.BacklogBit|proto.AssortedBit))
}

func (w *words) reservation(r proto.Reservation) {
	w.group(r.Group)
	for lane, tasks := range r.Want {
		w.add(tasks != 0, "%s=%d", laneNames[lane], tasks)
	}
	w.add(r.Bid != nil, "bid")
}

func (w *words) tasks(tasks []proto.Assignment) {
	for _, t := range tasks {
		name := attemptName(t.ID)
		if t.Ahead {
			name = "+" + name
		}
		if t.Lane != proto.ShortLane {
			name += ":" + laneNames[t.Lane]
		}
		*w = append(*w, name)
	}
}

func attemptName(id proto.AttemptID) string {
	if id.Number > 1 {
		return fmt.Sprintf("j%d/%d#%d", id.Job, id.Index, id.Number)
	}
	return fmt.Sprintf("j%d/%d", id.Job, id.Index)
}

// describe is a message as scripts spell it.
func describe(m proto.Message) string {
	w := words{strings.ToLower(strings.TrimPrefix(fmt.Sprintf("%T", m), "*proto."))}
	switch m := m.(type) {
	case *proto.Probe:
		w.tasks(m.Tasks)
		w.reservation(m.Reservation)
		w.add(m.Refusals > 0, "refusals=%d", m.Refusals)
	case *proto.Grant:
		w.tasks(m.Tasks)
		w.add(len(m.Tasks) == 0, "none")
		w.reservation(m.Reservation)
	case *proto.Report:
		for _, o := range m.Outcomes {
			w.add(true, "%s=%v", attemptName(o.ID), o.State)
		}
		for _, id := range m.Returned {
			w.add(true, "%s=returned", attemptName(id))
		}
		for _, id := range m.Stopped {
			w.add(true, "%s=stopped", attemptName(id))
		}
		for _, id := range m.Overdue {
			w.add(true, "%s=overdue", attemptName(id))
		}
		for _, id := range m.Restarted {
			w.add(true, "%s=restarted", attemptName(id))
		}
		for _, p := range m.Pauses {
			w.add(true, "%s=%s", attemptName(p.ID), cmp.Or(p.Why.String(), "running"))
		}
		w.add(m.Late, "late")
		for _, c := range m.Claims {
			w.add(true, "claim=%d", c.Room.Slots)
			w.group(c.Group)
			w.add(c.Long, "long")
			w.add(c.Bid != nil, "bid")
		}
	case *proto.Withhold:
		w.reservation(m.Reservation)
	case *proto.Cancel:
		w.group(m.Group)
	case *proto.Settled:
		return fmt.Sprintf("settled %d", len(m.Attempts))
	case *proto.Stop:
		w.add(true, "j%d", m.Job)
	case *proto.WorkerStatus:
		w.add(true, "reserved=%d", m.Reserved)
		w.add(m.Draining, "draining")
	case *proto.Refusal:
		w.add(true, "g%d", m.Group)
	case *proto.Steal:
		w.add(true, "for %s", nodeName(m.Thief))
	case *proto.Moved:
		w.add(true, "g%d count=%d to %s", m.Group, m.Count, nodeName(m.Thief))
	case *proto.Demand:
		w.add(true, "g%d tasks=%d", m.Group, m.Tasks)
	case *proto.Planned:
		w.add(true, "g%d ends in %v", m.Group, m.Ends)
	case *proto.Placed:
		w.add(m.Group != 0, "g%d", m.Group)
	case *proto.Place:
		w.add(true, "%s g%d tasks=%d", nodeName(m.Owner), m.Group, m.Tasks)
		w.add(m.Guaranteed, "guaranteed")
	case *proto.Vacancy:
		w.add(m.Free > 0, "free=%d", m.Free)
		w.add(m.Guaranteed > 0, "guaranteed=%d", m.Guaranteed)
		if p := m.Declined; p != nil {
			w.add(true, "declined %s g%d tasks=%d", nodeName(p.Owner), p.Group, p.Tasks)
			w.add(m.Occupancy.Long > 0, "long=%d", m.Occupancy.Long)
		}
	case *proto.LongLoad:
		w.add(true, "tasks=%d", m.Tasks)
	}
	return strings.Join(w, " ")
}
