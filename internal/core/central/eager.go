package central

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

// eagerPlacer is the central of Hawk and Eagle. It does not wait for free slots, but at once queues
// a reservation for each task at the worker with the least long work left.
type eagerPlacer struct {
	hosts      *hosts
	owners     *owners
	sendsMaps  bool // of the workers that have long work, for the probes that those refuse
	mapVersion uint64
}

// longQueue is the long work that has been queued at a worker.
type longQueue struct {
	tasks  int
	until  proto.Time
	owners []proto.NodeID // whose placements went there
}

func (q *longQueue) set(now proto.Time, m *proto.LongLoad, slots int) {
	q.tasks, q.until = m.Tasks, now+m.Work/time.Duration(max(1, slots))
}

func (q *longQueue) add(owner proto.NodeID, tasks int, until proto.Time) {
	q.tasks += tasks
	q.until = until
	if !slices.Contains(q.owners, owner) {
		q.owners = append(q.owners, owner)
	}
}

func (e *eagerPlacer) onDemand(now proto.Time, from proto.NodeID, m *proto.Demand, out *proto.Mail) {
	workers, p := e.hosts.fleet.Workers(), e.hosts.fleet.Pool(m.Need)
	loads := make([]hybrid.Load, len(workers))
	for i, v := range workers {
		if v.Usable() && p.Admits(v) {
			loads[i] = hybrid.Load{Slots: p.PlacesIn(v, v.General()), Wait: max(0, e.hosts.of(v).queued.until-now)}
		}
	}
	placed, unplaced := hybrid.LeastLoaded(loads, m.Tasks, m.Mean), m.Tasks
	var longMap proto.LongMap
	for i, v := range workers {
		queued := &e.hosts.of(v).queued
		if placed[i] > 0 {
			queued.add(from, placed[i], now+loads[i].Wait)
			unplaced -= placed[i]
		}
		if e.sendsMaps && queued.tasks >= v.Slots && v.General() == v.Slots {
			longMap = append(longMap, v.ID)
		}
	}
	slices.Sort(longMap)
	e.mapVersion++
	for i, v := range workers {
		if placed[i] > 0 {
			out.Send(v.ID, &proto.Place{
				Owner: from, Group: m.Group, Tasks: placed[i], Siblings: m.Tasks, Mean: m.Mean, Map: longMap, MapVersion: e.mapVersion, Kind: kindOf(m),
			})
		}
	}
	if unplaced > 0 {
		e.owners.tell(from, &proto.Placed{Group: m.Group}, out)
	}
}

func (e *eagerPlacer) onDeclined(_ proto.Time, p *proto.Place, out *proto.Mail) {
	e.owners.tell(p.Owner, &proto.Placed{Group: p.Group}, out)
}
