package run

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/sweep"
)

// A joblog is tab-separated, and only ever added to. A heading carries the version of the format, and
// from version 2 the command of the rows beneath it. The state comes last in a row, and no state starts
// with another, so a row that was cut short never looks whole. From version 3, a row may follow a line for each
// path that its task returned. Those have the row's number, so that they count for nothing if the row is deleted.
const (
	joblogMark    = "harrier-joblog-"
	joblogColumns = ":number\tinput\toccurrence\tworker\tattempt\tended\trun_ms\texit_code\tstate"
	headingV1     = joblogMark + "1" + joblogColumns
	headingV2     = joblogMark + "2" + joblogColumns + "\tcommand: " // the command follows
	headingV3     = joblogMark + "3" + joblogColumns + "\tcommand: "
	returnedMark  = joblogMark + "3:returned\t" // the path and the number follow
	joblogCells   = 9
	maxJoblogRow  = 5 * sweep.MaxInput // an escaped byte takes up to four
)

// occurrence is the nth appearance of an input, from 1. Resuming matches on it.
type occurrence struct {
	input string
	nth   int
}

// record is the last row of an occurrence.
type record struct {
	number    int
	succeeded bool
}

// history is what a joblog says of earlier runs.
type history struct {
	records  map[occurrence]record
	returned map[string]occurrence // by path
	command  string                // in the last heading; empty if that is of version 1
	length   int64                 // of the lines that are whole
	unended  bool                  // the last of them lacks its newline
}

// returnedPath is a file or a link that came from the task with a number.
type returnedPath struct {
	path   string
	number int
}

func (h *history) add(input occurrence, row record, before []returnedPath) {
	h.records[input] = row
	for _, returned := range before {
		if returned.number == row.number {
			h.returned[returned.path] = input
		}
	}
}

// damagedError is a line that cannot be read, in a file that is a joblog.
type damagedError struct{ line int }

func (e damagedError) Error() string {
	return fmt.Sprintf("is damaged in line %d; delete that line, and its input will run again", e.line)
}

var (
	errNewerJoblog = errors.New("has a format that this harrier does not know; upgrade, or name another file")
	errNoJoblog    = errors.New("is not a harrier joblog, which is UTF-8 with tabs, and was left as it is; name another file")
)

// readHistory's errors follow the name of the file.
func readHistory(in io.Reader) (history, error) {
	h := history{records: map[occurrence]record{}, returned: map[string]occurrence{}}
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, maxJoblogRow)
	lines.Split(scanEndedLines)
	var offset int64
	var awaiting []returnedPath // their row
	for number := 1; lines.Scan(); number++ {
		raw := lines.Text()
		offset += int64(len(raw))
		last := len(raw) < maxJoblogRow && !strings.ContainsAny(raw, "\r\n")
		line := withoutQuotes(strings.TrimSpace(strings.TrimPrefix(raw, "\ufeff")))
		command, isHeading := parseHeading(line)
		returned, isReturned := parseReturned(line)
		input, row, isRow := parseRow(line)
		switch headed := h.length > 0; {
		case line == "":
			continue
		case isRow && headed:
			h.add(input, row, awaiting)
			awaiting = awaiting[:0]
		case isReturned && headed:
			awaiting = append(awaiting, returned)
			continue // it is whole only with its row
		case last && (headed || isHeading || startsHeading(line)):
			continue // the writer was killed within this line, so it counts as not written
		case isHeading:
			h.command = command
		case line == headingV1:
			h.command = ""
		case strings.HasPrefix(line, joblogMark) && !hasKnownVersion(line):
			return h, errNewerJoblog
		case headed:
			return h, damagedError{number}
		default:
			return h, errNoJoblog
		}
		h.length, h.unended = offset, last
	}
	if err := lines.Err(); err != nil {
		return h, fmt.Errorf("cannot be read: %w", err)
	}
	return h, nil
}

