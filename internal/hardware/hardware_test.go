package hardware

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/procfs"
)

func TestGPUsAreTheListedOnesOrElseTheDeviceFiles(t *testing.T) {
	dev := t.TempDir()
	for _, name := range []string{"nvidia3", "nvidia11", "nvidiactl", "nvidia-uvm"} {
		if err := os.WriteFile(filepath.Join(dev, name), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for list, want := range map[string]string{"": "", "-1": "", "NoDevFiles": "", "2, 5,": "2 5", "1,-1,0": "1", "GPU-8f3a,MIG-77": "GPU-8f3a MIG-77"} {
		t.Setenv(VisibleGPUs, list)
		if got, listed := gpus(dev); strings.Join(got, " ") != want || !listed {
			t.Errorf("%q gives %q, listed: %v", list, got, listed)
		}
	}
	if err := os.Unsetenv(VisibleGPUs); err != nil {
		t.Fatal(err)
	}
	if err := os.Symlink("out of reach", filepath.Join(dev, "nvidia5")); err != nil {
		t.Fatal(err)
	}
	for slurmJob, want := range map[string]string{"": "0 1", "77": ""} {
		t.Setenv("SLURM_JOB_ID", slurmJob)
		if got, listed := gpus(dev); strings.Join(got, " ") != want || listed {
			t.Errorf("in Slurm's job %q the device files give %q, listed: %v", slurmJob, got, listed)
		}
	}
}

func TestMemoryIsPlausible(t *testing.T) {
	if got := Memory(); got < 16<<20 || got > 1<<46 {
		t.Errorf("got %d bytes", got)
	}
}

func TestCPUQuotaIsNotRoundedUp(t *testing.T) {
	const v1, v2 = "cgroup cgroup rw,cpu,cpuacct", "cgroup2 cgroup2 rw"
	for name, c := range map[string]struct {
		group, root, kind string
		files             map[string]string
		want              float64
	}{
		"a container":     {"0::/", "/", v2, map[string]string{"cpu.max": "50000 100000"}, 0.5},
		"no quota":        {"0::/a", "/", v2, map[string]string{"a/cpu.max": "max 100000"}, 8},
		"a large quota":   {"0::/a", "/", v2, map[string]string{"a/cpu.max": "900000 100000"}, 8},
		"a parent's":      {"0::/a/b", "/", v2, map[string]string{"a/cpu.max": "100000 30000", "a/b/cpu.max": "400000 100000"}, 3.333},
		"another's":       {"0::/../b", "/a", v2, map[string]string{"cpu.max": "100000 100000"}, 8},
		"v1 in Docker":    {"3:cpu,cpuacct:/docker/a", "/docker/a", v1, map[string]string{"cpu.cfs_quota_us": "150000", "cpu.cfs_period_us": "100000"}, 1.5},
		"v1 without":      {"3:cpu,cpuacct:/", "/", v1, map[string]string{"cpu.cfs_quota_us": "-1", "cpu.cfs_period_us": "100000"}, 8},
		"v1 of a cpu set": {"3:cpuset:/a", "/", v1, map[string]string{"a/cpu.cfs_quota_us": "1000", "a/cpu.cfs_period_us": "100000"}, 8},
	} {
		folder := t.TempDir()
		c.files["1/cgroup"], c.files["1/mountinfo"] = c.group, "37 36 0:33 "+c.root+" "+folder+" rw,relatime - "+c.kind
		for path, text := range c.files {
			path = filepath.Join(folder, path)
			if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text+"\n"), 0o600)); err != nil {
				t.Fatal(err)
			}
		}
		fs, err := procfs.NewFS(folder)
		process, notFound := fs.Proc(1)
		if err := errors.Join(err, notFound); err != nil {
			t.Fatal(err)
		}
		if got := withinQuotas(8, process); got != c.want {
			t.Errorf("%s: got %v CPUs, want %v", name, got, c.want)
		}
	}
}
