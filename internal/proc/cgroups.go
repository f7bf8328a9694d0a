package proc

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/harrier-sched/harrier/internal/hardware"
)

// ownLeaf is where this process goes, with the commands that have no limit. A cgroup that gives
// its children a controller may have no process itself.
const ownLeaf = "worker"

var (
	delegated   atomic.Pointer[string] // the folder in which commands get cgroups
	cgroupsMade atomic.Uint64
)

// UseCgroup has the kernel enforce the limits of Meters from here on. That takes a cgroup of version 2 with the
// memory controller, which is delegated to this process alone; so call it before starting another. The error says what is missing.
func UseCgroup() error {
	folder := hardware.OwnCgroup()
	if folder == "" || !slices.Contains(wordsOf(folder, "cgroup.controllers"), "memory") {
		return errors.New("it is in no cgroup of version 2 with the memory controller")
	}
	self := strconv.Itoa(os.Getpid())
	switch {
	case !isDelegated(folder):
		return errors.New("its cgroup is not delegated")
	case !slices.Equal(wordsOf(folder, "cgroup.procs"), []string{self}):
		return errors.New("its cgroup has other processes")
	}
	leaf := filepath.Join(folder, ownLeaf)
	err := os.MkdirAll(leaf, 0o755)
	if err == nil {
		err = setIn(leaf, "cgroup.procs", self)
	}
	if err == nil {
		err = setIn(folder, "cgroup.subtree_control", "+memory")
	}
	if err != nil {
		return fmt.Errorf("its cgroup cannot be divided: %w", err)
	}
	delegated.Store(&folder)
	return nil
}

// isDelegated goes by the owner. Root owns every cgroup, so there it goes by the mark that systemd leaves.
func isDelegated(folder string) bool {
	if user := os.Geteuid(); user != 0 {
		var stat unix.Stat_t
		return unix.Stat(folder, &stat) == nil && int(stat.Uid) == user
	}
	return slices.ContainsFunc([]string{"trusted.delegate", "user.delegate"}, func(mark string) bool {
		var value [1]byte
		n, err := unix.Getxattr(folder, mark, value[:])
		return err == nil && n == 1 && value[0] == '1'
	})
}

// cgroup holds one command. Its methods work on nil, which stands for none.
type cgroup struct{ folder *os.File }

// newCgroup gives nil if it cannot make one, and the Meter then does the work alone.
func newCgroup(m *Meter) *cgroup {
	parent := delegated.Load()
	if parent == nil || m == nil || m.Limit == 0 {
		return nil
	}
	path := filepath.Join(*parent, "task-"+strconv.FormatUint(cgroupsMade.Add(1), 10))
	if os.Mkdir(path, 0o755) != nil {
		return nil
	}
	_ = setIn(path, "memory.swap.max", "0") // a kernel that counts no swap lacks the file
	if errors.Join(setIn(path, "memory.max", strconv.FormatInt(m.Limit, 10)), setIn(path, "memory.oom.group", "1")) == nil {
		if folder, err := os.Open(path); err == nil {
			return &cgroup{folder}
		}
	}
	_ = os.Remove(path)
	return nil
}

// wasExceeded tells a kill for this cgroup's own limit from one for a shortage further up, which counts no "oom" here.
func (c *cgroup) wasExceeded() bool {
	if c == nil {
		return false
	}
	events := wordsOf(c.folder.Name(), "memory.events")
	happened := func(event string) bool {
		i := slices.Index(events, event)
		return i >= 0 && i+1 < len(events) && events[i+1] != "0"
	}
	return happened("oom") && happened("oom_kill")
}

// remove leaves one that has a process beyond the worker's reach.
func (c *cgroup) remove() {
	if c != nil {
		_, _ = c.folder.Close(), os.Remove(c.folder.Name())
	}
}

func wordsOf(folder, file string) []string {
	text, _ := os.ReadFile(filepath.Join(folder, file))
	return strings.Fields(string(text))
}

func setIn(folder, file, value string) error {
	return os.WriteFile(filepath.Join(folder, file), []byte(value), 0o644)
}
