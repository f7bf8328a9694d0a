package httpapi

import (
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/sys/unix"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
)

const (
	// smallBody is what a request may hold outside the budget, so that a small one never waits.
	smallBody = 64 << 10
	// blockSize is the step in which a larger body grows.
	blockSize = 256 << 10
	// uploadStall is the silence that ends an upload. One that keeps coming may take any time.
	uploadStall = time.Minute
)

var smallBodies = sync.Pool{New: func() any { return new([smallBody]byte) }}

// budget bounds the memory of all the bodies that are being read or submitted. They share so many
// blocks. When those run out, one body moves to a reserve in which any body fits, and the others
// wait. That one can always finish, so half-read bodies cannot wait for each other in a circle.
type budget struct {
	blocks  chan struct{} // a token for each one in use
	reserve chan struct{} // a token while it is in use
}

func newBudget(sharedBytes int) *budget {
	return &budget{blocks: make(chan struct{}, sharedBytes/blockSize), reserve: make(chan struct{}, 1)}
}

// upload is one request's body, and its part of the budget.
type upload struct {
	budget    *budget
	small     *[smallBody]byte
	blocks    int
	inReserve bool
}

// readFrom returns the whole body, which is good until release. The server must stream bodies, or
// it would already have allocated whatever length the caller declared.
func (u *upload) readFrom(ctx *fasthttp.RequestCtx) ([]byte, error) {
	stream, declared := ctx.RequestBodyStream(), ctx.Request.Header.ContentLength()
	if stream == nil {
		return nil, nil
	}
	u.small = smallBodies.Get().(*[smallBody]byte)
	n, err := fill(stream, u.small[:])
	body := u.small[:n]
	if err == nil {
		body, err = u.readRest(body, &restOfBody{ctx.Conn(), stream, declared - n})
	}
	switch {
	case errors.Is(err, io.EOF) && len(body) >= declared:
		return body, ctx.Request.CloseBodyStream()
	case errors.Is(err, job.TooLarge), errors.Is(err, job.Overloaded):
		return nil, err
	}
	return nil, brokenBody(err)
}

// readRest returns io.EOF with the whole body. Until then the bytes lie outside Go's heap, so that
// they are not copied as the body grows, and the system has them back at once if it is given up.
func (u *upload) readRest(start []byte, stream io.Reader) (body []byte, err error) {
	var blocks [][]byte
	defer func() {
		for _, block := range blocks {
			_ = unix.Munmap(block) // fails only on what was not mapped
		}
	}()
	size := len(start)
	for err == nil {
		u.makeRoom()
		var block []byte
		if block, err = unix.Mmap(-1, 0, blockSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE); err != nil {
			return nil, job.Errorf(job.Overloaded, "this scheduler has no memory for the request's body: %v; try again later", err)
		}
		blocks = append(blocks, block)
		var n int
		n, err = fill(stream, block)
		if size += n; size > daemon.MaxBody {
			return nil, daemon.ErrBodyTooLarge
		}
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	body = append(make([]byte, 0, size), start...)
	for ; len(blocks) > 0; blocks = blocks[1:] {
		body = append(body, blocks[0][:min(blockSize, size-len(body))]...)
		_ = unix.Munmap(blocks[0])
	}
	return body, io.EOF
}

// makeRoom waits until the body may grow by a block.
func (u *upload) makeRoom() {
	if u.inReserve {
		return
	}
	select {
	case u.budget.blocks <- struct{}{}:
		u.blocks++
		return
	default:
	}
	select {
	case u.budget.blocks <- struct{}{}:
		u.blocks++
	case u.budget.reserve <- struct{}{}:
		u.inReserve = true
		u.returnBlocks()
	}
}

func (u *upload) returnBlocks() {
	for ; u.blocks > 0; u.blocks-- {
		<-u.budget.blocks
	}
}

func (u *upload) release() {
	u.returnBlocks()
	if u.inReserve {
		<-u.budget.reserve
	}
	if u.small != nil {
		smallBodies.Put(u.small)
	}
}

// fill is io.ReadFull, but keeps the end of the stream apart from a stream that was cut short.
func fill(stream io.Reader, into []byte) (filled int, err error) {
	for filled < len(into) && err == nil {
		var n int
		n, err = stream.Read(into[filled:])
		filled += n
	}
	return filled, err
}

// restOfBody gives each read its own deadline, and tells a hang-up from the end, which fasthttp does not.
type restOfBody struct {
	conn    net.Conn
	stream  io.Reader
	missing int // of the declared length, if there is one
}

func (r *restOfBody) Read(p []byte) (int, error) {
	_ = r.conn.SetReadDeadline(time.Now().Add(uploadStall)) // a closed connection fails the read too
	n, err := r.stream.Read(p)
	r.missing -= n
	if errors.Is(err, io.EOF) && r.missing > 0 {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}
