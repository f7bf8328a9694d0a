package job

import "math/bits"

// Bits is a set of a job's indexes, a bit for each.
type Bits []byte

func (b *Bits) add(index int) {
	if missing := index/8 + 1 - len(*b); missing > 0 {
		*b = append(*b, make([]byte, missing)...)
	}
	(*b)[index/8] |= 1 << (index % 8)
}

func (b Bits) has(index int) bool { return index/8 < len(b) && b[index/8]&(1<<(index%8)) != 0 }

// ranked gives a function that finds the set's nth lowest member, from 0, or -1 if it has too few.
// That goes on from where it stopped, so n must never fall.
func (b Bits) ranked() func(n int) int {
	at, before := 0, 0
	return func(n int) int {
		for ; at < len(b) && before+bits.OnesCount8(b[at]) <= n; at++ {
			before += bits.OnesCount8(b[at])
		}
		if at == len(b) {
			return -1
		}
		members := b[at]
		for range n - before {
			members &= members - 1
		}
		return at*8 + bits.TrailingZeros8(members)
	}
}
