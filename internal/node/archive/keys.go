package archive

import (
	"slices"

	"github.com/bits-and-blooms/bloom/v3"
)

// A filter of keys is wrong about once in 100,000. Filters are stored, so the number of hashes never changes.
const (
	bitsPerKey = 24
	keyHashes  = 17
)

// FilterOf is a Bloom filter of some keys, and nil if there are none.
func FilterOf(keys []string) []uint64 {
	if len(keys) == 0 {
		return nil
	}
	bits := make([]uint64, len(keys)*bitsPerKey/64+8) // a tiny filter errs more often than its size promises
	filter := bloom.From(bits, keyHashes)
	for _, key := range keys {
		filter.AddString(key)
	}
	return bits
}

// MayHaveKey reports whether a key passes any of some filters.
func MayHaveKey(filters [][]uint64, key string) bool {
	hashes := hashesOf(key)
	return slices.ContainsFunc(filters, func(filter []uint64) bool { return passes(filter, hashes) })
}

func hashesOf(key string) []uint64 { return bloom.Locations([]byte(key), keyHashes) }

func passes(filter, hashes []uint64) bool {
	return len(filter) > 0 && bloom.From(filter, keyHashes).TestLocations(hashes)
}
