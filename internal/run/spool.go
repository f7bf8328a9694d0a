package run

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"sync"
)

const (
	spoolMemory  = 16 << 20  // for all the output that waits
	outputMemory = 256 << 10 // for one stream of one task
	blockSize    = 64 << 10
)

// output is one stream of one attempt: a start in memory, and the rest in blocks of the spool.
type output struct {
	head    []byte
	charged int // the bytes of head that count against spoolMemory
	blocks  []int64
	spilled int64
}

// spool keeps output until it can be printed. All tasks share one unlinked file, whose
// blocks are used again, so neither memory nor descriptors grow with what is held back.
type spool struct {
	mu       sync.Mutex
	inMemory int
	file     *os.File
	end      int64
	free     []int64
}

// add copies data to the end of o.
func (s *spool) add(o *output, data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if o.spilled == 0 && len(o.head)+len(data) <= outputMemory && s.inMemory+len(data) <= spoolMemory {
		o.head = append(o.head, data...)
		o.charged += len(data)
		s.inMemory += len(data)
		return nil
	}
	if err := s.spill(o, data); err != nil {
		return fmt.Errorf("cannot keep a task's output until it is printed: %w; point TMPDIR at a folder with room", err)
	}
	return nil
}

func (s *spool) spill(o *output, data []byte) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "harrier-output-"); err != nil {
			return err
		}
		if err := os.Remove(s.file.Name()); err != nil {
			return err
		}
	}
	for len(data) > 0 {
		used := o.spilled % blockSize
		if used == 0 {
			o.blocks = append(o.blocks, s.allocate())
		}
		n, err := s.file.WriteAt(data[:min(len(data), int(blockSize-used))], o.blocks[len(o.blocks)-1]+used)
		if err != nil {
			return err
		}
		o.spilled += int64(n)
		data = data[n:]
	}
	return nil
}

func (s *spool) allocate() (offset int64) {
	if last := len(s.free) - 1; last >= 0 {
		offset, s.free = s.free[last], s.free[:last]
		return offset
	}
	s.end += blockSize
	return s.end - blockSize
}

// reader reads o, which must have stopped growing.
func (s *spool) reader(o *output) io.Reader {
	if o.spilled == 0 {
		return bytes.NewReader(o.head)
	}
	parts := []io.Reader{bytes.NewReader(o.head)}
	for i, offset := range o.blocks {
		parts = append(parts, io.NewSectionReader(s.file, offset, min(blockSize, o.spilled-int64(i)*blockSize)))
	}
	return io.MultiReader(parts...)
}

func (s *spool) release(outputs []output) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range outputs {
		s.inMemory -= o.charged
		s.free = append(s.free, o.blocks...)
	}
	clear(outputs)
}

func (s *spool) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file != nil {
		s.file.Close()
	}
}
