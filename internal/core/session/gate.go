package session

import (
	"iter"

	"github.com/harrier-sched/harrier/internal/core/ledger"
)

// Gate stands between the owner of the durable jobs and everybody else. The owner works ahead of
// the journal, and the gate holds all that it says until the entries up to that moment are
// committed. So nobody hears of a change that the next leader would not know, and when a term ends
// the whole owner is simply dropped. T is whatever the shell needs to send one message.
//
// One commit is under way at a time: Begin starts it, and Committed ends it. The zero Gate is ready.
type Gate[T any] struct {
	next       Commit // what has gathered since the last Begin
	waiting    []T    // for next
	committing bool
	leaving    []T // for the commit that is under way
}

// Commit is what must be in the journal before some held messages may go.
type Commit struct {
	entries []ledger.Entry
	confirm bool // append a batch even if there are no entries
}

// Record notes changes for the journal.
func (g *Gate[T]) Record(entries ...ledger.Entry) {
	g.next.entries = append(g.next.entries, entries...)
}

// Hold keeps a message back until all that is recorded before the next Begin has been committed.
func (g *Gate[T]) Hold(message T) { g.waiting = append(g.waiting, message) }

// LinkOpened makes the next commit reach the journal even if it has no entries. That proves that
// this owner still leads, before it tells a worker to stop attempts that a successor may have granted.
func (g *Gate[T]) LinkOpened() { g.next.confirm = true }

// Due reports whether there is something to commit or let out, and no commit is under way.
func (g *Gate[T]) Due() bool { return !g.committing && len(g.next.entries)+len(g.waiting) > 0 }

// Begin takes all that has gathered. It may be called only when Due, and only between two events,
// since an event may hold a message before it records the entries that the message tells of.
func (g *Gate[T]) Begin() Commit {
	commit := g.next
	g.committing, g.leaving = true, g.waiting
	g.next, g.waiting = Commit{}, nil
	return commit
}

// Committed ends the commit, once the journal has every batch of it, and returns the messages that
// may go, in order. If a batch fails, the term is over and nothing goes.
func (g *Gate[T]) Committed() []T {
	released := g.leaving
	g.committing, g.leaving = false, nil
	return released
}

// Batches is what to append to the journal, in order. There may be none. The time is in Unix nanoseconds.
func (c Commit) Batches(at int64) iter.Seq[ledger.Batch] {
	return func(yield func(ledger.Batch) bool) {
		if len(c.entries) == 0 && c.confirm {
			yield(ledger.Batch{At: at})
		}
		for rest := c.entries; len(rest) > 0; {
			var batch ledger.Batch
			batch, rest = ledger.NextBatch(at, rest)
			if !yield(batch) {
				return
			}
		}
	}
}
