package httpapi

import (
	"bytes"
	"cmp"
	"io"
)

// pieceSize is the size from which a piece of a body takes no further result.
const pieceSize = 64 << 10

// body is an answer that is encoded a piece at a time, as the connection takes it. fasthttp pulls
// it on the connection's own goroutine, flushes each piece, and always closes it.
type body struct {
	piece   bytes.Buffer
	fill    func(*body) // adds the next piece, and sets last with the final one
	last    bool
	err     error // set with last, it breaks the connection off
	onClose func()
}

func newBody(fill func(*body), onClose func()) *body {
	return &body{fill: fill, onClose: onClose}
}

// line adds v and a newline.
func (b *body) line(v any) { b.piece.Write(append(appendJSON(b.piece.AvailableBuffer(), v), '\n')) }

func (b *body) full() bool { return b.piece.Len() >= pieceSize }

func (b *body) more() bool {
	for b.piece.Len() == 0 && !b.last {
		b.fill(b)
	}
	return b.piece.Len() > 0
}

func (b *body) Read(p []byte) (int, error) {
	if !b.more() {
		return 0, cmp.Or(b.err, io.EOF)
	}
	return b.piece.Read(p)
}

// SupportsBodyWriteTo has fasthttp send a piece as one chunk, instead of 4 KiB at a time.
func (b *body) SupportsBodyWriteTo() bool { return true }

func (b *body) WriteTo(w io.Writer) (total int64, err error) {
	for err == nil && b.more() {
		var n int64
		n, err = b.piece.WriteTo(w)
		total += n
	}
	return total, cmp.Or(err, b.err)
}

func (b *body) Close() error {
	if b.onClose != nil {
		b.onClose()
		b.onClose = nil
	}
	return nil
}
