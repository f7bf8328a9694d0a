package files

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/harrier-sched/harrier/internal/job"
)

func TestWriteReplacesFilesAndLinksButStaysWithin(t *testing.T) {
	outside := tree{"kept": "kept"}
	far := outside.make(t)
	dir := tree{"old": "#!old", "link": "-> " + far + "/kept", "private": "1", "real": "/", "via": "-> real"}.make(t)
	ok(t, os.Chmod(dir+"/private", 0o600))
	ok(t, os.Link(far+"/kept", dir+"/hard"))
	s := newMemory()
	ok(t, Write(t.Context(), dir, s.takeTree(t, tree{"old": "new", "link": large, "private": "#!2", "hard": "h", "via/a": "a"}), s.open))
	tree{"old": "new", "link": large, "private": "#!2", "hard": "h", "real/a": "a", "via": "-> real"}.expectIn(t, dir)
	outside.expectIn(t, far)
	if mode := must(os.Stat(dir + "/private")).Mode(); mode != 0o700 {
		t.Errorf("a private file is now %v", mode)
	}
}

func TestWriteLeavesNothingIfSomethingIsInTheWay(t *testing.T) {
	far := t.TempDir()
	before := tree{"folder/a": "a", "file": "f", "out": "-> " + far, "up": "-> ..", "deep/top": "-> .."}
	dir, s := before.make(t), newMemory()
	for want, m := range map[string]tree{
		"a folder is in its place": {"folder": "x"}, "file is a file": {"file/x": "x"}, "out is a link": {"out/x": "x"}, "up is a link": {"up/x/y": "x"},
		"would lead elsewhere": {"deep/top/l": "-> ../../file"},
	} {
		m["a/new"] = large
		err := Write(t.Context(), dir, s.takeTree(t, m), s.open)
		if refused(t, err, want); !errors.Is(err, job.Invalid) {
			t.Errorf("%v would end a whole run", err)
		}
		before.expectIn(t, dir)
	}
	tree{}.expectIn(t, far)
	refused(t, NewTarget(dir).Check("out/sub/*.gz"), "out is a link")
	ok(t, NewTarget(dir).Check("out"))
}

func TestWriteIsWholeOrNotAtAll(t *testing.T) {
	before := tree{"b": "old"}
	dir, m := before.make(t), newMemory().takeTree(t, tree{"a": "small", "b": large, "c/d": "small"})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for i, c := range []struct {
		from io.Reader
		want error
	}{
		{strings.NewReader(large[1:]), errDamaged},
		{strings.NewReader(large + "!"), errDamaged},
		{strings.NewReader(strings.ToUpper(large)), errDamaged},
		{io.MultiReader(strings.NewReader(large[:100]), iotest.ErrReader(syscall.ENOSPC)), syscall.ENOSPC},
		{strings.NewReader(large), context.Canceled},
	} {
		err := Write(ctx, dir, m, func(job.Blob) (io.ReadCloser, error) {
			if errors.Is(c.want, context.Canceled) {
				cancel()
			}
			return io.NopCloser(c.from), nil
		})
		if !errors.Is(err, c.want) {
			t.Errorf("%d: got %v", i, err)
		}
		before.expectIn(t, dir)
	}
}

func TestTargetRefusesAPathFromASecondTask(t *testing.T) {
	s, dir := newMemory(), t.TempDir()+"/new"
	target := NewTarget(dir)
	receive := func(index int, tr tree) error {
		_, err := target.Receive(t.Context(), s, "", s.returning(t, index, tr), fmt.Sprint("task ", index))
		return err
	}
	ok(t, receive(0, tree{"out/a": "first attempt"}))
	ok(t, receive(0, tree{"out/a": "0"}))
	ok(t, receive(1, tree{"out/b": "1"}))
	refused(t, receive(2, tree{"out/0": "2", "out/a": "2"}), "out/a was also returned by task 0")
	late := s.returning(t, 3, tree{"late": "3"})
	late.State = job.TimedOut
	must(target.Receive(t.Context(), s, "", late, "task 3"))
	tree{"out/a": "0", "out/b": "1"}.expectIn(t, dir)
}

