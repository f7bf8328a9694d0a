package core

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/pq"
	"github.com/harrier-sched/harrier/probe"
)

// workerView is a worker as one scheduler knows it. What sampling reads comes first, and is
// copied out of the info, since in a large cluster each pointer followed misses the cache.
type workerView struct {
	id    NodeID
	slots int
	WorkerStatus
	overdue   bool // its link has gone quiet
	gone      bool
	listed    bool // in Scheduler.holders
	occupancy Occupancy
	own       int // this scheduler's attempts there, long ones aside
	attempts  int // and with them

	drawn, carry int // scratch, in one round of probes

	// The pooled reservation that it holds.
	told     Want
	toldRank probe.Rank
	tellings uint16 // counts the messages that have replaced it

	info     *WorkerInfo
	admitted *pool // the last that it was found to be in
	awaited  Time  // until when, while it is absent

	// The central's.
	vacant    [2]int  // room for long tasks, by kind of vacancy
	queued    [2]bool // in central.vacant
	longTasks int     // when it places at once
	longUntil Time
	placedFor []NodeID // the owners whose placements went there
}

func (v *workerView) count(lane Lane, by int) {
	if v == nil {
		return
	}
	if v.attempts += by; lane != LongLane {
		v.own += by
	}
}

func (v *workerView) general() int { return v.slots - v.Reserved }

func (v *workerView) usable() bool { return !v.Draining && !v.overdue && !v.gone }

// slotsFor is how many of its slots a lane may ever take. They are the lowest-numbered.
func (v *workerView) slotsFor(lane Lane) int {
	return Room{Slots: v.slots, General: v.general(), Pilots: v.general() + v.Pilots}.forLane(lane)
}

// reason is why a worker cannot run a task.
type reason uint8

const (
	fits reason = iota
	noCommands
	setAside
	missingFunc
	missingLabel
)

func (w *WorkerInfo) admits(n *Need) reason {
	switch {
	case slices.Contains(n.Avoid, w.ID):
		return setAside
	case n.Func == "" && !w.Commands:
		return noCommands
	case n.Func != "" && !slices.Contains(w.Funcs, n.Func):
		return missingFunc
	}
	for key, value := range n.Require {
		if has, ok := w.Labels[key]; !ok || has != value {
			return missingLabel
		}
	}
	return fits
}

type needKey struct{ function, require, avoid string }

func (n *Need) key() needKey {
	if len(n.Require)+len(n.Avoid) == 0 {
		return needKey{function: n.Func}
	}
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(n.Require)) {
		pairs = append(pairs, fmt.Sprintf("%q=%q", key, n.Require[key]))
	}
	return needKey{n.Func, strings.Join(pairs, ", "), fmt.Sprint(n.Avoid)}
}

// pool is the workers that meet one need, and the work that waits for them.
type pool struct {
	need    Need
	slots   probe.Sampler[*workerView]
	general int
	users   int // groups and demands
	lanes   [len(Want{})]pq.Queue[*group]
	waiting Want // in lanes, without the long tasks that are left to the central
	demands pq.Queue[*demand]
	mean    time.Duration // of recent tasks, to tell the tiny ones
}

func (p *pool) admits(v *workerView) bool {
	if v.admitted != p && v.info.admits(&p.need) == fits {
		v.admitted = p
	}
	return v.admitted == p
}

// fleet is the workers that a scheduler is linked to.
type fleet struct {
	byID    map[NodeID]*workerView
	workers []*workerView
	slots   int
	byNeed  map[needKey]*pool
	pools   []*pool
}

// maxIdlePools bounds the pools that are kept in case their need comes again.
const maxIdlePools = 64

func (f *fleet) pool(need Need) *pool {
	key := need.key()
	if p := f.byNeed[key]; p != nil {
		return p
	}
	if len(f.pools) >= maxIdlePools {
		f.pools = slices.DeleteFunc(f.pools, func(p *pool) bool { return p.users == 0 })
		maps.DeleteFunc(f.byNeed, func(_ needKey, p *pool) bool { return p.users == 0 })
	}
	p := &pool{need: need, mean: Never}
	for _, v := range f.workers {
		p.add(v)
	}
	f.byNeed[key] = p
	f.pools = append(f.pools, p)
	return p
}

func (p *pool) add(v *workerView) {
	if p.admits(v) {
		p.slots.Add(v, v.slots)
		p.general += v.general()
	}
}

func (f *fleet) add(v *workerView) {
	f.byID[v.id] = v
	f.workers = append(f.workers, v)
	f.slots += v.slots
	for _, p := range f.pools {
		p.add(v)
	}
}

func (f *fleet) setStatus(v *workerView, status WorkerStatus) {
	for _, p := range f.pools {
		if p.admits(v) {
			p.general += v.Reserved - status.Reserved
		}
	}
	v.WorkerStatus = status
}

func (f *fleet) remove(v *workerView) {
	v.gone = true
	delete(f.byID, v.id)
	f.workers = slices.DeleteFunc(f.workers, func(other *workerView) bool { return other == v })
	f.slots -= v.slots
	for _, p := range f.pools {
		if p.admits(v) {
			p.slots.Remove(v)
			p.general -= v.general()
		}
	}
}

// refusal explains why no worker meets the need of a task.
func (f *fleet) refusal(index int, need Need) *job.Error {
	var counts [missingLabel + 1]int
	for _, v := range f.workers {
		counts[v.info.admits(&need)]++
	}
	why := "the cluster has no workers; start one"
	switch {
	case counts[missingLabel] > 0:
		why = fmt.Sprintf("none of the %d workers that could run it has the labels %s; start one with --label",
			counts[missingLabel], need.key().require)
	case counts[missingFunc] > 0:
		why = fmt.Sprintf("none of the %d workers has the function %q; check its name, start a worker that has it",
			counts[missingFunc], need.Func)
	case counts[noCommands] > 0:
		why = fmt.Sprintf("all %d workers have --no-commands; start one without", counts[noCommands])
	}
	return job.Errorf(job.Unschedulable, "job: tasks[%d]: %s, or set wait_for_workers", index, why)
}
