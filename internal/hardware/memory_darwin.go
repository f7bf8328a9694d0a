package hardware

import "golang.org/x/sys/unix"

// MemoryHeadroom knows only the share here.
func MemoryHeadroom() Headroom {
	percent, _ := unix.SysctlUint32("kern.memorystatus_level") // 0 with an error
	return Headroom{Share: float64(percent) / 100}
}
