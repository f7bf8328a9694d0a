package proc

import (
	"os"
	"path"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/harrier-sched/harrier/internal/proc/shepherd"
)

// hasRoomForThreads says yes unless it can tell that a limit is too near.
func hasRoomForThreads(wanted int) bool {
	for _, cgroup := range pidsCgroups() {
		if limit, set := readNumber(cgroup + "/pids.max"); set {
			if current, _ := readNumber(cgroup + "/pids.current"); current+wanted > limit {
				return false
			}
		}
	}
	var limit unix.Rlimit
	if os.Getuid() == 0 || unix.Getrlimit(unix.RLIMIT_NPROC, &limit) != nil {
		return true
	}
	return uint64(allThreads()+wanted) <= limit.Cur || uint64(usersThreads()+wanted) <= limit.Cur
}

// pidsCgroups is the folders of this process's cgroup and of those above it that can limit processes.
var pidsCgroups = sync.OnceValue(func() (folders []string) {
	text, _ := os.ReadFile("/proc/self/cgroup")
	for line := range strings.Lines(string(text)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || fields[1] != "" && fields[1] != "pids" {
			continue
		}
		// A container may see only the end of its path, mounted at the top.
		for group, above := "", path.Join("/", fields[2]); group != above; above = path.Dir(group) {
			group = above
			if folder := path.Join("/sys/fs/cgroup", fields[1], group); unix.Access(folder+"/pids.max", unix.R_OK) == nil {
				folders = append(folders, folder)
			}
		}
	}
	return folders
})

func readNumber(path string) (n int, ok bool) {
	text, _ := os.ReadFile(path)
	n, err := strconv.Atoi(strings.TrimSpace(string(text)))
	return n, err == nil
}

// allThreads counts those of every user, which is much quicker than counting one's.
func allThreads() int {
	text, _ := os.ReadFile("/proc/loadavg") // such as "0.1 0.2 0.3 1/80 11206"
	_, rest, _ := strings.Cut(string(text), "/")
	count, _, _ := strings.Cut(rest, " ")
	n, _ := strconv.Atoi(count)
	return n
}

func usersThreads() (n int) {
	entries, _ := os.ReadDir("/proc")
	user := uint32(os.Getuid())
	for _, entry := range entries {
		var owner unix.Stat_t
		if pid, err := strconv.Atoi(entry.Name()); err == nil && unix.Stat("/proc/"+entry.Name(), &owner) == nil && owner.Uid == user {
			stat, _ := shepherd.ReadStat(pid)
			n += stat.Threads
		}
	}
	return n
}
