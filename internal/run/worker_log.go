package run

import (
	"fmt"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// warning is one entry of a worker's log.
type warning struct {
	message string
	fields  map[string]any
}

// warnings is a log that keeps them for the console. A worker logs under its lock, so it must not
// wait for a console that may be stuck in a write.
type warnings struct {
	zapcore.LevelEnabler
	queue chan warning
}

func (w warnings) With([]zapcore.Field) zapcore.Core { return w }

func (w warnings) Sync() error { return nil }

func (w warnings) Check(entry zapcore.Entry, checked *zapcore.CheckedEntry) *zapcore.CheckedEntry {
	if w.Enabled(entry.Level) {
		return checked.AddCore(entry, w)
	}
	return checked
}

func (w warnings) Write(entry zapcore.Entry, fields []zapcore.Field) error {
	values := zapcore.NewMapObjectEncoder()
	for _, field := range fields {
		field.AddTo(values)
	}
	select {
	case w.queue <- warning{entry.Message, values.Fields}:
	default:
	}
	return nil
}

// workerLog shows the warnings of a worker on this machine, until stop has returned.
func (r *runner) workerLog() (log *zap.Logger, stop func()) {
	queue, stopping, stopped := make(chan warning, 64), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			select {
			case w := <-queue:
				r.console.announce("%s", r.phrase(w))
			case <-stopping:
				return
			}
		}
	}()
	return zap.New(warnings{zap.WarnLevel, queue}), func() {
		close(stopping)
		<-stopped
	}
}

// phrase names a task by its input.
func (r *runner) phrase(w warning) string {
	text := w.message
	if index, ok := w.fields["task"].(int64); ok {
		r.mu.Lock()
		if t := r.tasks[int(index)]; t != nil {
			text = r.describe(t) + ": " + text
		}
		r.mu.Unlock()
	}
	if programs, ok := w.fields["programs"].([]any); ok && len(programs) > 0 {
		text += fmt.Sprintf(": %q", programs)
	}
	if cause, ok := w.fields["error"]; ok {
		text += fmt.Sprint(": ", cause)
	}
	return text
}
