package command

import (
	"math"
	"runtime"
	"runtime/metrics"
	"testing"
)

func TestHeadroomDoesNotMultiplyAHeapThatGrowsUnnoticed(t *testing.T) {
	p := &pacer{percent: 100, limit: math.MaxInt64}
	p.set(600)
	defer p.set(100)
	grown := make([]byte, 30<<20)
	runtime.GC()
	goal := []metrics.Sample{{Name: "/gc/heap/goal:bytes"}}
	metrics.Read(goal)
	if got := goal[0].Value.Uint64() >> 20; got > 80 {
		t.Errorf("a heap of 30 MiB may grow to %d MiB", got)
	}
	runtime.KeepAlive(grown)
}
