package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"
	"testing/synctest"

	"github.com/harrier-sched/harrier/internal/job"
)

// numbered is a different blob for each number.
func numbered(n, size int) ([]byte, job.Blob) {
	data := random(size)
	copy(data, fmt.Sprint(n))
	return data, job.BlobOf(data)
}

// cached puts a blob, and leaves it unpinned.
func cached(t *testing.T, s *Store, n, size int) job.Blob {
	t.Helper()
	data, blob := numbered(n, size)
	must(t, s.Cache().Blobs().Put(t.Context(), "", blob, bytes.NewReader(data)))
	return blob
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// has is no use of the blob.
func has(s *Store, blob job.Blob) bool {
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	return s.cache.entries[blob] != nil
}

func readCached(s *Store, blob job.Blob) ([]byte, error) {
	r, err := s.Cache().Open(blob)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	var all bytes.Buffer
	_, err = io.Copy(&all, r)
	return all.Bytes(), err
}

// checkCount compares what the store believes with what is on the disk.
func checkCount(t *testing.T, s *Store) {
	t.Helper()
	want := costOf(filepath.Join(s.dir, heldDir), filepath.Join(s.dir, cacheDir)) - fileCost
	if got := s.budget.used.Load(); got != want {
		t.Errorf("it counts %d bytes, and has %d", got, want)
	}
}

func TestCachedBlobsOfAnySizeAreStreams(t *testing.T) {
	s := newStore(t, Config{Dir: t.TempDir()})
	for _, size := range []int{0, 1, smallBuffer, smallBuffer + 1, BlockSize, 3*BlockSize + 7} {
		data := random(size)
		w, err := s.Cache().Create()
		must(t, err)
		_, err = io.CopyBuffer(w, struct{ io.Reader }{bytes.NewReader(data)}, make([]byte, 10_000))
		must(t, err)
		blob, unpin, err := w.Commit()
		if err != nil || blob != job.BlobOf(data) {
			t.Fatalf("of %d bytes: got %v, %v", size, blob, err)
		}
		if got, err := readCached(s, blob); err != nil || !bytes.Equal(got, data) {
			t.Errorf("of %d bytes: got %d, %v", size, len(got), err)
		}
		r, err := s.Cache().Open(blob)
		must(t, err)
		if size <= smallBuffer {
			must(t, iotest.TestReader(r, data))
		}
		_, _ = r.Seek(int64(-size/2), io.SeekEnd)
		if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, data[size-size/2:]) {
			t.Errorf("the second half of %d bytes: got %d, %v", size, len(got), err)
		}
		must(t, r.Close())
		unpin()
	}
	checkCount(t, s)
	if s.Cache().Pinned() != 0 || largeInUse.Load() != 0 {
		t.Errorf("%d bytes are pinned, and %d buffers in use", s.Cache().Pinned(), largeInUse.Load())
	}
}

func TestAnEmptyCacheMakesNoFolder(t *testing.T) {
	s := newStore(t, Config{})
	_, blob := numbered(0, 10)
	s.Cache().Discard(blob)
	s.Cache().Shed(1)
	_, err := s.Cache().Blobs().Get(t.Context(), "", blob, 0)
	if !errors.Is(err, job.NotFound) || !errors.Is(s.Cache().LinkTo(blob, some), job.NotFound) || s.held() != "" {
		t.Errorf("got %v, and the folder %q", err, s.held())
	}
}

