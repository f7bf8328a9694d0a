package sim

import (
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
)

const (
	askAgain    = time.Second     // a Locate may go with its link
	roomTimeout = 2 * time.Second // for which an attempt waits at a full store
)

// fetch gets one input of an attempt. It carries out package session's decisions as package fetch does.
type fetch struct {
	x        *execution
	decider  *session.Fetch
	question proto.Locate
	arriving *job.Ref
	then     func()
}

// gather fetches an attempt's files, and the value of each task that it comes after, and then goes on.
func (x *execution) gather(then func()) {
	var questions []proto.Locate
	for i := 0; x.attempt.Files != nil && i < len(x.attempt.Files.Send); i++ {
		questions = append(questions, proto.Locate{File: x.attempt.Files.Send[i]})
	}
	for _, id := range x.attempt.Task.After() {
		questions = append(questions, proto.Locate{Value: &job.ValueID{ID: id, Name: valueName}})
	}
	left := len(questions) + 1
	done := func() {
		left--
		if left == 0 && x.state == gathering {
			then()
		}
	}
	for _, q := range questions {
		q.Attempt = x.attempt.ID
		f, self := &fetch{x: x, question: q, then: done}, x.worker.peer.ID
		var first session.FetchStep
		switch {
		case q.Value != nil:
			f.decider, first = session.FetchValue(self)
		case x.worker.shelf.blobs[q.File.Blob.Ref]:
			done()
			continue
		default:
			f.decider, first = session.FetchFile(self, q.File)
		}
		f.take(first)
	}
	done()
}

// later does nothing once the attempt has been stopped.
func (f *fetch) later(pause time.Duration, do func()) {
	f.x.worker.later(pause, func() {
		if f.x.state == gathering {
			do()
		} else {
			f.setArriving(nil)
		}
	})
}

func (f *fetch) setArriving(ref *job.Ref) {
	arriving := f.x.worker.shelf.arriving
	if f.arriving != nil {
		arriving[*f.arriving]--
	}
	if ref != nil {
		arriving[*ref]++
	}
	f.arriving = ref
}

func (f *fetch) take(step session.FetchStep) {
	f.later(step.Pause, func() {
		switch step.Action {
		case session.FetchLocate:
			f.locate(step.Failed)
		case session.FetchGet:
			f.get(step.Source, 0)
		case session.FetchGiveUp:
			f.setArriving(nil)
			f.x.failToGather()
		}
	})
}

func (f *fetch) locate(failed proto.NodeID) {
	w, q := f.x.worker, f.question
	w.lastAsk++
	q.Ask, q.Failed = w.lastAsk, failed
	w.asked[q.Ask] = func(answer *proto.Located) {
		f.x.dossier.noteLocated(f.x, answer)
		f.take(f.decider.Located(*answer))
	}
	w.tell(f.x.job.Owner, &q)
	f.later(askAgain, func() {
		if w.asked[q.Ask] != nil {
			delete(w.asked, q.Ask)
			f.locate(failed)
		}
	})
}

// get follows a source that is still fetching, until that has sent nothing for too long.
func (f *fetch) get(from proto.Source, waited time.Duration) {
	w, ref := f.x.worker, from.Blob.Ref
	fail := func(after time.Duration, trouble session.Trouble) {
		f.later(after, func() { f.take(f.decider.Failed(w.f.now, trouble, trouble == session.Wrong)) })
	}
	source, trip := w.f.hosts.byID[from.Worker], 2*w.net.delay
	switch {
	case w.shelf.blobs[ref]:
		f.arrive(from.Blob)
		return
	case w.shelf.faults.full:
		f.setArriving(nil)
		f.later(roomTimeout, f.x.giveBack)
		return
	}
	f.setArriving(&ref)
	switch {
	case from.Worker == 0 && w.links.To(f.x.job.Owner) == nil:
		f.later(askAgain, func() { f.get(from, 0) })
	case from.Worker == 0:
		f.later(trip, func() { f.arrive(from.Blob) })
	case source == w:
		fail(0, session.Absent)
	case source == nil || !source.alive() || source.shelf.faults.cuts:
		fail(trip, session.Cut)
	case !w.reaches(&source.process) || source.shelf.faults.stalls || waited >= session.FetchStall:
		fail(session.FetchStall-min(waited, session.FetchStall), session.Stalled)
	case source.shelf.blobs[ref] && source.shelf.faults.garbles:
		fail(trip, session.Wrong)
	case source.shelf.blobs[ref]:
		f.later(trip+w.net.upTo(20*time.Millisecond), func() { f.arrive(from.Blob) })
	case source.shelf.arriving[ref] > 0:
		pause := max(trip, waited)
		f.later(pause, func() { f.get(from, waited+pause) })
	default:
		fail(trip, session.Absent)
	}
}

func (f *fetch) arrive(blob job.Blob) {
	w := f.x.worker
	f.setArriving(nil)
	w.shelf.blobs[blob.Ref] = true
	if f.decider.OwesFetched() {
		w.tell(f.x.job.Owner, &proto.Fetched{Job: f.x.job.Job, Ref: blob.Ref})
	}
	if id := f.question.Value; id != nil {
		f.x.dossier.checkValue(id.ID, blob)
	}
	f.then()
}
