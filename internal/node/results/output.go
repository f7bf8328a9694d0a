package results

import (
	"slices"

	core "github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/wire"
)

// outputStarts is, by task, the retained part of each attempt's output that comes in chunks.
type outputStarts map[int][]*outputStart

type outputStart struct {
	attempt int
	chunks  int
	streams [2][]byte
	cut     bool
}

func (o outputStarts) of(index, attempt int) *outputStart {
	for _, start := range o[index] {
		if start.attempt == attempt {
			return start
		}
	}
	return nil
}

// keep retains up to limit bytes of each stream. It empties a chunk that came before, over an earlier link.
func (o outputStarts) keep(chunk *wire.Chunk, limit int) {
	start := o.of(chunk.Attempt.Index, chunk.Attempt.Number)
	if start == nil {
		start = &outputStart{attempt: chunk.Attempt.Number}
		o[chunk.Attempt.Index] = append(o[chunk.Attempt.Index], start)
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

// forgetStale drops what a task's attempts have sent, except for those that still run.
func (o outputStarts) forgetStale(j *core.Job, index int) {
	if starts := o[index]; len(starts) > 1 {
		o[index] = slices.DeleteFunc(starts, func(start *outputStart) bool { return !j.Runs(index, start.attempt) })
	}
}

// moveInto gives a task's result the output that came ahead of it.
func (o outputStarts) moveInto(result *job.Result) {
	if p, start := result.Process, o.of(result.Index, result.Attempt); p != nil && p.Chunked && start != nil {
		p.Stdout, p.Stderr = start.streams[job.Stdout], start.streams[job.Stderr]
		p.Truncated = p.Truncated || start.cut
	}
	delete(o, result.Index)
}

func (r *Record) keepChunk(chunk *wire.Chunk, limit int) {
	if r.outputs == nil {
		r.outputs = outputStarts{}
	}
	r.outputs.keep(chunk, limit)
	r.outputs.forgetStale(r.job, chunk.Attempt.Index)
}

// OnChunk keeps the start of an output. The worker may send more once the chunk's last reader has
// it, so a slow client slows only the tasks whose output it takes.
func (f *Feed) OnChunk(worker *daemon.Peer, chunk *wire.Chunk) {
	if j := f.core.Awaits(worker.Hello.ID, chunk.Attempt); j != nil {
		r := Of(j)
		r.keepChunk(chunk, f.maxOutput)
		if to := r.streamTo; to != nil {
			chunk.Ref = to.Ref
			f.node.SendBulk(to.reader.peer, chunk)
			return
		}
	}
	f.node.Send(worker, &chunk.Ack)
}
