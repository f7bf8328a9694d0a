package worker

import (
	"sync"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	core "github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/hardware"
	"github.com/harrier-sched/harrier/internal/node/daemon"
)

// memoryInterval is the time between two looks at the machine's memory.
const memoryInterval = 500 * time.Millisecond

// lastLook is shared by the workers of a process, since each look reads several files.
var lastLook struct {
	sync.Mutex
	at      time.Time
	toSpare bool
}

func memoryToSpare() bool {
	lastLook.Lock()
	defer lastLook.Unlock()
	if time.Since(lastLook.at) >= memoryInterval/2 {
		lastLook.toSpare, lastLook.at = hardware.MemoryToSpare(), time.Now()
	}
	return lastLook.toSpare
}

// memoryWatch stops a worker from lending while its machine is short of memory. It looks only while there is a slot to lend.
type memoryWatch struct {
	node *daemon.Node
	core *core.Worker
	out  *core.Outbox

	watching bool // needs the lock
}

// watchIfLending needs the lock.
func (m *memoryWatch) watchIfLending() {
	if !m.watching && m.core.HasHosts() && !m.node.Closed() {
		m.watching = true
		m.node.Go(m.watch)
	}
}

func (m *memoryWatch) watch() {
	for was, goOn := false, true; goOn; {
		cramped := !memoryToSpare()
		m.node.Step(func(now proto.Time) {
			if cramped != was {
				m.core.SetCramped(now, cramped, m.out)
			}
			m.watching = m.core.HasHosts() || cramped
			was, goOn = cramped, m.watching
		})
		if err := daemon.Pause(m.node.Life, memoryInterval); err != nil {
			return
		}
	}
}
