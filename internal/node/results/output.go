package results

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/wire"
)

// Runs reports whether an attempt of one of the job's tasks is with a worker.
func (r *Record) Runs(index, attempt int) bool {
	return r.stage == running && index >= 0 && index < r.job.Counts.Total && r.job.Runs(index, attempt)
}

// OnChunk passes output on to the job's client. The worker may send more once that has
// it, so a slow client slows only the tasks whose output it takes.
func (f *Feed) OnChunk(worker *daemon.Peer, chunk *wire.Chunk) {
	var r *Record
	if j := f.core.Awaits(worker.Hello.ID, chunk.Attempt); j != nil {
		r = Of(j)
	}
	switch {
	case r != nil && r.streamTo != nil:
		f.passOn(r.streamTo, chunk)
	case r != nil && r.awaitsCaller: // the worker's window bounds these
		chunk.Data = slices.Clone(chunk.Data) // it is part of a frame
		r.chunks = append(r.chunks, chunk)
	default:
		f.node.Send(worker, &chunk.Ack)
	}
}

func (f *Feed) passOn(to *follower, chunk *wire.Chunk) {
	chunk.Ref = to.Ref
	f.node.SendBulk(to.reader.peer, chunk)
}
