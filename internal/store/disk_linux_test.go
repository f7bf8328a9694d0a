package store

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/harrier-sched/harrier/internal/job"
)

// smallDisk runs the test again in namespaces of its own, where it has a disk of 8 MiB. Outside it returns nothing.
func smallDisk(t *testing.T) string {
	const variable = "STORE_TEST_DISK"
	if dir := os.Getenv(variable); dir != "" {
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=8m"); err != nil {
			t.Skipf("no disk can be mounted: %v", err)
		}
		return dir
	}
	again := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	again.Env = append(os.Environ(), variable+"="+t.TempDir())
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	switch said, err := again.CombinedOutput(); {
	case again.ProcessState == nil, bytes.Contains(said, []byte("--- SKIP")):
		t.Skipf("it needs user namespaces: %v %s", err, said)
	case err != nil:
		t.Errorf("%s", said)
	}
	return ""
}

func TestAFullDiskCostsTheCacheFirstAndThenIsNamed(t *testing.T) {
	disk := smallDisk(t)
	if disk == "" {
		return
	}
	s := newStore(t, Config{Dir: filepath.Join(disk, "store"), Size: 1 << 30})
	kept := cached(t, s, 0, 3<<20)
	unpin, _ := s.Cache().Pin(kept)
	var last job.Blob
	for n := range 4 {
		last = cached(t, s, 1+n, 2<<20)
	}
	full := func(err error) {
		t.Helper()
		if !errors.Is(err, job.Overloaded) || !strings.Contains(err.Error(), "make room in "+disk) {
			t.Fatalf("got %v", err)
		}
	}
	data, large := numbered(9, 6<<20)
	_, err := s.Cache().Put(t.Context(), large, bytes.NewReader(data))
	if full(err); !has(s, last) {
		t.Error("a blob that could not fit has emptied the cache")
	}
	put(t, s, some, random(4<<20+100))
	_, err = Put(t.Context(), Local{Store: s}, Name{"job", "more"}, data)
	full(err)
	checkCount(t, s)
	must(t, s.Drop("job"))

	w, err := s.Cache().Create()
	must(t, err)
	n, err := w.Write(data)
	if full(err); !has(s, kept) {
		t.Error("a pinned blob has gone")
	}
	unpin()
	_, err = w.Write(data[n:])
	must(t, err)
	_, _, err = w.Commit()
	must(t, err)
	if got, err := readCached(s, large); err != nil || !bytes.Equal(got, data) {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
	checkCount(t, s)
}
