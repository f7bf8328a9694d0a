package node

import (
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/wire"
)

// A daemon warns of so many attempts in each window.
const (
	attemptWarnings = 20
	warningWindow   = 10 * time.Second
)

// attemptLog keeps a job whose every task goes wrong from drowning the log.
type attemptLog struct {
	windowEnds proto.Time
	warnings   int
}

// warn falls back to the debug level once the window's warnings are spent.
func (l *attemptLog) warn(log *zap.Logger, now proto.Time, message string, fields ...zap.Field) {
	if now >= l.windowEnds {
		*l = attemptLog{windowEnds: now + warningWindow}
	}
	if l.warnings++; l.warnings == attemptWarnings+1 {
		log.Warn("too many attempts go wrong; logging them at the debug level", zap.Duration("for", l.windowEnds-now))
	}
	if l.warnings > attemptWarnings {
		log.Debug(message, fields...)
	} else {
		log.Warn(message, fields...)
	}
}

func attemptFields(owner proto.NodeID, id proto.AttemptID, more ...zap.Field) []zap.Field {
	ids := []zap.Field{zap.String("job", wire.PrefixOf(owner).ID(id.Job)), zap.Int("task", id.Index), zap.Int("attempt", id.Number)}
	return append(ids, more...)
}

func faultFields(fault *job.Fault) zap.Field {
	if fault == nil {
		return zap.Skip()
	}
	return zap.Inline(zap.DictObject(zap.String("code", fault.Code), zap.String("error", fault.Message)))
}

func debugging(log *zap.Logger) bool { return log.Core().Enabled(zap.DebugLevel) }
