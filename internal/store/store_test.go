package store

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

var some = Name{"job", "blob"}

func newStore(t *testing.T, cfg Config) *Store {
	s := New(cfg)
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func random(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func put(t *testing.T, s *Store, name Name, data []byte) {
	t.Helper()
	if info, err := Put(t.Context(), Local{Store: s}, name, data); err != nil || info != InfoOf(data) {
		t.Fatalf("got %+v, %v", info, err)
	}
}

func TestBlobsOfAnySizeComeBackFromAnyOffset(t *testing.T) {
	for _, size := range []int{0, 1, BlockSize - 1, BlockSize, 2*BlockSize + 7} {
		s, data := newStore(t, Config{Dir: t.TempDir()}), random(size)
		put(t, s, some, data)
		for _, offset := range []int{0, size / 2, size} {
			if got, err := Get(t.Context(), Local{Store: s}, some, int64(offset), 1<<40); err != nil || !bytes.Equal(got, data[offset:]) {
				t.Errorf("of %d bytes from %d: got %d, %v", size, offset, len(got), err)
			}
		}
	}
}

func TestAppendsMayBeRepeatedButLeaveNoGap(t *testing.T) {
	s := newStore(t, Config{Dir: t.TempDir()})
	for _, step := range []struct {
		offset int64
		data   string
		size   int64
	}{{0, "abc", 3}, {0, "ab", 3}, {2, "cde", 5}, {6, "g", 5}} {
		if info, err := s.Append(some, step.offset, []byte(step.data)); err != nil || info.Size != step.size {
			t.Fatalf("%+v: got %+v, %v", step, info, err)
		}
	}
	if growing := s.Growing(some.Holder); len(growing) != 1 || growing[0].Size != 5 {
		t.Errorf("growing: %+v", growing)
	}
	if _, err := s.Finish(some, InfoOf([]byte("abcde")), true); err != nil {
		t.Fatal(err)
	}
	if info, _ := s.Append(some, 5, []byte("f")); info != InfoOf([]byte("abcde")) || s.Growing(some.Holder) != nil {
		t.Errorf("a finished blob has become %+v", info)
	}
}

func TestCopyFollowsAGrowingBlob(t *testing.T) {
	from, to, data := newStore(t, Config{Dir: t.TempDir()}), newStore(t, Config{Dir: t.TempDir()}), random(BlockSize+10)
	_, _ = from.Append(some, 0, data[:10])
	done := make(chan error)
	go func() {
		_, err := Copy(t.Context(), Local{Store: to}, Local{Store: from}, some)
		done <- err
	}()
	for got := []byte(nil); len(got) == 0; {
		got, _, _ = to.Read(t.Context(), some, 0, time.Minute)
	}
	put(t, from, some, data)
	err := <-done
	if info, _ := to.Stat(some); err != nil || info != InfoOf(data) {
		t.Errorf("got %+v, %v", info, err)
	}
}

func TestDamageIsFoundBeforeAnyWrongByteIsGiven(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"flipped": func(path string) error { return os.WriteFile(path, append(random(BlockSize), "wrong"...), fileMode) },
		"cut":     func(path string) error { return os.Truncate(path, BlockSize+1) },
		"sums":    func(path string) error { return os.Truncate(path+sumSuffix, sumHeader) },
	} {
		dir := t.TempDir()
		s := newStore(t, Config{Dir: dir})
		put(t, s, some, random(BlockSize+5))
		if err := damage(filepath.Join(dir, heldDir, some.String())); err != nil {
			t.Fatal(err)
		}
		if data, _, err := s.Read(t.Context(), some, BlockSize, 0); !errors.Is(err, ErrDamaged) || data != nil {
			t.Errorf("%s: got %q, %v", name, data, err)
		}
	}
}

func TestCopyThatDiffersIsRemoved(t *testing.T) {
	s := newStore(t, Config{Dir: t.TempDir()})
	_, _ = s.Append(some, 0, []byte("abd"))
	_, err := s.Finish(some, InfoOf([]byte("abc")), false)
	if _, gone := s.Stat(some); !errors.Is(err, ErrDamaged) || !errors.Is(gone, job.NotFound) {
		t.Errorf("got %v, and then %v", err, gone)
	}
}

func TestBudgetHoldsAcrossDropsAndRestarts(t *testing.T) {
	cfg := Config{Dir: t.TempDir(), Size: 2 * BlockSize}
	s, other := newStore(t, cfg), Name{"other", "blob"}
	put(t, s, some, random(BlockSize))
	before, _ := s.Usage()
	_ = s.Close()

	s = newStore(t, cfg)
	if _, err := s.Append(other, 0, random(BlockSize)); !errors.Is(err, job.Overloaded) || !strings.Contains(err.Error(), "--store-size") {
		t.Fatalf("over the budget: %v", err)
	}
	_ = s.Drop(other.Holder)
	if after, _ := s.Usage(); after != before {
		t.Errorf("it counted %d, and after a restart %d", before, after)
	}
	_ = s.Drop(some.Holder)
	put(t, s, other, random(BlockSize))
}

func TestFolderIsOneDaemonsAndPrivate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "store")
	put(t, newStore(t, Config{Dir: dir}), some, nil)
	if err := New(Config{Dir: dir}).Open(); !errors.Is(err, ErrInUse) {
		t.Errorf("a second daemon got %v", err)
	}
	if err := New(Config{Dir: filepath.Dir(dir)}).Open(); err == nil || !strings.Contains(err.Error(), "other files") {
		t.Errorf("a folder with other files: %v", err)
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
		if info, _ := entry.Info(); info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
		return nil
	})
}

