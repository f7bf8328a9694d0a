package results

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/wire"
)

// Runs reports whether an attempt of one of the job's tasks is with a worker.
func (r *Record) Runs(index, attempt int) bool {
	return r.stage == running && r.job.Runs(index, attempt)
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
	if reader := to.reader; reader.peer.Pass != nil {
		if reader.unacked == nil {
			reader.unacked = map[chunkSource]int{}
		}
		source := chunkSource{chunk.Ack.Worker, chunk.Ack.Token}
		reader.unacked[source] = max(reader.unacked[source], chunk.Ack.Number)
	}
	f.node.SendBulk(to.reader.peer, chunk)
}

// chunkSource is an attempt as its worker numbers it.
type chunkSource struct {
	worker proto.NodeID
	token  uint64
}

// TakeAck reports whether a reader with a tenant's token was sent the chunk that it acknowledges.
// Otherwise it could have a worker drop the output of another tenant.
func (r *Reader) TakeAck(ack *wire.ChunkAck) bool {
	source := chunkSource{ack.Worker, ack.Token}
	last, sent := r.unacked[source]
	if ack.Number >= last {
		delete(r.unacked, source)
	}
	return sent
}
