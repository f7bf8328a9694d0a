package journal

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	"go.uber.org/zap"
)

// Each entry starts with the number of the Term that appended it. Entries
// that only open a Term or fill the log have zero there, and so are never applied.
const stampSize = 8

var errDeposed = errors.New("this peer no longer leads the journal")

// Term is one unbroken spell as leader.
type Term struct {
	// Journal is random, chosen when the journal formed, and the same on all peers for good.
	Journal uint64
	// Number is the Raft term. It may fall when a backup is recovered.
	Number uint64
	// Recovered is when Recover last ran on this journal, or zero.
	Recovered time.Time

	raft *raft.Raft
	ctx  context.Context

	mu      sync.Mutex
	pending []chan struct{} // one for each batch not yet applied, oldest first
}

// Append copies a batch into the log. One goroutine calls it, and batches commit
// in the order of its calls. wait returns nil once the batch is committed and
// applied. If it returns an error, Done is closed and the batch may or may not
// survive; but no batch is ever applied without all the earlier ones of its Term.
func (t *Term) Append(batch []byte) (wait func() error) {
	applied := make(chan struct{})
	if t.ctx.Err() == nil {
		t.mu.Lock()
		t.pending = append(t.pending, applied)
		t.mu.Unlock()
		entry := binary.BigEndian.AppendUint64(make([]byte, 0, stampSize+len(batch)), t.Number)
		// The future is not needed: whatever would fail it also ends the Term.
		t.raft.Apply(append(entry, batch...), 0)
	}
	return func() error {
		select {
		case <-applied:
		case <-t.ctx.Done():
		}
		select {
		case <-applied:
			return nil
		default:
			return context.Cause(t.ctx)
		}
	}
}

// Done closes when leadership is lost, or the peer fails or closes.
func (t *Term) Done() <-chan struct{} { return t.ctx.Done() }

func (t *Term) acknowledgeOldest() {
	t.mu.Lock()
	defer t.mu.Unlock()
	close(t.pending[0])
	t.pending = t.pending[1:]
}

// followLeadership runs a Term for each election that this peer wins. Raft keeps
// only its latest signal, so any signal at all means that the last Term is over.
func (j *Journal) followLeadership(ctx context.Context) {
	endTerm := func() {}
	for {
		select {
		case <-ctx.Done():
			endTerm()
			return
		case won := <-j.raft.LeaderCh():
			endTerm()
			endTerm = func() {}
			if !won {
				continue
			}
			opening := j.raft.Apply(make([]byte, stampSize), 0)
			if opening.Error() == nil && len(j.raft.LeaderCh()) == 0 && ctx.Err() == nil {
				endTerm = j.beginTerm(ctx, opening.Response().(uint64))
			}
		}
	}
}

func (j *Journal) beginTerm(leading context.Context, number uint64) (end func()) {
	self := j.identity()
	ctx, cancel := context.WithCancelCause(leading)
	t := &Term{Journal: self.Journal, Number: number, raft: j.raft, ctx: ctx}
	if self.Recovered != 0 {
		t.Recovered = time.Unix(0, self.Recovered)
	}
	j.cfg.Logger.Debug("leading the journal", zap.Uint64("term", number))
	j.machine.term.Store(t)
	var lead sync.WaitGroup
	lead.Go(func() {
		if ctx.Err() == nil { // forming may have failed at its last step
			j.cfg.Lead(t)
		}
	})
	j.nudge()
	return func() {
		cancel(cmp.Or(context.Cause(leading), errDeposed)) // a parent is done before its children are
		j.machine.term.Store(nil)
		lead.Wait()
	}
}

// CurrentTerm is the latest term that this peer knows of.
func (j *Journal) CurrentTerm() uint64 { return j.raft.CurrentTerm() }
