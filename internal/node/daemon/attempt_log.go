package daemon

import (
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/wire"
)

// A daemon warns of so many attempts in each window.
const (
	attemptWarnings = 20
	warningWindow   = 10 * time.Second
)

// AttemptLog keeps a job whose every task goes wrong from drowning the log.
type AttemptLog struct {
	windowEnds proto.Time
	warnings   int
}

// Warn falls back to the debug level once the window's warnings are spent.
func (l *AttemptLog) Warn(log *zap.Logger, now proto.Time, message string, fields ...zap.Field) {
	if now >= l.windowEnds {
		*l = AttemptLog{windowEnds: now + warningWindow}
	}
	l.warnings++
	if l.warnings == attemptWarnings+1 {
		log.Warn("too many attempts go wrong; logging them at the debug level", zap.Duration("for", l.windowEnds-now))
	}
	if l.warnings > attemptWarnings {
		log.Debug(message, fields...)
	} else {
		log.Warn(message, fields...)
	}
}

// AttemptFields names an attempt in the log.
func AttemptFields(owner proto.NodeID, id proto.AttemptID, more ...zap.Field) []zap.Field {
	ids := []zap.Field{zap.String("job", wire.PrefixOf(owner).ID(id.Job)), zap.Int("task", id.Index), zap.Int("attempt", id.Number)}
	return append(ids, more...)
}

// Debugging reports whether the debug level is on. The fields of a line cost too much to make for every task.
func Debugging(log *zap.Logger) bool { return log.Core().Enabled(zap.DebugLevel) }
