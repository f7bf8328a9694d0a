package results

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/core/ledger"
	core "github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/wire"
)

// MaxLog is how many bytes of a running job's results may be in memory. Beyond it, those that were
// read make room; if that is not enough, the job's grants pause until its reader or the store catches up.
const MaxLog = 128 << 20

// underWay is more than a window and two sockets hold. So much of what was sent may not have
// arrived, and is kept for a reader whose connection breaks.
const underWay = 32 << 20

// Reader is a client that may follow jobs.
type Reader struct {
	peer      *daemon.Peer
	inside    bool // it is in this daemon, and stops with it
	followers map[wire.Ref]*follower
	fetching  []wire.Ref // readings that have had their last result, and not yet its stored output
	// unacked has, for a tenant's token, the number of the last chunk of each attempt that it has yet to acknowledge.
	unacked map[chunkSource]int
}

// NewReader makes the reader at the end of a link.
func NewReader(p *daemon.Peer, inside bool) *Reader {
	return &Reader{peer: p, inside: inside, followers: map[wire.Ref]*follower{}}
}

// Terms say how a reader follows a job.
type Terms struct {
	Ref      wire.Ref
	Movable  bool // it follows the job to an heir, and may move it if this scheduler dies
	Attached bool // the job is cancelled if it stops reading
	Looking  bool // what it is sent stays unread
	Streamed bool // it takes all of the output
	Relayed  bool // it serves an HTTP request, whose caller can read on elsewhere
}

// follower is one reading of a job's results.
type follower struct {
	Terms
	reader    *Reader
	record    *Record
	cursor    job.Cursor
	credit    int // the bytes that may still be sent
	told      Standing
	submitter bool
	loaded    *job.Log // the spill that the cursor is in
	loading   bool
}

// tied reports whether the job would be cancelled by a hand-over, since its caller stops with this scheduler.
func (to *follower) tied() bool { return to.Attached && !to.Movable && !to.Relayed }

// Feed sends the results in a store to their readers.
type Feed struct {
	node      *daemon.Node
	core      *core.Scheduler
	out       *core.Outbox
	store     *Store
	followers int
	anchored  int        // those of them that could not go on at an heir
	giveUpAt  proto.Time // no job's caller is due sooner
}

// NewFeed makes a feed that nobody reads.
func NewFeed(store *Store, out *core.Outbox) *Feed {
	return &Feed{node: store.node, core: store.core, out: out, store: store, giveUpAt: proto.Never}
}

// Followers counts the readings that have not had their job's last result, or its stored output.
func (f *Feed) Followers() int { return f.followers }

// Anchored counts those of them that could not go on at an heir.
func (f *Feed) Anchored() int { return f.anchored }

func (f *Feed) count(reader *Reader, tied bool, by int) {
	f.followers += by
	if tied || reader.inside {
		f.anchored += by
	}
}

// FollowNew has a reader follow the job that it has just submitted.
func (f *Feed) FollowNew(reader *Reader, terms Terms, r *Record) {
	f.follow(reader, terms, r, r.read).submitter = true
}

// Follow has a reader follow a job after so many results, unless the next is no longer kept.
func (f *Feed) Follow(reader *Reader, terms Terms, r *Record, after int) *job.Error {
	if first := r.log.First(); after < first {
		return job.Errorf(job.NotFound,
			"the first %d results of job %s were read, and are no longer kept; ask for those after %[1]d", first, f.store.ID(r))
	}
	if r.awaitsCaller && terms.Movable && !f.store.frozen {
		f.reattach(reader, terms, r, after)
	} else {
		f.follow(reader, terms, r, after)
	}
	return nil
}

func (f *Feed) follow(reader *Reader, terms Terms, r *Record, after int) *follower {
	if old := reader.followers[terms.Ref]; old != nil {
		f.unfollow(old)
	}
	to := &follower{Terms: terms, reader: reader, record: r, cursor: job.Cursor{Next: after}, credit: wire.ResultWindow}
	reader.followers[terms.Ref] = to
	r.addFollower(to)
	f.count(reader, to.tied(), 1)
	f.store.touch(r)
	return to
}

func (f *Feed) unfollow(to *follower) {
	r := to.record
	delete(to.reader.followers, to.Ref)
	r.removeFollower(to)
	f.count(to.reader, to.tied(), -1)
	f.store.touch(r)
}

