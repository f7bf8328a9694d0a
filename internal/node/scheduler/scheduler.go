package scheduler

import (
	"context"
	"maps"
	"net"
	"path/filepath"
	"slices"

	"github.com/valyala/fasthttp"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/charter"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	"github.com/harrier-sched/harrier/internal/node/keeper"
	"github.com/harrier-sched/harrier/internal/node/will"
	"github.com/harrier-sched/harrier/internal/store"
	"github.com/harrier-sched/harrier/internal/store/remote"
	"github.com/harrier-sched/harrier/internal/wire"
)

// storeInDataDir is where a peer of the journal keeps its store, so that one backup has both.
const storeInDataDir = "store"

// Scheduler is the daemon that hosts the owners of jobs.
type Scheduler struct {
	Member *daemon.Member
	Node   *daemon.Node // the member's, and that of the ordinary owner

	cfg       Config
	client    *client.Client
	journal   *journalPeer
	keeper    *keeper.Keeper
	outputs   *outputs
	blobs     *blobs
	heir      *heir
	bequest   *bequest
	notifier  *notifier
	reception *reception
	charter   *charter.Replica

	// These need the lock.
	providers  providers
	settings   wire.Settings   // the founding record
	inForce    *proto.Settings // that with the charter's changes; never changed in place
	introduced []gossip.Member // the workers of a local cluster
	own        *owner
	durable    *owner // nil unless this scheduler leads the journal
}

