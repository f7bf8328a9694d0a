package command

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/harrier-sched/harrier/internal/backoff"
)

const (
	busyHeadroom = 24 << 20
	// From largeHeap on, as with a job of a million tasks, garbage may add only largeHeadroom, or a fifth if that is more.
	// Each collection reads the whole heap, so a fifth alone would make a task cost several times as much just above the threshold.
	largeHeap     = 96 << 20
	largeHeadroom = 64 << 20
	// A process is busy from two collections within busyGap, until there is none for calmAfter.
	busyGap   = 250 * time.Millisecond
	calmAfter = 3 * time.Second
)

// A large heap may become garbage with no collection to notice, so it is looked at again, ever more rarely.
var lookPauses = backoff.Doubling{First: calmAfter, Longest: time.Minute}

// pacer gives a busy process headroom, and an idle one its memory back. A daemon's live heap is a
// few megabytes, at which Go would collect hundreds of times a second under load; yet a fixed
// higher GOGC would multiply a heap that is large anyway.
type pacer struct {
	mu      sync.Mutex
	busy    bool
	percent int
	limit   int64
	last    time.Time
	calm    *time.Timer
	look    time.Duration // from the last collection, while the heap is large
}

func paceCollector() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		p := &pacer{percent: 100, limit: math.MaxInt64, look: lookPauses.First}
		p.calm = time.AfterFunc(time.Hour, p.relax)
		p.calm.Stop()
		p.awaitCollection()
	}
}

func (p *pacer) awaitCollection() { runtime.AddCleanup(new(*int), (*pacer).collected, p) }

func (p *pacer) collected() {
	p.mu.Lock()
	defer p.mu.Unlock()
	const smallestHeap = 4 << 20 // Go takes the percentage of at least this
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	p.busy = p.busy || time.Since(p.last) < busyGap
	if p.busy {
		p.calm.Reset(calmAfter)
	}
	bytes := max(live[0].Value.Uint64(), smallestHeap)
	if p.busy || bytes < largeHeap {
		p.look = lookPauses.First
	} else {
		p.calm.Reset(p.look)
	}
	switch {
	case bytes >= largeHeap:
		p.set(max(20, int(100*largeHeadroom/bytes)))
	case p.busy:
		p.set(100 * max(1, int(busyHeadroom/bytes)))
	default:
		p.set(100)
	}
	p.last = time.Now()
	p.awaitCollection()
}

// set adds a limit to a high percentage. The pacer may hear of a collection late, and
// meanwhile the percentage would multiply a heap that has grown since it was chosen.
func (p *pacer) set(percent int) {
	limit := int64(math.MaxInt64)
	if percent > 100 {
		limit = (besideHeap()/busyHeadroom + 3) * busyHeadroom // in steps, since each change stops the world
	}
	if limit != p.limit {
		p.limit = limit
		debug.SetMemoryLimit(limit)
	}
	if percent != p.percent {
		p.percent = percent
		debug.SetGCPercent(percent)
	}
}

func (p *pacer) relax() {
	p.mu.Lock()
	p.busy, p.last, p.look = false, time.Time{}, lookPauses.After(p.look)
	p.set(100)
	p.mu.Unlock()
	debug.FreeOSMemory()
}

// besideHeap is the rest of what counts against Go's memory limit, such as stacks.
func besideHeap() int64 {
	classes := []metrics.Sample{
		{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
		{Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/objects:bytes"},
	}
	metrics.Read(classes)
	bytes := classes[0].Value.Uint64()
	for _, heap := range classes[1:] {
		bytes -= heap.Value.Uint64()
	}
	return int64(bytes)
}
