package gossip

import (
	"errors"
	"strings"

	"github.com/hashicorp/memberlist"
	"github.com/tinylib/msgp/msgp"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// delegate takes memberlist's calls and log lines, and keeps their methods out
// of Node's API. None of them may block or call memberlist.
type delegate struct{ *Node }

var errNotPooled = errors.New("only schedulers are in the pool")

func (d delegate) NodeMeta(int) []byte             { return d.view.self.appendTo(nil) }
func (d delegate) GetBroadcasts(int, int) [][]byte { return nil }
func (d delegate) LocalState(bool) []byte          { return d.view.snapshot() }
func (d delegate) NotifyUpdate(*memberlist.Node)   {} // a member's card never changes

func (d delegate) MergeRemoteState(b []byte, _ bool) {
	if s, ok := readState(b); ok {
		d.view.takeState(s)
	}
}

func (d delegate) NotifyMsg(b []byte) {
	if len(b) == 0 {
		return
	}
	switch kind, body := b[0], b[1:]; kind {
	case kindValues:
		d.view.merge(body)
	case kindGoodbye:
		if id, _, err := msgp.ReadUint64Bytes(body); err == nil {
			d.view.markLeft(id)
		}
	case kindCall, kindAnswer:
		if w, ok := readWord(body); ok {
			d.view.hear(w, kind == kindCall)
		}
	case kindRoll, kindLastRoll:
		d.MergeRemoteState(body, false)
		if kind == kindLastRoll {
			d.hasRoll.raise()
		}
	}
}

// NotifyAlive keeps workers out of the pool. Each is alone in its own memberlist.
func (d delegate) NotifyAlive(node *memberlist.Node) error {
	c, ok := readCard(node.Meta)
	switch {
	case !ok || nodeName(c.ID) != node.Name:
		return errors.New("it does not describe itself")
	case c.ID != d.cfg.Self.ID && !d.view.pooled(c.Role):
		return errNotPooled
	}
	return nil
}

func (d delegate) NotifyJoin(node *memberlist.Node) {
	c, _ := readCard(node.Meta) // NotifyAlive has checked it
	if c.ID == d.cfg.Self.ID {
		return
	}
	if d.view.add(c) {
		d.view.exchangeSoon(c.gossip) // its values were dropped, and it may know of others
	}
	d.spawn(func() {
		<-d.created
		d.sendRoll(c.gossip)
	})
}

func (d delegate) NotifyLeave(node *memberlist.Node) {
	c, _ := readCard(node.Meta)
	d.view.remove(c.ID)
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

	switch {
	case strings.HasSuffix(text, errNotPooled.Error()):
		return
	case strings.HasPrefix(text, "Got ping for unexpected node"): // an earlier run at this address
		level = zap.DebugLevel
	case strings.HasPrefix(text, "Too many pending push/pull"): // the joiner tries again
		level = zap.DebugLevel
	}
	d.log.Log(level, "gossip", zap.String("detail", text))
}
