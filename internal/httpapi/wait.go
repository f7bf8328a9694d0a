package httpapi

import (
	"bytes"
	"sync"

	"github.com/valyala/fasthttp"

	"github.com/harrier-sched/harrier/internal/job"
)

// holdBytes is how much is gathered before an answer starts. Until then a failure can
// still have its own status; from then on, a result is held only until those before it have come.
const (
	holdBytes   = 4 << 20
	resultBytes = 128 // apart from its output
)

type fewResults [128]job.Result

var spareResults = sync.Pool{New: func() any { return new(fewResults) }}

// waiting puts a job's results in task order. Stored output is fetched only when its turn comes, so none waits in memory for a slow task.
type waiting struct {
	*reading
	unsent   []job.Result // by index, from sent on; zero until it comes
	few      *fewResults  // where unsent lies until it outgrows them
	sent     int
	tasks    int
	gathered int  // bytes
	stated   bool // the job's state went ahead of the results
}

// answerInOrder answers with one object that has every result.
func answerInOrder(ctx *fasthttp.RequestCtx, r *reading, tasks int) error {
	few := spareResults.Get().(*fewResults)
	w := &waiting{reading: r, unsent: few[:0], few: few, tasks: tasks}
	r.job.LeaveOutput()
	for !w.ended && w.gathered < holdBytes {
		if err := w.gather(); err != nil {
			w.close()
			return err
		}
	}
	b := newBody(w.fill, w.close)
	b.piece = *bytes.NewBuffer(appendText(append(ctx.Response.SwapBody(nil)[:0], `{"id":`...), w.job.ID()))
	if w.stated = w.ended; w.stated {
		w.encodeState(b)
	}
	b.piece.WriteString(`,"results":[`)
	setContentType(ctx, "application/json")
	if w.encode(b); b.err != nil {
		w.close()
		return b.err
	}
	if b.last {
		if b.piece.Cap() <= pieceSize {
			ctx.Response.SwapBody(b.piece.Bytes()) // the connection keeps the memory for its next answer
		} else {
			ctx.Response.SetBodyRaw(b.piece.Bytes())
		}
		return b.Close()
	}
	ctx.SetBodyStream(b, -1)
	return nil
}

func (w *waiting) close() {
	w.reading.close()
	clear(w.few[:min(w.tasks, len(w.few))])
	spareResults.Put(w.few)
}

func (w *waiting) gather() error {
	err := w.receive(func(r *job.Result) {
		if missing := r.Index - w.sent + 1 - len(w.unsent); missing > 0 {
			w.unsent = append(w.unsent, make([]job.Result, missing)...)
		}
		w.unsent[r.Index-w.sent] = *r
		if w.gathered += resultBytes + len(r.Output); r.Process != nil {
			w.gathered += len(r.Process.Stdout) + len(r.Process.Stderr)
		}
	})
	if w.ended {
		return nil
	}
	return err
}

func (w *waiting) fill(b *body) {
	if w.encode(b); b.piece.Len() == 0 && !b.last {
		b.err = w.gather()
		b.last = b.err != nil
	}
}

// encode adds the results whose turn has come, and the end of the object after the last.
func (w *waiting) encode(b *body) {
	for ; len(w.unsent) > 0 && (w.ended || w.unsent[0].State.Ended()) && !b.full(); w.sent++ {
		if w.withOutput {
			b.err = w.job.Fill(w.present, &w.unsent[0])
		}
		if w.sent > 0 {
			b.piece.WriteByte(',')
		}
		if b.err == nil {
			b.err = w.reading.encode(b, &w.unsent[0])
		}
		if b.last = b.err != nil; b.last {
			return
		}
		w.unsent = w.unsent[1:]
	}
	if b.last = w.ended && len(w.unsent) == 0; b.last {
		if b.piece.WriteByte(']'); !w.stated {
			w.encodeState(b)
		}
		b.piece.WriteString("}\n")
	}
}

func (w *waiting) encodeState(b *body) {
	b.piece.Write(appendText(append(b.piece.AvailableBuffer(), `,"state":`...), w.job.State().String()))
}
