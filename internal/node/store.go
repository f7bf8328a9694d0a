package node

import (
	"cmp"
	"slices"
	"time"

	coreledger "github.com/harrier-sched/harrier/internal/core/ledger"
	"github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	coresession "github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// record is what the shell keeps of a job: its results, and who reads them.
type record struct {
	job       *owner.Job
	weight    int
	submitted proto.Time
	ended     proto.Time
	log       job.Log
	read      int // the most results that anyone has been sent
	followers []*follower
	streamTo  *follower
	outputs   map[int][]*outputStart // by task
	sharing   *sharing
	lost      *job.Error    // set once the scheduler has given the job up
	open      bool          // tasks may still be added
	deadline  time.Duration // as submitted, if the job has moved here with less
	resumed   *standing     // of a durable job that ended under an earlier leader
	dirty     bool
	over      bool
	shelved   bool
	// windingDown says that no task starts, and that the job moves once none runs.
	windingDown bool
}

// spec is the job as it was submitted.
func (r *record) spec() job.Spec {
	spec := r.job.Spec
	spec.Deadline = cmp.Or(r.deadline, spec.Deadline)
	return spec
}

// outputStart is the retained part of an output that comes in chunks.
type outputStart struct {
	attempt int
	chunks  int
	streams [2][]byte
	cut     bool
}

func (r *record) outputOf(index, attempt int) *outputStart {
	for _, start := range r.outputs[index] {
		if start.attempt == attempt {
			return start
		}
	}
	return nil
}

// forgetOutputs drops what a task's attempts have sent, except for those that are still awaited.
func (r *record) forgetOutputs(index int, awaited func(attempt int) bool) {
	if starts := r.outputs[index]; len(starts) > 1 {
		r.outputs[index] = slices.DeleteFunc(starts, func(start *outputStart) bool { return !awaited(start.attempt) })
	}
}

// keepOutput empties a chunk that came before, over an earlier link.
func (r *record) keepOutput(chunk *wire.Chunk, limit int) {
	start := r.outputOf(chunk.Attempt.Index, chunk.Attempt.Number)
	if start == nil {
		if r.outputs == nil {
			r.outputs = map[int][]*outputStart{}
		}
		start = &outputStart{attempt: chunk.Attempt.Number}
		r.outputs[chunk.Attempt.Index] = append(r.outputs[chunk.Attempt.Index], start)
	}
	if chunk.Ack.Number < start.chunks {
		chunk.Data = nil
		return
	}
	start.chunks++
	kept := &start.streams[min(chunk.Stream, job.Stderr)]
	fits := min(len(chunk.Data), limit-len(*kept))
	*kept = append(*kept, chunk.Data[:fits]...)
	start.cut = start.cut || fits < len(chunk.Data)
}

// Ended jobs are kept for the time to retain, unless a shelf overflows. Those whose results
// somebody has had make room much sooner than those that nobody has read or that have a key.
var shelfLimits = [2]struct{ jobs, bytes int }{
	readShelf:   {10_000, 64 << 20},
	unreadShelf: {100_000, 1 << 30},
}

const (
	readShelf = iota
	unreadShelf
)

type shelf struct {
	records []*record // oldest first
	bytes   int
}

// store holds the jobs of one scheduler.
type store struct {
	prefix    wire.JobPrefix
	retain    time.Duration
	records   map[proto.JobID]*record
	keys      map[string]*record
	shelves   [2]shelf
	dirty     []*record
	live      int
	liveBytes int
	followers int
	latest    proto.Time // when the last job was submitted
	keepUntil proto.Time // nothing expires sooner
	// gate is told what is dropped, if the jobs are durable.
	gate *coresession.Gate[outgoing]
}

func (st *store) id(r *record) string { return st.prefix.ID(r.job.ID) }

func (st *store) begin(now proto.Time, r *record) {
	// Listing pages by this time, so it must rise with the number.
	if r.submitted = now; len(st.records) > 0 {
		r.submitted = max(now, st.latest+1)
	}
	st.latest = r.submitted
	st.records[r.job.ID] = r
	if key := keyOf(&r.job.Spec); key != "" {
		st.keys[key] = r
	}
	st.live++
	st.liveBytes += r.weight
}

func (st *store) add(d *owner.Delivery) {
	r, result := d.Job.Tag.(*record), &d.Result
	if len(r.outputs) > 0 {
		if p, start := result.Process, r.outputOf(result.Index, result.Attempt); p != nil && p.Chunked && start != nil {
			p.Stdout, p.Stderr = start.streams[job.Stdout], start.streams[job.Stderr]
			p.Truncated = p.Truncated || start.cut
		}
		delete(r.outputs, result.Index)
	}
	r.log.Append(result, d.Job.Counts.Total)
	st.touch(r)
}

func (st *store) end(now proto.Time, j *owner.Job) {
	r := j.Tag.(*record)
	r.over, r.ended, r.outputs = true, max(now, r.submitted), nil
	st.live--
	st.liveBytes -= r.weight
	st.touch(r)
}

func (st *store) touch(r *record) {
	if !r.dirty {
		r.dirty = true
		st.dirty = append(st.dirty, r)
	}
}

// shelve starts the retention of a job that has ended. A later follower keeps what it has yet to read.
func (st *store) shelve(r *record) {
	r.shelved = true
	which := unreadShelf
	if r.read == r.log.Count && r.job.Spec.Key == "" {
		which = readShelf
	}
	sh, limit := &st.shelves[which], shelfLimits[which]
	sh.records, sh.bytes = append(sh.records, r), sh.bytes+r.retained()
	for len(sh.records) > 1 && (len(sh.records) > limit.jobs || sh.bytes > limit.bytes) {
		st.forgetOldest(sh)
	}
}

func (st *store) forgetOldest(sh *shelf) {
	oldest := sh.records[0]
	sh.records[0] = nil
	sh.records, sh.bytes = sh.records[1:], sh.bytes-oldest.retained()
	delete(st.records, oldest.job.ID)
	delete(st.keys, keyOf(&oldest.job.Spec))
	st.note(coreledger.Entry{Kind: coreledger.Forgotten, Job: oldest.job.ID})
}

func (st *store) note(e coreledger.Entry) {
	if st.gate != nil {
		st.gate.Record(e)
	}
}

func keyOf(spec *job.Spec) string { return cmp.Or(spec.Key, spec.Nonce) }

func (st *store) expiry(r *record) proto.Time { return max(r.ended+st.retain, st.keepUntil) }

func (st *store) nextExpiry() proto.Time {
	next := proto.Never
	for i := range st.shelves {
		if records := st.shelves[i].records; len(records) > 0 {
			next = min(next, st.expiry(records[0]))
		}
	}
	return next
}

func (st *store) expire(now proto.Time) {
	for i := range st.shelves {
		for sh := &st.shelves[i]; len(sh.records) > 0 && st.expiry(sh.records[0]) <= now; {
			st.forgetOldest(sh)
		}
	}
}
