package node

import (
	"cmp"
	"context"
	"net"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/core"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/wire"
)

// assumedRoundTrip stands in until workers have measured theirs.
const assumedRoundTrip = time.Millisecond

// Scheduler owns the jobs that its clients submit.
type Scheduler struct {
	daemon
	given     Settings
	isCentral bool
	maxOutput int
	maxJobs   int
	client    *client.Client

	// Guarded by the driver's lock.
	core     *core.Scheduler
	settings wire.Settings
	joined   bool
	draining bool
	members  map[core.NodeID]gossip.Member
	dialling map[core.NodeID]*dialState
	store    store
	census   map[uint64]*census
	lastAsk  uint64
	clients
}

func newScheduler(cfg SchedulerConfig) (*Scheduler, error) {
	switch {
	case cfg.MaxOutput < 0 || cfg.MaxOutput > maxMaxOutput:
		return nil, job.Errorf(job.Invalid, "max-output: it must be between 1 byte and %d MiB", maxMaxOutput>>20)
	case cfg.MaxJobs < 0:
		return nil, job.Errorf(job.Invalid, "max-jobs: it must be at least 1")
	case cfg.Retain < 0 || cfg.Retain > job.MaxDuration:
		return nil, job.Errorf(job.Invalid, "retain: it must be a duration of up to a year")
	}
	s := &Scheduler{
		given: cfg.Settings, isCentral: cfg.Central, maxOutput: cmp.Or(cfg.MaxOutput, 1<<20), maxJobs: cmp.Or(cfg.MaxJobs, defaultMaxJobs),
		dialling: map[core.NodeID]*dialState{}, census: map[uint64]*census{},
		clients: clients{sessions: map[*session]bool{}, withheldUntil: core.Never},
		store:   store{retain: cmp.Or(cfg.Retain, 10*time.Minute), records: map[core.JobID]*record{}, keys: map[string]*record{}},
	}
	err := s.init(s, s, cfg.Config, "scheduler")
	if err != nil {
		return nil, err
	}
	if s.settings, err = cfg.record(s.id); err != nil {
		s.stop()
		return nil, err
	}
	settings, _ := settingsOf(s.settings) // record has checked them
	s.store.idPrefix = idPrefix(s.id)
	s.core = core.NewScheduler(core.SchedulerConfig{ID: s.id, Settings: settings, Rand: newRand(), RoundTrip: assumedRoundTrip})
	s.step(s.chooseCentral)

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
	near, far := net.Pipe()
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
		err = s.join(ctx)
	}
	if err == nil {
		err = s.enterCluster()
	}
	if err != nil {
		s.close()
		return nil, err
	}
	s.awaitLinks(ctx, gossip.Worker, func(id core.NodeID) bool { return s.peers[id] != nil || s.dialling[id] == nil || s.dialling[id].failed })
	s.ready.Store(true)
	return s, nil
}

// Client reaches the scheduler without the network. Shutdown closes it.
func (s *Scheduler) Client() *client.Client { return s.client }

// Shutdown refuses new jobs and waits for the others to end and be read. When the context ends
// first, it cancels them and returns the context's error.
func (s *Scheduler) Shutdown(ctx context.Context) (err error) {
	s.ready.Store(false)
	s.step(func(core.Time) { s.draining = true })
	if !s.await(ctx, func() bool { return s.store.live == 0 && s.store.followers == 0 }) {
		s.step(func(now core.Time) {
			if s.store.followers > 0 {
				err = ctx.Err()
			}
			for _, r := range s.store.records {
				if !r.job.State.Ended() {
					err = ctx.Err()
					s.abandon(now, r)
				}
			}
		})
	}
	s.close()
	return err
}

func (s *Scheduler) close() {
	s.stop()
	_ = s.client.Close() // it never fails
}

func (s *Scheduler) tick(now core.Time) {
	s.core.Tick(now, &s.out)
	s.store.expire(now)
	if s.withheldUntil <= now {
		s.sendWithheld()
	}
}

func (s *Scheduler) nextWake() core.Time {
	return min(s.core.NextWake(), s.store.nextExpiry(), s.withheldUntil)
}

func (s *Scheduler) apply(now core.Time) {
	for again := true; again; {
		for _, e := range s.out.Sends {
			if p := s.peers[e.To]; p != nil {
				s.send(p, e.Message)
			}
		}
		for i := range s.out.Results {
			s.store.add(&s.out.Results[i])
		}
		for _, j := range s.out.Ended {
			s.store.end(now, j)
		}
		if s.out.FlagChanged {
			s.publish(flagKey, &wire.Flag{Owner: s.id, Flag: s.core.Flag()})
		}
		if s.out.ProfileChanged {
			profile := s.core.Profile()
			s.publish(profileKey, &wire.Profile{Owner: s.id, Work: profile[:]})
		}
		s.out.Reset()
		again = s.serveFollowers(now)
	}
}
