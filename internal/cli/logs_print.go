package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/backoff"
	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
)

// tailPauses are those between looks at a stream whose attempt is over, and whose end may yet arrive.
var tailPauses = backoff.Doubling{First: client.LookInterval, Longest: 2 * time.Second}

// logPrinter prints each byte of a job's output once, however often it is asked to and whether that is live or with a result.
type logPrinter struct {
	*conversation
	flags      *logsCommand
	lines      [2]lineWriter
	wholeLines bool // a growing stream's last line waits for its newline
	incomplete bool
	racing     bool // tasks have replicas, so whose output counts is known only at their end

	begun map[int]*taskLog // the tasks that are being printed, by index
	ended []bool           // by index: its result has been printed
	tails []*streamLog     // of attempts that are over
}

// taskLog is how far a task has been printed.
type taskLog struct {
	index    int
	id       string
	first    int // the earliest attempt to print
	attempts map[int]*[2]streamLog
}

// streamLog is how far a stream has been printed.
type streamLog struct {
	task    *taskLog
	attempt int
	stream  job.Stream
	printed int64
	scanned int64 // there is no newline from printed up to here
	done    bool

	pause time.Duration // zero unless it is among the tails
	due   time.Time
}

func newLogPrinter(c *conversation, flags *logsCommand) *logPrinter {
	p := &logPrinter{conversation: c, flags: flags, begun: map[int]*taskLog{}}
	for stream, w := range []io.Writer{c.Stdout, c.Stderr} {
		p.lines[stream] = lineWriter{to: w, tagged: flags.Tag, apart: flags.Tag || flags.Follow}
	}
	return p
}

// begin notes a task, unless that was done. Attempts before the first are left out.
func (p *logPrinter) begin(r *job.Result, first int) *taskLog {
	if p.flags.AllAttempts {
		first = 1
	}
	if p.begun[r.Index] == nil {
		p.begun[r.Index] = &taskLog{index: r.Index, id: r.ID, first: max(1, first), attempts: map[int]*[2]streamLog{}}
	}
	return p.begun[r.Index]
}

// streams announces a retry when it is first asked for it.
func (p *logPrinter) streams(t *taskLog, attempt int) *[2]streamLog {
	if t.attempts[attempt] == nil {
		t.attempts[attempt] = &[2]streamLog{{task: t, attempt: attempt, stream: job.Stdout}, {task: t, attempt: attempt, stream: job.Stderr}}
		if attempt > t.first && p.racing {
			p.say("task %s also has attempt %d", nameTask(t.index, t.id), attempt)
		} else if attempt > t.first {
			p.say("task %s runs again, as attempt %d", nameTask(t.index, t.id), attempt)
		}
	}
	return t.attempts[attempt]
}

func (p *logPrinter) hasEnded(index int) bool { return index < len(p.ended) && p.ended[index] }

// printResult prints the rest of a task that has ended, and says how if it failed.
func (p *logPrinter) printResult(r *job.Result) error {
	if p.hasEnded(r.Index) {
		return nil
	}
	if p.json {
		delete(p.begun, r.Index)
		return p.printJSON(r)
	}
	t := p.begin(r, 1)
	if winner := max(1, r.Attempt); winner < t.first || p.racing && !p.flags.AllAttempts {
		t.first = winner // of attempts that run at once, any may win
	}
	if err := p.printUpTo(t, r.Attempt, r); err != nil {
		return err
	}
	if len(r.Output) > 0 && p.flags.Task == nil {
		p.lines[job.Stdout].endLine()
	}
	if r.Process != nil && len(r.Process.Killed) > 0 {
		p.say("task %s: %s", nameTask(r.Index, r.ID), r.Process.DescribeKilled())
	}
	if r.State.Failure() || p.flags.Task != nil && r.State != job.Succeeded {
		p.say("t%s", describeFault(r)[1:])
	}
	p.ended = append(p.ended, make([]bool, max(0, r.Index+1-len(p.ended)))...)
	p.ended[r.Index] = true
	delete(p.begun, r.Index)
	return nil
}

// printSoFar prints what a task that had not ended has written.
func (p *logPrinter) printSoFar(r *job.Result) error {
	if p.json || p.hasEnded(r.Index) {
		return nil
	}
	return p.printUpTo(p.begin(r, r.Attempt), r.Attempt, nil)
}