func TestPutRefusesWhatIsNotTheBlobAndKeepsNothing(t *testing.T) {
	s := newStore(t, Config{Dir: t.TempDir(), Size: 4 << 20})
	data, blob := numbered(1, 2*BlockSize)
	other, _ := numbered(2, 2*BlockSize)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for _, c := range []struct {
		ctx  context.Context
		blob job.Blob
		from io.Reader
		want error
	}{
		{t.Context(), blob, bytes.NewReader(other), ErrMismatch},
		{t.Context(), blob, bytes.NewReader(data[1:]), job.Invalid},
		{t.Context(), blob, io.MultiReader(bytes.NewReader(data[:99]), iotest.ErrReader(io.ErrClosedPipe)), io.ErrClosedPipe},
		{t.Context(), job.Blob{Size: -1}, nil, job.Invalid},
		{t.Context(), job.Blob{Size: 1<<63 - 1}, nil, job.TooLarge},
		{cancelled, blob, bytes.NewReader(data), context.Canceled},
	} {
		if _, err := s.Cache().Put(c.ctx, c.blob, c.from); !errors.Is(err, c.want) || has(s, blob) {
			t.Errorf("got %v, want %v", err, c.want)
		}
	}
	if left, _ := namesIn(s.cache.dir); len(left) > 0 || s.Cache().Pinned() != 0 || largeInUse.Load() != 0 {
		t.Errorf("left: %v", left)
	}
	checkCount(t, s)
}

func TestAFullStoreDropsTheLeastRecentlyUsedAndNeverThePinned(t *testing.T) {
	const size = 300 << 10
	s := newStore(t, Config{Dir: t.TempDir(), Size: 1 << 20})
	a, b, c := cached(t, s, 1, size), cached(t, s, 2, size), cached(t, s, 3, size)
	if used, _ := s.Usage(); used > fileCost || s.NearlyFull() {
		t.Errorf("the cache counts as %d bytes", used)
	}
	_, _ = s.Cache().Blobs().Lacks(t.Context(), "", []job.Blob{a})
	d := cached(t, s, 4, size)
	if !has(s, a) || has(s, b) || !has(s, c) {
		t.Fatal("b should have gone")
	}

	unpinA, _ := s.Cache().Pin(a)
	open, err := s.Cache().Open(c)
	must(t, err)
	s.Cache().Discard(a)
	data, large := numbered(5, 2*size)
	if _, err := s.Cache().Put(t.Context(), large, bytes.NewReader(data)); !errors.Is(err, job.Overloaded) || !has(s, d) {
		t.Fatalf("got %v; a refusal should cost nothing", err)
	}
	put(t, s, some, random(size))
	if !has(s, a) || !has(s, c) || has(s, d) {
		t.Fatal("d should have gone, for the output")
	}

	// A writer that has found the store full goes on once there is room.
	w, err := s.Cache().Create()
	must(t, err)
	n, err := w.Write(data)
	if err == nil {
		err = w.Flush()
	}
	if !errors.Is(err, job.Overloaded) {
		t.Fatalf("got %v", err)
	}
	unpinA()
	unpinA()
	must(t, open.Close())
	_, err = w.Write(data[n:])
	must(t, err)
	if got, _, err := w.Commit(); err != nil || got != large {
		t.Errorf("got %v, %v", got, err)
	}
	checkCount(t, s)
}