func TestScratchFolderComesLateAndGoesWithItsDaemon(t *testing.T) {
	parent := t.TempDir()
	t.Setenv("TMPDIR", parent)
	count := func() int {
		names, _ := namesIn(parent)
		return len(names)
	}
	dead, live, next := New(Config{}), New(Config{}), New(Config{})
	if _, err := dead.Stat(some); !errors.Is(err, job.NotFound) || dead.Drop(some.Holder) != nil || count() != 0 {
		t.Fatalf("a store that was only read: %v, with %d folders", err, count())
	}
	put(t, live, some, nil)
	put(t, dead, some, nil)
	_ = dead.lock.Close()
	put(t, next, some, nil)
	if count() != 2 {
		t.Errorf("there are %d folders for two live daemons", count())
	}
	if err := errors.Join(live.Close(), next.Close()); err != nil || count() != 0 {
		t.Errorf("%d folders are left: %v", count(), err)
	}
}

func TestNamesCannotLeaveTheFolder(t *testing.T) {
	s := newStore(t, Config{Dir: t.TempDir()})
	for _, part := range []string{"", "..", "a/b", "a.sum", "a\n"} {
		_, asHolder := s.Append(Name{part, "b"}, 0, nil)
		_, asBlob := s.Stat(Name{"a", part})
		if !errors.Is(asHolder, job.Invalid) || !errors.Is(asBlob, job.Invalid) || !errors.Is(s.Drop(part), job.Invalid) {
			t.Errorf("%q: got %v and %v", part, asHolder, asBlob)
		}
	}
}

// The fixture is never recorded again.
func TestStoreOfFormat1(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/format1")); err != nil {
		t.Fatal(err)
	}
	s := newStore(t, Config{Dir: dir})
	if err := s.Open(); err != nil {
		t.Fatal(err)
	}
	const holder, text = "d000000000000001-1", "finished\n"
	entries, err := s.List(holder, "")
	got, _ := Get(t.Context(), Local{Store: s}, OutputOf(holder, 0, 1, job.Stdout), 0, 100)
	if err != nil || len(entries) != 2 || entries[0].Info != InfoOf([]byte(text)) || entries[1].Info != (Info{Size: 7}) || string(got) != text {
		t.Errorf("got %+v and %q, %v", entries, got, err)
	}
}

func FuzzSums(f *testing.F) {
	valid, _ := sumsOf(strings.NewReader("abc"), 3)
	f.Add([]byte(valid))
	f.Fuzz(func(_ *testing.T, data []byte) {
		if s, err := parseSums(data); err == nil && s.info().Size > 0 {
			s.of((s.info().Size - 1) / BlockSize) // must not be out of range
		}
	})
}

func TestScratchFolderThatWasLeftWaitsForItsTagUntilItsTime(t *testing.T) {
	parent := t.TempDir()
	t.Setenv("TMPDIR", parent)
	leave := func(tag string, until time.Time) {
		s := New(Config{})
		put(t, s, some, []byte(tag))
		if _, err := s.Leave(tag, until); errors.Join(err, s.Close()) != nil {
			t.Fatal(err)
		}
	}
	finds := func(tag string, settle bool) bool {
		s := New(Config{})
		err := s.Reclaim(tag)
		info, _ := s.Stat(some)
		if settle {
			err = errors.Join(err, s.Settle())
		}
		if err := errors.Join(err, s.Close()); err != nil {
			t.Fatal(err)
		}
		return info == InfoOf([]byte(tag))
	}
	leave("expired", time.Now().Add(-time.Hour))
	leave("mine", time.Now().Add(time.Hour))
	leave("another", time.Now().Add(time.Hour))
	if got := []bool{finds("expired", true), finds("mine", false), finds("mine", true), finds("mine", true)}; !slices.Equal(got, []bool{false, true, true, false}) {
		t.Errorf("found: %v", got)
	}
	if names, _ := namesIn(parent); len(names) != 1 {
		t.Errorf("these are left: %v", names)
	}
}

func TestDamagedBytesAreNotGivenOutWhileTheirBlobIsReplaced(t *testing.T) {
	dir, data := t.TempDir(), []byte("whole")
	s, path := newStore(t, Config{Dir: dir}), filepath.Join(dir, heldDir, some.String())
	for round := range 200 {
		put(t, s, some, data)
		if err := os.WriteFile(path, []byte("wrong"), fileMode); err != nil {
			t.Fatal(err)
		}
		removed := make(chan error, 1)
		go func() { removed <- s.Remove(some) }()
		for len(removed) == 0 {
			if got, _, _ := s.Read(t.Context(), some, 0, 0); len(got) > 0 {
				t.Fatalf("round %d gives %q", round, got)
			}
		}
	}
	put(t, s, some, data)
	if err := os.Remove(path); err != nil { // as when a crash cuts a removal short
		t.Fatal(err)
	}
	put(t, s, some, data)
	if got, _, err := s.Read(t.Context(), some, 0, 0); !bytes.Equal(got, data) {
		t.Errorf("the new copy gives %q: %v", got, err)
	}
}