// Start returns once the scheduler has joined its cluster.
func Start(ctx context.Context, cfg Config) (*Scheduler, error) {
	s, err := newScheduler(cfg)
	if err != nil {
		return nil, err
	}
	var api fasthttp.RequestHandler
	if cfg.API != nil {
		s.reception.api = cfg.API(s.keeper)
		api = s.reception.api(s.client, nil)
	}
	err = s.Member.Listen(gossip.Member{Central: cfg.Central}, api)
	if err == nil { // before joining, so that the others hear of the peer at once
		err = s.journal.open(cfg, s.lead)
	}
	if err == nil { // after the journal, which wants a new folder empty
		err = s.Member.OpenStore()
	}
	if err == nil {
		err = s.charter.Open()
	}
	if err == nil {
		s.own.keepHistory(s.cfg.DataDir, ordinaryHistory)
	}
	var wills []*will.Will
	if err == nil {
		wills, err = s.bequest.findLeft(ctx)
	}
	if err == nil {
		err = s.Member.Join(ctx)
	}
	if err == nil {
		s.charter.CatchUp(ctx)
		err = s.notifier.catchUp(ctx)
	}
	if err == nil {
		s.Node.Step(func(now proto.Time) { // in one step, so that nobody is told meanwhile that a job is lost
			if err = s.enterCluster(now); err == nil {
				err = s.heir.adopt(wills)
			}
		})
	}
	if err == nil {
		err = s.bequest.forgetWills()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	s.Node.Go(s.keeper.Tend)
	s.Node.Go(s.keeper.Sweep)
	s.Node.Go(func() { s.charter.Tend(s.Node.Life) })
	s.own.awaitWorkers(ctx)
	return s, nil
}

// StartLocal starts a scheduler that has no port and no gossip. Its workers come by Link.
func StartLocal(cfg Config) (*Scheduler, error) {
	s, err := newScheduler(cfg)
	if err != nil {
		return nil, err
	}
	if err := s.charter.Open(); err != nil {
		s.Close()
		return nil, err
	}
	s.charter.CatchUp(s.Node.Life)
	s.Node.Step(func(proto.Time) { s.own.cluster.join() })
	s.Node.Go(s.keeper.Tend)
	s.Node.Go(s.keeper.Sweep)
	s.Node.SetReady(true)
	return s, nil
}

func newScheduler(cfg Config) (*Scheduler, error) {
	err := cfg.check()
	if err != nil {
		return nil, err
	}
	if cfg.DataDir != "" && cfg.StoreDir == "" {
		cfg.StoreDir = filepath.Join(cfg.DataDir, storeInDataDir)
	}
	s := &Scheduler{cfg: cfg, providers: providers{}, blobs: &blobs{}}
	s.reception = newReception(s)
	s.Member, err = daemon.NewMember(cfg.Config, daemon.Role{
		Kind: gossip.Scheduler, Accept: s.accept, OnMembers: s.onMembers, OnValue: s.onValue, Collect: s.collect, Blobs: s.blobs,
		AcceptJournal: func(conn net.Conn) { s.journal.accept(conn) }, AdmitTenant: s.reception.admit,
	})
	if err != nil {
		return nil, err
	}
	s.Node = s.Member.Node
	s.settings, err = cfg.Settings.Record(s.Node.ID)
	if err != nil {
		s.Member.Stop()
		return nil, err
	}
	s.outputs = &outputs{member: s.Member, owner: s.ownerOf, chores: make(chan struct{}, maxChores), open: map[attemptRef]*openOutput{}}
	s.journal = &journalPeer{member: s.Member}
	s.keeper = keeper.New(s.Member, s.journal.voters, s.wants, s.otherSchedulers)
	s.blobs.keeper, s.blobs.outputs, s.blobs.working, s.blobs.makeRoom = s.keeper, s.outputs, s.working, s.makeRoom
	s.own = newOwner(s.Node, s.Member, cfg, s.settings, 0, s.blobs, hooks{published: s.hearOwners, daemonRequest: s.onRequest, awaitEnd: s.awaitEnd})
	s.journal.cluster, s.journal.peersChanged, s.journal.ledger.onForgetting = s.own.cluster, s.keeper.TendSoon, s.keeper.SweepSoon
	s.outputs.Peer, s.outputs.keeper = s.keeper, s.keeper
	s.heir, s.bequest = newHeir(s), &bequest{host: s, prepared: make(chan struct{})}
	s.notifier = &notifier{host: s, notices: &s.own.cluster.notices}
	s.Member.ServeBlobs(remote.Kept, s.outputs)
	s.Member.ServeBlobs(remote.Copies, s.keeper.Copies())
	inner, hello, err := s.Member.Pipe(wire.Hello{Role: wire.Client, Host: s.Node.ID})
	if err != nil {
		s.Member.Stop()
		return nil, err
	}
	s.client = client.Over(inner, hello.MaxOutput, inProcess{s.keeper, s.blobs}, s.Member.Credentials())
	s.own.keys.claimThrough(s.client)
	s.charter, s.inForce = s.newCharter(), s.own.links.inForce
	return s, nil
}

// Link returns once the scheduler is linked to a worker in this process.
func (s *Scheduler) Link(worker *daemon.Member) error {
	s.blobs.local.Store(worker.Node.ID, worker.Cache.Blobs())
	greeting := s.own.links.greeting(worker.Node.ID)
	l, hello, err := worker.Pipe(greeting)
	if err != nil {
		return err
	}
	s.Node.Go(func() {
		s.Node.Own(l, func() { _ = s.own.links.serve(&daemon.Peer{Link: l, Hello: hello}, greeting.Settings) })
	})
	<-s.Node.When(func() bool { return s.Node.Linked(hello.ID) })
	return nil
}

// Name is the scheduler's name, as given or generated.
func (s *Scheduler) Name() string { return s.Node.Name }

// Addr is the address at which others reach the scheduler.
func (s *Scheduler) Addr() string { return s.Member.Addr() }

// Failed delivers an error after which the scheduler should be shut down.
func (s *Scheduler) Failed() <-chan error { return s.Member.Failed() }

// Client reaches the scheduler without the network. Stopping closes it.
func (s *Scheduler) Client() *client.Client { return s.client }

// Keeper is the scheduler's store, for a worker or a client in this process. It is also a [store.Blobs].
func (s *Scheduler) Keeper() store.Peer { return inProcess{s.outputs, s.blobs} }

// working takes the lock, and reports whether any owner here has an unfinished task.
func (s *Scheduler) working() bool {
	var all load
	s.Node.Step(func(now proto.Time) { s.eachOwner(now, func(_ proto.Time, o *owner) { all.add(o) }) })
	return slices.ContainsFunc(all[:], func(c classLoad) bool { return c.pending+c.running > 0 })
}

func (s *Scheduler) makeRoom() {
	owners := []*owner{s.own}
	s.Node.Read(func() { owners = slices.AppendSeq(owners, maps.Values(s.heir.owners)) })
	for _, o := range owners {
		o.passage.makeRoom()
	}
}

func (s *Scheduler) awaitEnd(ctx context.Context, id string) (job.Status, error) {
	return s.client.AwaitEnd(ctx, id)
}

// otherSchedulers takes the lock, and gives their addresses.
func (s *Scheduler) otherSchedulers() (addrs []string) {
	s.Node.Read(func() { addrs = slices.Compact(slices.Sorted(slices.Values(s.own.cluster.others))) })
	return slices.DeleteFunc(addrs, func(addr string) bool { return addr == s.Addr() }) // its last run may still be listed
}

func (s *Scheduler) accept(p *daemon.Peer) {
	switch role := p.Hello.Role; {
	case role == wire.Client && p.Hello.Durable:
		s.passToDurable(p)
	case role == wire.Client && p.Hello.Inherited != 0:
		s.heir.passClient(p)
	case role == wire.Client:
		s.own.serveClient(p)
	case role == wire.Scheduler:
		greeting := s.own.links.greeting(0)
		p.SendHello(greeting)
		_ = s.own.links.serve(p, greeting.Settings)
	default:
		p.Refuse(job.Errorf(job.Invalid, "%s is a scheduler, which dials its workers itself", s.Addr()))
	}
}

// onRequest answers the requests that are about the daemon, and not about one owner.
func (s *Scheduler) onRequest(now proto.Time, c call, request wire.Request) wire.Reply {
	switch m := request.(type) {
	case *wire.GetStats:
		return s.reportStats(now, m.Seconds)
	case *wire.Provide:
		return s.onProvide(now, m)
	case *wire.ListPeers:
		return s.journal.listPeers()
	case *wire.CreateToken:
		s.createToken(c, m)
		return nil
	case *wire.RevokeToken:
		s.revokeToken(c, m)
		return nil
	case *wire.ListTokens:
		s.listTokens(c)
		return nil
	case *wire.Inherit:
		return s.heir.onInherit(c, m)
	case *wire.Trade:
		return s.notifier.onTrade(now, m)
	case *wire.Reconcile:
		s.onReconcile(c, m)
		return nil
	case *wire.GetConfig:
		return s.getConfig()
	case *wire.SetConfig:
		return s.setConfig(c, m)
	}
	return unknownRequest(now, c, request)
}

// ownerOf takes the lock. It is nil unless this scheduler hosts the owner with that id.
func (s *Scheduler) ownerOf(id proto.NodeID) (found *owner) {
	s.Node.Read(func() {
		for _, o := range []*owner{s.own, s.durable, s.heir.owners[id]} {
			if o != nil && o.node.ID == id {
				found = o
			}
		}
	})
	return found
}

// newGuest makes an owner that has an id and a lock of its own, and shares this daemon's port, gossip and store.
func (s *Scheduler) newGuest(id proto.NodeID, term uint64, kind string) *owner {
	node, cfg := daemon.NewNode(id, s.Node.Name, s.Node.Log.Named(kind)), s.cfg
	cfg.Central = false
	given, _ := cfg.Settings.Record(id) // the host has checked them
	return newOwner(node, s.Member, cfg, given, term, s.blobs, hooks{
		published: func() { s.guestPublished(node) }, daemonRequest: unknownRequest, awaitEnd: s.awaitEnd,
	})
}

// eachOwner visits the scheduler's own owner, whose lock is held, and then each other under its own.
func (s *Scheduler) eachOwner(now proto.Time, visit func(proto.Time, *owner)) {
	s.visit(now, slices.Collect(maps.Values(s.heir.owners)), visit)
}

// eachLinkedOwner is eachOwner without those that sleep.
func (s *Scheduler) eachLinkedOwner(now proto.Time, visit func(proto.Time, *owner)) {
	s.visit(now, s.heir.awake, visit)
}

func (s *Scheduler) visit(now proto.Time, inherited []*owner, visit func(proto.Time, *owner)) {
	visit(now, s.own)
	for _, o := range append(slices.Clip(inherited), s.durable) {
		if o != nil {
			o.node.Step(func(now proto.Time) { visit(now, o) })
		}
	}
}
