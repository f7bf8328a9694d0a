package product

import (
	"cmp"
	"iter"
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

const (
	// smallBytes is the size under which an input is not worth telling the central of.
	smallBytes = 64 << 10
	// mostNamed is how many of a manifest's large files are told apart, since other manifests may list them too.
	mostNamed = 16
	// An input that mostReaders workers have read counts as being everywhere.
	mostReaders = 64
	// mostReads bounds the inputs that are looked at for one list of tasks.
	mostReads = 1 << 14
)

// reads is what a job's tasks are sent, and which workers have read what.
type reads struct {
	large   bool                   // some task has been sent largeBytes, or has made them
	sent    map[job.Ref][]job.Blob // by manifest: its large files, and under its own ref the sum of the others
	readers map[job.Ref][]proto.NodeID
}

// NoteFiles takes the files that some manifests list.
func (s *Set) NoteFiles(listed map[job.Blob][]job.Blob) {
	if s.reads.sent == nil {
		s.reads.sent = map[job.Ref][]job.Blob{}
	}
	for manifest, files := range listed {
		var named []job.Blob
		rest := job.Blob{Ref: manifest.Ref}
		for _, file := range files {
			if file.Size >= largeBytes && len(named) < mostNamed {
				named = append(named, file)
			} else {
				rest.Size += file.Size
			}
		}
		if len(named) > 0 || rest.Size >= smallBytes {
			s.reads.sent[manifest.Ref] = append(named, rest)
			s.reads.large = s.reads.large || len(named) > 0 || rest.Size >= largeBytes
		}
	}
}

// HasLarge reports whether it may matter where the job's tasks run.
func (s *Set) HasLarge() bool { return s.reads.large }

// readBy yields what a task reads, and the worker that made it, if that has it still. A task that names no value of
// one that it comes after is taken to read them all.
func (s *Set) readBy(spec *job.Spec, t *job.Task) iter.Seq2[job.Blob, proto.NodeID] {
	return func(yield func(job.Blob, proto.NodeID) bool) {
		more := true
		read := func(blob job.Blob, maker *Product) {
			var holder proto.NodeID
			if maker != nil && !maker.gone {
				holder = maker.worker()
			}
			more = more && (blob.Size < smallBytes || yield(blob, holder))
		}
		for _, manifest := range slices.Concat(spec.Send, cmp.Or(t.Overrides, &job.Overrides{}).Send) {
			for _, file := range s.reads.sent[manifest.Ref] {
				read(file, nil)
			}
		}
		named := map[*Product]bool{}
		for _, id := range t.Needs() {
			if p, _ := s.Find(id); p != nil {
				blob, _ := p.value(id.Name)
				named[p] = true
				read(blob, p)
			}
		}
		for _, id := range t.After() {
			p := s.byID[id]
			if p == nil || !more {
				continue
			}
			made := &p.Saved().Made
			if made.Files != nil {
				read(job.Blob{Ref: made.Files.Ref, Size: made.FileBytes}, p)
			}
			for i := 0; !named[p] && more && i < len(made.Values); i++ {
				read(made.Values[i].Blob, p)
			}
		}
	}
}

// NoteReader notes that a worker is about to have what a task reads.
func (s *Set) NoteReader(spec *job.Spec, t *job.Task, worker proto.NodeID) {
	if s.reads.readers == nil {
		s.reads.readers = map[job.Ref][]proto.NodeID{}
	}
	for blob := range s.readBy(spec, t) {
		if readers := s.reads.readers[blob.Ref]; len(readers) < mostReaders && !slices.Contains(readers, worker) {
			s.reads.readers[blob.Ref] = append(readers, worker)
		}
	}
}

// Listing gathers what some tasks read, for the central.
type Listing struct {
	set     *Set
	reads   proto.Reads
	numbers map[job.Ref]int
	work    int
}

// List begins one.
func (s *Set) List() *Listing { return &Listing{set: s, numbers: map[job.Ref]int{}} }

// Add appends a task, unless the listing is full.
func (l *Listing) Add(spec *job.Spec, t *job.Task, reader proto.Reader) {
	if l.work >= mostReads {
		return
	}
	l.work += 1 + len(t.After())
	for blob, maker := range l.set.readBy(spec, t) {
		readers := l.set.reads.readers[blob.Ref]
		if l.work++; len(readers) == mostReaders {
			continue
		}
		if len(reader.Inputs) == mostReads {
			break
		}
		number, known := l.numbers[blob.Ref]
		if !known {
			number, l.numbers[blob.Ref] = len(l.reads.Inputs), len(l.reads.Inputs)
			l.reads.Inputs = append(l.reads.Inputs, proto.Input{Bytes: blob.Size, Holders: slices.Clone(readers)})
		}
		if in := &l.reads.Inputs[number]; maker != 0 && len(in.Holders) < mostReaders && !slices.Contains(in.Holders, maker) {
			in.Holders = append(in.Holders, maker)
		}
		reader.Inputs = append(reader.Inputs, number)
	}
	slices.Sort(reader.Inputs)
	reader.Inputs = slices.Compact(reader.Inputs)
	l.reads.Tasks = append(l.reads.Tasks, reader)
}

// Reads is the listing, and how many tasks and inputs were looked at for it.
func (l *Listing) Reads() (_ *proto.Reads, work int) { return &l.reads, l.work }
