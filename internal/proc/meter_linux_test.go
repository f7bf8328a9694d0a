package proc

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const mapperVariable = "PROC_TEST_MAPPER"

// init turns the test program into one that touches 64 MiB of a file, or of anonymous shared memory, and waits.
func init() {
	path, chosen := os.LookupEnv(mapperVariable)
	if !chosen {
		return
	}
	fd, flags := -1, syscall.MAP_SHARED|syscall.MAP_ANON
	if path != "" {
		fd, _ = syscall.Open(path, os.O_RDWR|os.O_CREATE, 0o600)
		flags, _ = syscall.MAP_SHARED, syscall.Ftruncate(fd, 64<<20)
	}
	pages, err := syscall.Mmap(fd, 0, 64<<20, syscall.PROT_READ|syscall.PROT_WRITE, flags)
	if err != nil {
		panic(err)
	}
	for i := 0; i < len(pages); i += 4096 {
		pages[i] = 1
	}
	fmt.Println("up")
	time.Sleep(patience)
	os.Exit(0)
}

func measure(t *testing.T, limit int64, c Command) (Exit, Reading) {
	t.Helper()
	c.Meter = &Meter{Limit: limit}
	c.Meter.Begin()
	exit, err := newRunner(t, 0).Run(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	return exit, c.Meter.End()
}

// holdsOnceUp runs a command until it prints, has the meter look at it, and stops it.
func holdsOnceUp(t *testing.T, limit int64, c Command) (holds int64, _ Reading) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	m := &Meter{Limit: limit}
	m.Begin()
	c.Meter, c.Stdout = m, writerFunc(func(b []byte) (int, error) {
		holds = m.Holds()
		m.mu.Lock()
		if m.task != nil {
			m.look(true)
		}
		m.mu.Unlock()
		cancel()
		return len(b), nil
	})
	if _, err := newRunner(t, 0).Run(ctx, c); err != nil {
		t.Fatal(err)
	}
	return holds, m.End()
}

func TestKernelsAccountIsTakenOfABriefCommand(t *testing.T) {
	exit, got := measure(t, 0, Command{Args: shell("dd if=/dev/zero of=/dev/null bs=48M count=1; exit")})
	if exit.Code != 0 || !got.Measured || got.Peak < 44<<20 || got.Peak > 96<<20 || got.CPU <= 0 || got.Exceeded || got.Struck {
		t.Errorf("got %+v, %+v", exit, got)
	}
	if _, got := measure(t, 0, Command{Args: shell("kill -9 $$")}); !got.Struck {
		t.Errorf("got %+v", got)
	}
}

func TestDescendantsPassALimitTogether(t *testing.T) {
	needLinux(t)
	const holder = `dd if=/dev/zero bs=24M count=1 | sleep 20`
	exit, got := measure(t, 60<<20, Command{Args: shell(`(setsid sh -c "$1" &); sh -c "$1" & sh -c "$1"`, holder)})
	if exit.Signal != 9 || !got.Exceeded || got.Struck || got.Peak <= 60<<20 {
		t.Errorf("got %+v, %+v", exit, got)
	}
}

func TestSharedPagesAndMappedFilesAreNotCharged(t *testing.T) {
	needLinux(t)
	const limit = 56 << 20
	cases := map[string]Command{
		"forks": {Args: []string{"bash", "-c", `printf -v big '%8000000s'; for i in 1 2 3 4 5 6 7 8 9 10 11 12; do (sleep 20; :) & done; echo up; wait`}},
		"file":  {Args: os.Args[:1], Env: []string{mapperVariable + "=" + filepath.Join(t.TempDir(), "mapped")}},
	}
	if file, err := os.CreateTemp("/dev/shm", "harrier-test"); err == nil && exec.Command("fallocate", "-l", "64M", file.Name()).Run() == nil {
		cases["file in memory"] = Command{Args: os.Args[:1], Env: []string{mapperVariable + "=" + file.Name()}}
		defer func() { _, _ = file.Close(), os.Remove(file.Name()) }()
	} else if err == nil {
		_, _ = file.Close(), os.Remove(file.Name())
	}
	for name, c := range cases {
		if holds, got := holdsOnceUp(t, limit, c); holds <= 0 || holds > limit || got.Exceeded || got.Peak > limit {
			t.Errorf("%s: it holds %d, and has used %+v", name, holds, got)
		}
	}
	if _, got := holdsOnceUp(t, limit, Command{Args: os.Args[:1], Env: []string{mapperVariable + "="}}); !got.Exceeded {
		t.Errorf("shared memory with no name is not charged: %+v", got)
	}
}

func TestCommandsAreTheKernelsFirstChoice(t *testing.T) {
	if got := output(t, newRunner(t, 0), Command{Args: []string{"cat", "/proc/self/oom_score_adj"}}); got != "1000\n" {
		t.Errorf("got %q", got)
	}
}

// Here plain files stand for the kernel's, and the shepherd does without a cgroup that cannot be entered.
func TestCgroupIsSetUpAndRead(t *testing.T) {
	parent := t.TempDir()
	delegated.Store(&parent)
	defer delegated.Store(nil)
	for events, want := range map[string]bool{"oom 1 oom_kill 2": true, "oom 0 oom_kill 1": false, "oom 1 oom_kill 0": false} {
		folder := filepath.Join(parent, fmt.Sprint("task-", cgroupsMade.Load()+1))
		exit, got := measure(t, 1<<30, Command{Args: shell(`echo "$1" >memory.events`, events), Dir: folder})
		set := fmt.Sprint(wordsOf(folder, "memory.max"), wordsOf(folder, "memory.swap.max"), wordsOf(folder, "memory.oom.group"))
		if exit.Code != 0 || got.Exceeded != want || set != "[1073741824] [0] [1]" {
			t.Errorf("%s: got %+v, %+v, with %s", events, exit, got, set)
		}
	}
}

const someMappings = `00400000-00452000 r-xp 00000000 08:02 173521 /usr/bin/x (deleted)
Pss:                 100 kB
Anonymous:             8 kB
7f00-7f10 rw-p 00000000 00:00 0
Pss:                 500 kB
Anonymous:          1000 kB
LazyFree:            100 kB
SwapPss:              30 kB
7f10-7f20 rw-s 00000000 00:01 7 /dev/zero (deleted)
Pss:                  64 kB
7f20-7f30 rw-s 00000000 00:01 7 /dev/shm/data
Pss:                 900 kB
VmFlags: rd wr sh
`

func TestMappingsAreAddedUp(t *testing.T) {
	if private, nameless := readMappings(strings.NewReader(someMappings)); private != 438<<10 || nameless != 64<<10 {
		t.Errorf("got %d and %d", private, nameless)
	}
}

func FuzzReadMappings(f *testing.F) {
	f.Add(someMappings)
	f.Fuzz(func(t *testing.T, text string) {
		if private, nameless := readMappings(strings.NewReader(text)); private < 0 || nameless < 0 {
			t.Errorf("got %d and %d", private, nameless)
		}
	})
}
