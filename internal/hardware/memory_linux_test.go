package hardware

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/prometheus/procfs"
)

func TestAvailableMemoryIsTheLeastOfMachineAndCgroups(t *testing.T) {
	const v1, v2 = "cgroup cgroup rw,memory", "cgroup2 cgroup2 rw"
	const swapping = "MemTotal: 1000 kB\nMemAvailable: 10 kB\nSwapFree: 100 kB"
	type files = map[string]string
	for name, c := range map[string]struct {
		group, kind string
		files       files
		want        Headroom
	}{
		"no limit":        {"0::/a", v2, files{"a/memory.max": "max", "a/memory.current": "990"}, Headroom{0.5, 512000, 1024000, 0}},
		"a full machine":  {"0::/a", v2, files{"meminfo": "MemTotal: 1000 kB\nMemAvailable: 90 kB", "a/memory.max": "1000", "a/memory.current": "0"}, Headroom{0.09, 1000, 1000, 0}},
		"unknown":         {"0::/a", v2, files{"meminfo": "MemTotal: 1000 kB"}, Headroom{}},
		"page cache":      {"0::/", v2, files{"memory.max": "1000", "memory.current": "1000", "memory.stat": "file 900\nshmem 600\nactive_file 100\ninactive_file 150\nslab_reclaimable 50"}, Headroom{0.3, 300, 1000, 0}},
		"a full parent":   {"0::/a/b", v2, files{"a/memory.max": "1000", "a/memory.current": "950", "a/b/memory.max": "500", "a/b/memory.current": "10"}, Headroom{0.05, 50, 1000, 0}},
		"v1":              {"4:memory:/a", v1, files{"a/memory.limit_in_bytes": "1000", "a/memory.usage_in_bytes": "990", "a/memory.stat": "inactive_file 20\ntotal_inactive_file 70"}, Headroom{0.08, 80, 1000, 0}},
		"v1 without":      {"4:memory:/a", v1, files{"a/memory.limit_in_bytes": "9223372036854771712", "a/memory.usage_in_bytes": "990"}, Headroom{0.5, 512000, 1024000, 0}},
		"swap":            {"0::/", v2, files{"meminfo": swapping, "vmstat": "oom_kill 4"}, Headroom{0.01, 112640, 1024000, 4}},
		"v2 swap":         {"0::/a", v2, files{"meminfo": swapping, "a/memory.max": "1000", "a/memory.current": "1000", "a/memory.swap.max": "300", "a/memory.swap.current": "100", "a/memory.events": "oom 3\noom_kill 2", "vmstat": "oom_kill 4"}, Headroom{0, 200, 1000, 2}},
		"v1 with no swap": {"4:memory:/a", v1, files{"meminfo": swapping, "a/memory.limit_in_bytes": "1000", "a/memory.usage_in_bytes": "990", "a/memory.memsw.limit_in_bytes": "1000", "a/memory.memsw.usage_in_bytes": "990", "a/memory.oom_control": "under_oom 0\noom_kill 1"}, Headroom{0.01, 10, 1000, 1}},
	} {
		folder := t.TempDir()
		c.files["1/cgroup"], c.files["1/mountinfo"] = c.group, "37 36 0:33 / "+folder+" rw,relatime - "+c.kind
		if c.files["meminfo"] == "" {
			c.files["meminfo"] = "MemTotal: 1000 kB\nMemFree: 10 kB\nMemAvailable: 500 kB"
		}
		for path, text := range c.files {
			path = filepath.Join(folder, path)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text+"\n"), 0o600)); err != nil {
				t.Fatal(err)
			}
		}
		system, err := procfs.NewFS(folder)
		if err := errors.Join(err, os.Symlink("1", filepath.Join(folder, "self"))); err != nil {
			t.Fatal(err)
		}
		self, err := system.Self()
		if err != nil {
			t.Fatal(err)
		}
		if got := headroom(folder, cgroupFolders(self, "memory")); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAvailableMemoryIsPlausible(t *testing.T) {
	if got := MemoryHeadroom(); got.Share <= 0 || got.Share > 1 || got.Left <= 0 || got.Total <= 0 {
		t.Errorf("got %+v", got)
	}
}
