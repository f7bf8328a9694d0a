package reply

import "github.com/harrier-sched/harrier/internal/job"

// Usage is the fields of a JSON result that say what was used. Both are null if that was not measured.
type Usage struct {
	PeakMemory *int64   `json:"peak_memory"`
	CPUMS      *float64 `json:"cpu_ms"`
}

// UsageOf takes nil too.
func UsageOf(u *job.Usage) Usage {
	if u == nil {
		return Usage{}
	}
	return Usage{&u.PeakMemory, new(float64(u.CPU.Microseconds()) / 1000)}
}
