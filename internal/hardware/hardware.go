package hardware

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"golang.org/x/sys/unix"
)

// VisibleGPUs is the variable that lists the GPUs which a CUDA program may use.
const VisibleGPUs = "CUDA_VISIBLE_DEVICES"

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
	if !listed && os.Getenv("SLURM_JOB_ID") != "" {
		return nil, false // Slurm unsets the variable in a job that has no GPU; the files are other jobs'
	}
	if !listed {
		// CUDA counts from 0, whichever device files a container was given.
		files, _ := filepath.Glob(filepath.Join(dev, "nvidia[0-9]*")) // the pattern is good
		// A cgroup may deny the use of a device whose file is there.
		files = slices.DeleteFunc(files, func(file string) bool { return unix.Access(file, unix.R_OK|unix.W_OK) != nil })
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
