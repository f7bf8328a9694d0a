package proc

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"runtime"
	"strconv"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// clockTick is the unit of the times in /proc/PID/stat, on every architecture that Go runs on.
const clockTick = 10 * time.Millisecond

// survey reads only counters, which cost the same however large a process is.
func (t *task) survey() (s survey) {
	type shape struct{ size, files uint64 }
	shapes := map[int]shape{}
	for _, m := range t.members() {
		p, err := procfs.NewProc(m.pid)
		if err != nil {
			continue
		}
		stat, _ := p.Stat() // one that has ended meanwhile counts for nothing
		status, _ := p.NewStatus()
		ticks := stat.CUTime + stat.CSTime
		if m.pid != t.leader {
			ticks += int(stat.UTime + stat.STime)
		}
		s.restCPU += time.Duration(ticks) * clockTick
		// Between vfork and exec a child shows its parent's very memory. One made by fork starts with fewer pages of files.
		shapes[m.pid] = shape{status.VmSize, status.RssFile}
		if shapes[m.pid] == shapes[m.parent] && stat.Flags&forkedWithoutExec != 0 {
			continue
		}
		one := process{pid: m.pid, private: int64(status.RssAnon + status.VmSwap), shared: int64(status.RssShmem)}
		s.processes, s.atMost = append(s.processes, one), s.atMost+one.private+one.shared
		s.shares = len(s.processes) > 1 || one.shared > 0
		s.highest, s.mapped = max(s.highest, int64(status.VmHWM)), max(s.mapped, int64(status.RssFile+status.RssShmem))
	}
	return s
}

const forkedWithoutExec = 0x40 // PF_FORKNOEXEC

// exact has the kernel go through the pages, which takes some milliseconds for each gigabyte.
func (s *survey) exact() (sum int64) {
	for _, p := range s.processes {
		file, err := os.Open(procFile(p.pid, "smaps"))
		if os.IsPermission(err) { // as of a set-id program
			sum += p.private
		}
		if err == nil {
			private, nameless := readMappings(file)
			sum += private + min(nameless, p.shared) // a deleted file on a disk is nameless too
			_ = file.Close()
		}
	}
	return sum
}

// readMappings adds up a process's part of its private pages, and of the shared mappings that have no name.
// The kernel calls all of those deleted: anonymous ones, System V's and memfd's.
func readMappings(smaps io.Reader) (private, nameless int64) {
	var isNameless bool
	var part, anonymous int64 // of the present mapping
	for lines := bufio.NewScanner(smaps); lines.Scan(); {
		name, rest, _ := bytes.Cut(lines.Bytes(), []byte(" "))
		size := func() int64 {
			kB, _ := strconv.ParseUint(string(bytes.TrimSpace(bytes.TrimSuffix(rest, []byte("kB")))), 10, 36)
			return int64(kB) << 10
		}
		switch string(name) {
		case "Pss:":
			if part = size(); isNameless {
				nameless += part
			}
		case "Anonymous:":
			anonymous = min(part, size())
			private += anonymous
		case "LazyFree:": // given back, though the kernel has not yet taken it
			freed := min(anonymous, size())
			private, anonymous = private-freed, anonymous-freed
		case "SwapPss:":
			private += size()
		default:
			if !bytes.HasSuffix(name, []byte(":")) { // such as "7f00-7f10 rw-s 00000000 00:01 7 /dev/zero (deleted)"
				isNameless = len(rest) > 3 && rest[3] == 's' && (bytes.HasSuffix(rest, []byte(" (deleted)")) || bytes.Contains(rest, []byte(" [anon_shmem:")))
			}
		}
	}
	return private, nameless
}

// cpuOf is the time of all the threads of one process, or zero if that is gone.
func cpuOf(pid int) time.Duration {
	const schedulerTime = 2 // this is how clock_getcpuclockid makes the id
	return readClock(int32(^pid<<3 | schedulerTime))
}

func cpuTakenBy(work func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before := readClock(unix.CLOCK_THREAD_CPUTIME_ID)
	work()
	return readClock(unix.CLOCK_THREAD_CPUTIME_ID) - before
}
