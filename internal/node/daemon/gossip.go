package daemon

import (
	"errors"
	"strconv"
	"strings"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/wire"
)

// The keys of gossiped values.
const (
	SettingsKey  = "settings"
	CharterKey   = "charter"
	FlagKey      = "flag"
	ProfileKey   = "profile"
	UsageKey     = "usage"
	OccupancyKey = "occupancy"
	JournalKey   = "journal"
	InheritedKey = "inherited" // always with a Numbered suffix

	// DurableSuffix marks the keys of the owner of the durable jobs, which uses its daemon's gossip.
	DurableSuffix = "-durable"
)

// Numbered is a suffix for keys of which a member may have many. It uses the numbers from 0 on, with no gap.
func Numbered(n int) string { return "-" + strconv.Itoa(n) }

// Gossip is a member's gossip. Until the member listens, which one in a local cluster never does,
// it knows nothing and tells nobody.
type Gossip struct {
	owner   *Node
	started atomic.Pointer[gossip.Node]
}

// Started reports whether the member gossips.
func (g *Gossip) Started() bool { return g.started.Load() != nil }

// Addr is where the member gossips.
func (g *Gossip) Addr() string {
	if node := g.started.Load(); node != nil {
		return node.Addr()
	}
	return ""
}

// Join meets the members that gossip at some addresses.
func (g *Gossip) Join(addrs ...string) error {
	if node := g.started.Load(); node != nil {
		return node.Join(addrs...)
	}
	return errors.New("this daemon does not gossip")
}

// Members is those that this one lists, with itself: all for a scheduler, and for a worker the schedulers and a few peers.
func (g *Gossip) Members() []gossip.Member {
	if node := g.started.Load(); node != nil {
		return node.Members()
	}
	return nil
}

// Value is what a member has last published under a key, or nil.
func (g *Gossip) Value(from proto.NodeID, key string) []byte {
	if node := g.started.Load(); node != nil {
		return node.Value(uint64(from), key)
	}
	return nil
}

// Doubt has gossip check on a member soon.
func (g *Gossip) Doubt(id proto.NodeID) {
	if node := g.started.Load(); node != nil {
		node.Doubt(uint64(id))
	}
}

// Publish gossips a message.
func (g *Gossip) Publish(key string, m wire.Message) {
	if g.Started() {
		value, _ := m.MarshalMsg(nil) // plain fields cannot fail
		g.PublishBytes(key, value)
	}
}

// PublishBytes gossips a value.
func (g *Gossip) PublishBytes(key string, value []byte) {
	node := g.started.Load()
	if node == nil {
		return
	}
	publish := node.PublishToSchedulers
	if strings.HasPrefix(key, FlagKey) { // workers read nothing else
		publish = node.Publish
	}
	if err := publish(key, value); err != nil && g.owner.Life.Err() == nil {
		g.owner.Log.Warn("cannot gossip a value", zap.String("key", key), zap.Error(err))
	}
}

func (g *Gossip) close() {
	if node := g.started.Load(); node != nil {
		_ = node.Close() // the others will notice by themselves
	}
}

// Decode reads a gossiped value. It logs one that is garbage, and returns nil.
func Decode[T any, M interface {
	*T
	wire.Message
}](log *zap.Logger, key string, value []byte) *T {
	decoded := new(T)
	if _, err := M(decoded).UnmarshalMsg(value); err != nil {
		log.Warn("cannot read a gossiped value", zap.String("key", key), zap.Error(err))
		return nil
	}
	return decoded
}
