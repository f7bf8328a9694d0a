package fleet

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// Levels is the depth of the workers' tree: zone, rack, host and the worker itself. What a branch shares fails for all beneath it.
const Levels = 4

// The labels that place a worker in the tree.
const (
	zoneLabel = "zone"
	RackLabel = "rack"
	hostLabel = "host"
)

// Path leads from the root of the tree to a worker, or to a branch. Workers that lack a label share the branch with no name.
type Path [Levels]string

// Path is where it stands. Without the label, its host is that of its address.
func (v *Worker) Path() Path {
	labels, addr := v.Info.Labels, v.Info.Addr
	return Path{labels[zoneLabel], labels[RackLabel], cmp.Or(labels[hostLabel], addr[:max(0, strings.LastIndexByte(addr, ':'))]), v.Info.Name}
}

// Rack tells its rack from all others, also from one of the same name in another zone.
func (v *Worker) Rack() string {
	path := v.Path()
	if path[0] == "" {
		return path[1]
	}
	return path[0] + "/" + path[1]
}

// Branch is the path as far as a level. Zones are at level 0.
func (p Path) Branch(level int) Path {
	clear(p[level+1:])
	return p
}

// Parting is the level at which two paths part, or Levels if they never do. The lower it is, the less they share.
func (p Path) Parting(other Path) (level int) {
	for level < Levels && p[level] == other[level] {
		level++
	}
	return level
}

// Branches is how many a pool's workers are in, at each level.
func (f *Fleet) Branches(p *Pool) [Levels]int { return f.shapeOf(p).branches }

// Near lists in order some workers, and all of a pool that share more with one of those than its farthest do.
func (f *Fleet) Near(p *Pool, some []*Worker) (near []proto.NodeID) {
	var taken [Levels]map[Path]bool
	for level := range taken {
		taken[level] = map[Path]bool{}
		for _, v := range some {
			taken[level][v.Path().Branch(level)] = true
		}
	}
	var byParting [Levels + 1][]proto.NodeID
	for v := range f.Members(p) {
		path, level := v.Path(), 0
		for level < Levels && taken[level][path.Branch(level)] {
			level++
		}
		byParting[level] = append(byParting[level], v.ID)
	}
	if farthest := slices.IndexFunc(byParting[:], func(ids []proto.NodeID) bool { return ids != nil }); farthest >= 0 {
		near = slices.Concat(byParting[farthest+1:]...)
	}
	for _, v := range some {
		near = append(near, v.ID)
	}
	slices.Sort(near)
	return slices.Compact(near)
}

// Side is some branches of the tree, as the constraints that their workers meet.
type Side []job.Constraint

// Has reports whether a worker is on the side.
func (s Side) Has(v *Worker) bool {
	return !slices.ContainsFunc(s, func(c job.Constraint) bool { return !v.Info.Meets(c) })
}

// Sides cuts a pool into so many sides, or into fewer if it has too few workers. The cuts are as near to the root as they can be.
// Any worker, also one that comes later, is on exactly one side.
func (f *Fleet) Sides(p *Pool, count int) []Side {
	shape := f.shapeOf(p)
	if shape.sides[count] != nil {
		return shape.sides[count]
	}
	parts := []*part{newPart(nil, slices.Collect(f.Members(p)))}
	for len(parts) < count {
		next := slices.MinFunc(parts, func(a, b *part) int { return cmp.Or(a.parting-b.parting, b.slots-a.slots) })
		if next.parting == Levels {
			break
		}
		if one, other := next.halve(); len(other.workers) > 0 {
			*next, parts = *one, append(parts, other)
		} else {
			next.parting = Levels // its workers have the same names
		}
	}
	for _, part := range parts {
		shape.sides[count] = append(shape.sides[count], part.side)
	}
	return shape.sides[count]
}

// shape is a pool's part of the tree, until a worker comes or goes.
type shape struct {
	version  uint64
	branches [Levels]int
	sides    map[int][]Side // by how many were asked for
}

func (f *Fleet) shapeOf(p *Pool) *shape {
	if p.shape == nil || p.shape.version != f.version {
		var all census
		for v := range f.Members(p) {
			all.count(v.Path(), 1)
		}
		p.shape = &shape{version: f.version, branches: all.branches(), sides: map[int][]Side{}}
	}
	return p.shape
}

// census is how many workers each branch has, by level.
type census [Levels]map[Path]int

func (c *census) count(p Path, by int) {
	for level := range c {
		if c[level] == nil {
			c[level] = map[Path]int{}
		}
		branch := p.Branch(level)
		if c[level][branch] += by; c[level][branch] == 0 {
			delete(c[level], branch)
		}
	}
}

func (c *census) branches() (counts [Levels]int) {
	for level := range c {
		counts[level] = len(c[level])
	}
	return counts
}

// part is a side while it may still be cut.
type part struct {
	side    Side
	workers []*Worker
	slots   int
	parting int // the lowest level at which two of its workers part
}

func newPart(side Side, workers []*Worker) *part {
	p := &part{side: side, workers: workers, parting: Levels}
	for _, v := range workers {
		p.slots, p.parting = p.slots+v.Slots, min(p.parting, v.Path().Parting(workers[0].Path()))
	}
	return p
}

// halve deals its branches out by their slots, the largest first.
func (p *part) halve() (one, other *part) {
	slots := map[string]int{}
	for _, v := range p.workers {
		slots[v.Path()[p.parting]] += v.Slots
	}
	// No constraint can name the branch without a name, so that one is in the second half, which is "all others".
	named, lead := map[string]bool{}, -slots[""]
	delete(slots, "")
	for _, name := range slices.SortedFunc(maps.Keys(slots), func(a, b string) int { return cmp.Or(slots[b]-slots[a], cmp.Compare(a, b)) }) {
		if named[name] = lead <= 0; named[name] {
			lead += slots[name]
		} else {
			lead -= slots[name]
		}
	}
	// A host need not be a label, so it goes by its workers' names.
	in := job.Constraint{Label: [Levels]string{zoneLabel, RackLabel, job.WorkerLabel, job.WorkerLabel}[p.parting]}
	values := map[string]bool{}
	for _, v := range p.workers {
		if value, _ := v.Info.Label(in.Label); named[v.Path()[p.parting]] {
			values[value] = true
		}
	}
	in.Values = slices.Sorted(maps.Keys(values))
	var inside, outside []*Worker
	for _, v := range p.workers {
		if value, _ := v.Info.Label(in.Label); values[value] {
			inside = append(inside, v)
		} else {
			outside = append(outside, v)
		}
	}
	out := in
	out.Op = job.NotIn
	return newPart(append(slices.Clip(p.side), in), inside), newPart(append(slices.Clip(p.side), out), outside)
}
