package gossip

import (
	"encoding/binary"
	"encoding/json"
	"net/netip"
	"strings"

	"github.com/hashicorp/memberlist"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// delegate takes memberlist's calls and log lines, and keeps their methods out
// of Node's API. None of them may block or call memberlist.
type delegate struct {
	*Node
	meta []byte
}

func (d delegate) NodeMeta(int) []byte               { return d.meta }
func (d delegate) GetBroadcasts(int, int) [][]byte   { return nil }
func (d delegate) LocalState(bool) []byte            { return d.view.snapshot() }
func (d delegate) MergeRemoteState(b []byte, _ bool) { d.view.merge(b) }
func (d delegate) NotifyUpdate(*memberlist.Node)     {} // a member's meta never changes

func (d delegate) NotifyMsg(b []byte) {
	switch {
	case len(b) > 0 && b[0] == kindValues:
		d.view.merge(b[1:])
	case len(b) > 8 && b[0] == kindGoodbye:
		d.view.markLeft(binary.BigEndian.Uint64(b[1:]))
	}
}

func (d delegate) NotifyJoin(node *memberlist.Node) {
	m, addr, ok := describe(node)
	if !ok {
		d.log.Warn("ignoring a gossip member that does not describe itself", zap.String("addr", node.Address()))
		return
	}
	if d.view.add(m, addr) {
		d.syncSoon(addr) // its values were dropped, and it may know of others
	}
}

func (d delegate) NotifyLeave(node *memberlist.Node) {
	if m, _, ok := describe(node); ok {
		d.view.remove(m.ID)
	}
}

func describe(node *memberlist.Node) (m meta, addr netip.AddrPort, ok bool) {
	ip, ok := netip.AddrFromSlice(node.Addr)
	ok = ok && json.Unmarshal(node.Meta, &m) == nil && nodeName(m.ID) == node.Name
	return m, netip.AddrPortFrom(ip.Unmap(), node.Port), ok
}

// logLevels maps memberlist's prefixes. Its errors are about one peer or one
// packet, and it recovers from them, so to an operator they are warnings.
var logLevels = map[string]zapcore.Level{
	"[DEBUG]": zap.DebugLevel,
	"[INFO]":  zap.InfoLevel,
	"[WARN]":  zap.WarnLevel,
	"[ERR]":   zap.WarnLevel,
	"[ERROR]": zap.WarnLevel,
}

// Write takes one line of memberlist's log.
func (d delegate) Write(b []byte) (int, error) {
	if d.ctx.Err() == nil { // closing its sockets makes it complain
		d.logLine(strings.TrimSpace(string(b)))
	}
	return len(b), nil
}

func (d delegate) logLine(line string) {
	prefix, text, _ := strings.Cut(line, " ")
	level, ok := logLevels[prefix]
	if !ok {
		level, text = zap.WarnLevel, line
	}
	text = strings.TrimPrefix(text, "memberlist: ")

	// An authentic ping for another name comes from the cluster of an earlier
	// run at this address. The log is the only place where memberlist tells of it.
	if rest, ok := strings.CutPrefix(text, "Got ping for unexpected node '"); ok {
		_, from, _ := strings.Cut(rest, " from=")
		if addr, err := netip.ParseAddrPort(from); err == nil && len(d.view.others()) == 0 {
			d.syncSoon(addr)
		}
	}
	if strings.HasPrefix(text, "Got ping for unexpected node") {
		level = zap.DebugLevel
	}
	d.log.Log(level, "gossip", zap.String("detail", text))
}
