package remote

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/store"
)

// BlobsRoute leads to a daemon's [store.Blobs]. Each request may add job=ID, tenant=NAME for [store.AsTenant],
// and task=INDEX&attempt=N for [store.AsAttempt].
//
//	POST  (nothing)              takes a list of blobs, and answers with those that it lacks
//	PUT   HEX?size=N             takes a blob, as one stream
//	GET   HEX?size=N&offset=N    answers with the rest of a blob, and hangs up if that fails on the way
const BlobsRoute Route = "/v1/link/blobs/"

const (
	// listedSize is that of a blob in a list: its hash, and its size in big-endian.
	listedSize = len(job.Ref{}) + 8
	maxAsked   = 4096
)

func encodeBlobs(blobs []job.Blob) []byte {
	data := make([]byte, 0, len(blobs)*listedSize)
	for _, blob := range blobs {
		data = binary.BigEndian.AppendUint64(append(data, blob.Ref[:]...), uint64(blob.Size))
	}
	return data
}

func decodeBlobs(data []byte) (blobs []job.Blob) {
	for ; len(data) >= listedSize; data = data[listedSize:] {
		blobs = append(blobs, job.Blob{Ref: job.Ref(data), Size: int64(binary.BigEndian.Uint64(data[len(job.Ref{}):]))})
	}
	return blobs
}

// BlobServer answers the requests of [BlobsRoute]. They must have been authorised.
type BlobServer struct {
	blobs          store.Blobs
	life           context.Context
	sent, received *atomic.Int64
}

// NewBlobServer serves some blobs. Its streams end with the context.
func NewBlobServer(life context.Context, blobs store.Blobs) *BlobServer {
	return &BlobServer{blobs: blobs, life: life, sent: new(atomic.Int64), received: new(atomic.Int64)}
}

// Of serves other blobs, and counts their traffic with this server's.
func (s *BlobServer) Of(life context.Context, blobs store.Blobs) *BlobServer {
	return &BlobServer{blobs: blobs, life: life, sent: s.sent, received: s.received}
}

// Traffic is the bytes of blobs that it has sent and received.
func (s *BlobServer) Traffic() (sent, received int64) { return s.sent.Load(), s.received.Load() }

// Serve answers a request, unless it returns an error.
func (s *BlobServer) Serve(ctx *fasthttp.RequestCtx) error {
	if tenant := ctx.QueryArgs().Peek("tenant"); len(tenant) > 0 {
		s = s.Of(store.AsTenant(s.life, string(tenant)), s.blobs)
	}
	if attempt := number(ctx, "attempt"); attempt > 0 {
		s = s.Of(store.AsAttempt(s.life, store.Attempt{Index: int(number(ctx, "task")), Number: int(attempt)}), s.blobs)
	}
	jobID := string(ctx.QueryArgs().Peek("job"))
	if ctx.IsPost() {
		return s.lacks(ctx, jobID)
	}
	blob := job.Blob{Size: number(ctx, "size")}
	if err := blob.Ref.UnmarshalText(ctx.Path()[len(BlobsRoute):]); err != nil {
		return job.Errorf(job.Invalid, "the blob's name: %v", err)
	}
	if blob.Size < 0 {
		return job.Errorf(job.Invalid, "size: it must be the blob's number of bytes")
	}
	if ctx.IsPut() {
		return s.put(ctx, jobID, blob)
	}
	return s.get(ctx, jobID, blob, number(ctx, "offset"))
}

func (s *BlobServer) lacks(ctx *fasthttp.RequestCtx, jobID string) error {
	length := ctx.Request.Header.ContentLength()
	if length <= 0 || length > maxAsked*listedSize || length%listedSize != 0 {
		return job.Errorf(job.Invalid, "a list must have from 1 to %d blobs, of %d bytes each", maxAsked, listedSize)
	}
	data := make([]byte, length)
	if _, err := io.ReadFull(ctx.RequestBodyStream(), data); err != nil {
		return job.Errorf(job.Unavailable, "the list was cut short: %v", err)
	}
	ctx.Request.ResetBody() // or the server would take it for unread, and hang up
	lacking, err := s.blobs.Lacks(s.life, jobID, decodeBlobs(data))
	ctx.Response.SetBodyRaw(encodeBlobs(lacking))
	return err
}

