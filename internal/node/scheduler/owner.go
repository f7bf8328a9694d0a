package scheduler

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/gossip"
	core "github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/results"
	"github.com/harrier-sched/harrier/internal/node/settings"
	"github.com/harrier-sched/harrier/internal/stats"
	"github.com/harrier-sched/harrier/internal/wire"
)

// assumedRoundTrip stands in until workers have measured theirs.
const assumedRoundTrip = time.Millisecond

// owner is a core that owns jobs, whether a scheduler's own, inherited or durable, with the parts that serve it. It is
// its node's machine, and hands each event to the part that it is for.
type owner struct {
	node *daemon.Node
	host hooks
	core *core.Scheduler
	out  core.Outbox

	// Towards other daemons.
	cluster  *cluster
	dialler  *dialler
	links    *daemonLinks
	bulletin *bulletin
	sleep    *sleep // nil unless the owner is inherited

	// Towards clients.
	clients *clients
	intake  *intake
	keys    *keyClaims
	roster  *roster
	census  *census
	values  *values
	leases  *leaseWatchers
	endings *endings

	precursors *precursors

	store    *results.Store
	feed     *results.Feed
	archiver *results.Archiver
	recaller *results.Recaller
	evictor  *results.Evictor
	outputs  *outputs
	passage  *passage
	tally    tally
}

// hooks is what an owner needs of its host. Only awaitEnd blocks; the others are called under the owner's lock.
type hooks struct {
	published     func() // the owner has gossiped its profile or its usage
	daemonRequest func(now proto.Time, c call, request wire.Request) wire.Reply
	awaitEnd      func(ctx context.Context, id string) (job.Status, error)
}

// newOwner makes an owner with no links. The settings are valid, and the term is zero for a scheduler's own.
func newOwner(node *daemon.Node, member *daemon.Member, cfg Config, record wire.Settings, term uint64, blobs *blobs, host hooks) *owner {
	kept, outputs := blobs.keeper, blobs.outputs
	parsed, _ := settings.Parse(record)
	maxOutput := cmp.Or(cfg.MaxOutput, defaultMaxOutput)
	o := &owner{node: node, host: host, outputs: outputs, cluster: &cluster{self: node.ID}, tally: tally{node: node, ended: stats.Recorder{Epoch: node.Epoch}}}
	o.core = core.NewScheduler(core.SchedulerConfig{
		ID: node.ID, Settings: parsed, Rand: daemon.NewRand(), RoundTrip: assumedRoundTrip, Term: term, Planner: cfg.Planner, Rates: cfg.Rates, Epoch: node.Epoch.UnixNano(),
	})
	o.store = results.NewStore(node, o.core, kept, cfg.retention(node.ID.Durable()))
	o.archiver, o.recaller, o.evictor = results.NewArchiver(o.store), results.NewRecaller(o.store), results.NewEvictor(o.store)
	o.feed = results.NewFeed(o.store, &o.out)
	if inherited := term > 0 && !node.ID.Durable(); inherited {
		o.sleep = &sleep{}
	}

	o.roster = &roster{node: node, gossip: &member.Gossip, cluster: o.cluster, present: map[proto.NodeID]job.Worker{}, watchers: map[call]bool{}}
	o.links = &daemonLinks{
		node: node, member: member, core: o.core, out: &o.out, roster: o.roster, tally: &o.tally, handle: o.fromDaemon, inForce: &parsed,
		hello: wire.Hello{Role: wire.Scheduler, ID: node.ID, Host: member.Node.ID, Term: term, Central: cfg.Central, Settings: record, MaxOutput: maxOutput},
	}
	o.dialler = &dialler{
		node: node, member: member, cluster: o.cluster, links: o.links,
		self: session.Peer{ID: node.ID, Central: cfg.Central}, dialling: map[proto.NodeID]dialState{}, turns: make(chan struct{}, slowDials),
	}
	o.bulletin = &bulletin{
		node: node, gossip: &member.Gossip, core: o.core, cluster: o.cluster, term: term, published: host.published, speakers: map[proto.NodeID]speaker{},
	}
	o.passage = &passage{node: node, keeper: kept, cluster: o.cluster, jobs: map[proto.JobID]*passing{}}
	o.values = &values{
		core: o.core, out: &o.out, store: o.store,
		found: map[proto.JobID]map[job.Blob]job.ValueID{}, waiting: map[call]wantedValue{}, due: proto.Never,
	}
	o.endings = &endings{store: o.store, callers: map[proto.JobID]map[call]bool{}}
	o.precursors = &precursors{owner: o, hostUp: member.Node.Epoch, awaitEnd: host.awaitEnd, awaited: map[string]*precursor{}}
	o.leases = &leaseWatchers{byJob: map[proto.JobID][]call{}}
	o.clients = &clients{node: node, cluster: o.cluster, links: map[*clientLink]bool{}, flushAt: proto.Never}
	o.keys = &keyClaims{
		member: member, cluster: o.cluster, store: o.store,
		underWay: map[string]*keyClaim{}, wanted: map[call]bool{}, newcomers: map[string]proto.Time{},
	}
	o.intake = &intake{
		node: node, core: o.core, out: &o.out, store: o.store, feed: o.feed, cluster: o.cluster, dialler: o.dialler,
		archiver: o.archiver, recaller: o.recaller, sleep: o.sleep, passage: o.passage,
		clients: o.clients, keys: o.keys, tally: &o.tally, blobs: blobs, maxJobs: cmp.Or(cfg.MaxJobs, defaultMaxJobs),
	}
	o.census = &census{node: node, member: member, dialler: o.dialler, links: o.links, polls: map[uint64]*poll{}}

	node.Drive(o)
	node.Step(o.links.chooseCentral)
	return o
}

