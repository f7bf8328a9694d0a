package proc

import (
	"errors"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// autogroupGap is how often Linux lets a machine's unprivileged users, all together, change an autogroup.
const autogroupGap = 100 * time.Millisecond

// lower makes one pass over the task's processes, and says when to try again if it was told to wait.
// It passes over those that have ended or belong to another user.
func (t *task) lower() (retry time.Duration) {
	members := t.members()
	for _, m := range members {
		idleThreads(m.pid)
	}
	// Each session has its own share of the CPU, its autogroup, and a thread's policy counts only
	// within that. The shepherd's is also that of the worker and of every other command.
	common, _, err := autogroup(t.shepherd.pid)
	if err != nil {
		return 0
	}
	const nicest = "19"
	for _, m := range members {
		if group, nice, err := autogroup(m.pid); err != nil || group == common || nice == nicest {
			continue
		}
		if err := os.WriteFile(procFile(m.pid, "autogroup"), []byte(nicest), 0); errors.Is(err, unix.EAGAIN) {
			return autogroupGap
		}
	}
	return 0
}

func autogroup(pid int) (name, nice string, err error) {
	text, err := os.ReadFile(procFile(pid, "autogroup")) // such as "/autogroup-7 nice 0"
	name, nice, _ = strings.Cut(strings.TrimSpace(string(text)), " nice ")
	return name, nice, err
}

func idleThreads(pid int) {
	threads, _ := os.ReadDir(procFile(pid, "task"))
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		if now, err := unix.SchedGetAttr(id, 0); err == nil && now.Policy != unix.SCHED_IDLE {
			// Only root may clear that flag.
			_ = unix.SchedSetAttr(id, &unix.SchedAttr{Policy: unix.SCHED_IDLE, Flags: now.Flags & unix.SCHED_FLAG_RESET_ON_FORK}, 0)
		}
	}
}

func procFile(pid int, name string) string { return "/proc/" + strconv.Itoa(pid) + "/" + name }
