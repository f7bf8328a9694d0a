package executor

import (
	"bytes"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

const (
	maxLogLine = 2 << 10
	tailBytes  = 4 << 10
	// An executor's processes together log up to logLines lines in each logWindow.
	logLines  = 200
	logWindow = 10 * time.Second
)

// throttledLog keeps a talkative executor from drowning the worker's log, and says what it drops.
type throttledLog struct {
	to *zap.Logger

	mu      sync.Mutex
	opened  time.Time
	printed int // in the window, logged or not
}

func (l *throttledLog) line(stream string, text []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := time.Now(); now.Sub(l.opened) >= logWindow {
		l.opened, l.printed = now, 0
	}
	switch l.printed++; {
	case l.printed <= logLines:
		l.to.Info("executor output", zap.String(stream, string(text)))
	case l.printed == logLines+1:
		l.to.Warn("an executor prints too much; leaving its output out", zap.Duration("for", logWindow-time.Since(l.opened)))
	}
}

// stream passes one output of a process on to its task's caller, if that takes it, or else logs it line by line. It keeps the end.
type stream struct {
	log        *throttledLog
	name       string
	which      job.Stream
	listener   *listener
	line, tail []byte
}

// listener is the task whose caller takes a process's output, if any.
type listener struct {
	mu   sync.Mutex
	task *worker.Task
}

// set returns once the last task is told nothing more.
func (l *listener) set(task *worker.Task) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.task = task
}

func (l *listener) tell(which job.Stream, data []byte) (heard bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.task != nil {
		l.task.Print(which, data)
	}
	return l.task != nil
}

func (s *stream) Write(data []byte) (int, error) {
	s.tail = append(s.tail, data[max(0, len(data)-tailBytes):]...)
	s.tail = s.tail[max(0, len(s.tail)-tailBytes):]
	if s.listener.tell(s.which, data) {
		return len(data), nil
	}
	for piece := range bytes.Lines(data) {
		s.line = append(s.line, piece[:min(len(piece), maxLogLine-len(s.line))]...)
		if piece[len(piece)-1] == '\n' {
			s.endLine()
		}
	}
	return len(data), nil
}

func (s *stream) endLine() {
	if text := bytes.TrimRight(s.line, "\r\n"); len(text) > 0 {
		s.log.line(s.name, text)
	}
	s.line = s.line[:0]
}

// end may be called once the writes are over.
func (s *stream) end() string {
	return strings.ToValidUTF8(strings.TrimSpace(string(s.tail)), "\uFFFD")
}
