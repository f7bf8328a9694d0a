package sim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// valueName is that of the one value which a task of a job with data makes.
const valueName = "v"

var dataFaults = []kind{
	{"lost_transfers", func(f *faulty) bool { return pick(f.net.dice, f.hosts.workers...).spoil(shelfFaults{cuts: true}) }},
	{"slow_transfers", func(f *faulty) bool { return pick(f.net.dice, f.hosts.workers...).spoil(shelfFaults{stalls: true}) }},
	{"corrupt_transfers", func(f *faulty) bool { return pick(f.net.dice, f.hosts.workers...).spoil(shelfFaults{garbles: true}) }},
	{"full_store", func(f *faulty) bool { return pick(f.net.dice, f.hosts.workers...).spoil(shelfFaults{full: true}) }},
}

// shelf stands in for a worker's store.
type shelf struct {
	blobs    map[job.Ref]bool
	arriving map[job.Ref]int // by how many fetches
	pins     map[pin]job.Ref
	faults   shelfFaults
}

// pin is a value that its maker keeps until the owner frees it.
type pin struct {
	job   proto.JobRef
	index int
}

// shelfFaults is what goes wrong at a store for a while.
type shelfFaults struct {
	cuts, stalls, garbles bool // what it sends
	full                  bool
}

func newShelf() shelf {
	return shelf{blobs: map[job.Ref]bool{}, arriving: map[job.Ref]int{}, pins: map[pin]job.Ref{}}
}

// blobOf is large or small by its name, so that both ways of fetching are tried.
func blobOf(format string, args ...any) job.Blob {
	blob := job.BlobOf(fmt.Appendf(nil, format, args...))
	blob.Size <<= 20 * (blob.Ref[0] % 2)
	return blob
}

func (w *workerDaemon) spoil(faults shelfFaults) bool {
	if !w.alive() {
		return false
	}
	w.shelf.faults = faults
	if faults.full { // it drops all that it may
		pinned := slices.Collect(maps.Values(w.shelf.pins))
		maps.DeleteFunc(w.shelf.blobs, func(ref job.Ref, _ bool) bool { return !slices.Contains(pinned, ref) })
	}
	w.net.after(min(w.net.outage(), 20*time.Second), func() { w.shelf.faults = shelfFaults{} })
	return true
}

func (s *shelf) keep(p pin, ref job.Ref) { s.blobs[ref], s.pins[p] = true, ref }

func (s *shelf) free(owner proto.NodeID, m *proto.Free) {
	for p, ref := range s.pins {
		if p.job == (proto.JobRef{Owner: owner, Job: m.Job}) && (len(m.Tasks) == 0 || slices.Contains(m.Tasks, p.index)) {
			delete(s.pins, p)
			delete(s.blobs, ref)
		}
	}
}

// unpin is for an owner whose link has closed. Its values stay as cache.
func (s *shelf) unpin(owner proto.NodeID) {
	maps.DeleteFunc(s.pins, func(p pin, _ job.Ref) bool { return p.job.Owner == owner })
}
