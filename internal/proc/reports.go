package proc

import (
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"github.com/harrier-sched/harrier/internal/proc/shepherd"
)

// nudgeGap is how often a shepherd that has yet to answer is continued, in case its command has stopped it.
const nudgeGap = 100 * time.Millisecond

// reports reads what one shepherd tells. One goroutine at a time may use it.
type reports struct {
	file        *os.File
	conn        syscall.RawConn
	arrived     shepherd.Reports
	unread      []shepherd.Report
	hasDeadline bool
	lastLeader  int
	used        shepherd.Usage // as the last report had it
}

func newReports(fd int) *reports {
	r := &reports{file: pollable(fd, "shepherd")}
	r.conn, _ = r.file.SyscallConn()
	return r
}

// next fails once the shepherd has exited.
func (r *reports) next() (shepherd.Report, error) {
	if r.hasDeadline {
		_, r.hasDeadline = r.file.SetReadDeadline(time.Time{}), false
	}
	return r.take()
}

// nextWithNudges leaves its deadline standing for the next command, since setting one may wake a thread.
// So the first nudge can come early.
func (r *reports) nextWithNudges(nudge func()) (shepherd.Report, error) {
	for {
		if !r.hasDeadline {
			_, r.hasDeadline = r.file.SetReadDeadline(time.Now().Add(nudgeGap)), true
		}
		report, err := r.take()
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return report, err
		}
		nudge()
		r.hasDeadline = false
	}
}

func (r *reports) take() (report shepherd.Report, err error) {
	if len(r.unread) == 0 {
		if err := r.fill(); err != nil {
			return report, err
		}
	}
	report = r.unread[0]
	r.skip()
	r.used = report.Used
	if report.Event == shepherd.Started {
		r.lastLeader = int(report.Value)
	}
	return report, nil
}

func (r *reports) fill() error {
	var n int
	err := r.conn.Read(func(fd uintptr) (done bool) {
		var err error
		n, err = readPipe(int(fd), r.arrived.Bytes())
		return !errors.Is(err, syscall.EAGAIN)
	})
	if err == nil && n < shepherd.ReportSize {
		return io.EOF
	}
	r.unread = r.arrived[:max(n, 0)/shepherd.ReportSize]
	return err
}

// endedAlready reports whether Ended has come together with Started, and leaves it unread.
func (r *reports) endedAlready() (report shepherd.Report, ended bool) {
	if len(r.unread) > 0 {
		report = r.unread[0]
	}
	return report, report.Event == shepherd.Ended
}

func (r *reports) skip() { r.unread = r.unread[1:] }

// untoldLeader is that of a command whose shepherd was killed while it held Started back, or else 0.
func (r *reports) untoldLeader() (leader int) {
	_ = r.conn.Control(func(fd uintptr) { leader = shepherd.NotedLeader(fd) })
	if leader == r.lastLeader {
		return 0
	}
	return leader
}

func (r *reports) awaitEnd() {
	for {
		if _, err := r.next(); err != nil {
			return
		}
	}
}
