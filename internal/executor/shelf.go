package executor

import (
	"slices"
	"sync"
)

const (
	// While bindings take turns, an executor may have this many processes for each task that it
	// has run at once, and leastCrowd in any case.
	crowdFactor, leastCrowd = 4, 8
	// idleSweeps is how many sweeps an idle process outlasts if nothing is likely to want it.
	idleSweeps   = 10
	maxDisplaced = 256
)

// shelf holds an executor's idle processes, and decides which to keep. Whatever it returns is the
// caller's, to use or to end.
//
// A new process takes the place of the longest idle, so clients that come one after another need
// no more memory than one does. A binding that comes back after losing a process is taking turns
// with others, and gets room beside them.
type shelf struct {
	mu        sync.Mutex
	idle      []*process // the warmest last
	unused    *process   // started ahead, for whichever binding has its share
	displaced []binding  // those that lately lost a process
	tasks     int        // those that have a process or are getting one
	peak      int        // of tasks
	sweeps    int
	closed    bool
}

// enter counts a task until it leaves.
func (s *shelf) enter() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tasks++
	s.peak = max(s.peak, s.tasks)
}

// leave shelves the task's process, if it still has one. A closed shelf gives it back.
func (s *shelf) leave(warm *process) (refused *process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tasks--
	if warm == nil || s.closed {
		return warm
	}
	warm.idleSince = s.sweeps
	s.idle = append(s.idle, warm)
	return nil
}

// take returns the binding's warmest process, or nil.
func (s *shelf) take(b binding) *process {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, warm := range slices.Backward(s.idle) {
		if warm.binding == b {
			return s.remove(i)
		}
	}
	return nil
}

// displace returns the process that must go for a new one of the binding, or nil.
func (s *shelf) displace(b binding) *process {
	s.mu.Lock()
	defer s.mu.Unlock()
	room := s.peak
	if slices.Contains(s.displaced, b) {
		room = max(crowdFactor*s.peak, leastCrowd)
	}
	if s.tasks+len(s.idle) <= room {
		return nil
	}
	oldest := s.remove(0)
	if !slices.Contains(s.displaced, oldest.binding) {
		s.displaced = append(s.displaced[max(0, len(s.displaced)+1-maxDisplaced):], oldest.binding)
	}
	return oldest
}

// swapUnused replaces the process that was started ahead, and returns the former. Either may be nil.
func (s *shelf) swapUnused(next *process) (former *process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return next
	}
	former, s.unused = s.unused, next
	return former
}

// takeColdest returns the process that would be missed least, or nil.
func (s *shelf) takeColdest() (coldest *process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if coldest, s.unused = s.unused, nil; coldest == nil && len(s.idle) > 0 {
		coldest = s.remove(0)
	}
	return coldest
}

// takeAll returns every process that matches.
func (s *shelf) takeAll(matches func(*process) bool) (taken []*process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := len(s.idle) - 1; i >= 0; i-- {
		if matches(s.idle[i]) {
			taken = append(taken, s.remove(i))
		}
	}
	if s.unused != nil && matches(s.unused) {
		taken, s.unused = append(taken, s.unused), nil
	}
	return taken
}

// sweep returns the long idle processes of sessions, which give no word of their end, and those
// beyond one for each task that has run at once.
func (s *shelf) sweep() (stale []*process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sweeps++
	for i := 0; i < len(s.idle) && s.sweeps-s.idle[i].idleSince > idleSweeps; {
		if s.idle[i].binding.session != "" || s.tasks+len(s.idle) > s.peak {
			stale = append(stale, s.remove(i))
		} else {
			i++
		}
	}
	return stale
}

// close returns every process, and takes no more.
func (s *shelf) close() []*process {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	return s.takeAll(func(*process) bool { return true })
}

func (s *shelf) remove(i int) *process {
	warm := s.idle[i]
	s.idle = slices.Delete(s.idle, i, i+1)
	return warm
}
