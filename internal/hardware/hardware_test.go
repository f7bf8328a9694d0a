package hardware

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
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
	if got, listed := gpus(dev); strings.Join(got, " ") != "0 1" || listed {
		t.Errorf("the device files give %q, listed: %v", got, listed)
	}
}

func TestMemoryIsPlausible(t *testing.T) {
	if got := Memory(); got < 16<<20 || got > 1<<46 {
		t.Errorf("got %d bytes", got)
	}
}
