package backlog

import (
	"slices"

	"github.com/harrier-sched/harrier/internal/core/fleet"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/reuse"
	"github.com/harrier-sched/harrier/probe"
)

// holders is the workers that may hold a reservation for one backlog.
type holders struct {
	byNumber []mirror // for the plain backlog, which most workers hear of
	byWorker map[*fleet.Worker]*mirror
	listed   []*fleet.Worker
	cancelAt proto.Time
}

// mirror is the reservation that one worker holds, as far as the owner knows.
type mirror struct {
	want     proto.Want
	rank     probe.Rank
	bid      *proto.Bid
	messages uint16 // that have replaced it
	listed   bool
	// A worker that an assorted backlog has refused asks again only when it has more room, or is probed.
	refused bool
	version uint64 // the assortment's, when the worker last had reason to ask
}

// mirror is for a worker that is linked.
func (b *Backlog) mirror(v *fleet.Worker) *mirror {
	if b.ID == 0 && v.Number < len(b.holders.byNumber) {
		return &b.holders.byNumber[v.Number]
	}
	return b.findMirror(v)
}

func (b *Backlog) findMirror(v *fleet.Worker) *mirror {
	h := &b.holders
	if b.ID == 0 {
		h.byNumber = append(h.byNumber, make([]mirror, v.Number+1-len(h.byNumber))...)
		return &h.byNumber[v.Number]
	}
	if h.byWorker == nil {
		h.byWorker = map[*fleet.Worker]*mirror{}
	}
	m := h.byWorker[v]
	if m == nil {
		m = &mirror{}
		h.byWorker[v] = m
	}
	return m
}

// Reserved reports whether a worker holds a reservation, and so has no slot free for this backlog.
func (b *Backlog) Reserved(v *fleet.Worker) bool { return b.mirror(v).want.Total() > 0 }

// Full reports whether a worker holds a reservation that it would have used if it had room for a lane.
func (b *Backlog) Full(v *fleet.Worker, lane proto.Lane) bool {
	return slices.Max(b.mirror(v).want[:lane+1]) > 0
}

// Knows reports whether a worker's reservation would already bring it to claim a group's tasks in their turn.
func (b *Backlog) Knows(v *fleet.Worker, g *Group) bool {
	m := b.mirror(v)
	current := !g.rank.Before(m.rank)
	if b.assorted != nil {
		current = m.version == b.assorted.version || current && !m.refused
	}
	return m.want[g.lane] > 0 && current && (!g.bids || m.bid != nil && m.bid.Priority >= g.rank.Priority)
}

// Told notes the reservation in a message to a worker, which replaces the one that it held.
func (b *Backlog) Told(now proto.Time, v *fleet.Worker, r *proto.Reservation) {
	m := b.mirror(v)
	m.want, m.rank, m.bid = r.Want, probe.Rank{Priority: r.Priority, Due: now + r.Due}, r.Bid
	m.messages++
	if b.assorted != nil {
		m.refused, m.version = false, b.assorted.version
	}
	if r.Want.Total() > 0 {
		b.list(v, m)
	}
}

// Refused is Told, for a grant without tasks. That gives the worker no new reason to ask.
func (b *Backlog) Refused(now proto.Time, v *fleet.Worker, r *proto.Reservation) {
	version := b.mirror(v).version
	b.Told(now, v, r)
	m := b.mirror(v)
	m.refused, m.version = true, version
}

// NextStamp names the next message to a worker, for the tasks that it carries.
func (b *Backlog) NextStamp(v *fleet.Worker) uint16 { return b.stamp(b.mirror(v).messages + 1) }

// stamp is odd for an assorted backlog and even for others, since a group may become assorted while its task is out.
func (b *Backlog) stamp(messages uint16) uint16 {
	if b.assorted != nil {
		return 2*messages + 1
	}
	return 2 * messages
}

// SkipStamp is for a grant that was claimed of one group. What comes back of that leaves no reservation.
func (b *Backlog) SkipStamp(v *fleet.Worker) { b.mirror(v).messages += 2 }

// HandedBack notes that a worker had no room for a carried task, and so keeps a reservation for it,
// unless a later message has crossed the hand-back and replaced that.
func (b *Backlog) HandedBack(v *fleet.Worker, g *Group, lane proto.Lane, stamp uint16) {
	m := b.mirror(v)
	if stamp != b.stamp(m.messages) {
		return
	}
	if m.want.Total() == 0 {
		m.rank, m.bid = g.rank, nil
	}
	m.want[lane]++
	b.list(v, m)
}

func (b *Backlog) list(v *fleet.Worker, m *mirror) {
	if !m.listed {
		m.listed = true
		b.holders.listed = append(b.holders.listed, v)
		b.keepOpen()
	}
}

// linger sets the time to cancel the reservations, or clears it while they are wanted.
func (h *holders) linger(wanted bool, until proto.Time) {
	if wanted {
		h.cancelAt = proto.Never
	} else if len(h.listed) > 0 && h.cancelAt == proto.Never {
		h.cancelAt = until
	}
}

func (b *Backlog) cancelReservations(out *proto.Mail) {
	cancel := &proto.Cancel{Group: b.ID}
	for _, v := range b.holders.listed {
		if v.Gone() {
			continue
		}
		m := b.mirror(v)
		if m.want.Total() > 0 {
			out.Send(v.ID, cancel)
			m.messages++
		}
		m.want, m.listed = proto.Want{}, false
	}
	b.holders.listed, b.holders.cancelAt = reuse.Emptied(b.holders.listed), proto.Never
}

func (b *Backlog) forgetReservation(v *fleet.Worker) {
	if b.ID != 0 && b.holders.byWorker[v] == nil {
		return
	}
	m := b.mirror(v)
	m.want = proto.Want{}
	if v.Gone() {
		*m = mirror{}
		delete(b.holders.byWorker, v)
	}
}
