package scheduler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/results"
	"github.com/harrier-sched/harrier/internal/node/will"
	"github.com/harrier-sched/harrier/internal/store/remote"
	"github.com/harrier-sched/harrier/internal/wire"
)

// heir hosts the owners that a scheduler has inherited, from another or from its own last run. Each keeps its id, so its jobs keep
// theirs and its workers adopt it as they do a journal's next leader. It goes with the last of its jobs.
type heir struct {
	host *Scheduler

	// These need the host's lock.
	owners    map[proto.NodeID]*owner
	awake     []*owner                         // by the number of their gossip keys, with nil where one is free
	expected  map[proto.NodeID]context.Context // those whose blobs are being copied, for as long as their scheduler's link lasts
	directory directory
}

func newHeir(host *Scheduler) *heir {
	return &heir{
		host: host, owners: map[proto.NodeID]*owner{}, expected: map[proto.NodeID]context.Context{}, directory: directory{gossip: &host.Member.Gossip},
	}
}

// expects takes the lock.
func (h *heir) expects(id proto.NodeID) (expected bool) {
	h.host.Node.Read(func() { expected = h.expected[id] != nil })
	return expected
}

func (h *heir) refusal() *job.Error {
	if h.host.own.cluster.phase != serving {
		return job.Errorf(job.Unavailable, "%s is starting or stopping itself", h.host.Name())
	}
	return nil
}

func (h *heir) onInherit(c call, m *wire.Inherit) wire.Reply {
	if refusal := h.refusal(); refusal != nil {
		return failed(refusal)
	}
	if !slices.ContainsFunc(m.Owners, func(id proto.NodeID) bool { return h.owners[id] == nil }) { // the answer was lost
		return &wire.Done{}
	}
	node, life := h.host.Node, c.client.life
	for _, id := range m.Owners {
		h.expected[id] = life
	}
	context.AfterFunc(life, func() {
		node.Step(func(proto.Time) {
			maps.DeleteFunc(h.expected, func(_ proto.NodeID, over context.Context) bool { return over == life })
		})
		h.host.keeper.SweepSoon()
	})
	node.Go(func() {
		wills, err := h.fetch(life, m)
		node.Step(func(proto.Time) {
			if refusal := h.refusal(); err == nil && refusal != nil {
				err = refusal
			}
			if err == nil && life.Err() == nil {
				err = h.adopt(wills)
			}
			refusal, isRefusal := errors.AsType[*job.Error](err)
			if err != nil && !isRefusal {
				refusal = job.Errorf(job.Invalid, "%v", err)
			}
			c.answer(doneUnless(refusal))
		})
	})
	return nil
}

// fetch gives the wills too, if the request is final.
func (h *heir) fetch(ctx context.Context, m *wire.Inherit) (wills []*will.Will, err error) {
	from := h.host.Member.Stores.At(m.From, remote.Copies)
	err = h.host.keeper.Inherit(ctx, from, func(holder string) bool {
		return slices.Contains(m.Owners, wire.OwnerOfHolder(holder)) && !will.IsHolder(holder)
	})
	for i := 0; m.Final && i < len(m.Owners) && err == nil; i++ {
		var w *will.Will
		w, err = will.Get(ctx, from, m.Owners[i])
		if err == nil {
			h.host.blobs.storeShared(ctx, w.Owner, w.Jobs)
		}
		wills = append(wills, w)
	}
	return wills, err
}

// adopt goes on with all of the wills, or none. It passes over one whose owner has gone on elsewhere.
func (h *heir) adopt(wills []*will.Will) error {
	s := h.host
	hosts := h.directory.read(s.Node, s.own.cluster.members)
	wills = slices.DeleteFunc(wills, func(w *will.Will) bool { return hosts[w.Owner].term >= w.Term })
	var owners []*owner
	for _, w := range wills {
		o := s.newGuest(w.Owner, w.Term, "inherited")
		owners = append(owners, o)
		if err := o.inherit(w); err != nil {
			for _, o := range owners {
				s.Node.Go(o.node.Stop) // which waits for steps of the host
			}
			return fmt.Errorf("the jobs in %s cannot be taken over: %w", will.Holder(w.Owner), err)
		}
	}
	for i, o := range owners {
		h.owners[o.node.ID] = o
		h.directory.add(o.node.ID, wills[i].Term)
		s.Node.Go(func() { h.tend(o) })
	}
	h.readDirectory()
	return nil
}

