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
	maxPacked  = 1 << 10
	packBuffer = 32 << 10
)

// delivered is the ended jobs whose callers waited and got everything. Few are ever asked for again, and
// tracing their records would cost the collector more than running them did. So the small ones are kept as bytes.
type delivered struct {
	order  []delivery // oldest first
	gone   int        // how many came before those
	bytes  int
	packed map[proto.JobID]int // the turns of those that have no record
	buffer []byte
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

func (d *delivered) add(r *Record) {
	d.order = append(d.order, delivery{number: r.job.ID, endedAt: r.endedAt, bytes: r.retained()})
	d.bytes += r.retained()
}

func (d *delivered) overflows() bool {
	return len(d.order) > 1 && (len(d.order) > maxDeliveredJobs || d.bytes > maxDeliveredBytes)
}

// takeOldest lets a packed job go. Any other still has its record.
func (d *delivered) takeOldest() (number proto.JobID, packed bool) {
	oldest := &d.order[0]
	number, packed = oldest.number, oldest.saved != nil
	d.gone, d.bytes = d.gone+1, d.bytes-oldest.bytes
	*oldest, d.order = delivery{}, d.order[1:]
	if packed {
		delete(d.packed, number)
	}
	return number, packed
}

// findPacked is nil unless the job is packed.
func (d *delivered) findPacked(number proto.JobID) *delivery {
	if turn, found := d.packed[number]; found {
		return &d.order[turn-d.gone]
	}
	return nil
}

// packNewest is for the job that was just added.
func (d *delivered) packNewest(saved *ledger.SavedJob) {
	if room := saved.Msgsize(); cap(d.buffer) < room {
		d.buffer = make([]byte, 0, max(room, packBuffer))
	}
	encoded, _ := saved.MarshalMsg(d.buffer) // plain fields cannot fail
	d.buffer = encoded[len(encoded):]
	newest := &d.order[len(d.order)-1]
	newest.saved, newest.name, newest.command, newest.tenant = encoded, saved.Spec.Name, saved.Spec.Command, saved.Spec.Tenant
	d.packed[saved.ID] = d.gone + len(d.order) - 1
}

// unpack makes a record that only its reader knows, or gives nil if no such job is packed.
func (st *Store) unpack(number proto.JobID) *Record {
	packed := st.delivered.findPacked(number)
	if packed == nil {
		return nil
	}
	var saved ledger.SavedJob
	_, _ = saved.UnmarshalMsg(packed.saved) // packNewest wrote it
	r := &Record{stage: forgotten, log: saved.Results, submitted: st.clock(saved.Submitted), endedAt: st.clock(saved.EndedAt), resumed: standingOf(&saved)}
	r.job = core.Ended(r.submitted, &saved, r)
	return r
}