func (s *BlobServer) put(ctx *fasthttp.RequestCtx, jobID string, blob job.Blob) error {
	if length := int64(max(0, ctx.Request.Header.ContentLength())); length != blob.Size {
		return job.Errorf(job.Invalid, "the body must state its length, which is the blob's %d bytes", blob.Size)
	}
	body := &incoming{server: s, conn: ctx.Conn(), from: ctx.RequestBodyStream(), left: blob.Size}
	err := s.blobs.Put(s.life, jobID, blob, body)
	if body.left == 0 {
		ctx.Request.ResetBody()
	}
	return err
}

// incoming is the body of a PUT. It may take any time, as long as it does not stall.
type incoming struct {
	server *BlobServer
	conn   net.Conn
	from   io.Reader
	left   int64
}

func (in *incoming) Read(p []byte) (n int, err error) {
	if in.left == 0 {
		return 0, io.EOF
	}
	if err = in.conn.SetReadDeadline(time.Now().Add(blockTimeout)); err == nil {
		n, err = in.from.Read(p)
	}
	in.left -= int64(n)
	in.server.received.Add(int64(n))
	if err != nil && in.left > 0 {
		return n, job.Errorf(job.Unavailable, "the blob was cut short, with %d bytes to go: %v", in.left, err)
	}
	return n, nil
}

func (s *BlobServer) get(ctx *fasthttp.RequestCtx, jobID string, blob job.Blob, offset int64) error {
	if offset < 0 || offset > blob.Size {
		return job.Errorf(job.Invalid, "offset: it must be from 0 to the blob's %d bytes", blob.Size)
	}
	stream, err := store.Watched(s.life, blockTimeout, "the blob's source", func(watched context.Context) (io.ReadCloser, error) {
		return s.blobs.Get(watched, jobID, blob, offset)
	})
	if err != nil {
		return err
	}
	out := &outgoing{server: s, conn: ctx.Conn(), stream: stream, size: blob.Size - offset}
	// Once the answer has begun it cannot say why it fails. So an asker who was cut off hears that when it asks for the rest.
	out.Reader = bufio.NewReaderSize(stream, int(min(out.size, firstRead)))
	if _, err := out.Peek(int(min(out.size, 1))); err != nil {
		return errors.Join(err, stream.Close())
	}
	ctx.SetContentType("application/octet-stream")
	ctx.SetBodyStream(out, int(out.size))
	return nil
}

// firstRead takes the whole of a small blob.
const firstRead = 16 << 10

// outgoing is the answer to a GET. It may take any time, as long as the asker does not stall.
type outgoing struct {
	*bufio.Reader
	server *BlobServer
	conn   net.Conn
	stream io.Closer
	size   int64
	to     io.Writer
}

// SupportsBodyWriteTo has the server call WriteTo, and not copy in pieces of its own small size.
func (*outgoing) SupportsBodyWriteTo() bool { return true }

func (out *outgoing) WriteTo(w io.Writer) (int64, error) {
	out.to = w
	return store.Pump(out, out.Reader, out.size)
}

func (out *outgoing) Write(p []byte) (n int, err error) {
	if err = out.conn.SetWriteDeadline(time.Now().Add(blockTimeout)); err == nil {
		n, err = out.to.Write(p)
	}
	out.server.sent.Add(int64(n))
	return n, err
}

func (out *outgoing) Close() error {
	_ = out.conn.SetWriteDeadline(time.Time{}) // the connection may serve another request, or be closed
	return out.stream.Close()
}
