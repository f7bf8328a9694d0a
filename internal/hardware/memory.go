package hardware

// Headroom is how a machine's memory stands, under the limits of the cgroups that this process is in.
// Page cache counts as available. All is zero if nothing is known.
type Headroom struct {
	// Share is the least that is available of any limit, without swap.
	Share float64
	// Left is how much more can be used before the kernel kills, with swap. Total is the limit that it is left of.
	Left, Total int64
	// Kills counts the processes of this cgroup that the kernel has killed for want of memory.
	Kills int64
}

// ToSpare reports whether a tenth is available.
func (h Headroom) ToSpare() bool { return h.Share >= 0.1 }

// Reserve is what should stay left: a twentieth, and at most 1 GiB.
func (h Headroom) Reserve() int64 { return min(h.Total/20, 1<<30) }

// Short reports whether less is left than should be.
func (h Headroom) Short() bool { return h.Left < h.Reserve() }
