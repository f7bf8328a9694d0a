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
	type files = map[string]string
	for name, c := range map[string]struct {
		group, kind string
		files       files
		want        float64
	}{
		"no limit":       {"0::/a", v2, files{"a/memory.max": "max", "a/memory.current": "990"}, 0.5},
		"a full machine": {"0::/a", v2, files{"meminfo": "MemTotal: 1000 kB\nMemAvailable: 90 kB", "a/memory.max": "1000", "a/memory.current": "0"}, 0.09},
		"unknown":        {"0::/a", v2, files{"meminfo": "MemTotal: 1000 kB"}, 0},
		"page cache":     {"0::/", v2, files{"memory.max": "1000", "memory.current": "1000", "memory.stat": "file 900\nshmem 600\nactive_file 100\ninactive_file 200"}, 0.3},
		"a full parent":  {"0::/a/b", v2, files{"a/memory.max": "1000", "a/memory.current": "950", "a/b/memory.max": "500", "a/b/memory.current": "10"}, 0.05},
		"v1":             {"4:memory:/a", v1, files{"a/memory.limit_in_bytes": "1000", "a/memory.usage_in_bytes": "990", "a/memory.stat": "inactive_file 20\ntotal_inactive_file 70"}, 0.08},
		"v1 without":     {"4:memory:/a", v1, files{"a/memory.limit_in_bytes": "9223372036854771712", "a/memory.usage_in_bytes": "990"}, 0.5},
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
		if got := leastAvailableShare(system); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAvailableMemoryIsPlausible(t *testing.T) {
	if got := availableShare(); got <= 0 || got > 1 {
		t.Errorf("got a share of %v", got)
	}
}
