package keeper

import (
	"maps"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/harrier-sched/harrier/internal/node/daemon"
)

const (
	// crowdedPercent is how full a store is when jobs that were read begin to make room.
	crowdedPercent = 75
	// readingTime is how long after a read a holder counts as being read.
	readingTime = 5 * time.Second

	// shortageTime is how long after its refusal a blob still counts as waiting for room.
	shortageTime = 5 * time.Second
	// After a sweep comes a pause of sweepPause, or if that is more of sweepRest times as long as the sweep took.
	sweepPause = time.Second
	sweepRest  = 20
)

// Crowded reports whether the store nears its budget, or would with a blob that waits for room. It does not wait for the disk.
func (k *Keeper) Crowded() bool {
	used, size := k.member.Store.Usage()
	return size > 0 && (used > size/100*crowdedPercent || used+k.shortage.waiting(time.Now()) > size-size/10)
}

// shortage is a run of blobs that have found no room.
type shortage struct {
	mu          sync.Mutex
	bytes       int64 // of the largest
	first, last time.Time
}

func (s *shortage) waiting(now time.Time) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.Sub(s.last) > shortageTime {
		return 0
	}
	return s.bytes
}

// NoteShortage says that a blob has found no room, and returns for how long blobs have.
func (k *Keeper) NoteShortage(now time.Time, bytes int64) time.Duration {
	s := &k.shortage
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.Sub(s.last) > shortageTime {
		s.bytes, s.first = 0, now
	}
	s.bytes, s.last = max(s.bytes, bytes), now
	return now.Sub(s.first)
}

// HalfFullWith reports whether the store would be, with so many more bytes.
func (k *Keeper) HalfFullWith(bytes int64) bool {
	used, size := k.member.Store.Usage()
	return size > 0 && bytes > size/2-used
}

// Drop removes a holder here.
func (k *Keeper) Drop(holder string) error { return k.member.Store.Drop(holder) }

// SweepSoon is for when some holder is no longer wanted. It does not wait.
func (k *Keeper) SweepSoon() {
	select {
	case k.sweep <- struct{}{}:
	default:
	}
}

// Sweep drops the holders that are not wanted whenever it is asked to, until the scheduler stops.
func (k *Keeper) Sweep() {
	for node := k.member.Node; ; {
		select {
		case <-node.Life.Done():
			return
		case <-k.sweep:
		}
		began := time.Now()
		if err := k.dropUnwanted(); err != nil {
			node.Log.Warn("cannot remove forgotten jobs from the store", zap.Error(err))
		}
		_ = daemon.Pause(node.Life, max(sweepPause, sweepRest*time.Since(began))) // the loop notices the end
	}
}

// readings is when holders were last read, for as long as that matters.
type readings struct {
	mu     sync.Mutex
	at     map[string]time.Time
	pruned time.Time
}

// NoteRead says that a holder is being read, or is about to be.
func (k *Keeper) NoteRead(holder string) {
	rs, now := &k.readings, time.Now()
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if now.Sub(rs.pruned) > readingTime {
		maps.DeleteFunc(rs.at, func(_ string, at time.Time) bool { return now.Sub(at) > readingTime })
		rs.pruned = now
	}
	rs.at[holder] = now
}

// ReadLately reports whether somebody may be in the middle of reading a holder's blobs.
func (k *Keeper) ReadLately(holder string) bool {
	k.readings.mu.Lock()
	defer k.readings.mu.Unlock()
	return time.Since(k.readings.at[holder]) < readingTime
}
