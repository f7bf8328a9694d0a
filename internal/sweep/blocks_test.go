package sweep

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
)

func blocks(in io.Reader, flags Flags) (all []string, err error) {
	flags.Pipe = true
	s, err := Open(&flags, []Word{"x"}, in)
	if err != nil {
		return nil, err
	}
	err = s.Each(func(in Input) error { all = append(all, string(in.Block)); return nil })
	return all, err
}

func TestBlocksHaveWholeLines(t *testing.T) {
	for _, c := range []struct {
		flags      Flags
		text, want string
	}{
		{Flags{Block: "5"}, "a\nb\nc\nlong line\nd\ne", "a\nb\n|c\n|long line\n|d\ne"},
		{Flags{Block: "4", Header: ":"}, "\ufeffh\r\n\n\r\nb\r\n", "\ufeffh\r\n\n\r\n|\ufeffh\r\nb\r\n"},
		{Flags{PerTask: new(2), Header: "2"}, "g\nh\na\nb\nc", "g\nh\na\nb\n|g\nh\nc"},
		{Flags{PerTask: new(1), Null: true}, "a\nb\x00c\x00", "a\nb\x00|c\x00"},
		{Flags{Header: ":"}, "h\n", ""},
	} {
		if got, err := blocks(strings.NewReader(c.text), c.flags); strings.Join(got, "|") != c.want || err != nil {
			t.Errorf("%q: got %q, %v", c.text, got, err)
		}
	}
}

func TestABlockCutByAFailedReadDoesNotRun(t *testing.T) {
	for _, flags := range []Flags{{Block: "4"}, {PerTask: new(2)}} {
		got, err := blocks(io.MultiReader(strings.NewReader("a\nb\nc\n"), iotest.ErrReader(errors.New("bad disk"))), flags)
		if expectRefusal(t, "a failed read", err, "bad disk"); !slices.Equal(got, []string{"a\nb\n"}) {
			t.Errorf("got %q", got)
		}
	}
}

func TestBlockSizesAreThoseOfGNUParallel(t *testing.T) {
	for text, want := range map[string]int{"100": 100, "2k": 2000, "2K": 2048, "1m": 1e6, "1.5M": 3 << 19, "1MiB": 1 << 20, "1MB": 1e6} {
		if got, err := parseBlockSize(text); got != want {
			t.Errorf("%s: got %d, %v", text, got, err)
		}
	}
}

// FuzzBlocks holds that no byte is lost, and that the cuts do not depend on how the bytes arrive.
func FuzzBlocks(f *testing.F) {
	f.Add([]byte("h\na\n\nlong line\nb"), uint8(3), uint8(0), uint8(1))
	f.Add([]byte("a\nb\nc\n"), uint8(0), uint8(2), uint8(0))
	f.Fuzz(func(t *testing.T, text []byte, size, lines, headerLines uint8) {
		flags := Flags{Block: fmt.Sprint(int(size) + 1), Header: strconv.Itoa(int(headerLines % 3))}
		if lines > 0 {
			flags.PerTask = new(int(lines))
		}
		got, err := blocks(bytes.NewReader(text), flags)
		if slow, _ := blocks(iotest.OneByteReader(bytes.NewReader(text)), flags); err != nil || !slices.Equal(slow, got) {
			t.Fatalf("got %q, %v, and byte by byte %q", got, err, slow)
		}
		all := strings.SplitAfter(string(text), "\n")
		header := strings.Join(all[:min(len(all), int(headerLines%3))], "")
		joined := header
		for i, block := range got {
			body, headed := strings.CutPrefix(block, header)
			tooLarge := lines == 0 && len(body) > int(size)+1 && strings.Contains(body[:len(body)-1], "\n")
			if !headed || tooLarge || i < len(got)-1 && !strings.HasSuffix(body, "\n") {
				t.Errorf("block %d is %q", i+1, block)
			}
			joined += body
		}
		if joined != string(text) {
			t.Errorf("the blocks make %q", joined)
		}
	})
}
