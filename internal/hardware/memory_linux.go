package hardware

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

func availableShare() float64 {
	system, err := procfs.NewDefaultFS()
	if err != nil {
		return 0
	}
	return leastAvailableShare(system)
}

// leastAvailableShare is that of the machine, or of a cgroup that limits this process if that is lower.
func leastAvailableShare(system procfs.FS) float64 {
	machine, err := system.Meminfo()
	if err != nil || machine.MemAvailable == nil || machine.MemTotal == nil {
		return 0
	}
	share := float64(*machine.MemAvailable) / float64(*machine.MemTotal)
	if self, err := system.Self(); err == nil {
		for _, folder := range cgroupFolders(self, "memory") {
			share = min(share,
				availableIn(folder, "memory.max", "memory.current", ""),                         // cgroup v2
				availableIn(folder, "memory.limit_in_bytes", "memory.usage_in_bytes", "total_")) // v1
		}
	}
	return share
}

// availableIn is the share of a cgroup's limit that is unused or holds page cache, and 1 without a limit.
func availableIn(folder, limitFile, usageFile, statPrefix string) float64 {
	read := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(folder, name))
		return strings.TrimSpace(string(text))
	}
	limit, _ := strconv.ParseFloat(read(limitFile), 64)
	if limit <= 0 {
		return 1
	}
	used, _ := strconv.ParseFloat(read(usageFile), 64)
	for line := range strings.SplitSeq(read("memory.stat"), "\n") {
		// The totals "file" and "cache" would count tmpfs too, which cannot be dropped.
		if name, value, _ := strings.Cut(line, " "); name == statPrefix+"active_file" || name == statPrefix+"inactive_file" {
			cache, _ := strconv.ParseFloat(value, 64)
			used -= cache
		}
	}
	return (limit - used) / limit
}
