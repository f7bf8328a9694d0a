package fetch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/store"
)

const (
	owner, self proto.NodeID = 0, 9

	large = 1 << 20
)

// conduct is how a source answers one request.
type conduct func(ctx context.Context, rest []byte) (io.Reader, error)

type readFunc func() error

func (f readFunc) Read([]byte) (int, error) { return 0, f() }

func honest(_ context.Context, rest []byte) (io.Reader, error) { return bytes.NewReader(rest), nil }
func down(context.Context, []byte) (io.Reader, error) {
	return nil, job.Errorf(job.Unavailable, "down")
}
func empty(context.Context, []byte) (io.Reader, error) { return nil, job.Errorf(job.NotFound, "none") }
func lying(_ context.Context, rest []byte) (io.Reader, error) {
	return bytes.NewReader(make([]byte, len(rest))), nil
}

// cutting sends 100 bytes.
func cutting(_ context.Context, rest []byte) (io.Reader, error) {
	return io.MultiReader(bytes.NewReader(rest[:100]), readFunc(func() error { return job.Errorf(job.Unavailable, "cut") })), nil
}

// stalling does too.
func stalling(ctx context.Context, rest []byte) (io.Reader, error) {
	return io.MultiReader(bytes.NewReader(rest[:100]), readFunc(func() error { <-ctx.Done(); return ctx.Err() })), nil
}

func lyingAndStalling(ctx context.Context, rest []byte) (io.Reader, error) {
	return stalling(ctx, make([]byte, len(rest)))
}

// world is an owner and some sources that follow a script. The last step of each repeats.
type world struct {
	data    []byte
	answers []proto.Located
	sources map[proto.NodeID][]conduct

	mu   sync.Mutex
	seen []string
}

func newWorld(size int, sources map[proto.NodeID][]conduct, located ...proto.NodeID) *world {
	w := &world{data: make([]byte, size), sources: sources}
	_, _ = rand.NewChaCha8([32]byte{}).Read(w.data)
	for _, id := range located {
		w.answers = append(w.answers, proto.Located{Source: w.at(id)})
	}
	return w
}

func (w *world) at(id proto.NodeID) proto.Source {
	return proto.Source{Blob: job.BlobOf(w.data), Worker: id}
}

func (w *world) note(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.seen = append(w.seen, fmt.Sprintf(format, args...))
}

// story has what was repeated only once.
func (w *world) story() string { return strings.Join(slices.Compact(slices.Clone(w.seen)), ", ") }

func next[T any](script []T) (T, []T) { return script[0], script[min(1, len(script)-1):] }

func (w *world) origin() Origin {
	return Origin{
		Locate: func(_ context.Context, m proto.Locate) (answer proto.Located, err error) {
			if m.Failed != 0 {
				w.note("blame %d", uint64(m.Failed))
			} else {
				w.note("locate")
			}
			w.mu.Lock()
			defer w.mu.Unlock()
			answer, w.answers = next(w.answers)
			return answer, nil
		},
		Fetched: func(job.Ref) { w.note("fetched") },
		Reach:   func(s proto.Source) store.Blobs { return source{world: w, id: s.Worker} },
	}
}

type source struct {
	store.Blobs
	world *world
	id    proto.NodeID
}

func (s source) Get(ctx context.Context, _ string, _ job.Blob, offset int64) (io.ReadCloser, error) {
	s.world.note("%d from %d", uint64(s.id), offset)
	var answer conduct
	answer, s.world.sources[s.id] = next(s.world.sources[s.id])
	r, err := answer(ctx, s.world.data[offset:])
	return io.NopCloser(r), err
}

func newFetcher(t *testing.T) *Fetcher {
	s := store.New(store.Config{Dir: t.TempDir(), Size: 3 << 20})
	f := New(s.Cache(), self, zap.NewNop())
	t.Cleanup(func() {
		if f.cache.Pinned() != 0 || len(f.flights) != 0 {
			t.Errorf("%d bytes are pinned, and %d blobs wanted", f.cache.Pinned(), len(f.flights))
		}
		_ = s.Close()
	})
	return f
}