// scanEndedLines yields each line with its LF, CRLF or CR, and a line that is too long in pieces.
func scanEndedLines(data []byte, atEOF bool) (int, []byte, error) {
	end := bytes.IndexAny(data, "\r\n") + 1
	switch full := len(data) >= maxJoblogRow; {
	case len(data) == 0, !atEOF && !full && (end == 0 || end == len(data) && data[end-1] == '\r'):
		return 0, nil, nil
	case end == 0:
		end = len(data)
	case bytes.HasPrefix(data[end-1:], []byte("\r\n")):
		end++
	}
	return end, data[:end], nil
}

// withoutQuotes undoes the quoting of cells by a spreadsheet. No cell that harrier wrote starts with a quote.
func withoutQuotes(line string) string {
	if !strings.Contains(line, `"`) {
		return line
	}
	cells := strings.Split(line, "\t")
	for i, cell := range cells {
		if len(cell) > 1 && cell[0] == '"' && cell[len(cell)-1] == '"' {
			cells[i] = strings.ReplaceAll(cell[1:len(cell)-1], `""`, `"`)
		}
	}
	return strings.TrimRight(strings.Join(cells, "\t"), "\t")
}

func hasKnownVersion(heading string) bool {
	return strings.HasPrefix(heading, joblogMark+"1:") || strings.HasPrefix(heading, joblogMark+"2:") || strings.HasPrefix(heading, joblogMark+"3:")
}

// parseHeading takes one that has a command.
func parseHeading(line string) (command string, ok bool) {
	if command, ok = strings.CutPrefix(line, headingV3); ok {
		return command, true
	}
	return strings.CutPrefix(line, headingV2)
}

func startsHeading(line string) bool {
	return strings.HasPrefix(headingV1, line) || strings.HasPrefix(headingV2, line) || strings.HasPrefix(headingV3, line)
}

func parseReturned(line string) (_ returnedPath, ok bool) {
	rest, ok := strings.CutPrefix(line, returnedMark)
	if !ok {
		return returnedPath{}, false
	}
	cell, digits, _ := strings.Cut(rest, "\t")
	path, pathErr := parseTextCell(cell)
	number, numberErr := strconv.Atoi(digits)
	return returnedPath{path, number}, pathErr == nil && numberErr == nil
}

func parseRow(line string) (_ occurrence, _ record, whole bool) {
	cells := strings.Split(line, "\t")
	if len(cells) != joblogCells {
		return occurrence{}, record{}, false
	}
	number, numberErr := strconv.Atoi(cells[0])
	input, inputErr := parseTextCell(cells[1])
	nth, nthErr := strconv.Atoi(cells[2])
	switch state := cells[joblogCells-1]; state {
	case job.Succeeded.String(), job.Failed.String(), job.TimedOut.String(), job.Lost.String():
		return occurrence{input, nth}, record{number, state == job.Succeeded.String()}, errors.Join(numberErr, inputErr, nthErr) == nil
	}
	return occurrence{}, record{}, false
}

func appendRow(rows []byte, t *task) []byte {
	for _, path := range t.returned {
		rows = fmt.Appendf(rows, "%s%s\t%d\n", returnedMark, textCell(path), t.number)
	}
	exitCode := ""
	if p := t.result.Process; p != nil {
		exitCode = strconv.Itoa(p.ExitCode)
	}
	return fmt.Appendf(rows, "%d\t%s\t%d\t%s\t%d\t%s\t%.3f\t%s\t%s\n",
		t.number, textCell(t.input), t.nth, textCell(t.result.Worker), t.result.Attempt,
		t.ended.UTC().Format(time.RFC3339), milliseconds(t.result.Ran), exitCode, t.result.State)
}

// escape writes any bytes as in a Go string.
func escape(text string) string {
	quoted := strconv.Quote(text)
	return quoted[1 : len(quoted)-1]
}

// textCell keeps a spreadsheet from seeing a formula.
func textCell(text string) string {
	cell := escape(text)
	if cell != "" && strings.IndexByte("=+-@' ", cell[0]) >= 0 {
		return "'" + cell
	}
	return cell
}

func parseTextCell(cell string) (string, error) {
	return strconv.Unquote(`"` + strings.TrimPrefix(cell, "'") + `"`)
}
