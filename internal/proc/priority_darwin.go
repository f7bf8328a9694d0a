package proc

import (
	"time"

	"golang.org/x/sys/unix"
)

// lower makes one pass over the task's processes. Here a nice value holds for all the threads of one.
func (t *task) lower() (retry time.Duration) {
	const nicest = 20
	for _, m := range t.members() {
		_ = unix.Setpriority(unix.PRIO_PROCESS, m.pid, nicest)
	}
	return 0
}
