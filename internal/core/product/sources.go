package product

import (
	"iter"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// largeBytes is the size from which a blob is worth spreading, and worth going to another worker for.
const largeBytes = 1 << 20

func (s *Set) source(blob job.Blob, worker proto.NodeID) proto.Source {
	if v := s.fleet.Worker(worker); v != nil {
		return proto.Source{Blob: blob, Worker: worker, Addr: v.Info.Addr}
	}
	return proto.Source{Blob: blob}
}

func (s *Set) spreadOf(blob job.Blob, first proto.NodeID) *spread {
	sp := s.spreads[blob.Ref]
	if sp == nil {
		sp = newSpread(first)
		s.spreads[blob.Ref] = sp
	}
	return sp
}

// LocateFile gives a worker a source for one of the job's files. The owner has them all, so there always is one.
func (s *Set) LocateFile(file proto.Source, asker, failed proto.NodeID) proto.Source {
	return s.source(file.Blob, s.spreadOf(file.Blob, file.Worker).assign(s.fleet, asker, failed))
}

// Fetched notes that a worker has the whole of a blob.
func (s *Set) Fetched(ref job.Ref, worker proto.NodeID) {
	if sp := s.spreads[ref]; sp != nil {
		sp.complete(worker)
	}
}

// LocateValue gives a source for one of its values. The asker is zero if it keeps no copy. If the value is
// lost, the answer is to ask later, and the caller must have it made again.
func (p *Product) LocateValue(now proto.Time, name string, asker, failed proto.NodeID) (_ proto.Located, lost bool) {
	s, answer := p.set, proto.Located{Index: p.Index(), Problem: p.problem}
	if p.problem != "" || p.remaking {
		answer.Later = p.remaking
		return answer, p.remaking
	}
	blob, _ := p.value(name)
	p.gone = p.gone || failed == p.worker()
	var from proto.NodeID
	if !p.gone && s.fleet.Worker(p.worker()) != nil {
		from = p.worker()
		s.NoteWorker(from)
	}
	if blob.Size >= largeBytes {
		// Another task may have made the same bytes, so the maker need not be among those that are known to have them.
		if other := s.spreadOf(blob, from).assign(s.fleet, asker, failed); other != 0 {
			from = other
		}
	}
	if from != 0 {
		if asker != 0 {
			s.NoteWorker(asker)
		}
		answer.Source = s.source(blob, from)
		return answer, false
	}
	answer.Later = true
	return answer, p.gone || s.overdue(now, p.worker())
}

// overdue reports whether a worker that is not linked has had its time to come back.
func (s *Set) overdue(now proto.Time, id proto.NodeID) bool {
	s.workers[id] = min(s.workers[id], now)
	return now-s.workers[id] >= proto.AdoptionTimeout
}

// Missing reports whether a task that needs one of its values, or with nil any, would have to wait for them to be made again.
func (p *Product) Missing(name *string) bool {
	if len(p.Saved().Made.Values) == 0 || p.problem != "" {
		return false
	}
	if name != nil && !p.remaking {
		blob, _ := p.value(*name)
		if sp := p.set.spreads[blob.Ref]; sp != nil && sp.whole(p.set.fleet) {
			return false
		}
	}
	return p.remaking || p.gone || p.set.fleet.Worker(p.worker()) == nil
}

// Returned yields the ids of a task's parents that gave files back, and the manifests of those.
func (s *Set) Returned(t *job.Task) iter.Seq2[string, proto.Source] {
	return func(yield func(string, proto.Source) bool) {
		for _, id := range t.After() {
			if p := s.byID[id]; p != nil && p.Saved().Made.Files != nil && !yield(id, s.source(*p.Saved().Made.Files, p.worker())) {
				return
			}
		}
	}
}

// Nearest is the worker that has most of the bytes that a task will read, or nil if none does or they are few.
func (s *Set) Nearest(t *job.Task) *fleet.Worker {
	var best proto.NodeID
	bytes, all := map[proto.NodeID]int64{}, int64(0)
	for p, name := range s.Inputs(t) {
		size := p.bytes(name)
		all += size
		if id := p.worker(); !p.gone {
			bytes[id] += size
			if bytes[id] > bytes[best] {
				best = id
			}
		}
	}
	if bytes[best] < largeBytes || 2*bytes[best] <= all {
		return nil
	}
	return s.fleet.Worker(best)
}

// bytes is the size of one value, or with nil of all that the task made.
func (p *Product) bytes(name *string) int64 {
	if name != nil {
		blob, _ := p.value(*name)
		return blob.Size
	}
	return p.size
}