func TestAFileIsFetchedWhateverItsSourcesDo(t *testing.T) {
	type sources = map[proto.NodeID][]conduct
	for name, c := range map[string]struct {
		world *world
		story string
		err   error
	}{
		"small":               {newWorld(500, sources{1: {honest}}), "1 from 0", nil},
		"empty":               {newWorld(0, sources{1: {honest}}), "1 from 0", nil},
		"small, and evicted":  {newWorld(500, sources{1: {empty}, owner: {honest}}), "1 from 0, 0 from 0", nil},
		"large":               {newWorld(large, sources{2: {honest}}, 2), "locate, 2 from 0, fetched", nil},
		"not begun yet":       {newWorld(large, sources{2: {empty, empty, honest}}, 2), "locate, 2 from 0, fetched", nil},
		"cut now and then":    {newWorld(large, sources{2: {cutting, cutting, honest}}, 2), "locate, 2 from 0, 2 from 100, 2 from 200, fetched", nil},
		"killed":              {newWorld(large, sources{2: {cutting, down}, 3: {honest}}, 2, 3), "locate, 2 from 0, 2 from 100, blame 2, 3 from 100, fetched", nil},
		"stalled":             {newWorld(large, sources{2: {stalling}, 3: {honest}}, 2, 3), "locate, 2 from 0, blame 2, 3 from 100, fetched", nil},
		"wrong":               {newWorld(large, sources{2: {lying}, 3: {honest}}, 2, 3), "locate, 2 from 0, blame 2, 3 from 0, fetched", nil},
		"wrong at its start":  {newWorld(large, sources{2: {lyingAndStalling}, 3: {honest}}, 2, 3), "locate, 2 from 0, blame 2, 3 from 100, 3 from 0, fetched", nil},
		"sent to itself":      {newWorld(large, sources{owner: {honest}}, self, owner), "locate, blame 9, 0 from 0, fetched", nil},
		"an election":         {newWorld(500, sources{1: {down}, owner: append(slices.Repeat([]conduct{down}, 25), honest)}), "1 from 0, 0 from 0", nil},
		"the owner is gone":   {newWorld(large, sources{owner: {down}}, owner), "locate, 0 from 0", job.Unavailable},
		"the owner lacks it":  {newWorld(large, sources{owner: {empty}}, owner), "locate, 0 from 0", job.NotFound},
		"the owner's is bad":  {newWorld(large, sources{owner: {lying}}, owner), "locate, 0 from 0", job.Unavailable},
		"no room":             {newWorld(4*large, nil), "", job.TooLarge},
		"no worker is of use": {newWorld(large, sources{2: {down}, owner: {honest}}, 2), "locate, " + strings.Repeat("2 from 0, blame 2, ", 15) + "2 from 0, 0 from 0, fetched", nil},
	} {
		synctest.Test(t, func(t *testing.T) {
			f, w := newFetcher(t), c.world
			unpin, err := f.File(t.Context(), w.origin(), w.at(1))
			if !errors.Is(err, c.err) || w.story() != c.story {
				t.Errorf("%s: got %v after: %s", name, err, w.story())
			}
			if err != nil {
				return
			}
			defer unpin()
			if again, err := f.File(t.Context(), Origin{}, w.at(1)); err == nil {
				again()
			}
		})
	}
}

func TestAValueThatIsMadeAgainMayHaveOtherBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, w := newFetcher(t), newWorld(large, map[proto.NodeID][]conduct{2: {stalling}, 3: {honest}})
		first := proto.Source{Blob: job.Blob{Size: large}, Worker: 2}
		w.answers = []proto.Located{{Source: first}, {Later: true}, {Later: true}, {Source: w.at(3), Index: 7}, {Problem: "it was released"}}
		found, unpin, err := f.Value(t.Context(), w.origin(), job.ValueID{Name: "v"})
		if err != nil || found.Index != 7 || w.story() != "locate, 2 from 0, blame 2, locate, 3 from 0, fetched" {
			t.Fatalf("got %+v, %v after: %s", found, err, w.story())
		}
		unpin()
		if _, _, err = f.Value(t.Context(), w.origin(), job.ValueID{Name: "v"}); !errors.Is(err, job.NotFound) || !strings.Contains(err.Error(), "released") {
			t.Errorf("got %v", err)
		}
	})
}

func TestTasksShareAFetchAndOneGoesOnWhereACancelledOneStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, w := newFetcher(t), newWorld(large, map[proto.NodeID][]conduct{2: {stalling, honest}}, 2)
		var tasks sync.WaitGroup
		for _, patience := range []time.Duration{2 * time.Second, time.Second, time.Hour, time.Hour} {
			tasks.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				defer cancel()
				unpin, err := f.File(ctx, w.origin(), w.at(owner))
				if err == nil {
					unpin()
				} else if patience == time.Hour || !errors.Is(err, context.DeadlineExceeded) {
					t.Error(err)
				}
			})
			synctest.Wait()
		}
		follower, err := f.cache.Blobs().Get(t.Context(), "", w.at(owner).Blob, 0)
		if err != nil {
			t.Fatal(err)
		}
		defer follower.Close()
		if got, err := io.ReadAll(follower); err != nil || !bytes.Equal(got, w.data) {
			t.Errorf("a peer got %d bytes, %v", len(got), err)
		}
		tasks.Wait()
		if w.story() != "locate, 2 from 0, locate, 2 from 100, fetched" {
			t.Error(w.story())
		}
	})
}
