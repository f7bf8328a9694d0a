package remote

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/valyala/fasthttp"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/link"
	"github.com/harrier-sched/harrier/internal/reply"
	"github.com/harrier-sched/harrier/internal/store"
)

// rig is a store that is served over pipes, in fake time.
type rig struct {
	*testing.T
	dir    string
	cache  *store.Cache
	blobs  store.Blobs
	conns  []net.Conn
	frozen bool // new connections lead nowhere
	data   []byte
	blob   job.Blob
}

type quiet struct{}

func (quiet) Printf(string, ...any) {}

func withRig(t *testing.T, test func(r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t, dir: t.TempDir(), data: make([]byte, 3*store.BlockSize)}
		_, _ = rand.NewChaCha8([32]byte{}).Read(r.data)
		own := store.New(store.Config{Dir: r.dir})
		defer own.Close()
		r.cache, r.blob = own.Cache(), job.BlobOf(r.data)
		blobs := NewBlobServer(t.Context(), r.cache.Blobs())
		server := &fasthttp.Server{StreamRequestBody: true, NoDefaultDate: true, Logger: quiet{}, Handler: func(ctx *fasthttp.RequestCtx) {
			if err := blobs.Serve(ctx); err != nil {
				reply.Error(ctx, err)
			}
		}}
		client := NewClient(link.Credentials{})
		client.others.DialContext = func(context.Context, string, string) (net.Conn, error) {
			near, far := net.Pipe()
			r.conns = append(r.conns, far)
			if !r.frozen {
				go func() { _ = server.ServeConn(far) }()
			}
			return near, nil
		}
		client.appends.DialContext = client.others.DialContext
		r.blobs = client.BlobsAt("peer")
		defer r.cut()
		test(r)
	})
}

func (r *rig) cut() {
	synctest.Wait()
	for _, conn := range r.conns {
		_ = conn.Close()
	}
	synctest.Wait()
}

func (r *rig) want(err, want error) {
	r.Helper()
	if !errors.Is(err, want) {
		r.Fatalf("got %v, want %v", err, want)
	}
}

func (r *rig) put(from io.Reader) error { return r.blobs.Put(r.Context(), "", r.blob, from) }

func (r *rig) get(offset int) ([]byte, error) {
	stream, err := r.blobs.Get(r.Context(), "", r.blob, int64(offset))
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	return io.ReadAll(stream)
}

func (r *rig) wantNothingPinned() {
	r.Helper()
	synctest.Wait()
	if pinned := r.cache.Pinned(); pinned != 0 {
		r.Errorf("%d bytes are pinned", pinned)
	}
}

func TestBlobsCrossOnOneConnection(t *testing.T) {
	withRig(t, func(r *rig) {
		_, err := r.get(0)
		r.want(err, job.NotFound)
		r.want(r.put(bytes.NewReader(r.data)), nil)
		for _, offset := range []int{0, store.BlockSize + 1, len(r.data)} {
			synctest.Wait()
			if got, err := r.get(offset); err != nil || !bytes.Equal(got, r.data[offset:]) {
				t.Errorf("from %d: got %d bytes, %v", offset, len(got), err)
			}
		}
		_, err = r.get(len(r.data) + 1)
		r.want(err, job.Invalid)
		empty := job.BlobOf(nil)
		r.want(r.blobs.Put(r.Context(), "", empty, nil), nil)
		if len(r.conns) != 1 {
			t.Errorf("it took %d connections", len(r.conns))
		}

		var unknown []job.Blob
		for size := range maxAsked + 10 {
			unknown = append(unknown, job.Blob{Ref: r.blob.Ref, Size: int64(size)})
		}
		if lacking, err := r.blobs.Lacks(r.Context(), "", append([]job.Blob{r.blob, empty}, unknown...)); err != nil || !slices.Equal(lacking, unknown) {
			t.Errorf("it lacks %d, %v", len(lacking), err)
		}
		r.wantNothingPinned()
	})
}

func TestAPutSaysWhatWasWrongWithItsSource(t *testing.T) {
	withRig(t, func(r *rig) {
		r.want(r.put(bytes.NewReader(make([]byte, len(r.data)))), job.Invalid)
		r.want(r.put(bytes.NewReader(r.data[1:])), job.Invalid)
		r.want(r.put(io.MultiReader(bytes.NewReader(r.data[:store.BlockSize]), iotest.ErrReader(os.ErrPermission))), os.ErrPermission)
		r.wantNothingPinned()
	})
}

// slow takes a third of the time that a stream may stall over each read.
type slow struct{ io.Reader }

func (s slow) Read(p []byte) (int, error) {
	time.Sleep(blockTimeout / 3)
	return s.Reader.Read(p[:min(len(p), 50_000)])
}

func TestASlowStreamMayTakeAnyTimeAndBeFollowed(t *testing.T) {
	withRig(t, func(r *rig) {
		done := make(chan error)
		go func() { done <- r.put(slow{bytes.NewReader(r.data)}) }()
		time.Sleep(blockTimeout)
		if got, err := r.get(0); err != nil || !bytes.Equal(got, r.data) {
			t.Errorf("got %d bytes, %v", len(got), err)
		}
		r.want(<-done, nil)
	})
}

func TestNeitherEndWaitsForEverOnOneThatHasStalled(t *testing.T) {
	withRig(t, func(r *rig) {
		r.frozen = true
		r.want(r.put(bytes.NewReader(r.data)), job.Unavailable)
		_, err := r.get(0)
		r.want(err, store.ErrStalled)
		r.frozen = false

		source, feed := io.Pipe()
		go func() { _ = r.put(source) }()
		_, _ = feed.Write(r.data[:store.BlockSize])
		time.Sleep(2 * blockTimeout)
		r.wantNothingPinned()
		_ = feed.Close()
		synctest.Wait()

		r.want(r.put(bytes.NewReader(r.data)), nil)
		unread, err := r.blobs.Get(r.Context(), "", r.blob, 0)
		r.want(err, nil)
		defer unread.Close()
		time.Sleep(2 * blockTimeout)
		r.wantNothingPinned()
	})
}

func TestACutStreamIsAnErrorAndNotAnEnd(t *testing.T) {
	withRig(t, func(r *rig) {
		r.want(r.put(bytes.NewReader(r.data)), nil)
		stream, err := r.blobs.Get(r.Context(), "", r.blob, 0)
		r.want(err, nil)
		defer stream.Close()
		r.cut()
		_, err = io.ReadAll(stream)
		r.want(err, job.Unavailable)
		r.wantNothingPinned()
	})
}

func TestAStreamStopsBeforeDamage(t *testing.T) {
	withRig(t, func(r *rig) {
		r.want(r.put(bytes.NewReader(r.data)), nil)
		damaged := slices.Clone(r.data)
		damaged[2*store.BlockSize+9]++
		r.want(os.WriteFile(filepath.Join(r.dir, "cache", "1"), damaged, 0), nil)
		got, err := r.get(0)
		if r.want(err, job.Unavailable); !bytes.HasPrefix(r.data, got) {
			t.Error("it has sent wrong bytes")
		}
		_, err = r.get(len(got))
		r.want(err, job.NotFound)
	})
}
