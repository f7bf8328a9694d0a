package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/wire"
)

// listTimeout is how long a list of workers waits for one that does not answer.
const listTimeout = time.Second

// census puts clients' questions and wishes to workers, since an owner knows only of its own tasks.
type census struct {
	node     *daemon.Node
	member   *daemon.Member
	dialler  *dialler
	links    *daemonLinks
	polls    map[uint64]*poll
	lastPoll uint64
}

// poll is one message to some workers, each of which answers by describing itself.
type poll struct {
	call    call
	workers map[proto.NodeID]job.Worker // marked as silent until they answer
	missing int
	timer   *time.Timer
}

// list answers once every worker has said what it runs.
func (cs *census) list(c call) wire.Reply {
	cs.lastPoll++
	cs.start(c, cs.workers(func(string) bool { return true }), &wire.Describe{Census: cs.lastPoll}, listTimeout)
	return nil
}

// drain answers once the workers of a name have heeded the wish. While one of them has no link it
// drains none, or the client would take the others for all.
func (cs *census) drain(c call, name string) wire.Reply {
	if m, found := cs.dialler.outOfReach(name); found {
		return failed(job.Errorf(job.Unavailable, "the worker %q at %s is out of reach, so nothing was drained; try again", m.Name, m.Addr))
	}
	named := cs.workers(func(other string) bool { return other == name })
	if len(named) == 0 {
		return failed(job.Errorf(job.NotFound, "there is no worker named %.130q; `harrier workers` lists them", name))
	}
	cs.lastPoll++
	cs.start(c, named, &wire.Leave{Census: cs.lastPoll}, session.WorkerTimeout)
	return nil
}

func (cs *census) workers(wanted func(name string) bool) (workers []*daemon.Peer) {
	for _, p := range cs.node.Links.All() {
		if p.Hello.Role == wire.Worker && wanted(p.Hello.Worker.Name) {
			workers = append(workers, p)
		}
	}
	return workers
}

// start begins the poll numbered lastPoll.
func (cs *census) start(c call, workers []*daemon.Peer, question wire.Message, timeout time.Duration) {
	number, asking := cs.lastPoll, &poll{call: c, workers: map[proto.NodeID]job.Worker{}, missing: len(workers)}
	cs.polls[number] = asking
	for _, p := range workers {
		known := daemon.DescribeWorker(&p.Hello.Worker, p.Hello.Status, cs.links.inForce.Policy)
		known.Silent = true
		asking.workers[p.Hello.ID] = known
		cs.node.Send(p, question)
	}
	asking.timer = time.AfterFunc(timeout, func() { cs.node.Step(func(proto.Time) { cs.end(number) }) })
	if asking.missing == 0 {
		cs.end(number)
	}
}

func (cs *census) onDescription(p *daemon.Peer, m *wire.Description) {
	asking := cs.polls[m.Census]
	if asking == nil {
		return
	}
	asking.workers[p.Hello.ID] = m.Worker
	asking.missing--
	if asking.missing == 0 {
		cs.end(m.Census)
	}
}

func (cs *census) end(number uint64) {
	asking := cs.polls[number]
	if asking == nil {
		return
	}
	delete(cs.polls, number)
	asking.timer.Stop()
	asking.call.answer(&wire.WorkerList{Workers: slices.SortedFunc(maps.Values(asking.workers), func(a, b job.Worker) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Addr, b.Addr))
	})})
}

// enquire says whether a worker has stopped. Having no link to it proves nothing, since a worker
// keeps its attempts while a link is opened anew; so the proof is that it is no longer at its address.
func (cs *census) enquire(c call, m *wire.Enquire) wire.Reply {
	// One with no address was in a scheduler's process, where a link ends only with its worker.
	if linked := cs.node.Linked(m.Worker); linked || m.Addr == "" {
		return &wire.Presence{Running: linked}
	}
	cs.node.Go(func() {
		hello, err := daemon.Visit(cs.node.Life, m.Addr, cs.member.Credentials())
		if found := daemon.Find(m.Worker, hello, err); found != session.Unreachable {
			c.answerLater(&wire.Presence{Running: found == session.Present})
			return
		}
		c.answerLater(failed(job.Errorf(job.Unavailable, "the worker at %s cannot be reached, and may still run tasks: %v", m.Addr, err)))
	})
	return nil
}