func TestALinkedBlobCountsOnceAndStaysUntilItsLastHolderGoes(t *testing.T) {
	const size = 600 << 10
	cfg := Config{Dir: t.TempDir(), Size: 1 << 20}
	s := newStore(t, cfg)
	blob := cached(t, s, 1, size)
	for _, holder := range []string{"a", "b", "b", "c"} {
		must(t, s.Cache().LinkTo(blob, BlobIn(holder, blob.Ref)))
	}
	checkCount(t, s)
	must(t, s.Close())

	s = newStore(t, cfg)
	must(t, s.Open())
	must(t, s.Drop("a"))
	must(t, s.Remove(BlobIn("b", blob.Ref)))
	data, other := numbered(2, size)
	if _, err := s.Cache().Put(t.Context(), other, bytes.NewReader(data)); !errors.Is(err, job.Overloaded) {
		t.Fatalf("got %v", err)
	}
	s.Cache().Discard(blob)
	must(t, s.Cache().LinkFrom(BlobIn("c", blob.Ref), blob))
	if used, _ := s.Usage(); used < size || used > size+size/10 {
		t.Errorf("it counts as %d bytes", used)
	}
	must(t, s.Drop("c"))
	if got, err := readCached(s, blob); err != nil || job.BlobOf(got) != blob {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
	cached(t, s, 2, size)
	checkCount(t, s)
}

func TestABlobIsCopiedWhereItCannotBeLinked(t *testing.T) {
	hardLink = func(string, string) error { return syscall.EMLINK }
	defer func() { hardLink = os.Link }()
	s := newStore(t, Config{Dir: t.TempDir()})
	blob := cached(t, s, 1, 1000)
	put(t, s, some, []byte("something else"))
	must(t, s.Cache().LinkTo(blob, some))
	s.Cache().Discard(blob)
	must(t, s.Cache().LinkFrom(some, blob))
	if got, err := readCached(s, blob); err != nil || job.BlobOf(got) != blob {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
	checkCount(t, s)
}

func overwrite(path string, at int64) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteAt([]byte("damage"), at)
	return errors.Join(err, f.Close())
}

func TestADamagedBlobGivesNoWrongByteAndLeavesTheCache(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"changed":      func(path string) error { return overwrite(path, BlockSize+5) },
		"cut":          func(path string) error { return os.Truncate(path, BlockSize+5) },
		"removed":      os.Remove,
		"garbled sums": func(path string) error { return overwrite(path+sumSuffix, 0) },
		"no sums":      func(path string) error { return os.Remove(path + sumSuffix) },
	} {
		s := newStore(t, Config{Dir: t.TempDir()})
		data, blob := numbered(1, BlockSize+100)
		unpin, err := s.Cache().Put(t.Context(), blob, bytes.NewReader(data))
		must(t, err)
		must(t, damage(s.cache.entries[blob].path))
		if got, err := readCached(s, blob); err == nil || !bytes.HasPrefix(data, got) || has(s, blob) {
			t.Errorf("%s: got %d bytes, %v", name, len(got), err)
		}
		cached(t, s, 1, len(data))
		unpin()
		if got, err := readCached(s, blob); err != nil || !bytes.Equal(got, data) {
			t.Errorf("%s, and put again: %v", name, err)
		}
	}
}

func TestDamageThatAHolderFindsIsMendedByPuttingTheBlobAgain(t *testing.T) {
	s := newStore(t, Config{Dir: t.TempDir()})
	blob := cached(t, s, 1, 1000)
	must(t, s.Cache().LinkTo(blob, some))
	must(t, overwrite(s.cache.entries[blob].path, 5))
	if _, _, err := s.Read(t.Context(), some, 0, 0); !errors.Is(err, ErrDamaged) || has(s, blob) {
		t.Fatalf("got %v", err)
	}
	must(t, s.Cache().LinkTo(cached(t, s, 1, 1000), some))
	r, err := s.OpenBlob(some)
	must(t, err)
	defer r.Close()
	if got, err := io.ReadAll(r); err != nil || job.BlobOf(got) != blob {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
	checkCount(t, s)
}

func TestAFollowerGetsBytesAsTheyArriveAndTheLastOnlyIfAllAreRight(t *testing.T) {
	for _, right := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			s := newStore(t, Config{Dir: t.TempDir()})
			data, blob := numbered(1, 2*BlockSize)
			if !right {
				data[7]++
			}
			source, feed := io.Pipe()
			go func() { _ = s.Cache().Blobs().Put(t.Context(), "", blob, source) }()
			_, _ = feed.Write(data[:BlockSize])
			r, err := s.Cache().Blobs().Get(t.Context(), "", blob, 10)
			must(t, err)
			defer r.Close()
			_, err = io.ReadFull(r, make([]byte, BlockSize-10))
			must(t, err)
			go func() { _, _ = feed.Write(data[BlockSize:]) }()
			rest, err := io.ReadAll(r)
			if right && (err != nil || !bytes.Equal(rest, data[BlockSize:])) || !right && (!errors.Is(err, job.Unavailable) || len(rest) == BlockSize) {
				t.Errorf("right: %v; got %d more bytes, %v", right, len(rest), err)
			}
			synctest.Wait()
		})
	}
}

