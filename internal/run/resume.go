package run

import "crypto/sha256"

// sieve tells which inputs a run with a joblog has yet to run.
type sieve struct {
	earlier     map[occurrence]record
	retryFailed bool
	seen        map[digest]int32 // by digest, so that long inputs take no more memory
	// numbered has the inputs that succeeded, by their {#}, if the command uses that.
	numbered map[int]string
}

type digest [16]byte

// verdict is what becomes of an input.
type verdict int

const (
	toRun verdict = iota
	skipSucceeded
	skipFailed
)

func newSieve(earlier map[occurrence]record, retryFailed, usesNumber bool) *sieve {
	s := &sieve{earlier: earlier, retryFailed: retryFailed, seen: map[digest]int32{}, numbered: map[int]string{}}
	if usesNumber {
		for o, row := range earlier {
			if row.succeeded {
				s.numbered[row.number] = o.input
			}
		}
	}
	return s
}

// admit counts the task's occurrence, and judges it.
func (s *sieve) admit(t *task) (verdict, error) {
	sum := sha256.Sum256([]byte(t.input))
	key := digest(sum[:len(digest{})])
	s.seen[key]++
	t.nth = int(s.seen[key])
	switch row, ran := s.earlier[t.occurrence]; {
	case row.succeeded:
		return skipSucceeded, nil
	case ran && !s.retryFailed:
		return skipFailed, nil
	}
	if other, taken := s.numbered[t.number]; taken {
		return toRun, invalid("input %.80q would get {#} = %d, which %.80q had in an earlier run, and could overwrite its results; "+
			"keep the earlier inputs in their places, and add new ones at the end", t.input, t.number, other)
	}
	return toRun, nil
}
