// Package product is what the tasks of one job have left on workers: who has each value, who still needs it,
// and from where a worker should fetch it. It also spreads the job's large files.
package product

import (
	"bytes"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// Set is the products of one job.
type Set struct {
	job     proto.JobID
	fleet   *fleet.Fleet
	saved   *[]job.Product // which goes wherever the job is stored
	byIndex map[int]*Product
	byID    map[string]*Product
	spreads map[job.Ref]*spread
	kept    map[job.Blob]bool // for any task to read
	// workers is those that may have values. For one that is not linked it has the time at which that was noticed.
	workers map[proto.NodeID]proto.Time
	unused  []*Product // to be freed at the end of the event
	reads   reads
}

// Product is what one task has made.
type Product struct {
	set      *Set
	at       int // in the saved list
	users    int // unfinished tasks that are known to need it
	released bool
	gone     bool   // its worker no longer has its values
	remaking bool   // its task runs again
	problem  string // why that has failed
	size     int64  // of its values and files
	byName   map[string]job.Blob
}

// NewSet takes up those that were saved.
func NewSet(id proto.JobID, f *fleet.Fleet, saved *[]job.Product) *Set {
	s := &Set{
		job: id, fleet: f, saved: saved, byIndex: map[int]*Product{}, byID: map[string]*Product{},
		spreads: map[job.Ref]*spread{}, workers: map[proto.NodeID]proto.Time{},
	}
	for at := range *saved {
		s.enter(at)
	}
	return s
}

// Add enters what a task has made, for so many tasks that come after it.
func (s *Set) Add(p *job.Product, users int) {
	*s.saved = append(*s.saved, *p)
	s.enter(len(*s.saved) - 1).users = users
}

func (s *Set) enter(at int) *Product {
	p, saved := &Product{set: s, at: at}, &(*s.saved)[at]
	s.byIndex[saved.Index], p.size = p, saved.Made.FileBytes
	for _, v := range saved.Made.Values {
		p.size += v.Blob.Size
	}
	s.reads.large = s.reads.large || p.size >= largeBytes
	if saved.Task.ID != "" {
		s.byID[saved.Task.ID] = p
	}
	if len(saved.Made.Values) > 0 {
		s.NoteWorker(proto.NodeID(saved.Worker))
	}
	return p
}

// NoteWorker has a worker told of the job's end.
func (s *Set) NoteWorker(id proto.NodeID) { s.workers[id] = proto.Never }

// KeptBy reports whether a worker has values that have not been freed.
func (s *Set) KeptBy(id proto.NodeID) bool {
	if _, may := s.workers[id]; !may {
		return false
	}
	for _, p := range s.byIndex {
		if p.worker() == id && !p.gone && len(p.Saved().Made.Values) > 0 {
			return true
		}
	}
	return false
}

// Of is nil unless the task at an index has made something.
func (s *Set) Of(index int) *Product { return s.byIndex[index] }

// Find is the product that has a value, or else says why there is none.
func (s *Set) Find(id job.ValueID) (p *Product, problem string) {
	p, task := s.byIndex[id.Index], fmt.Sprintf("task %d", id.Index)
	if id.ID != "" {
		p, task = s.byID[id.ID], fmt.Sprintf("the task %.100q", id.ID)
	}
	if p == nil {
		return nil, task + " has not succeeded, or has made no value"
	}
	if _, has := p.value(id.Name); !has {
		return nil, fmt.Sprintf("%s has made no value named %.100q", task, id.Name)
	}
	return p, ""
}

// Refuses says why the caller may not name a value, or nothing.
func (s *Set) Refuses(id job.ValueID) string {
	p, problem := s.Find(id)
	if p != nil && p.released {
		return fmt.Sprintf("the values of task %d were released", p.Index())
	}
	return problem
}

// Inputs yields the products that a task is known to use, and the name of the value if it needs only that.
func (s *Set) Inputs(t *job.Task) iter.Seq2[*Product, *string] {
	return func(yield func(*Product, *string) bool) {
		for _, id := range t.After() {
			if p := s.byID[id]; p != nil && !yield(p, nil) {
				return
			}
		}
		for i, id := range t.Needs() { // one that is named by its id is among those
			if p := s.byIndex[id.Index]; id.ID == "" && p != nil && !yield(p, &t.Needs()[i].Name) {
				return
			}
		}
	}
}

// Use counts a task in as unfinished.
func (s *Set) Use(t *job.Task) {
	for p := range s.Inputs(t) {
		p.users++
	}
}

// Leave counts it out. While a job is open, its caller may yet name any value that it has not released.
func (s *Set) Leave(t *job.Task, open bool) {
	for p := range s.Inputs(t) {
		p.users--
		if p.users == 0 && (p.released || !open) {
			s.unused = append(s.unused, p)
		}
	}
}

// Release says that the caller has no more use for a task's values.
func (s *Set) Release(index int) {
	if p := s.byIndex[index]; p != nil && !p.released {
		p.released = true
		s.unused = append(s.unused, p)
	}
}

// FreeUnused has workers delete the values that nothing needs. One that is asked for after all is made again.
func (s *Set) FreeUnused(out *proto.Mail) {
	if len(s.unused) == 0 {
		return
	}
	tasks := map[proto.NodeID][]int{}
	for _, p := range s.unused {
		if p.users > 0 || p.remaking || len(p.Saved().Made.Values) == 0 {
			continue
		}
		for _, id := range p.forget() {
			tasks[id] = append(tasks[id], p.Index())
		}
	}
	s.unused = nil
	for _, id := range slices.Sorted(maps.Keys(tasks)) {
		s.free(id, tasks[id], out)
	}
}

// Keep notes some blobs that the job holds for its tasks.
func (s *Set) Keep(blobs []job.Blob) {
	for _, blob := range blobs {
		if s.kept == nil {
			s.kept = map[job.Blob]bool{}
		}
		s.kept[blob] = true
	}
}

// Drop has the workers delete their copies of some of those. Small ones are left to the cache, since nobody has noted who has them.
func (s *Set) Drop(blobs []job.Blob, out *proto.Mail) {
	for _, blob := range blobs {
		delete(s.kept, blob)
		sp := s.spreads[blob.Ref]
		if sp == nil {
			continue
		}
		delete(s.spreads, blob.Ref)
		for _, id := range sp.workers() {
			if s.fleet.Worker(id) != nil {
				out.Send(id, &proto.Discard{Blobs: []job.Blob{blob}})
			}
		}
	}
}

// FreeAll is for the job's end.
func (s *Set) FreeAll(out *proto.Mail) {
	s.Drop(slices.SortedFunc(maps.Keys(s.kept), func(a, b job.Blob) int { return bytes.Compare(a.Ref[:], b.Ref[:]) }), out)
	for _, id := range slices.Sorted(maps.Keys(s.workers)) {
		s.free(id, nil, out)
	}
}

func (s *Set) free(worker proto.NodeID, tasks []int, out *proto.Mail) {
	if s.fleet.Worker(worker) != nil { // any other has unpinned them with its link
		out.Send(worker, &proto.Free{Job: s.job, Tasks: tasks})
	}
}

// Saved is good until the next Add.
func (p *Product) Saved() *job.Product { return &(*p.set.saved)[p.at] }

// Index is its task's.
func (p *Product) Index() int { return p.Saved().Index }

func (p *Product) worker() proto.NodeID { return proto.NodeID(p.Saved().Worker) }

func (p *Product) value(name string) (job.Blob, bool) {
	if p.byName == nil {
		p.byName = map[string]job.Blob{}
		for _, v := range p.Saved().Made.Values {
			p.byName[v.Name] = v.Blob
		}
	}
	blob, has := p.byName[name]
	return blob, has
}

// forget returns the workers that had some of its values.
func (p *Product) forget() []proto.NodeID {
	workers := []proto.NodeID{p.worker()}
	for _, v := range p.Saved().Made.Values {
		delete(p.set.reads.readers, v.Blob.Ref)
		if sp := p.set.spreads[v.Blob.Ref]; sp != nil {
			workers = append(workers, sp.workers()...)
			delete(p.set.spreads, v.Blob.Ref)
		}
	}
	p.gone, p.byName = true, nil
	slices.Sort(workers)
	return slices.Compact(workers)
}

// Remaking reports whether its task runs again.
func (p *Product) Remaking() bool { return p.remaking }

// Remake notes that it does.
func (p *Product) Remake() { p.remaking = true }

// Remade takes the result of that. The files that the task returned at first stay as they were.
func (p *Product) Remade(r *job.Result) {
	p.forget()
	p.remaking = false
	if r.State != job.Succeeded {
		p.problem = fmt.Sprintf("it was lost, and task %d did not succeed when it ran again", p.Index())
		if r.Fault != nil {
			p.problem += ": " + r.Fault.Message
		}
		return
	}
	saved := p.Saved()
	p.gone, saved.Worker, saved.Made.Values = false, r.Boot, nil
	if r.Made != nil {
		saved.Made.Values = r.Made.Values
	}
	p.set.NoteWorker(p.worker())
}
