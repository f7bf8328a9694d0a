package results

import (
	"github.com/harrier-sched/harrier/internal/core/ledger"
	core "github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

const (
	// A job whose caller waited and got everything is forgotten once so many such jobs, or so many bytes of them, have followed.
	maxDeliveredJobs  = 10_000
	maxDeliveredBytes = 64 << 20

	// A job of up to maxPacked bytes is packed, beside others in a buffer of packBuffer.
	maxPacked  = 8 << 10
	packBuffer = 64 << 10
)

// delivered is the ended jobs whose callers waited and got everything. Few are ever asked for again, and
// tracing their records would cost the collector more than running them did. So the small ones are kept as bytes.
type delivered struct {
	order  []delivery // oldest first
	gone   int        // how many came before those
	bytes  int
	packed int // how many have no record
	buffer []byte

	// turns finds the packed ones among the first indexed that came. It catches up only when somebody asks.
	turns   map[proto.JobID]int
	indexed int
}

type delivery struct {
	number  proto.JobID
	endedAt proto.Time
	bytes   int

	// Only a packed job has these.
	saved                 []byte // a ledger.SavedJob
	name, command, tenant string // for filters
}

// packs reports whether a delivered job is small, and nothing can change it any more or look for it by a key.
func (r *Record) packs() bool {
	return r.job.State == job.Succeeded && r.retained() <= maxPacked && r.lost == nil && !r.sent && !r.commands && KeyOf(&r.job.Spec) == ""
}

// add is for a job that keeps its record.
func (d *delivered) add(r *Record) {
	d.push(delivery{number: r.job.ID, endedAt: r.endedAt, bytes: r.retained() + recordOverhead})
}

// pack is for a job that does not.
func (d *delivered) pack(saved *ledger.SavedJob, endedAt proto.Time) {
	if room := saved.Msgsize(); cap(d.buffer) < room {
		d.buffer = make([]byte, 0, max(room, packBuffer))
	}
	encoded, _ := saved.MarshalMsg(d.buffer) // plain fields cannot fail
	d.buffer = encoded[len(encoded):]
	d.packed++
	spec := &saved.Spec
	d.push(delivery{number: saved.ID, endedAt: endedAt, bytes: len(encoded), saved: encoded, name: spec.Name, command: spec.Command, tenant: spec.Tenant})
}

func (d *delivered) push(newest delivery) {
	d.order, d.bytes = append(d.order, newest), d.bytes+newest.bytes
}

func (d *delivered) overflows() bool {
	return len(d.order) > 1 && (len(d.order) > maxDeliveredJobs || d.bytes > maxDeliveredBytes)
}

// takeOldest lets a packed job go. Any other still has its record.
func (d *delivered) takeOldest() (number proto.JobID, packed bool) {
	oldest := &d.order[0]
	number, packed = oldest.number, oldest.saved != nil
	if packed {
		d.packed--
		if d.gone < d.indexed {
			delete(d.turns, number)
		}
	}
	d.gone, d.bytes = d.gone+1, d.bytes-oldest.bytes
	*oldest, d.order = delivery{}, d.order[1:]
	return number, packed
}

// index is the turn of every packed job.
func (d *delivered) index() map[proto.JobID]int {
	for d.indexed = max(d.indexed, d.gone); d.indexed < d.gone+len(d.order); d.indexed++ {
		if next := &d.order[d.indexed-d.gone]; next.saved != nil {
			d.turns[next.number] = d.indexed
		}
	}
	return d.turns
}

// findPacked is nil unless the job is packed.
func (d *delivered) findPacked(number proto.JobID) *delivery {
	if turn, found := d.index()[number]; found {
		return &d.order[turn-d.gone]
	}
	return nil
}

// unpack makes a record that only its reader knows, or gives nil if no such job is packed.
func (st *Store) unpack(number proto.JobID) *Record {
	packed := st.delivered.findPacked(number)
	if packed == nil {
		return nil
	}
	var saved ledger.SavedJob
	_, _ = saved.UnmarshalMsg(packed.saved) // pack wrote it
	r := &Record{stage: forgotten, log: saved.Results, submitted: st.clock(saved.Submitted), endedAt: st.clock(saved.EndedAt), resumed: standingOf(&saved)}
	r.job = core.Ended(r.submitted, &saved, r)
	return r
}
