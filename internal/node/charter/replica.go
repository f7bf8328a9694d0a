package charter

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/backoff"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// peerTimeout is how long a silent scheduler may hold up an amendment, or another's start.
const peerTimeout = 2 * time.Second

var catchUpPauses = backoff.Doubling{First: 50 * time.Millisecond, Longest: 5 * time.Second}

var errStarting = job.Errorf(job.Unavailable, "this scheduler has yet to read the cluster's settings; wait for /readyz")

// Peer is another scheduler.
type Peer struct {
	Addr   string
	Digest uint64 // as it was last announced
}

// Config is what a replica needs of its scheduler.
type Config struct {
	Writer   proto.NodeID
	Dir      string // empty if there is no data folder
	Log      *zap.Logger
	Peers    func() []Peer
	Ask      func(ctx context.Context, addr string, r wire.Reconcile) (wire.Reconciled, error)
	Announce func(digest uint64)
}

// Replica is one scheduler's copy of the charter. An amendment is sent to every other scheduler at once.
// One that has missed it sees another digest in gossip, and the two then trade all that they have.
type Replica struct {
	cfg      Config
	current  atomic.Pointer[Record]
	caughtUp atomic.Bool
	stirred  chan struct{}

	mu       sync.Mutex // held over a change, with its saving and its watchers
	saved    *Record    // as the data folder has it
	watchers []func(*Record)
}

// Reach is how far an amendment has got.
type Reach struct {
	Missed []string // the addresses of the schedulers that did not answer
	Saved  bool     // some data folder has it
}

// NewReplica makes one that answers nothing until it is opened.
func NewReplica(cfg Config) *Replica { return &Replica{cfg: cfg, stirred: make(chan struct{}, 1)} }

// Watch has f called after each change, in order. It must come before Open.
func (p *Replica) Watch(f func(*Record)) { p.watchers = append(p.watchers, f) }

// Open reads the data folder, which the scheduler must have locked.
func (p *Replica) Open() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	record := &Record{}
	if p.cfg.Dir != "" {
		if record, err = Load(p.cfg.Dir); err != nil {
			return err
		}
		p.saved = record
	}
	p.adopt(record)
	return nil
}

// CatchUp follows Open and the joining of the cluster. Tend goes on with any scheduler that has not answered.
func (p *Replica) CatchUp(ctx context.Context) {
	p.trade(ctx, p.differing())
	p.caughtUp.Store(true)
}

// Current is nil until the replica has caught up.
func (p *Replica) Current() *Record {
	if !p.caughtUp.Load() {
		return nil
	}
	return p.current.Load()
}

// Amend writes the values that edit gives for the current record, or none if that fails. An empty value unsets its key.
// It waits for the disk and for the other schedulers, and calls the watchers, so the caller must hold no lock.
func (p *Replica) Amend(ctx context.Context, edit func(*Record) (map[string]string, error)) (Reach, error) {
	amendments, err := p.write(edit)
	if err != nil {
		return Reach{}, err
	}
	// The caller's leaving must not keep a change that holds here from the others.
	reach := p.askAll(context.WithoutCancel(ctx), p.cfg.Peers(), wire.Reconcile{Amendments: amendments})
	reach.Saved = reach.Saved || p.cfg.Dir != ""
	return reach, nil
}

func (p *Replica) write(edit func(*Record) (map[string]string, error)) ([]wire.Amendment, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	record := p.Current()
	if record == nil {
		return nil, errStarting
	}
	values, err := edit(record)
	if err != nil {
		return nil, err
	}
	amendments, err := record.draft(values, p.cfg.Writer, time.Now())
	if err != nil {
		return nil, err
	}
	record = record.with(amendments)
	if err := p.save(record); err != nil {
		return nil, job.Errorf(job.Invalid, "nothing was changed, since the data folder cannot be written (%v); check its permissions and its disk", err)
	}
	p.adopt(record)
	return amendments, nil
}

// OnReconcile answers another scheduler. It blocks as Amend does.
func (p *Replica) OnReconcile(m *wire.Reconcile) (*wire.Reconciled, *job.Error) {
	if p.current.Load() == nil {
		return nil, errStarting
	}
	reply := &wire.Reconciled{Saved: p.merge(m.Amendments)}
	if m.Whole {
		theirs := new(Record).with(m.Amendments)
		reply.Lacking = slices.DeleteFunc(p.current.Load().all(), func(a wire.Amendment) bool { return !theirs.lacks(a) })
	}
	return reply, nil
}

// merge takes amendments even if it cannot save them, since they hold elsewhere already.
func (p *Replica) merge(amendments []wire.Amendment) (saved bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	record := p.current.Load().with(amendments)
	if err := p.save(record); err != nil {
		p.cfg.Log.Warn("cannot save the cluster's settings and tokens", zap.Error(err))
	}
	p.adopt(record)
	return p.saved == record
}

func (p *Replica) save(r *Record) (err error) {
	if p.cfg.Dir == "" || r == p.saved {
		return nil
	}
	if err = save(p.cfg.Dir, r); err == nil {
		p.saved = r
	}
	return err
}

func (p *Replica) adopt(r *Record) {
	before := p.current.Swap(r)
	if r.Digest() == before.Digest() {
		return
	}
	for _, watch := range p.watchers {
		watch(r)
	}
	p.cfg.Announce(r.Digest())
}

// Stir is for when a scheduler has come, or has announced a digest.
func (p *Replica) Stir() {
	select {
	case p.stirred <- struct{}{}:
	default:
	}
}

// Tend trades with the schedulers whose records differ, until the context ends.
func (p *Replica) Tend(ctx context.Context) {
	var due <-chan time.Time
	for pause := catchUpPauses.First; ; {
		select {
		case <-ctx.Done():
			return
		case <-p.stirred:
			if due == nil && len(p.differing()) > 0 { // most differences are only news on its way
				due = time.After(pause)
			}
		case <-due:
			peers := p.differing()
			p.trade(ctx, peers)
			due, pause = nil, catchUpPauses.After(pause)
			if len(peers) == 0 {
				pause = catchUpPauses.First
			} else {
				due = time.After(pause)
			}
		}
	}
}

// differing leaves out those that have announced nothing. They have nothing to give, and ask by themselves.
func (p *Replica) differing() []Peer {
	own := p.current.Load().Digest()
	return slices.DeleteFunc(p.cfg.Peers(), func(peer Peer) bool { return peer.Digest == own || peer.Digest == 0 })
}

func (p *Replica) trade(ctx context.Context, peers []Peer) {
	if len(peers) > 0 {
		p.askAll(ctx, peers, wire.Reconcile{Amendments: p.current.Load().all(), Whole: true})
	}
}

func (p *Replica) askAll(ctx context.Context, peers []Peer, request wire.Reconcile) (reach Reach) {
	ctx, cancel := context.WithTimeout(ctx, peerTimeout)
	defer cancel()
	var asking sync.WaitGroup
	answers, failures := make([]wire.Reconciled, len(peers)), make([]error, len(peers))
	for i, peer := range peers {
		asking.Go(func() { answers[i], failures[i] = p.cfg.Ask(ctx, peer.Addr, request) })
	}
	asking.Wait()
	for i, answer := range answers {
		if failures[i] != nil {
			reach.Missed = append(reach.Missed, peers[i].Addr)
		}
		if len(answer.Lacking) > 0 {
			p.merge(answer.Lacking)
		}
		reach.Saved = reach.Saved || answer.Saved
	}
	reach.Missed = slices.Compact(slices.Sorted(slices.Values(reach.Missed)))
	return reach
}
