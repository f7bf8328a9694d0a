package results

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

// An attached job loses its reader in a hand-over, and starts no task until its caller is back. A client attaches itself again.
// An HTTP caller cannot be told from an onlooker, and may lose its next scheduler too. So its job is leased: it goes on
// for as long as somebody reads it or asks after it.

// callerTimeout is how long such a job waits. One who comes later moves it, or submits it again.
const callerTimeout = time.Minute

// detach comes before a hand-over sends the job's readers away.
func (r *Record) detach() {
	for _, to := range r.followers {
		if to.Attached && r.stage == running {
			r.awaitsCaller, r.leased = true, to.Relayed
		}
	}
}

// reattach gives a job its client back.
func (f *Feed) reattach(reader *Reader, terms Terms, r *Record, after int) {
	terms.Attached, terms.Streamed = true, r.job.Streamed()
	to := f.follow(reader, terms, r, after)
	to.submitter = true
	for _, chunk := range r.chunks {
		f.passOn(to, chunk)
	}
	r.awaitsCaller, r.callerDue, r.chunks = false, 0, nil
}

// watchCaller starts or ends the wait of a running job that has changed.
func (f *Feed) watchCaller(now proto.Time, r *Record) {
	switch {
	case r.leased && len(r.followers) > 0:
		r.awaitsCaller, r.callerDue = false, 0
	case r.callerDue == 0 && (r.leased || r.awaitsCaller):
		r.awaitsCaller, r.callerDue = true, now+callerTimeout
		f.giveUpAt = min(f.giveUpAt, r.callerDue)
	}
}

// Renew follows any request about a job.
func (f *Feed) Renew(now proto.Time, r *Record) {
	if r.leased && r.callerDue != 0 {
		r.awaitsCaller, r.callerDue = false, now+callerTimeout
		f.store.touch(r)
	}
}

// NextWake is when Tick is due.
func (f *Feed) NextWake() proto.Time { return f.giveUpAt }

// Tick gives up the jobs whose callers have not come.
func (f *Feed) Tick(now proto.Time) {
	if now < f.giveUpAt {
		return
	}
	f.giveUpAt = proto.Never
	f.giveUpIf(now, func(r *Record) bool { return !f.store.frozen && r.callerDue != 0 && r.callerDue <= now })
	for j := range f.core.Unfinished() {
		if due := Of(j).callerDue; due > now {
			f.giveUpAt = min(f.giveUpAt, due)
		}
	}
}