// printUpTo prints a task's attempts in order. The result is nil unless the task has ended.
func (p *logPrinter) printUpTo(t *taskLog, last int, result *job.Result) error {
	for attempt := t.first; attempt <= last; attempt++ {
		streams := p.streams(t, attempt)
		for i := range streams {
			// Without --follow a task's output stays together, so the tail of one that was cancelled just now is waited for.
			s := &streams[i]
			if err := p.print(s, result, result != nil && !p.flags.Follow); err != nil {
				return err
			}
			if p.flags.Follow && !s.done && s.pause == 0 {
				s.pause, p.tails = tailPauses.First, append(p.tails, s)
			}
		}
	}
	return nil
}

// printAttempt prints one attempt, and no result.
func (p *logPrinter) printAttempt(r *job.Result, attempt int) error {
	streams := p.streams(p.begin(r, attempt), attempt)
	look := func() (done bool, err error) {
		err = cmp.Or(p.print(&streams[job.Stdout], nil, r.State.Ended()), p.print(&streams[job.Stderr], nil, r.State.Ended()))
		return !p.flags.Follow || streams[job.Stdout].done && streams[job.Stderr].done, err
	}
	if attempt > r.Attempt {
		return job.Errorf(job.NotFound, "task %s has had no attempt %d; it has had %d", nameTask(r.Index, r.ID), attempt, r.Attempt)
	}
	return p.poll(followPauses, look)
}

// live prints what the wanted tasks have written since the last call. The last call waits for what is on its way.
func (p *logPrinter) live(last bool, wanted func(index int) bool) error {
	for _, s := range p.tails {
		if last || time.Now().After(s.due) {
			if err := p.print(s, nil, last); err != nil {
				return err
			}
			s.pause, s.due = tailPauses.After(s.pause), time.Now().Add(s.pause)
		}
	}
	p.tails = slices.DeleteFunc(p.tails, func(s *streamLog) bool { return s.done })
	if last || p.json || p.racing {
		return nil
	}
	growing, err := p.cluster.GrowingOutputs(p.Stop, p.flags.ID)
	for i := 0; i < len(growing) && err == nil; i++ {
		if g := growing[i]; wanted(g.Index) && !p.hasEnded(g.Index) {
			err = p.printGrowing(g)
		}
	}
	return err
}

func (p *logPrinter) printGrowing(g client.GrowingOutput) error {
	t := p.begun[g.Index]
	if t == nil {
		task, err := p.task(p.flags.ID, g.Index)
		if err != nil {
			return err
		}
		t = p.begin(&task.Result, 1)
	}
	if g.Attempt < t.first {
		return nil
	}
	if t.attempts[g.Attempt] == nil {
		if err := p.printUpTo(t, g.Attempt-1, nil); err != nil {
			return err
		}
	}
	if s := &p.streams(t, g.Attempt)[g.Stream]; g.Size > max(s.printed, s.scanned) {
		return p.print(s, nil, false)
	}
	return nil
}

// print prints a stream on from where it was left: what there is, or with wait all that there will be.
func (p *logPrinter) print(s *streamLog, result *job.Result, wait bool) error {
	if s.done {
		return nil
	}
	query := client.OutputQuery{Index: s.task.index, Attempt: s.attempt, Stream: s.stream, Follow: wait, Result: result}
	output, err := p.cluster.Output(p.Stop, p.flags.ID, query)
	if err == nil {
		_, extent := output.Size()
		err = p.lines[s.stream].copy(s, output, p.wholeLines && !wait && extent == client.Growing)
		s.done = err == nil && (wait || extent != client.Growing)
	}
	if unwritten := p.lines[s.stream].err; err == nil || unwritten != nil {
		return unwritten
	}
	err = p.passOver(err)
	s.done = err == nil
	return err
}

// passOver reports an error that is about one task's output, so that the rest is still printed. It returns any other.
func (p *logPrinter) passOver(err error) error {
	if p.Stop.Err() != nil || errors.Is(err, job.Unavailable) || errors.Is(err, job.JobLost) {
		return err
	}
	p.lacks("%v", err)
	return nil
}

// lacks says what cannot be printed, and so makes the command fail.
func (p *logPrinter) lacks(format string, args ...any) {
	p.incomplete = true
	p.say(format, args...)
}

func (p *logPrinter) say(format string, args ...any) {
	p.lines[job.Stderr].endLine()
	p.remark("harrier: %s", fmt.Sprintf(format, args...))
}

func (p *logPrinter) close() error {
	if p.flags.Tag {
		p.lines[job.Stdout].endLine()
		p.lines[job.Stderr].endLine()
	}
	return cmp.Or(p.lines[job.Stdout].err, p.lines[job.Stderr].err)
}
