package node

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// find returns a job of this scheduler, or else a reply that says where it is or why it is not.
func (s *Scheduler) find(id string) (*record, *wire.Reply) {
	answer := &wire.Reply{}
	owner, number, ok := wire.ParseJobID(id)
	member, alive := s.members[owner]
	switch rec := s.store.records[number]; {
	case !ok:
		answer.Error = job.Errorf(job.NotFound, "%.100q is not a job's id; use the id that submitting returned", id)
	case owner == s.id && rec != nil && rec.lost != nil:
		answer.Error = rec.lost
	case owner == s.id && rec != nil:
		return rec, answer
	case owner == s.id:
		answer.Error = job.Errorf(job.NotFound, "there is no job %s; one that has ended is kept for at most %v (--retain)", id, s.store.retain)
	case alive && member.Role == gossip.Scheduler:
		answer.Ask = []string{member.Addr}
	case !s.joined:
		answer.Error = errNotJoined
	default:
		answer.Error = job.LostWith(id, "which has gone")
	}
	return nil, answer
}

func (s *Scheduler) status(now proto.Time, r *record) job.Status {
	j := r.job
	if r.over {
		now = r.ended
	}
	return job.Status{
		ID: s.store.id(r), Name: j.Spec.Name, State: j.State, Class: j.Class.String(), Scheduler: s.name,
		Counts: j.Counts, Paused: j.Paused && !r.windingDown, Submitted: s.epoch.Add(r.submitted), Elapsed: now - r.submitted,
		Durable: j.Spec.Durable, Tenant: cmp.Or(j.Spec.Tenant, job.DefaultTenant), Forecast: s.core.Forecast(now, j),
	}
}

// censusPatience is how long a list of workers waits for one that does not answer.
const censusPatience = time.Second

// census asks each worker what it runs, since a scheduler knows only of its own tasks.
type census struct {
	client  *session
	ref     uint64
	workers map[proto.NodeID]job.Worker
	missing int
	timer   *time.Timer
}

func describe(info *proto.WorkerInfo, status proto.WorkerStatus) job.Worker {
	return job.Worker{
		Boot: uint64(info.ID), Name: info.Name, Addr: info.Addr, Slots: info.Slots, Labels: info.Labels, Funcs: info.Funcs,
		Commands: info.Commands, Reserved: status.Reserved, Draining: status.Draining, Resources: info.Resources,
		Speed: info.Speed, Cost: info.Cost,
	}
}

// takeCensus puts a request to some workers, each of which answers by describing itself.
func (s *Scheduler) takeCensus(c *session, r *wire.Request, patience time.Duration, asked func(*peer) bool) {
	s.lastAsk++
	ask, taking := s.lastAsk, &census{client: c, ref: r.Ref, workers: map[proto.NodeID]job.Worker{}}
	s.census[ask] = taking
	for id, p := range s.peers.All() {
		if asked(p) {
			known := describe(&p.hello.Worker, p.hello.Status)
			known.Silent = true
			taking.workers[id] = known
			s.send(p, &wire.Request{Ref: ask, Op: r.Op})
		}
	}
	taking.timer = time.AfterFunc(patience, func() { s.step(func(proto.Time) { s.endCensus(ask) }) })
	if taking.missing = len(taking.workers); taking.missing == 0 {
		s.endCensus(ask)
	}
}

func (s *Scheduler) onCensusReply(p *peer, r *wire.Reply) {
	if taking := s.census[r.Ref]; taking != nil && len(r.Workers) == 1 {
		taking.workers[p.hello.ID] = r.Workers[0]
		if taking.missing--; taking.missing == 0 {
			s.endCensus(r.Ref)
		}
	}
}

func (s *Scheduler) endCensus(ask uint64) {
	taking := s.census[ask]
	if taking == nil {
		return
	}
	delete(s.census, ask)
	taking.timer.Stop()
	workers := slices.SortedFunc(maps.Values(taking.workers), func(a, b job.Worker) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Addr, b.Addr))
	})
	s.send(taking.client.peer, &wire.Reply{Ref: taking.ref, Workers: workers})
}
