package worker

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/reuse"
)

// smallOutcome keeps a report of gathered outcomes well under the size of a frame.
const smallOutcome = 4 << 10

// batch is the tiny tasks of one message that were granted ahead: they wait for the slot of the
// task before them, and are handed back if that takes too long.
type batch struct {
	source
	tasks   []proto.Assignment // those that still wait
	buffer  []proto.Assignment // the whole slice that they are the end of
	expires proto.Time
}

// batches runs tiny tasks one after another, with no message in between.
type batches struct {
	waiting []batch
	tasks   int        // tiny tasks that wait or run
	expires proto.Time // when the first batch does; until then, outcomes may gather
	buffers reuse.Slices[proto.Assignment]

	capacity *capacity
	yielding *yielding
	owners   *owners
}

// newBuffer is an empty slice, in which to collect up to so many tasks for add.
func (bs *batches) newBuffer(tasks int) []proto.Assignment { return bs.buffers.Get(tasks) }

// add takes a message's tiny tasks: so many that have started, and those that wait.
func (bs *batches) add(now proto.Time, from *source, started int, ahead []proto.Assignment) {
	bs.tasks += started + len(ahead)
	if len(ahead) > 0 {
		expires := now + proto.AheadTimeout
		bs.waiting = append(bs.waiting, batch{source{owner: from.owner, kind: from.kind, tiny: true}, ahead, ahead, expires})
		bs.expires = min(bs.expires, expires)
	}
}

// startNext starts a waiting task, if a slot is free for it. One at a time is enough, since each passes its slot on.
func (bs *batches) startNext(now proto.Time, out *Outbox) {
	if len(bs.waiting) == 0 {
		return
	}
	b := &bs.waiting[0]
	if bs.capacity.room().ForLane(b.tasks[0].Lane) == 0 {
		return
	}
	bs.yielding.start(now, &b.tasks[0], &b.source, out)
	b.tasks = b.tasks[1:]
	if len(b.tasks) == 0 {
		bs.buffers.Put(b.buffer)
		bs.waiting = slices.Delete(bs.waiting, 0, 1)
	}
}

// noteStopped counts a tiny task that has stopped.
func (bs *batches) noteStopped() {
	bs.tasks--
	if bs.tasks == 0 {
		bs.expires = proto.Never
	}
}

// gathers reports whether the outcome of a tiny task may wait, to go back with those of the next.
func (bs *batches) gathers(now proto.Time, outcome *proto.Outcome) bool {
	size := len(outcome.Output)
	if p := outcome.Process; p != nil {
		size += len(p.Stdout) + len(p.Stderr)
	}
	return bs.expires != proto.Never && now < bs.expires && size < smallOutcome
}

// expire hands back the batches that expire by the given time.
func (bs *batches) expire(by proto.Time) {
	if by < bs.expires {
		return
	}
	bs.expires = proto.Never
	bs.handBack(func(b batch) bool { return b.expires <= by })
	for _, b := range bs.waiting {
		bs.expires = min(bs.expires, b.expires)
	}
}

// handBack returns the waiting tasks of the batches that match.
func (bs *batches) handBack(match func(batch) bool) {
	for _, b := range bs.waiting {
		if match(b) {
			bs.owners.handBackLate(b.owner, b.tasks)
			bs.tasks -= len(b.tasks)
		}
	}
	bs.waiting = slices.DeleteFunc(bs.waiting, match)
}

// writeOff drops an owner's waiting tasks that match, and reports them as stopped.
func (bs *batches) writeOff(o *owner, match func(proto.AttemptID) bool) {
	for i := range bs.waiting {
		b := &bs.waiting[i]
		if b.owner != o {
			continue
		}
		for _, t := range b.tasks {
			if match(t.ID) {
				bs.owners.reportStopped(o, t.ID)
				bs.tasks--
			}
		}
		b.tasks = slices.DeleteFunc(b.tasks, func(t proto.Assignment) bool { return match(t.ID) })
	}
	bs.waiting = slices.DeleteFunc(bs.waiting, func(b batch) bool { return len(b.tasks) == 0 })
}
