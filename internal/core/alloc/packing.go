package alloc

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// horizon is how much work is worth a slot. Quicker tasks share one, and none is started for what the present workers clear in that time.
const horizon = 5 * time.Second

// room is what a present or a coming worker has free.
type room struct {
	info  *proto.WorkerInfo
	slots int
	free  job.Resources
	like  *proto.WorkerInfo // what it probably has, if that is not known
	short int               // the slots that short tasks have, which are soon free again
	used  bool
}

// take books places for up to so many tasks, and returns for how many.
func (r *room) take(u *proto.Unserved, tasks int) int {
	need := &u.Need
	if u.Apart {
		tasks = min(tasks, 1)
	}
	if tasks == 0 || !r.info.Admits(need) || !r.info.Outlasts(need) {
		return 0
	}
	kind := need.Kind()
	if !r.used && r.like != nil && kind.Fits(r.like.Slots, r.like.Resources) > 0 {
		r.slots, r.free = r.like.Slots, r.like.Resources
	}
	tasks = min(tasks, kind.Fits(r.slots, r.free))
	r.slots, r.free, r.used = r.slots-tasks*kind.Width(), r.free.Plus(kind.Resources, -tasks), r.used || tasks > 0
	return tasks
}

func roomOf(w *job.Worker) *room {
	return &room{slots: max(0, w.Slots-w.Running), short: max(0, w.Short()), free: w.Resources.Plus(w.Held, -1), info: &proto.WorkerInfo{
		ID: proto.NodeID(w.Boot), Name: w.Name, Slots: w.Slots, Labels: w.Labels, Funcs: w.Funcs, Commands: w.Commands, Resources: w.Resources,
		Speed: w.Speed, Stay: w.TimeLeft, Left: w.TimeLeft,
	}}
}

func (p *Planner) roomAt(s *site) *room {
	r := &room{info: &s.offer, slots: s.offer.Slots, free: s.offer.Resources}
	if !s.learned && p.typical != nil {
		r.like = &p.typical.offer
	}
	return r
}

// packing fits the waiting tasks into the workers that are there, then into those that are coming, and then into new ones.
type packing struct {
	*Planner
	now    proto.Time
	rooms  []*room
	starts []int

	total, coming   int
	atSite, awaited []int // by site: all of its workers, and those that have yet to join
}

// pack gives the sites at which to start workers, and the coming allocations that have a use.
func (p *Planner) pack(now proto.Time) (starts []int, needed map[*allocation]bool) {
	if p.sight == nil {
		return nil, nil
	}
	k := &packing{Planner: p, now: now, atSite: make([]int, len(p.sites)), awaited: make([]int, len(p.sites))}
	k.addPresent()
	rooms := k.addComing()
	waiting := slices.Clone(p.sight.Waiting)
	slices.SortStableFunc(waiting, func(a, b proto.Unserved) int { // those with the least choice first
		return cmp.Or(len(b.Need.Require)-len(a.Need.Require), len(b.Need.Size)-len(a.Need.Size), cmp.Compare(b.Need.Lasts, a.Need.Lasts))
	})
	for i := range waiting {
		k.place(&waiting[i])
	}
	needed = map[*allocation]bool{}
	for a, r := range rooms {
		needed[a] = r.used
	}
	return k.starts, needed
}

func (k *packing) addPresent() {
	for i := range k.sight.Workers {
		w := &k.sight.Workers[i]
		if !w.Draining && !w.Silent {
			k.rooms = append(k.rooms, roomOf(w))
		}
		// A worker may outlast its allocation, as when ssh loses its connection.
		if id, ours := w.Labels[k.cfg.IDLabel]; ours && k.find(id) == nil {
			if site := slices.IndexFunc(k.sites, func(s *site) bool { return s.has(w) }); site >= 0 {
				k.total++
				k.atSite[site]++
			}
		}
	}
}

func (k *packing) addComing() map[*allocation]*room {
	rooms := map[*allocation]*room{}
	for _, state := range []State{Running, Queued} {
		for _, a := range k.all {
			if a.State != state {
				continue
			}
			k.total++
			k.atSite[a.Site]++
			if a.stage == coming {
				rooms[a] = k.expect(a.Site)
			}
		}
	}
	return rooms
}

func (k *packing) expect(site int) *room {
	k.coming++
	k.awaited[site]++
	k.rooms = append(k.rooms, k.roomAt(k.sites[site]))
	return k.rooms[len(k.rooms)-1]
}

func (k *packing) place(u *proto.Unserved) {
	places := k.placesFor(u)
	for _, r := range k.rooms {
		places -= r.take(u, places)
	}
	for places > 0 && k.total < k.cfg.MaxWorkers && k.coming < k.cfg.MaxQueued {
		site := k.choose(&u.Need)
		if site < 0 {
			return
		}
		k.total++
		k.atSite[site]++
		k.starts = append(k.starts, site)
		places -= k.expect(site).take(u, places)
	}
}

// placesFor is how many of the tasks should run at once, beyond those that do.
func (k *packing) placesFor(u *proto.Unserved) int {
	if u.Takes >= horizon {
		return u.Tasks
	}
	places, kind := int(math.Ceil(float64(u.Tasks)*float64(max(1, u.Takes))/float64(horizon))), u.Need.Kind()
	for _, r := range k.rooms {
		if r.short > 0 && r.info.Admits(&u.Need) && r.info.Outlasts(&u.Need) {
			places -= kind.Fits(r.short, r.info.Resources)
		}
	}
	return max(0, places)
}

// choose is the site that has failed least, or -1. One that has failed is tried with one worker at a time.
func (k *packing) choose(need *proto.Need) int {
	best := -1
	for i, s := range k.sites {
		open := k.atSite[i] < s.Most && !s.paused(k.now) && (s.trouble == "" || k.awaited[i] == 0)
		if open && (best < 0 || s.pause < k.sites[best].pause) && s.serves(need) {
			best = i
		}
	}
	return best
}
