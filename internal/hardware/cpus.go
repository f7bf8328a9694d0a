package hardware

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// CPUTime is how many CPUs this process can keep busy: those of its affinity mask, or its cgroup's
// quota if that is lower. GOMAXPROCS, if it is set, replaces both. Go's own count will not do, as
// it rounds a quota up, and to at least 2.
func CPUTime() float64 {
	if given, err := strconv.Atoi(os.Getenv("GOMAXPROCS")); err == nil && given > 0 {
		return float64(given)
	}
	cpus := float64(runtime.NumCPU())
	if self, err := procfs.Self(); err == nil {
		return withinQuotas(cpus, self)
	}
	return cpus
}

// CPUs is CPUTime in whole CPUs, and at least one.
func CPUs() int { return max(1, int(CPUTime())) }

// withinQuotas lowers cpus to the least quota of the process's cgroup and of those above it.
func withinQuotas(cpus float64, process procfs.Proc) float64 {
	for _, folder := range cgroupFolders(process, "cpu") {
		cpus = withinQuota(cpus, folder)
	}
	return cpus
}

// withinQuota reads the files of cgroup v2 or v1, which write "max" and -1 for no quota.
func withinQuota(cpus float64, folder string) float64 {
	var words []string
	for _, name := range []string{"cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"} {
		text, _ := os.ReadFile(filepath.Join(folder, name))
		words = append(words, strings.Fields(string(text))...)
	}
	if len(words) != 2 {
		return cpus
	}
	quota, _ := strconv.ParseInt(words[0], 10, 64)
	period, _ := strconv.ParseInt(words[1], 10, 64)
	if quota <= 0 || period <= 0 {
		return cpus
	}
	return min(cpus, float64(quota*1000/period)/1000) // the resource counts thousandths
}
