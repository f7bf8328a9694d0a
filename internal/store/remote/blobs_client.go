package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/store"
)

// BlobsAt is the blobs of the daemon at an address. If that cannot be reached, or a stream is cut or stalls, the error is [job.Unavailable].
func (c *Client) BlobsAt(addr string) store.Blobs { return blobsAt{peer{c, addr, BlobsRoute}} }

type blobsAt struct{ peer peer }

func pathOf(ctx context.Context, jobID string, blob job.Blob) string {
	return fmt.Sprintf("%s?size=%d&%s", blob.Ref, blob.Size, scopeOf(ctx, jobID))
}

func scopeOf(ctx context.Context, jobID string) string {
	a := store.AttemptOf(ctx)
	return fmt.Sprintf("job=%s&tenant=%s&task=%d&attempt=%d", url.QueryEscape(jobID), url.QueryEscape(store.TenantOf(ctx)), a.Index, a.Number)
}

func (b blobsAt) Lacks(ctx context.Context, jobID string, blobs []job.Blob) (lacking []job.Blob, err error) {
	for some := range slices.Chunk(blobs, maxAsked) {
		answer, _, err := b.peer.call(ctx, http.MethodPost, "?"+scopeOf(ctx, jobID), encodeBlobs(some), 0)
		if err != nil {
			return nil, err
		}
		lacking = append(lacking, decodeBlobs(answer)...)
	}
	return lacking, nil
}

func (b blobsAt) Get(ctx context.Context, jobID string, blob job.Blob, offset int64) (io.ReadCloser, error) {
	return store.Watched(ctx, blockTimeout, "the store at "+b.peer.addr, func(ctx context.Context) (io.ReadCloser, error) {
		request, err := b.peer.request(ctx, http.MethodGet, fmt.Sprintf("%s&offset=%d", pathOf(ctx, jobID, blob), offset), nil)
		if err != nil {
			return nil, err
		}
		response, err := b.send(request)
		if err != nil {
			return nil, err
		}
		return download{response.Body, b.peer.addr}, nil
	})
}

// send returns only an answer that is a success.
func (b blobsAt) send(request *http.Request) (*http.Response, error) {
	response, err := b.peer.client.others.RoundTrip(request)
	if err != nil {
		return nil, b.peer.silent(err)
	}
	if response.StatusCode != http.StatusOK {
		body, _ := readAll(response) // the status will do
		return nil, b.peer.refusal(response.StatusCode, body)
	}
	return response, nil
}

type download struct {
	io.ReadCloser
	addr string
}

func (d download) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = job.Errorf(job.Unavailable, "the stream from the store at %s was cut: %v", d.addr, err)
	}
	return n, err
}

func (b blobsAt) Put(ctx context.Context, jobID string, blob job.Blob, r io.Reader) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	body := &upload{from: r, blob: blob, turn: make(chan struct{}, 1)}
	body.timer = time.AfterFunc(blockTimeout, func() {
		cancel(job.Errorf(job.Unavailable, "the store at %s has stopped taking the blob %s", b.peer.addr, blob.Ref))
	})
	defer body.timer.Stop()
	request, err := b.peer.request(ctx, http.MethodPut, pathOf(ctx, jobID, blob), bytes.NewReader(nil))
	if err != nil {
		return err
	}
	if blob.Size > 0 {
		request.Body, request.GetBody, request.ContentLength = io.NopCloser(body), nil, blob.Size
	}
	response, err := b.send(request)
	if err == nil {
		_ = response.Body.Close()
	}
	switch own := body.end(); {
	case own != nil:
		return own
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	}
	return err
}

// upload is the body of a Put. Its timer runs while the daemon is waited for, and not while the source is.
type upload struct {
	blob  job.Blob
	timer *time.Timer

	turn chan struct{} // guards the rest, since the transport may still read after it has returned an answer
	from io.Reader     // nil once Put is over
	sent int64
	err  error // of the source
}

func (u *upload) Read(p []byte) (int, error) {
	u.turn <- struct{}{}
	defer func() { <-u.turn }()
	switch {
	case u.sent == u.blob.Size:
		return 0, io.EOF
	case u.from == nil:
		return 0, fs.ErrClosed
	}
	u.timer.Stop()
	n, err := u.from.Read(p[:min(int64(len(p)), u.blob.Size-u.sent)])
	u.sent += int64(n)
	wait := blockTimeout
	switch ended := errors.Is(err, io.EOF); {
	case err != nil && !ended:
		u.err = err
	case u.sent == u.blob.Size:
		wait += time.Duration(u.blob.Size/finishRate) * time.Second
	case ended:
		u.err = job.Errorf(job.Invalid, "the blob %s ended after %d of its %d bytes", u.blob.Ref, u.sent, u.blob.Size)
	}
	u.timer.Reset(wait)
	if u.err != nil {
		return 0, u.err
	}
	return n, nil
}

// end gives the source back to the caller, and returns its error.
func (u *upload) end() error {
	u.turn <- struct{}{}
	defer func() { <-u.turn }()
	u.from = nil
	return u.err
}
