package run

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// A joblog is tab-separated. The first heading carries the version of the format. The state
// comes last, and no state starts with another, so a row that was cut short never looks whole.
const (
	joblogMark   = "harrier-joblog-"
	joblogHeader = joblogMark + "1:number\tinput\toccurrence\tworker\tattempt\tended\trun_ms\texit_code\tstate"
	joblogCells  = 9
	maxJoblogRow = 5 * maxInput // an escaped byte takes up to four
)

// occurrence is the nth appearance of an input, from 1. Resuming matches on it.
type occurrence struct {
	input string
	nth   int
}

// joblog records finished tasks, and remembers those of earlier runs.
type joblog struct {
	path      string
	succeeded map[occurrence]bool // by the last row of each
	keep      int64               // the length of the rows that a resumed run leaves in place
	unended   bool                // the last of them lacks its newline
	file      *os.File
	rows      []byte // not written yet
}

// readJoblog checks that the file, if there is one, is a joblog. It changes nothing.
func readJoblog(path string, resume bool) (*joblog, error) {
	l := &joblog{path: path, succeeded: map[occurrence]bool{}}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return l, nil
	case err == nil && !info.Mode().IsRegular() && resume:
		return nil, invalid("--joblog: %s is not a plain file, so there is nothing to resume from; name one", path)
	case err == nil && !info.Mode().IsRegular():
		return l, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, invalid("--joblog: %v", err)
	}
	defer file.Close()
	return l, l.read(bufio.NewReaderSize(file, int(min(info.Size()+1, maxJoblogRow))), resume)
}

func (l *joblog) read(lines *bufio.Reader, resume bool) error {
	var offset int64
	for number, last := 1, false; !last; number++ {
		raw, err := lines.ReadSlice('\n')
		last = errors.Is(err, io.EOF)
		if err != nil && !last && !errors.Is(err, bufio.ErrBufferFull) {
			return invalid("--joblog: %v", err)
		}
		offset += int64(len(raw))
		line := strings.TrimSpace(strings.TrimPrefix(string(raw), "\ufeff"))
		switch headed := l.keep > 0; {
		case line == "":
			continue
		case line == joblogHeader && !resume:
			return nil
		case line == joblogHeader || headed && l.remember(line):
			l.keep, l.unended = offset, last
		case last && (headed || strings.HasPrefix(joblogHeader, line)):
			// The writer was killed within this line, so its task counts as not run.
		case headed:
			return invalid("--joblog: line %d of %s is damaged; delete that line, and its input will run again", number, l.path)
		case strings.HasPrefix(line, joblogMark):
			return invalid("--joblog: %s has a format that this harrier does not know; upgrade, or name another file", l.path)
		default:
			return invalid("--joblog: %s is not a harrier joblog, and was left as it is; name another file", l.path)
		}
	}
	return nil
}

// remember reports whether the row is whole.
func (l *joblog) remember(row string) bool {
	cells := strings.Split(row, "\t")
	if len(cells) != joblogCells {
		return false
	}
	input, inputErr := strconv.Unquote(`"` + strings.TrimPrefix(cells[1], "'") + `"`)
	nth, nthErr := strconv.Atoi(cells[2])
	if inputErr != nil || nthErr != nil {
		return false
	}
	switch state := cells[joblogCells-1]; state {
	case job.Succeeded.String(), job.Failed.String(), job.TimedOut.String(), job.Lost.String():
		l.succeeded[occurrence{input, nth}] = state == job.Succeeded.String()
		return true
	}
	return false
}

// textCell escapes any bytes as in a Go string, and keeps a spreadsheet from seeing a formula.
func textCell(text string) string {
	quoted := strconv.Quote(text)
	cell := quoted[1 : len(quoted)-1]
	if cell != "" && strings.IndexByte("=+-@' ", cell[0]) >= 0 {
		return "'" + cell
	}
	return cell
}

// begin opens the file, and drops from it whatever the run does not build on.
func (l *joblog) begin() (err error) {
	if l.file, err = os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666); err != nil {
		return invalid("--joblog: %v", err)
	}
	if info, err := l.file.Stat(); err == nil && info.Mode().IsRegular() {
		if err := l.file.Truncate(l.keep); err != nil {
			return fmt.Errorf("cannot write the joblog: %w", err)
		}
	}
	if l.keep == 0 {
		l.rows = append(l.rows, joblogHeader+"\n"...)
	} else if l.unended {
		l.rows = append(l.rows, '\n')
	}
	return l.commit()
}

// add notes a task for the next commit.
func (l *joblog) add(t *task) {
	exitCode := ""
	if p := t.result.Process; p != nil {
		exitCode = strconv.Itoa(p.ExitCode)
	}
	l.rows = fmt.Appendf(l.rows, "%d\t%s\t%d\t%s\t%d\t%s\t%.3f\t%s\t%s\n",
		t.number, textCell(t.input), t.nth, textCell(t.result.Worker), t.result.Attempt,
		t.ended.UTC().Format(time.RFC3339), milliseconds(t.result.Ran), exitCode, t.result.State)
}

func (l *joblog) commit() error {
	if len(l.rows) == 0 {
		return nil
	}
	_, err := l.file.Write(l.rows)
	l.rows = l.rows[:0]
	if err != nil {
		return fmt.Errorf("cannot write the joblog: %w", err)
	}
	return nil
}
