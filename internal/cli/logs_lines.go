package cli

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"strconv"

	"github.com/harrier-sched/harrier/internal/client"
)

// lineScan is how many bytes are searched at a time for the end of a stream's last whole line.
const lineScan = 64 << 10

// lineWriter is stdout or stderr, shared by the streams of many tasks. After a failure it drops everything.
type lineWriter struct {
	to     io.Writer
	tagged bool
	apart  bool       // a line that one stream leaves unfinished is ended before another writes
	open   *streamLog // whose line is unfinished
	err    error
}

// copy prints a stream from where it was left. An unfinished line is left in the store if only whole ones are
// wanted, so that none is held in memory, however long.
func (w *lineWriter) copy(s *streamLog, output *client.Output, wholeLines bool) (err error) {
	end := int64(client.NoEnd)
	size, _ := output.Size()
	if wholeLines {
		if end, err = lastLineEnd(s, output); err != nil {
			return err
		}
	}
	for output.Range(s.printed, end); w.err == nil; {
		data, err := output.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		w.write(s, data)
		s.printed += int64(len(data))
	}
	if wholeLines {
		s.scanned = size
	}
	return w.err
}

func lastLineEnd(s *streamLog, output *client.Output) (int64, error) {
	known := max(s.printed, s.scanned)
	for end, _ := output.Size(); end > known; end -= lineScan {
		start := max(known, end-lineScan)
		output.Range(start, end)
		data, err := io.ReadAll(output)
		if i := bytes.LastIndexByte(data, '\n'); i >= 0 || err != nil {
			return start + int64(i) + 1, err
		}
	}
	return s.printed, nil
}

func (w *lineWriter) write(s *streamLog, data []byte) {
	if w.apart && w.open != s {
		w.endLine()
	}
	if w.tagged {
		var tagged []byte
		tag := cmp.Or(inert(s.task.id), strconv.Itoa(s.task.index)) + "\t"
		for line := range bytes.Lines(data) {
			if w.open == nil || len(tagged) > 0 {
				tagged = append(tagged, tag...)
			}
			tagged = append(tagged, line...)
			if len(tagged) >= lineScan {
				w.put(s, tagged)
				tagged = tagged[:0]
			}
		}
		data = tagged
	}
	w.put(s, data)
}

func (w *lineWriter) put(s *streamLog, data []byte) {
	if len(data) == 0 || w.err != nil {
		return
	}
	_, w.err = w.to.Write(data)
	if w.open = s; data[len(data)-1] == '\n' {
		w.open = nil
	}
}

func (w *lineWriter) endLine() {
	if w.open != nil {
		w.put(nil, []byte("\n"))
	}
}