// OnCredit lets a reading have more.
func (f *Feed) OnCredit(reader *Reader, m *wire.Credit) {
	if to := reader.followers[m.Ref]; to != nil {
		to.credit = min(wire.ResultWindow, to.credit+m.Bytes)
		f.store.touch(to.record)
	}
}

// Release ends a reading, if there is one, before the job's last result was sent.
func (f *Feed) Release(now proto.Time, reader *Reader, ref wire.Ref) {
	if i := slices.Index(reader.fetching, ref); i >= 0 {
		reader.fetching = slices.Delete(reader.fetching, i, i+1)
		f.count(reader, false, -1)
	}
	if to := reader.followers[ref]; to != nil {
		f.unfollow(to)
		if to.Attached {
			f.abandon(now, to.record, reader.peer.Pass.By())
		}
	}
}

// ReleaseAll ends the readings of a client that has gone.
func (f *Feed) ReleaseAll(now proto.Time, reader *Reader) {
	f.count(reader, false, -len(reader.fetching))
	reader.fetching = nil
	for ref := range reader.followers {
		f.Release(now, reader, ref)
	}
}

func (f *Feed) abandon(now proto.Time, r *Record, by string) {
	f.core.CancelFor(now, r.job, by, f.out)
	f.core.Seal(now, r.job, f.out)
}

// Serve sends what is new in the jobs that changed. It reports whether it paused or resumed
// one, which leaves effects in the outbox.
func (f *Feed) Serve(now proto.Time) (stepped bool) {
	f.store.takeChanged(func(r *Record) {
		for i := len(r.followers) - 1; i >= 0; i-- { // sending may remove one
			f.send(r.followers[i])
		}
		if r.stage == ended && len(r.followers) == 0 {
			f.store.shelve(r)
		} else if r.stage > ended {
			f.store.noteRead(r)
		}
		if r.stage != running {
			return
		}
		f.watchCaller(now, r)
		f.trim(r)
		f.store.spillIfDue(r)
		if paused := r.log.Bytes > MaxLog || r.awaitsCaller || f.store.frozen; paused != r.job.Paused {
			f.core.SetPaused(now, r.job, paused, f.out)
			stepped = true
		}
	})
	return stepped
}

func (f *Feed) send(to *follower) {
	r := to.record
	f.tellStanding(to)
	for to.credit > 0 || to.cursor.Next >= r.log.Count {
		if spill, spilled := r.log.SpillOf(to.cursor.Next); spilled && to.loaded == nil {
			f.load(to, spill)
			return
		}
		m := wire.Results{Ref: to.Ref, Data: r.take(to)}
		to.credit -= len(m.Data)
		if r.stage != running && to.cursor.Next >= r.log.Count {
			m.State, m.AwaitsRelease = r.job.State, r.storedResults && !to.Looking && (!to.Streamed || r.returned)
			if m.AwaitsRelease {
				to.reader.fetching = append(to.reader.fetching, to.Ref)
				f.count(to.reader, false, 1)
			}
			f.node.Send(to.reader.peer, &m)
			f.unfollow(to)
			return
		}
		if len(m.Data) == 0 {
			return
		}
		f.node.Send(to.reader.peer, &m)
	}
}

// load reads a spill for a follower, without the lock, and then lets the sending go on.
func (f *Feed) load(to *follower, spill job.Spill) {
	if to.loading || f.node.Closed() {
		return
	}
	to.loading = true
	history := f.store.History(to.record)
	f.node.Go(func() {
		part, err := history.Load(f.node.Life, spill)
		f.node.Step(func(proto.Time) {
			if f.node.Closed() || to.reader.followers[to.Ref] != to {
				return
			}
			to.loaded, to.loading = part, false
			f.store.touch(to.record)
			if err != nil {
				f.node.Send(to.reader.peer, &wire.Failed{Ref: to.Ref, Error: *err})
				f.unfollow(to)
			}
		})
	})
}

// trim makes room in a full log by dropping results that were read, and that every follower has had.
func (f *Feed) trim(r *Record) {
	if r.log.Bytes <= MaxLog {
		return
	}
	sentToAll := r.read
	for _, to := range r.followers {
		sentToAll = min(sentToAll, to.cursor.Next)
	}
	trimmed := r.log.Trim(MaxLog, r.log.Before(sentToAll, underWay))
	if trimmed {
		f.node.Record(ledger.Entry{Kind: ledger.Trimmed, Job: r.job.ID, Number: r.log.First()})
	}
}
