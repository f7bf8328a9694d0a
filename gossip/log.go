package gossip

import (
	"sync"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// logBurst lines of a kind are logged each minute, so a stranger's packets cannot fill a disk.
const logBurst = 30

// limitedCore does what zap's sampler does, without its table of 450 KB, which would be most of a worker's memory.
type limitedCore struct {
	zapcore.Core

	mu     sync.Mutex
	since  time.Time
	counts map[lineKind]int
}

type lineKind struct {
	level   zapcore.Level
	message string
}

func limited(logger *zap.Logger) *zap.Logger {
	if logger == nil {
		return zap.NewNop()
	}
	return logger.WithOptions(zap.WrapCore(func(core zapcore.Core) zapcore.Core { return &limitedCore{Core: core} }))
}

func (c *limitedCore) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if !c.Enabled(entry.Level) || c.count(entry) > logBurst {
		return checked
	}
	return c.Core.Check(entry, checked)
}

func (c *limitedCore) count(entry zapcore.Entry) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if entry.Time.Sub(c.since) >= time.Minute {
		c.since, c.counts = entry.Time, map[lineKind]int{}
	}
	kind := lineKind{entry.Level, entry.Message}
	c.counts[kind]++
	return c.counts[kind]
}