func TestARestartKeepsWholeBlobsAndClearsAwayTheRest(t *testing.T) {
	cfg := Config{Dir: t.TempDir()}
	s := newStore(t, cfg)
	var blobs []job.Blob
	for n := range 12 {
		blobs = append(blobs, cached(t, s, n, 100<<10))
	}
	must(t, os.Truncate(s.cache.entries[blobs[11]].path, 5)) // as a crash of the machine may leave it
	w, err := s.Cache().Create()
	must(t, err)
	defer w.Abort()
	_, _ = w.Write(random(BlockSize))
	work, _, err := s.WorkDir()
	must(t, err)
	must(t, os.MkdirAll(filepath.Join(work, "a", "b"), 0o700))
	must(t, os.Chmod(filepath.Join(work, "a"), 0))
	must(t, s.Close())

	cfg.Size = 1 << 20
	s = newStore(t, cfg)
	must(t, s.Open())
	s.budget.counted.Wait()
	lacking, _ := s.Cache().Blobs().Lacks(t.Context(), "", blobs)
	if fmt.Sprint(lacking) != fmt.Sprint([]job.Blob{blobs[0], blobs[1], blobs[11]}) {
		t.Errorf("it lacks %d blobs: %v", len(lacking), lacking)
	}
	files, _ := namesIn(s.cache.dir)
	if _, err := os.Stat(work); err == nil || len(files) != 2*9 {
		t.Errorf("the task's folder: %v; the cache's files: %v", err, files)
	}
	cached(t, s, 20, 10)
	checkCount(t, s)
}

func TestCacheOfFormat1(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata/cache-1")))
	s := newStore(t, Config{Dir: dir})
	must(t, s.Open())
	const text = "a cached blob\n"
	if got, err := readCached(s, job.BlobOf([]byte(text))); err != nil || string(got) != text {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestTheCountHoldsWhateverHappensAtOnce(t *testing.T) {
	s := newStore(t, Config{Dir: t.TempDir(), Size: 1 << 20})
	var all sync.WaitGroup
	for worker := range 6 {
		all.Go(func() {
			choose := rand.New(rand.NewPCG(1, uint64(worker)))
			for range 100 {
				data, blob := numbered(choose.IntN(12), 100<<10)
				name := BlobIn(fmt.Sprint("job", choose.IntN(3)), blob.Ref)
				var err error
				switch choose.IntN(8) {
				case 0:
					s.Cache().Discard(blob)
				case 1:
					err = s.Drop(name.Holder)
				case 2:
					err = s.Cache().LinkTo(blob, name)
				case 3:
					err = s.Cache().LinkFrom(name, blob)
				case 4:
					_, err = readCached(s, blob)
				default:
					err = s.Cache().Blobs().Put(t.Context(), "", blob, bytes.NewReader(data))
				}
				if err != nil && !errors.Is(err, job.NotFound) && !errors.Is(err, job.Overloaded) {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
	checkCount(t, s)
	for n := range 3 {
		must(t, s.Drop(fmt.Sprint("job", n)))
	}
	if used, _ := s.Usage(); used != fileCost {
		t.Errorf("%d bytes cannot be dropped", used)
	}
}

func TestStreamsGoOnInSmallBuffersWhileStalledOnesHaveTheLarge(t *testing.T) {
	for range maxLargeBuffers {
		defer giveBack(borrow(BlockSize))
	}
	s := newStore(t, Config{Dir: t.TempDir()})
	blob := cached(t, s, 1, 2*BlockSize+1)
	if got, err := readCached(s, blob); err != nil || job.BlobOf(got) != blob || len(borrow(BlockSize)) != smallBuffer {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}