func (o *owner) inherit(w *will.Will) (err error) {
	o.node.Step(func(now proto.Time) {
		wall := time.Now().UnixNano()
		jobs, failure := o.core.Resume(now, wall, w.LastJob, w.Jobs, &o.out)
		if err = failure; err != nil {
			return
		}
		o.store.Inherit(now, wall, jobs, w)
		for i, j := range jobs {
			o.passage.inherit(j, o.store.ID(results.Of(j)), w.Notes[i].Passage)
		}
		o.sleep.wanted = w.Awaited || o.store.Live() > 0
		o.archiver.KeepNone()
		o.cluster.join()
		if o.sleep.wanted {
			o.node.Log.Info("goes on with the jobs of a scheduler that has stopped", zap.Int("unfinished", o.store.Live()), zap.Int("ended", o.store.Retained()))
		}
	})
	return err
}

// tend links an owner whenever it has work, and drops it once it has no job, or the scheduler stops.
func (h *heir) tend(o *owner) {
	s := h.host
	expired := false
	defer func() { h.retire(o, expired) }()
	defer context.AfterFunc(s.Node.Life, o.node.End)()
	holders, _ := s.Member.Store.Holders() // a reader will hear what is wrong
	for _, holder := range holders {
		if wire.OwnerOfHolder(holder) == o.node.ID {
			s.outputs.watchUnfinished(holder)
		}
	}
	for life, wanted := o.node.Life, false; ; {
		err := o.node.Await(life, func() bool { return o.sleep.wanted || o.store.Retained() == 0 && o.cluster.phase != leaving })
		o.node.Read(func() { wanted = o.sleep.wanted })
		if err != nil || !wanted {
			expired = err == nil
			return
		}
		h.link(o)
		o.awaitWorkers(life)
		o.node.Step(o.sleep.wake)
		if err := o.awaitIdle(life); err != nil {
			return
		}
		s.Node.Step(func(proto.Time) { h.unlink(o) })
	}
}

func (h *heir) link(o *owner) {
	s := h.host
	s.Node.Step(func(proto.Time) {
		number := slices.Index(h.awake, nil)
		if number < 0 {
			number, h.awake = len(h.awake), append(h.awake, nil)
		}
		h.awake[number] = o
		o.node.Step(func(now proto.Time) {
			if o.cluster.phase != leaving {
				o.links.reopen()
			}
			o.enter(now, s, daemon.Numbered(number))
		})
	})
}

// unlink takes back what an owner has gossiped, and tells it no more news. It needs the host's lock.
func (h *heir) unlink(o *owner) {
	number := slices.Index(h.awake, o)
	if number < 0 {
		return
	}
	h.awake[number] = nil
	o.node.Step(func(proto.Time) {
		o.bulletin.speakAs("")
		o.setMembers(nil)
	})
	h.host.Member.Gossip.Publish(daemon.UsageKey+daemon.Numbered(number), &wire.Usage{Owner: o.node.ID, Term: o.bulletin.term})
	h.host.hearOwners()
}

func (h *heir) retire(o *owner, expired bool) {
	s := h.host
	s.Node.Step(func(proto.Time) {
		if expired {
			s.own.cluster.notices.expire(o.node.ID)
		}
		h.unlink(o)
		o.node.Step(func(proto.Time) { s.own.tally.absorb(&o.tally) })
		delete(h.owners, o.node.ID)
		h.directory.remove(o.node.ID)
		h.readDirectory()
	})
	if expired {
		s.notifier.tell(false, s.notifier.learn)
	}
	o.node.Stop()
	s.keeper.SweepSoon()
}

// readDirectory follows any change of the members or of what they have inherited. It needs the host's lock.
func (h *heir) readDirectory() {
	s, addrs := h.host, map[proto.NodeID]string{}
	hosts := h.directory.read(s.Node, s.own.cluster.members)
	for id, host := range hosts {
		addrs[id] = wire.InheritedAddr(s.own.cluster.members[host.member].Addr, id)
		// Two have taken it if the first one's answer was lost. One that is leaving still refers those who ask.
		if o := h.owners[id]; o != nil && host.member != s.Node.ID && s.own.cluster.phase == serving {
			o.node.End()
		}
	}
	s.own.cluster.setInherited(addrs)
	s.own.cluster.notices.settle(hosts, s.own.cluster.others)
}

// passClient hands over a client that wants an inherited owner.
func (h *heir) passClient(p *daemon.Peer) {
	var o *owner
	h.host.Node.Read(func() { o = h.owners[p.Hello.Inherited] })
	if o == nil {
		p.Refuse(job.Errorf(job.NotFound, "%s does not have those jobs", h.host.Addr()))
		return
	}
	o.node.Own(p.Link, func() { o.serveClient(p) })
}
