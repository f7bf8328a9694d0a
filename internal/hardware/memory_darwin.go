package hardware

import "golang.org/x/sys/unix"

func availableShare() float64 {
	percent, _ := unix.SysctlUint32("kern.memorystatus_level") // 0 with an error
	return float64(percent) / 100
}
