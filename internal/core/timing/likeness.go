package timing

import (
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/harrier-sched/harrier/internal/job"
)

// Likeness is the same for jobs that have one tenant and one name, and whose first tasks run the same.
type Likeness uint64

// comparedBytes is how much of each end of an input or an argument counts.
const comparedBytes = 512

func likenessOf(spec *job.Spec, first *job.Task) Likeness {
	var d xxhash.Digest
	d.Reset()
	add := func(text string) {
		if len(text) > 2*comparedBytes {
			_, _ = d.WriteString(text[:comparedBytes]) // it never fails
			text = text[len(text)-comparedBytes:]
		}
		_, _ = d.WriteString(text)
		_, _ = d.WriteString("\x00")
	}
	add(spec.Tenant)
	add(spec.Name)
	add(first.Func)
	if first.Command != nil {
		for _, arg := range first.Command.Args {
			add(arg)
		}
	}
	head := min(len(first.Input), comparedBytes)
	_, _ = d.Write(first.Input[:head])
	_, _ = d.Write(first.Input[max(head, len(first.Input)-comparedBytes):])
	return Likeness(d.Sum64())
}

// maxRemembered bounds each of a memory's two generations.
const maxRemembered = 4096

// memory is the task times of recent jobs. The zero value is empty.
type memory[K comparable] struct{ recent, older map[K]time.Duration }

// recall is zero for a key that it does not know.
func (m *memory[K]) recall(key K) time.Duration {
	if mean, ok := m.recent[key]; ok {
		return mean
	}
	return m.older[key]
}

func (m *memory[K]) remember(key K, mean time.Duration) {
	if len(m.recent) >= maxRemembered {
		clear(m.older)
		m.recent, m.older = m.older, m.recent
	}
	if m.recent == nil {
		m.recent = map[K]time.Duration{}
	}
	m.recent[key] = mean
}
