package timing

import (
	"math/bits"
	"strings"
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

// family is the same for the jobs of one tenant that have one name or, without a name, one program. Zero is none.
type family uint64

// traits is what else is known of a job when it is submitted.
type traits struct {
	program, size, resources uint32 // hashes
	timeout                  time.Duration
}

// describe takes the first of so many tasks, or nil if there is none yet.
func describe(spec *job.Spec, first *job.Task, tasks int) (family, traits) {
	if first == nil {
		first = &job.Task{}
	}
	program, input := programOf(first), len(first.Input)
	if first.Command != nil {
		input = len(first.Command.Stdin)
	}
	t := traits{program: uint32(program), size: uint32(mix(uint64(tasks), uint64(bits.Len(uint(input))/2))), timeout: spec.TimeoutOf(first)}
	for _, amount := range spec.ResourcesOf(first) {
		t.resources += uint32(mix(xxhash.Sum64String(amount.Name), uint64(amount.Count)))
	}
	if spec.Name != "" {
		program = ^xxhash.Sum64String(spec.Name)
	}
	return family(mix(xxhash.Sum64String(spec.TenantName()), program)), t
}

// mix makes one hash of two numbers.
func mix(a, b uint64) uint64 {
	const odd = 0x9e3779b97f4a7c15
	h := (bits.RotateLeft64(a*odd, 31) ^ b) * odd
	return h ^ h>>32
}

// programOf is a hash of the function or the program. That of an interpreter includes the first word of what it is to run.
func programOf(t *job.Task) uint64 {
	if t.Command == nil || len(t.Command.Args) == 0 {
		return xxhash.Sum64String(t.Func)
	}
	name := t.Command.Args[0]
	name = name[strings.LastIndexByte(name, '/')+1:]
	hash := ^xxhash.Sum64String(name)
	switch strings.TrimRight(name, "0123456789.") {
	case "sh", "bash", "dash", "zsh", "env", "python", "perl", "ruby", "node", "Rscript", "julia", "java":
		for _, arg := range t.Command.Args[1:] {
			if !strings.HasPrefix(arg, "-") {
				word, _, _ := strings.Cut(strings.TrimSpace(arg[:min(len(arg), comparedBytes)]), " ")
				return mix(hash, xxhash.Sum64String(word))
			}
		}
	}
	return hash
}
