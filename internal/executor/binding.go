package executor

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/harrier-sched/harrier/internal/hardware"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

const (
	// sessionMark begins an input whose first line names a session. No text or JSON begins so.
	sessionMark = "\xffsession "
	maxSession  = 128
)

// binding is what all the tasks of one process have in common. A process cannot forget the code
// that it loaded, what a task left in it, or the devices and threads that it saw at its start.
type binding struct {
	tenant, session string
	share           hardware.Share
}

// SessionLine begins the input of each task of a session.
func SessionLine(name string) []byte { return []byte(sessionMark + name + "\n") }

// bind finds a task's binding, and returns its input without the session's line.
func bind(task *worker.Task, input []byte) (binding, []byte, error) {
	b := binding{tenant: task.Tenant, share: task.Share}
	named, marked := bytes.CutPrefix(input, []byte(sessionMark))
	if !marked {
		return b, input, nil
	}
	end := bytes.IndexByte(named, '\n')
	if end < 1 || end > maxSession {
		return b, nil, worker.Permanent(fmt.Errorf("the input begins with %q; follow that with a name of 1 to %d bytes, and a newline", sessionMark, maxSession))
	}
	b.session = string(named[:end])
	return b, named[end+1:], nil
}

// seesAny says whether a process of this binding may have used one of the GPUs.
func (b binding) seesAny(gpus []string) bool {
	own := strings.Split(b.share.GPUs, ",")
	return slices.ContainsFunc(gpus, func(gpu string) bool { return !b.share.LimitsGPUs || slices.Contains(own, gpu) })
}
