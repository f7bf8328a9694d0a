package sweep

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

const (
	unknown = -1 // as a count
	// maxHeld limits the files that are kept in memory, all together.
	maxHeld = 256 << 20
)

// list is one source of inputs.
type list struct {
	name   string
	linked bool            // it advances with the list before it
	open   func() *records // starts a pass
	count  int             // of its rows, or unknown
	// stream is nil unless the list is read from one. It allows one pass, unless it is held or is a plain file.
	stream io.Reader
	null   bool

	table
}

// gatherLists opens the lists in the order of their numbers. Words is what follows the command.
func (s *Sweep) gatherLists(words []Word, stdin io.Reader) error {
	for _, path := range s.flags.ArgFile {
		if err := s.addFile("-a", string(path), stdin); err != nil {
			return err
		}
	}
	for _, text := range s.flags.Range {
		l, err := rangeList(string(text))
		if err != nil {
			return err
		}
		s.lists = append(s.lists, l)
	}
	for len(words) > 0 {
		marker := string(words[0])
		var items []string
		items, words = cut(words[1:])
		if err := s.addWords(marker, items, stdin); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sweep) addWords(marker string, items []string, stdin io.Reader) error {
	kind, linked := strings.CutSuffix(marker, "+")
	switch {
	case linked && len(s.lists) == 0:
		return invalid("%s pairs its inputs with the list before it, and there is none; write %s for the first list", marker, kind)
	case kind == ":::":
		s.lists = append(s.lists, &list{
			name: fmt.Sprintf("list %d", len(s.lists)+1), linked: linked, count: len(items),
			open: indexed(len(items), func(i int) string { return items[i] }), table: s.newTable(nil),
		})
		return nil
	case len(items) == 0:
		return invalid("%s names no file; write it like %[1]s inputs.txt", marker)
	}
	for _, path := range items {
		if err := s.addFile(marker, path, stdin); err != nil {
			return err
		}
		s.lists[len(s.lists)-1].linked = linked
	}
	return nil
}

func (s *Sweep) addFile(marker, path string, stdin io.Reader) error {
	l := &list{name: "stdin", count: unknown, stream: stdin, null: s.flags.Null, table: s.newTable(tabs)}
	l.open = func() *records { return scan(l.stream, l.name, l.null) }
	switch {
	case path != "-":
		file, err := os.Open(path)
		if err != nil {
			return invalid("%s: %v; name a file that lists the inputs", marker, err)
		}
		s.files = append(s.files, file)
		l.name, l.stream = path, file
	case s.readsStdin:
		return invalid("%s: stdin is named twice, and can be read only once; save it to a file", marker)
	default:
		s.readsStdin = true
	}
	s.lists = append(s.lists, l)
	return nil
}

// hold reads a stream into memory, since it is gone through once for each row of the lists before it.
func (l *list) hold(room *int) error {
	data, err := io.ReadAll(io.LimitReader(l.stream, int64(*room)+1))
	if err != nil {
		return unreadable(err)
	}
	if *room -= len(data); *room < 0 {
		return invalid("%s: the lists after the first are kept in memory, and are over the limit of %d MiB; put the longest first", l.name, maxHeld>>20)
	}
	l.stream = nil
	l.open = func() *records { return scan(bytes.NewReader(data), l.name, l.null) }
	return nil
}

// allowPasses lets a plain file be read again from where it stands now.
func (l *list) allowPasses() {
	file, ok := l.stream.(*os.File)
	if !ok {
		return
	}
	info, statErr := file.Stat()
	start, seekErr := file.Seek(0, io.SeekCurrent)
	if statErr == nil && seekErr == nil && info.Mode().IsRegular() {
		l.stream = nil
		l.open = func() *records { return scan(io.NewSectionReader(file, start, 1<<62), l.name, l.null) }
	}
}

// begin starts a pass.
func (l *list) begin() error { return l.start(l.name, l.open()) }

// survey checks and counts the rows before anything runs, if the list can be read twice. It stops beyond most.
func (l *list) survey(most int) error {
	if l.stream != nil || l.count != unknown && l.separator == nil && !l.headed {
		return nil
	}
	for l.count = 0; l.count <= most; l.count++ {
		if _, err := l.next(); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	return l.begin()
}