func TestTargetRemovesWhatAKilledProcessLeft(t *testing.T) {
	ended := exec.Command("true")
	ok(t, ended.Run())
	living, foreign := partialName(), partialPrefix+"0123abcd-1-AAAAAAAAAAAA"
	dir := tree{fmt.Sprint(partialsOfThisHost(), ended.Process.Pid, "-x"): "dead", living: "live", foreign: "foreign"}.make(t)
	s := newMemory()
	must(NewTarget(dir).Receive(t.Context(), s, "", s.returning(t, 0, tree{"a": "a"}), "task 0"))
	tree{"a": "a", living: "live", foreign: "foreign"}.expectIn(t, dir)
	tree{"a": "a"}.expectIn(t, filled(t, must(Scan(t.Context(), dir, []string{"."}))))
}

func TestUpdatesAreReceivedLastInWhateverOrderTheyAreGiven(t *testing.T) {
	s, dir := newMemory(), t.TempDir()
	var results []job.Result
	for i := range 2 * tasksAtOnce {
		r := s.returning(t, i, tree{"state": fmt.Sprint(i)})
		if i > 0 {
			r.Made.Updates = []string{results[i-1].ID}
		}
		results = append(results, *r)
	}
	slices.Reverse(results)
	results = append(results, results[3], job.Result{Index: 99, State: job.Failed})
	target := NewTarget(dir)
	ok(t, ReceiveAll(t.Context(), results, func(ctx context.Context, r *job.Result) error {
		_, err := target.Receive(ctx, s, "", r, r.ID)
		return err
	}))
	tree{"state": fmt.Sprint(2*tasksAtOnce - 1)}.expectIn(t, dir)
}

func syncWith(t *testing.T, standIn func(*os.File) error) {
	before := fsync
	fsync = standIn
	t.Cleanup(func() { fsync = before })
}

func TestFilesAreSyncedTogetherBeforeTheyAreNamedAndFoldersAfter(t *testing.T) {
	files := tree{"a/b/large": large}
	for i := range 4 * getAtOnce {
		files[fmt.Sprint("a/", i)] = "small"
	}
	s, dir := newMemory(), t.TempDir()
	var together sync.WaitGroup
	together.Add(len(files))
	var folders sync.Map
	syncWith(t, func(file *os.File) error {
		info := must(file.Stat())
		if _, err := os.Stat(dir + "/a/b/large"); (err == nil) != info.IsDir() || !info.IsDir() && info.Size() == 0 {
			t.Errorf("%s is synced at the wrong time", file.Name())
		}
		if info.IsDir() {
			folders.Store(filepath.Clean(file.Name()), true)
		} else {
			together.Done()
			together.Wait()
		}
		return nil
	})
	ok(t, Write(t.Context(), dir, s.takeTree(t, files), s.open))
	files.expectIn(t, dir)
	for _, folder := range []string{dir, dir + "/a", dir + "/a/b"} {
		if _, synced := folders.Load(folder); !synced {
			t.Errorf("%s was not synced", folder)
		}
	}
}

func TestAFailedSyncWritesNothingUnlessThereIsNoWayToSync(t *testing.T) {
	s, dir := newMemory(), tree{"a": "old"}.make(t)
	m := s.takeTree(t, tree{"a": "new"})
	syncWith(t, func(*os.File) error { return syscall.EIO })
	refused(t, Write(t.Context(), dir, m, s.open), "a: "+syscall.EIO.Error())
	tree{"a": "old"}.expectIn(t, dir)
	for _, cannot := range []error{syscall.EINVAL, syscall.ENOTSUP} {
		syncWith(t, func(*os.File) error { return cannot })
		ok(t, Write(t.Context(), dir, m, s.open))
	}
	tree{"a": "new"}.expectIn(t, dir)
}

func TestTargetSyncsTheWayToAFolderOnce(t *testing.T) {
	s, target := newMemory(), NewTarget(t.TempDir())
	var syncs atomic.Int32
	syncWith(t, func(*os.File) error {
		syncs.Add(1)
		return nil
	})
	for i, want := range []int32{4, 2} {
		must(target.Receive(t.Context(), s, "", s.returning(t, i, tree{fmt.Sprint("a/b/", i): "x"}), "a task"))
		if got := syncs.Swap(0); got != want {
			t.Errorf("task %d took %d syncs, want %d", i, got, want)
		}
	}
}
