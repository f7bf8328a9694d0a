package hardware

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// VisibleGPUs is the variable that lists the GPUs which a CUDA program may use.
const VisibleGPUs = "CUDA_VISIBLE_DEVICES"

// CPUs is how many Go would use, so it follows the affinity mask, the cgroup's quota and GOMAXPROCS.
func CPUs() int { return runtime.GOMAXPROCS(0) }

// Memory is the machine's in bytes, or the cgroup's limit if that is lower. It is 0 if unknown.
func Memory() uint64 {
	total, _ := memlimit.FromSystem() // 0 with an error
	if limit, err := memlimit.FromCgroup(); err == nil && limit > 0 {
		return min(total, limit)
	}
	return total
}

var cudaDevice = regexp.MustCompile(`^(\d+|(GPU|MIG)-.+)$`)

// GPUs names each GPU as VisibleGPUs would. Listed says that they come from that variable, so
// that there can be no others.
func GPUs() (devices []string, listed bool) { return gpus("/dev") }

func gpus(dev string) (devices []string, listed bool) {
	list, listed := os.LookupEnv(VisibleGPUs)
	if !listed {
		// CUDA counts from 0, whichever device files a container was given.
		files, _ := filepath.Glob(filepath.Join(dev, "nvidia[0-9]*")) // the pattern is good
		return Numbered(len(files)), false
	}
	for device := range strings.SplitSeq(list, ",") {
		if device = strings.TrimSpace(device); !cudaDevice.MatchString(device) {
			break // as CUDA does, which is why -1 hides them all
		}
		devices = append(devices, device)
	}
	return devices, true
}

// Numbered names the first so many GPUs.
func Numbered(count int) (devices []string) {
	for i := range count {
		devices = append(devices, strconv.Itoa(i))
	}
	return devices
}
