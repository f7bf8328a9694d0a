package journal

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/job"
)

const (
	// Followers miss a dead leader after one to three times this long.
	electionTimeout        = 350 * time.Millisecond
	defaultHandOverTimeout = time.Second
	cachedEntries          = 1024
)

var errClosed = errors.New("the journal is closed")

// State is what the batches build, on every peer. Calls never overlap, except
// that a snapshot is written while later batches are applied.
type State interface {
	// Apply gets every batch, empty ones too. It may keep the batch but not
	// change it. An error means damage, and stops the peer.
	Apply(batch []byte) error
	// Snapshot returns a cheap copy of the state as it is now.
	Snapshot() io.WriterTo
	// Restore replaces everything.
	Restore(r io.Reader) error
}

// Config describes one peer. Its functions may be called before Open returns.
type Config struct {
	Dir string
	// Peers is how many form the journal: 1, 3 or 5. Zero means 1.
	Peers int
	// Addr is this daemon's advertised address. It may differ from the last run's.
	Addr string
	// Dial opens an authenticated connection that ends in Serve at addr.
	Dial   func(ctx context.Context, addr string) (net.Conn, error)
	State  State
	Logger *zap.Logger
	// Announce gossips a value of under 300 bytes. Open calls it, and then each change does.
	Announce func(value []byte)
	// Lead runs on its own goroutine each time this peer becomes leader, once State has
	// every committed batch. It returns when Term.Done closes; the next Lead and Close wait for that.
	Lead func(*Term)
	// OnFailure is called at most once, on its own goroutine, when the peer cannot
	// go on. The peer has already fallen silent, and still has to be closed.
	OnFailure func(error)

	snapshotBytes   int64         // replaces defaultSnapshotBytes in tests
	handOverTimeout time.Duration // and this defaultHandOverTimeout
}

// Peer is another live member of the cluster, and what it last announced.
type Peer struct {
	Addr         string
	Announcement []byte
}

// Journal is one peer of a replicated log.
type Journal struct {
	cfg       Config
	folder    *folder
	store     *store
	machine   *machine
	transport *transport
	raft      *raft.Raft

	ctx      context.Context // ends when the peer fails or closes; nothing is sent or stored after that
	cancel   context.CancelCauseFunc
	stopOnce sync.Once
	started  chan struct{} // closed once raft is set
	resign   func()        // ends the current Term and waits for Lead
	running  sync.WaitGroup
	close    func() error

	others atomic.Pointer[[]Peer] // nil until gossip is joined
	wake   chan struct{}

	mu   sync.Mutex
	self identity
}

// Open locks and checks the folder, creating it if need be. It never forms a
// journal by itself: that waits for SetPeers.
func Open(cfg Config) (*Journal, error) {
	cfg.Peers = cmp.Or(cfg.Peers, 1)
	cfg.snapshotBytes = cmp.Or(cfg.snapshotBytes, defaultSnapshotBytes)
	cfg.handOverTimeout = cmp.Or(cfg.handOverTimeout, defaultHandOverTimeout)
	if !slices.Contains([]int{1, 3, 5}, cfg.Peers) {
		return nil, job.Errorf(job.Invalid, "a journal cannot have %d peers; set --central-peers to 1, 3 or 5", cfg.Peers)
	}
	f, err := lockFolder(cfg.Dir, true)
	if err != nil {
		return nil, err
	}
	j := &Journal{cfg: cfg, folder: f, started: make(chan struct{}), wake: make(chan struct{}, 1)}
	j.ctx, j.cancel = context.WithCancelCause(context.Background())
	j.close = sync.OnceValue(j.shutDown)
	if err := j.start(); err != nil {
		j.stop(err)
		if j.store != nil {
			j.store.Close()
		}
		f.unlock()
		return nil, err
	}
	return j, nil
}

func (j *Journal) start() error {
	found, err := j.folder.check(j.cfg.State.Restore)
	if err != nil {
		return err
	}
	voters := votersOf(found.config)
	if len(voters) > j.cfg.Peers || j.cfg.Peers == 1 && found.self.Journal != 0 && !slices.Contains(voters, found.self.ID) {
		return j.folder.refuse("belongs to a journal of %d peers, not %d; set --central-peers to match, or run harrier recover on the folder to go on with this peer alone",
			max(3, len(voters)|1), j.cfg.Peers)
	}
	if j.store, err = j.folder.openStore(); err != nil {
		return err
	}
	j.self = found.self
	j.self.Run++
	if j.self.Journal == 0 {
		err = j.store.reset() // a crash may have interrupted forming
	}
	if err = cmp.Or(err, j.store.saveIdentity(j.self)); err != nil {
		return j.folder.cannotWrite(err)
	}
	snapshots, err := j.folder.snapshots()
	if err != nil {
		return j.folder.cannotWrite(err)
	}

	guarded := &guardedStore{store: j.store, j: j}
	cache, err := raft.NewLogCache(cachedEntries, guarded)
	if err != nil {
		return err
	}
	j.machine = &machine{j: j, due: make(chan uint64, 1)}
	j.machine.snapshotSize.Store(found.snapshotSize)
	j.transport = newTransport(j)
	j.raft, err = raft.NewRaft(raftConfig(j.self.ID), j.machine, cache, guarded, &guardedSnapshots{snapshots, j}, j.transport)
	if err != nil {
		j.transport.Close()
		return j.folder.damaged(err)
	}
	close(j.started)

	s := &steward{j: j}
	s.announce()
	if len(voters) == 1 {
		j.campaign()
	}
	leading, cancel := context.WithCancelCause(j.ctx)
	var lead sync.WaitGroup
	j.resign = func() { cancel(errClosed); lead.Wait() }
	lead.Go(func() { j.followLeadership(leading) })
	j.running.Go(s.run)
	j.running.Go(j.machine.takeSnapshots)
	return nil
}

