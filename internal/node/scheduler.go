package node

import (
	"cmp"
	"context"
	"time"

	"github.com/valyala/fasthttp"
	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	coresession "github.com/harrier-sched/harrier/internal/core/session"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/journal"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/wire"
)

// assumedRoundTrip stands in until workers have measured theirs.
const assumedRoundTrip = time.Millisecond

// Scheduler owns the jobs that its clients submit.
type Scheduler struct {
	daemon
	given         Settings
	isCentral     bool
	chosenCentral proto.NodeID
	maxOutput     int
	maxJobs       int
	client        *client.Client

	// Guarded by the driver's lock.
	core     *owner.Scheduler
	out      owner.Outbox
	settings wire.Settings
	joined   bool
	draining bool
	members  map[proto.NodeID]gossip.Member
	dialling map[proto.NodeID]*dialState
	speakers map[proto.NodeID]speaker // of the other owners
	store    store
	census   map[uint64]*census
	roster   roster
	lastAsk  uint64
	tally    schedulerTally
	// awakeUntil keeps a flood of lost workers from rousing the others once for each.
	awakeUntil proto.Time
	clients
	keyClaims
	journalPeer

	// Set in the owner of the durable jobs.
	term uint64     // of the journal
	host *Scheduler // the daemon that it runs in
}

// newOwner makes a scheduler with no links: a daemon's own or, for a term, that of the durable jobs.
func newOwner(cfg SchedulerConfig, term *journal.Term) (*Scheduler, error) {
	s := &Scheduler{
		given: cfg.Settings, isCentral: cfg.Central, maxOutput: cmp.Or(cfg.MaxOutput, 1<<20), maxJobs: cmp.Or(cfg.MaxJobs, defaultMaxJobs),
		dialling: map[proto.NodeID]*dialState{}, census: map[uint64]*census{}, speakers: map[proto.NodeID]speaker{},
		roster:    roster{present: map[proto.NodeID]job.Worker{}},
		clients:   clients{sessions: map[*session]bool{}, withheldUntil: proto.Never},
		keyClaims: keyClaims{claims: map[string]*keyClaim{}, newcomers: map[string]proto.Time{}},
		store:     store{retain: cmp.Or(cfg.Retain, 10*time.Minute), records: map[proto.JobID]*record{}, keys: map[string]*record{}},
	}
	err := s.init(s, s, cfg.Config, "scheduler")
	if err != nil {
		return nil, err
	}
	if term != nil {
		s.id, s.term, s.gate = proto.JournalID(term.Journal), term.Number, &coresession.Gate[outgoing]{}
		s.store.gate = s.gate
	}
	if s.settings, err = cfg.record(s.id); err != nil {
		s.stop()
		return nil, err
	}
	settings, _ := settingsOf(s.settings) // record has checked them
	s.store.prefix, s.tally.ended.Epoch = wire.PrefixOf(s.id), s.epoch
	s.core = owner.NewScheduler(owner.SchedulerConfig{ID: s.id, Settings: settings, Rand: newRand(), RoundTrip: assumedRoundTrip, Term: s.term, Planner: cfg.Planner})
	s.step(s.chooseCentral)
	return s, nil
}

func newScheduler(cfg SchedulerConfig) (*Scheduler, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	s, err := newOwner(cfg, nil)
	if err != nil {
		return nil, err
	}
	own := s.pipe()
	if _, err := own.Greet(wire.Hello{Role: wire.Client}); err != nil {
		s.stop()
		return nil, err
	}
	s.client = client.Over(own, cfg.credentials())
	return s, nil
}

// pipe opens a link to a node in this process.
func (d *daemon) pipe() *link.Link {
	near, far := link.Pipe()
	d.background.Go(func() { d.acceptLink(far) })
	return link.New(near)
}

// StartScheduler returns once the scheduler has joined its cluster.
func StartScheduler(ctx context.Context, cfg SchedulerConfig) (*Scheduler, error) {
	s, err := newScheduler(cfg)
	if err != nil {
		return nil, err
	}
	var api fasthttp.RequestHandler
	if cfg.API != nil {
		api = cfg.API(s.client)
	}
	if err = s.listen(gossip.Member{Role: gossip.Scheduler, Central: cfg.Central}, api); err == nil {
		err = s.openJournal(cfg)
	}
	if err == nil {
		err = s.join(ctx)
	}
	if err == nil {
		err = s.enterCluster()
	}
	if err != nil {
		s.close()
		return nil, err
	}
	s.awaitWorkers(ctx, s.gossip.Load().Members())
	s.ready.Store(true)
	return s, nil
}

func (s *Scheduler) awaitWorkers(ctx context.Context, members []gossip.Member) {
	s.awaitLinks(ctx, members, gossip.Worker, func(id proto.NodeID) bool {
		return s.peers.To(id) != nil || s.dialling[id] == nil || s.dialling[id].failed
	})
}

// Client reaches the scheduler without the network. Shutdown closes it.
func (s *Scheduler) Client() *client.Client { return s.client }

func (s *Scheduler) close() {
	if j := s.journal.Swap(nil); j != nil {
		if err := j.Close(); err != nil {
			s.log.Warn("cannot close the journal", zap.Error(err))
		}
	}
	// HTTP callers who wait for another scheduler's job are told so, before the port hangs up on them.
	closeClient := func() { _ = s.client.Close() } // it never fails
	defer time.AfterFunc(httpWait, closeClient).Stop()
	s.stop()
	closeClient()
}

func (s *Scheduler) tick(now proto.Time) {
	s.core.Tick(now, &s.out)
	s.store.expire(now)
	if s.withheldUntil <= now {
		s.sendWithheld()
	}
}

func (s *Scheduler) nextWake() proto.Time {
	return min(s.core.NextWake(), s.store.nextExpiry(), s.withheldUntil)
}

func (s *Scheduler) apply(now proto.Time) {
	for again := true; again; {
		if len(s.out.Entries) > 0 {
			s.gate.Record(s.out.Entries...)
		}
		for _, e := range s.out.Sends {
			if p := s.peers.To(e.To); p != nil {
				s.send(p, e.Message)
			}
			if s.gate == nil {
				s.core.Reuse(e.Message)
			}
		}
		for i := range s.out.Results {
			s.store.add(&s.out.Results[i])
		}
		for _, m := range s.out.Mishaps {
			s.tellTries(s.store.records[m.Attempt.Job], m.Attempt.Index)
		}
		for _, j := range s.out.Ended {
			s.store.end(now, j)
			s.unshare(j.Tag.(*record))
		}
		if s.out.FlagChanged {
			s.publish(flagKey, &wire.Flag{Owner: s.id, Flag: s.core.Flag()})
		}
		if s.out.ProfileChanged {
			profile := s.core.Profile()
			s.tellOwners(profileKey, &wire.Profile{Owner: s.id, Term: s.term, Work: profile[:]})
		}
		if s.out.UsageChanged {
			s.tellUsage()
		}
		if s.out.Plan != nil {
			s.solve(s.out.Plan)
		}
		s.countEffects(now)
		s.out.Reset()
		again = s.serveFollowers(now)
	}
}
