package timing

import (
	"slices"
	"time"
)

const (
	// maxRemembered bounds each of a memory's two generations.
	maxRemembered = 4096
	// maxSamples is how many of a family's last jobs are kept.
	maxSamples = 32
	// NotableMemory is the least peak that says anything. Every process shows a few MiB.
	NotableMemory = 32 << 20
)

// use is what a job's tasks used: their mean time and CPU time, and their highest peak. The last two are zero unless they were measured.
type use struct {
	took, cpu time.Duration
	peak      int64
}

func (u use) trifling() bool { return u.took < time.Millisecond && u.peak < NotableMemory }

// sample is a job that has ended.
type sample struct {
	traits
	use
}

// History is what recent jobs used. The zero value is empty.
type History struct {
	likes    memory[Likeness, use]
	families memory[family, []sample] // oldest first
	changes  uint64
	news     uint64 // counts the times that a family has needed more memory than before
}

// Changes rises whenever there is something new to store.
func (h *History) Changes() uint64 { return h.changes }

// News rises whenever jobs that wait may need more memory than was thought.
func (h *History) News() uint64 { return h.news }

func (h *History) addLike(like Likeness, used use) {
	h.likes.remember(like, used)
	h.changes++
}

func (h *History) add(f family, s sample) {
	samples, keep := h.families.recall(f), maxSamples-1
	if s.peak >= NotableMemory && s.peak-s.peak/16 > highestPeak(samples) {
		h.news++
	}
	last := samples[max(0, len(samples)-sureJobs):]
	if s.trifling() && !slices.ContainsFunc(last, func(s sample) bool { return !s.trifling() }) {
		keep = sureJobs - 1 // or to classify such a job would take longer than to run it
	}
	h.families.remember(f, append(slices.Delete(samples, 0, max(0, len(samples)-keep)), s))
	h.changes++
}

func (h *History) classify(f family, t traits) workClass { return classify(h.families.recall(f), t) }

// memory keeps what was last set for the recent keys. The zero value is empty.
type memory[K comparable, V any] struct{ recent, older map[K]V }

// recall is zero for a key that it does not know.
func (m *memory[K, V]) recall(key K) V {
	if value, ok := m.recent[key]; ok {
		return value
	}
	return m.older[key]
}

func (m *memory[K, V]) remember(key K, value V) {
	if len(m.recent) >= maxRemembered {
		clear(m.older)
		m.recent, m.older = m.older, m.recent
	}
	if m.recent == nil {
		m.recent = map[K]V{}
	}
	m.recent[key] = value
}

// all gives each key once, the older generation first.
func (m *memory[K, V]) all(yield func(K, V) bool) {
	for key, value := range m.older {
		if _, newer := m.recent[key]; !newer && !yield(key, value) {
			return
		}
	}
	for key, value := range m.recent {
		if !yield(key, value) {
			return
		}
	}
}