func raftConfig(id raft.ServerID) *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID = id
	c.Logger = hclog.NewNullLogger() // it logs every retry; the steward reports each trouble once
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = electionTimeout, electionTimeout, electionTimeout
	c.BatchApplyCh = true
	c.MaxAppendEntries = 256
	c.ShutdownOnRemove = false
	c.NoSnapshotRestoreOnStart = true // checking the folder has done it
	c.SnapshotThreshold = 1 << 62     // the machine decides
	c.NoLegacyTelemetry = true
	return c
}

// campaign starts an election now, if no leader has been heard: Raft looks at
// its timer whenever the timeout is lowered.
func (j *Journal) campaign() {
	for _, d := range []time.Duration{electionTimeout + 1, electionTimeout} {
		j.tune(func(c *raft.ReloadableConfig) { c.HeartbeatTimeout, c.ElectionTimeout = d, d })
	}
}

func (j *Journal) tune(change func(*raft.ReloadableConfig)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	c := j.raft.ReloadableConfig()
	change(&c)
	if err := j.raft.ReloadConfig(c); err != nil {
		j.fail(err)
	}
}

// SetPeers gives the other live members that announce. It is first called once
// the daemon has joined gossip, then on each change. It does not block.
func (j *Journal) SetPeers(others []Peer) {
	others = slices.Clone(others)
	j.others.Store(&others)
	j.nudge()
}

func (j *Journal) nudge() {
	select {
	case j.wake <- struct{}{}:
	default:
	}
}

// stop silences the peer, and reports whether this call was the first to.
func (j *Journal) stop(cause error) (first bool) {
	j.stopOnce.Do(func() { j.cancel(cause); first = true })
	return first
}

func (j *Journal) fail(err error) {
	if j.stop(err) {
		go j.cfg.OnFailure(err)
	}
}

// Close stops the peer. A leader first tries briefly to hand leadership over.
func (j *Journal) Close() error { return j.close() }

func (j *Journal) shutDown() error {
	giveUp := time.AfterFunc(j.cfg.handOverTimeout, func() { j.stop(errClosed) })
	defer giveUp.Stop()
	j.resign()
	j.handOver()
	j.stop(errClosed)
	// Raft goes last, since a future that is pending when it stops may never resolve.
	j.running.Wait()
	defer j.folder.unlock()
	return errors.Join(j.raft.Shutdown().Error(), j.store.Close())
}

func (j *Journal) handOver() {
	if j.ctx.Err() != nil || j.raft.State() != raft.Leader {
		return
	}
	others := slices.DeleteFunc(votersOf(j.configuration()), func(id raft.ServerID) bool { return id == j.identity().ID })
	// The barrier drains the queue. Raft refuses batches during a transfer and takes
	// them again if it fails, which would leave a gap in the Term.
	if len(others) == 0 || j.raft.Barrier(j.cfg.handOverTimeout).Error() != nil {
		return
	}
	heir := slices.MaxFunc(others, func(a, b raft.ServerID) int {
		return cmp.Compare(j.transport.progressOf(a).stored, j.transport.progressOf(b).stored)
	})
	_ = j.raft.LeadershipTransferToServer(heir, raft.ServerAddress(heir)).Error() // failing that, they hold an election
}

// Voters is how many peers have a vote, and the addresses of those besides this one, as far as they are known.
func (j *Journal) Voters() (count int, otherAddrs []string) {
	self := j.identity().ID
	for _, server := range j.configuration().Servers {
		if server.Suffrage != raft.Voter {
			continue
		}
		count++
		if addr := j.transport.addrOf(server.ID); server.ID != self && addr != "" {
			otherAddrs = append(otherAddrs, addr)
		}
	}
	return count, otherAddrs
}

func (j *Journal) configuration() raft.Configuration {
	return j.raft.GetConfiguration().Configuration()
}
