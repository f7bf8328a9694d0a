package sweep

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// A block travels in its task, which also has to hold the header and the command.
const (
	maxBlock  = 15 << 20
	maxHeader = 512 << 10
)

// cutter makes the blocks of --pipe. It passes bytes on as they are.
type cutter struct {
	name        string
	in          *bufio.Reader
	end         byte // of a line
	size        int  // of a block, unless lines is set
	lines       int
	headerLines int

	read  int    // whole lines so far
	spill []byte // what was read beyond the last block
}

func newCutter(f *Flags, lists []*list) (*cutter, error) {
	if len(lists) > 1 || lists[0].stream == nil {
		return nil, invalid("--pipe cuts up stdin or one file, and takes no list of inputs; write it like: harrier run --pipe -- wc -l < FILE")
	}
	c := &cutter{name: lists[0].name, in: bufio.NewReaderSize(lists[0].stream, 64<<10), end: '\n'}
	if f.Null {
		c.end = 0
	}
	if f.PerTask != nil {
		c.lines = *f.PerTask
	}
	var err error
	if f.Header == ":" {
		c.headerLines = 1
	} else if c.headerLines, err = strconv.Atoi(cmp.Or(f.Header, "0")); err != nil || c.headerLines < 0 {
		return nil, invalid("--header: %.40q is not understood; write : for the first line, or a number of lines", f.Header)
	}
	c.size, err = parseBlockSize(cmp.Or(f.Block, "1M"))
	return c, err
}

var capitalUnit = regexp.MustCompile(`[0-9][KMG]$`)

// parseBlockSize follows GNU parallel, for which K is 1024 and k is 1000.
func parseBlockSize(text string) (int, error) {
	spelled := text
	if capitalUnit.MatchString(text) {
		spelled += "iB"
	}
	size, err := humanize.ParseBytes(spelled)
	switch {
	case err != nil || size == 0 || strings.Contains(text, ","):
		return 0, invalid("--block: %.40q is not a size; write it like 64K or 10M", text)
	case size > maxBlock:
		return 0, invalid("--block: %s is over the limit of %dM; write that or less", text, maxBlock>>20)
	}
	return int(size), nil
}

func (c *cutter) each(visit func(Input) error) error {
	header, err := c.appendLines(nil, c.headerLines, maxHeader)
	if errors.Is(err, errTooLong) {
		return invalid("%s: the header is over the limit of %d KiB; check --header, and that its lines end with LF", c.name, maxHeader>>10)
	} else if err != nil {
		return err
	}
	c.read = c.headerLines
	for number := 1; ; number++ {
		block, err := c.appendBlock(slices.Clone(header))
		switch {
		case errors.Is(err, errTooLong) && c.lines > 1:
			return invalid("%s: the %d lines from line %d on are over the limit of %d MiB for a block; lower -N", c.name, c.lines, c.read+1, maxBlock>>20)
		case errors.Is(err, errTooLong):
			return invalid("%s: line %d is over the limit of %d MiB for a block; --pipe cuts only at the end of a line", c.name, c.read+1, maxBlock>>20)
		case err != nil, len(block) == len(header):
			return err
		}
		digest := sha256.Sum256(block)
		in := Input{Number: number, Key: fmt.Sprintf("%d bytes, sha256 %x", len(block), digest[:16]), Block: block, Line: c.read + 1}
		c.read += bytes.Count(block[len(header):], []byte{c.end})
		if err := visit(in); err != nil {
			return err
		}
	}
}

// appendBlock takes the whole lines that fit the size, or one line if none does. Where it cuts depends
// only on the bytes, never on how they arrive, so that a run can be resumed.
func (c *cutter) appendBlock(block []byte) ([]byte, error) {
	start := len(block)
	if c.lines > 0 {
		return c.appendLines(block, c.lines, start+maxBlock)
	}
	block = append(slices.Grow(block, c.size), c.spill...)
	n, err := io.ReadFull(c.in, block[len(block):start+c.size])
	block, c.spill = block[:len(block)+n], nil
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return block, nil
	} else if err != nil {
		return nil, unreadable(err)
	}
	whole := bytes.LastIndexByte(block[start:], c.end) + 1
	if whole == 0 {
		return c.appendLines(block, 1, start+maxBlock)
	}
	c.spill = block[start+whole:]
	return block[: start+whole : start+whole], nil
}

var errTooLong = errors.New("too long")

// appendLines takes fewer if the input ends.
func (c *cutter) appendLines(block []byte, lines, limit int) ([]byte, error) {
	for lines > 0 {
		part, err := c.in.ReadSlice(c.end)
		switch block = append(block, part...); {
		case len(block) > limit:
			return nil, errTooLong
		case err == nil:
			lines--
		case errors.Is(err, io.EOF):
			return block, nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return nil, unreadable(err)
		}
	}
	return block, nil
}
