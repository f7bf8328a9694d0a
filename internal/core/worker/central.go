package worker

import (
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// vacancies is room for long tasks.
type vacancies struct {
	free       int // slots that are free now
	guaranteed int // slots of the share in which long tasks go first
	resources  job.Resources
}

// central is what the worker and the scheduler that places long tasks have told each other.
type central struct {
	id        proto.NodeID // zero if there is none
	announced vacancies    // what it was told of, and has not filled yet
	loadFell  bool         // long work has left since it was told the load

	longMap        proto.LongMap // the last that it sent
	longMapVersion uint64
}

// change starts afresh with a central that knows nothing of the worker.
func (c *central) change(id proto.NodeID, runsLong bool) {
	c.id, c.announced, c.loadFell = id, vacancies{}, runsLong
}

func (c *central) noteLoadFell() { c.loadFell = true }

func (c *central) noteMap(p *proto.Place) {
	if p.MapVersion > 0 {
		c.longMap, c.longMapVersion = p.Map, p.MapVersion
	}
}

// noteFilled takes a placement off what was announced.
func (c *central) noteFilled(p *proto.Place) {
	slots := &c.announced.free
	if p.Guaranteed {
		slots = &c.announced.guaranteed
	}
	*slots = max(0, *slots-p.Tasks*p.Kind.Width())
	c.announced.resources = c.announced.resources.Plus(p.Kind.Amounts(), -p.Tasks)
}

// announce speaks only when the central knows of less room than there is. It is not told when short
// tasks take that room, so they cost it no messages. Guaranteed is the further slots of that share.
func (c *central) announce(offer *proto.Offer, guaranteed int, out *Outbox) {
	free := max(0, offer.Room.General-c.announced.free)
	var resources job.Resources
	if offer.Room.General > 0 && !slices.Equal(offer.Free, c.announced.resources) {
		resources = offer.Free.Plus(c.announced.resources, -1)
	}
	if free > 0 || guaranteed > 0 || len(resources) > 0 {
		c.announced.free += free
		c.announced.guaranteed += guaranteed
		c.announced.resources = c.announced.resources.Plus(resources, 1)
		out.Send(c.id, &proto.Vacancy{Free: free, Guaranteed: guaranteed, Resources: resources})
	}
}

func (c *central) tellLoad(load proto.LongLoad, out *Outbox) {
	c.loadFell = false
	out.Send(c.id, &load)
}

// longWork looks at the parts in which a long task can be.
type longWork struct {
	slots  *slots
	claims *claims
	queue  *queue
}

// load is the long work that runs, is claimed or is queued.
func (l *longWork) load(now proto.Time) (load proto.LongLoad) {
	add := func(tasks int, each time.Duration) {
		load.Tasks += tasks
		load.Work += time.Duration(tasks) * each
	}
	for _, a := range l.slots.attempts {
		if a.long {
			add(1, max(0, a.mean-(now-a.started)))
		}
	}
	for _, c := range l.claims.open {
		if c.long {
			add(c.holds, c.mean)
		}
	}
	for _, r := range l.queue.all() {
		add(r.want[proto.LongLane], r.mean)
	}
	return load
}
