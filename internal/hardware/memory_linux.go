package hardware

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"
)

// MemoryHeadroom reads several files.
func MemoryHeadroom() Headroom { return headroom(procfs.DefaultMountPoint, memoryCgroups()) }

// headroom takes the folder of /proc, and those of cgroups from the innermost.
func headroom(proc string, cgroups []string) Headroom {
	machine := figuresIn(proc, "meminfo")
	available, known := machine["MemAvailable:"]
	total, swap := machine["MemTotal:"]<<10, machine["SwapFree:"]<<10
	if !known || total <= 0 {
		return Headroom{}
	}
	h := Headroom{Share: float64(available<<10) / float64(total), Left: available<<10 + swap, Total: total, Kills: kills(proc, cgroups)}
	for _, folder := range cgroups {
		if swap > 0 {
			swap = min(swap, swapLeftIn(folder))
		}
	}
	for _, folder := range cgroups {
		if limit, free := availableIn(folder, total); limit > 0 {
			h.Share = min(h.Share, float64(free)/float64(limit))
			if own := (Headroom{Left: free + swap, Total: limit}); own.Left-own.Reserve() < h.Left-h.Reserve() {
				h.Left, h.Total = own.Left, own.Total
			}
		}
	}
	return h
}

// availableIn gives a cgroup's limit, if it has one below the machine's, and what of that is unused or can be taken back.
// The totals "file" and "cache" would count tmpfs too, which cannot.
func availableIn(folder string, machine int64) (limit, available int64) {
	if limit, set := numberIn(folder, "memory.max"); set && limit <= machine {
		used, _ := numberIn(folder, "memory.current")
		stat := figuresIn(folder, "memory.stat")
		return limit, limit - used + stat["active_file"] + stat["inactive_file"] + stat["slab_reclaimable"]
	}
	if limit, set := numberIn(folder, "memory.limit_in_bytes"); set && limit <= machine { // version 1
		used, _ := numberIn(folder, "memory.usage_in_bytes")
		kernel, _ := numberIn(folder, "memory.kmem.usage_in_bytes") // mostly caches of names, which it does not tell apart
		stat := figuresIn(folder, "memory.stat")
		return limit, limit - used + stat["total_active_file"] + stat["total_inactive_file"] + kernel
	}
	return 0, 0
}

// swapLeftIn is how much more a cgroup may swap. Version 1 limits the sum of memory and swap.
func swapLeftIn(folder string) int64 {
	left := func(limitFile, usageFile string) (int64, bool) {
		limit, set := numberIn(folder, limitFile)
		used, _ := numberIn(folder, usageFile)
		return max(0, limit-used), set && limit < noLimit
	}
	if swap, set := left("memory.swap.max", "memory.swap.current"); set {
		return swap
	}
	if both, set := left("memory.memsw.limit_in_bytes", "memory.memsw.usage_in_bytes"); set {
		memory, _ := left("memory.limit_in_bytes", "memory.usage_in_bytes")
		return max(0, both-memory)
	}
	return noLimit
}

// noLimit is below what version 1 writes for none.
const noLimit = 1 << 62

// kills is that of the innermost cgroup that counts them, or else the machine's.
func kills(proc string, cgroups []string) int64 {
	for _, folder := range cgroups {
		for _, file := range []string{"memory.events", "memory.oom_control"} {
			if count, counted := figuresIn(folder, file)["oom_kill"]; counted {
				return count
			}
		}
	}
	return figuresIn(proc, "vmstat")["oom_kill"]
}

func numberIn(folder, file string) (n int64, ok bool) {
	text, _ := os.ReadFile(filepath.Join(folder, file))
	n, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	return n, err == nil
}

// figuresIn reads a file whose lines each begin with a name and a number.
func figuresIn(folder, file string) map[string]int64 {
	text, _ := os.ReadFile(filepath.Join(folder, file))
	figures := map[string]int64{}
	for line := range strings.Lines(string(text)) {
		if words := strings.Fields(line); len(words) >= 2 {
			figures[words[0]], _ = strconv.ParseInt(words[1], 10, 64)
		}
	}
	return figures
}
