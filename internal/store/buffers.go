package store

import (
	"sync"
	"sync/atomic"
)

// Streams move their bytes in large buffers while the process has few in use, and otherwise in small ones.
// So their memory is bounded, and none waits for one that has stalled.
const (
	largeBuffer     = BlockSize
	smallBuffer     = 32 << 10
	maxLargeBuffers = 24
)

var (
	largeBuffers = sync.Pool{New: func() any { return new([largeBuffer]byte) }}
	smallBuffers = sync.Pool{New: func() any { return new([smallBuffer]byte) }}
	largeInUse   atomic.Int32
)

// borrow gives a buffer for a stream that has so many bytes to go.
func borrow(left int64) []byte {
	if left > smallBuffer {
		if largeInUse.Add(1) <= maxLargeBuffers {
			return largeBuffers.Get().(*[largeBuffer]byte)[:]
		}
		largeInUse.Add(-1)
	}
	return smallBuffers.Get().(*[smallBuffer]byte)[:]
}

func giveBack(buffer []byte) {
	switch cap(buffer) {
	case largeBuffer:
		largeBuffers.Put((*[largeBuffer]byte)(buffer[:largeBuffer]))
		largeInUse.Add(-1)
	case smallBuffer:
		smallBuffers.Put((*[smallBuffer]byte)(buffer[:smallBuffer]))
	}
}
