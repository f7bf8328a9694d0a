package results

import (
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/wire"
)

// chunkCounts is, by task, how many chunks have come from the attempt that last sent one.
// A job whose output comes in chunks has one attempt of a task at a time.
type chunkCounts map[int]chunkCount

type chunkCount struct{ attempt, chunks int }

// countChunk empties a chunk that came before, over an earlier link.
func (r *Record) countChunk(chunk *wire.Chunk) {
	if r.outputs == nil {
		r.outputs = chunkCounts{}
	}
	if had := r.outputs[chunk.Attempt.Index]; had.attempt == chunk.Attempt.Number && chunk.Ack.Number < had.chunks {
		chunk.Data = nil
		return
	}
	r.outputs[chunk.Attempt.Index] = chunkCount{chunk.Attempt.Number, chunk.Ack.Number + 1}
}

// Runs reports whether an attempt of one of the job's tasks is with a worker.
func (r *Record) Runs(index, attempt int) bool {
	return r.stage == running && index >= 0 && index < r.job.Counts.Total && r.job.Runs(index, attempt)
}

// OnChunk passes output on to the job's client. The worker may send more once that has
// it, so a slow client slows only the tasks whose output it takes.
func (f *Feed) OnChunk(worker *daemon.Peer, chunk *wire.Chunk) {
	if j := f.core.Awaits(worker.Hello.ID, chunk.Attempt); j != nil {
		r := Of(j)
		r.countChunk(chunk)
		if to := r.streamTo; to != nil {
			chunk.Ref = to.Ref
			f.node.SendBulk(to.reader.peer, chunk)
			return
		}
	}
	f.node.Send(worker, &chunk.Ack)
}