// awaitWorkers makes the owner ready, once the links to the workers have had a moment to open.
func (o *owner) awaitWorkers(ctx context.Context) {
	o.node.AwaitLinks(ctx, o.bulletin.gossip.Members(), gossip.Worker, func(id proto.NodeID) bool { return !o.dialler.firstDialUnderWay(id) })
	o.node.SetReady(true)
}

// enter has an owner that shares its daemon's gossip link to the members, and speak under keys with a suffix.
// It needs the host's lock too.
func (o *owner) enter(now proto.Time, host *Scheduler, suffix string) {
	o.links.configure(now, host.settings, host.inForce)
	o.links.setDivision(host.own.links.division)
	host.providers.tell(now, o)
	o.bulletin.speakAs(suffix)
	o.setMembers(slices.Collect(maps.Values(host.own.cluster.members)))
	o.bulletin.tellUsage() // in place of its last daemon's
}

// Tick implements daemon.Machine.
func (o *owner) Tick(now proto.Time) {
	o.core.Tick(now, &o.out)
	o.store.Expire(now)
	o.evictor.Tick(now)
	o.feed.Tick(now)
	o.clients.tick(now)
	o.values.tick(now)
}

// NextWake implements daemon.Machine.
func (o *owner) NextWake() proto.Time {
	return min(o.core.NextWake(), o.store.NextExpiry(), o.evictor.NextWake(), o.feed.NextWake(), o.clients.flushAt, o.values.due)
}

// Apply implements daemon.Machine.
func (o *owner) Apply(now proto.Time) {
	o.core.SendGathered(now, &o.out)
	o.clients.flushAcceptances(now, o.core)
	for again := true; again; {
		o.carryOut(now)
		o.out.Reset()
		again = o.precursors.settle(now) || o.feed.Serve(now)
	}
	o.archiver.StartIfDue(now)
}

func (o *owner) carryOut(now proto.Time) {
	out := &o.out
	o.node.Record(out.Entries...)
	for _, e := range out.Sends {
		if p := o.node.Links.To(e.To); p != nil {
			o.node.Send(p, e.Message)
		}
		if !o.node.ID.Durable() { // or else the commit gate keeps the message
			o.core.Reuse(e.Message)
		}
	}
	o.tendOutputs()
	for i := range out.Results {
		d := &out.Results[i]
		o.store.Add(d)
		o.passage.onResult(results.Of(d.Job), &d.Result)
	}
	for _, m := range out.Mishaps {
		o.feed.TellTries(o.store.Get(m.Attempt.Job), m.Attempt.Index)
	}
	for _, j := range out.Leases {
		o.leases.tell(now, j)
	}
	for _, j := range out.Ended {
		o.store.End(now, j)
		o.values.forget(j)
		o.passage.forget(j)
		o.endings.onEnd(now, results.Of(j))
		o.precursors.onEnd(now, j)
	}
	if len(out.Followers) > 0 {
		o.precursors.newcomers = append(o.precursors.newcomers, out.Followers...)
	}
	o.bulletin.tellChanges(out)
	if out.Plan != nil {
		o.solve(out.Plan)
	}
	o.tally.countEffects(now, out)
}

func (o *owner) setMembers(members []gossip.Member) (newSchedulers []proto.NodeID) {
	change := o.cluster.setMembers(members)
	if change.others {
		o.clients.tellNews()
	}
	for _, id := range change.newSchedulers {
		o.bulletin.catchUp(id)
	}
	o.dialler.dialNew(members)
	for _, id := range change.gone { // its link shows whether it is dead
		o.node.Rouse(id)
	}
	o.bulletin.forgetGone()
	return change.newSchedulers
}

func (o *owner) fromDaemon(now proto.Time, p *daemon.Peer, m wire.Message) {
	switch m := m.(type) {
	case *wire.Rouse: // its arrival is all that it is for
	case *wire.AwaitingHeir:
		o.links.release(p)
	case *wire.Chunk:
		o.feed.OnChunk(p, m)
	case *wire.Leftover:
		o.keepLeftover(m.Attempt, m.Stdout, m.Stderr)
	case *wire.Parting:
		o.node.Send(p, &wire.Parted{Round: m.Round, Relies: o.core.ReliesOn(p.Hello.ID)})
	case *wire.Description:
		o.census.onDescription(p, m)
	case *proto.WorkerStatus:
		p.SetStatus(*m)
		o.core.Receive(now, p.Hello.ID, m, &o.out)
	default:
		o.tally.countMessage(m)
		o.core.Receive(now, p.Hello.ID, m, &o.out)
		wire.Reuse(m)
	}
}
