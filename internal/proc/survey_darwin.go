package proc

import "time"

// Another process's memory cannot be read here without C, so only what wait4 tells is known, and no limit holds.

func (*task) survey() survey { return survey{} }

func (*survey) exact() int64 { return 0 }

func cpuOf(int) time.Duration { return 0 }

func cpuTakenBy(work func()) time.Duration {
	work()
	return 0
}
