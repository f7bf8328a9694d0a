package journal

import (
	"io"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

const (
	// callBytes is the size from which a call takes no further entry.
	callBytes  = 4 << 20
	retryPause = 100 * time.Millisecond
)

// progress is what a leader knows of a follower.
type progress struct {
	heard    time.Time
	stored   uint64 // the last entry that it is known to have
	caughtUp bool   // it had every committed entry when last sent any
	snapshot uint64 // the last entry of the snapshot that it was last sent
	stuckAt  uint64 // the end of its log, if it refuses what follows that snapshot
}

// transport carries Raft's messages. To Raft a peer's address is its id, which
// never changes; the real address is looked up in the announcements on dialling.
type transport struct {
	*raft.NetworkTransport
	j        *Journal
	incoming chan net.Conn

	mu       sync.Mutex
	addrs    map[raft.ServerID]string // outlive the announcements, as gossip may lose a live peer
	progress map[raft.ServerID]progress
	windows  map[raft.ServerID]*window
}

func newTransport(j *Journal) *transport {
	t := &transport{
		j: j, incoming: make(chan net.Conn),
		addrs: map[raft.ServerID]string{}, progress: map[raft.ServerID]progress{}, windows: map[raft.ServerID]*window{},
	}
	t.NetworkTransport = raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:  stream{t, idAddr(j.self.ID)},
		Logger:  hclog.NewNullLogger(),
		MaxPool: 3,
		Timeout: 0, // the connections watch for stalls instead
		// No pipeline: entries that arrive during one call go together in the next.
		MaxRPCsInFlight:         1,
		MsgpackUseNewTimeFormat: true,
	})
	return t
}

// AppendEntries splits a large call, since Raft counts entries and not bytes. So a follower holds
// little at a time, and a broken connection does not lose what has already crossed.
func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	<-t.j.started
	rest := *req
	for n := fitting(rest.Entries); n < len(rest.Entries); n = fitting(rest.Entries) {
		part, last := rest, rest.Entries[n-1]
		// What the follower has beyond this part may be a deposed leader's, and must not count as committed.
		part.Entries, part.LeaderCommitIndex = rest.Entries[:n], min(rest.LeaderCommitIndex, last.Index)
		if err := t.appendInsistently(id, target, &part, resp, req.LeaderCommitIndex); err != nil || !resp.Success {
			return err
		}
		rest.Entries, rest.PrevLogEntry, rest.PrevLogTerm = rest.Entries[n:], last.Index, last.Term
	}
	return t.appendInsistently(id, target, &rest, resp, req.LeaderCommitIndex)
}

// fitting is how many of the entries go into one call.
func fitting(entries []*raft.Log) (n int) {
	for size := 0; n < len(entries) && size < callBytes; n++ {
		size += len(entries[n].Data)
	}
	return n
}

// appendInsistently retries for as long as Raft still wants the call. Raft's own
// retries slow to ten seconds, for which a returning peer would be of no use.
func (t *transport) appendInsistently(id raft.ServerID, target raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse, committed uint64) error {
	window := t.windowOf(id)
	for {
		departed := window.depart()
		err := t.NetworkTransport.AppendEntries(id, target, req, resp)
		if err == nil {
			if isHeartbeat(req) {
				window.renew(departed)
			}
			t.record(id, req, resp, committed)
			return nil
		}
		window.forgetRoute()
		member := slices.ContainsFunc(t.j.configuration().Servers, func(s raft.Server) bool { return s.ID == id })
		if !member || t.j.raft.State() != raft.Leader || t.j.raft.CurrentTerm() != req.Term {
			return err
		}
		select {
		case <-time.After(retryPause):
		case <-t.j.ctx.Done():
			return err
		}
	}
}

func isHeartbeat(req *raft.AppendEntriesRequest) bool {
	return req.PrevLogEntry == 0 && len(req.Entries) == 0
}

func (t *transport) record(id raft.ServerID, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse, committed uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.progress[id]
	p.heard = time.Now()
	if !isHeartbeat(req) {
		last := req.PrevLogEntry + uint64(len(req.Entries))
		p.caughtUp = resp.Success && last >= committed
		if resp.Success {
			p.stored, p.stuckAt = last, 0
		} else if p.snapshot > 0 && p.snapshot == req.PrevLogEntry && resp.Term == req.Term {
			p.stuckAt = resp.LastLog
		}
	}
	t.progress[id] = p
}

func (t *transport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress, req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, data io.Reader) error {
	err := t.NetworkTransport.InstallSnapshot(id, target, req, resp, data)
	if err == nil && resp.Success {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.progress[id] = progress{heard: time.Now(), snapshot: req.LastLogIndex}
	}
	return err
}

func (t *transport) progressOf(id raft.ServerID) progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.progress[id]
}

func (t *transport) windowOf(id raft.ServerID) *window {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.windows[id] == nil {
		t.windows[id] = newWindow()
	}
	return t.windows[id]
}

func (t *transport) learn(members []member) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, m := range members {
		t.addrs[m.ID] = m.addr
	}
}

func (t *transport) addrOf(id raft.ServerID) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.addrs[id]
}
