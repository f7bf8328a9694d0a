package job

import "github.com/tinylib/msgp/msgp"

// A generated decoder allocates what a length claims. `go generate` has them all read lengths
// through these, which refuse more items than there are bytes left.

// ReadArrayHeader is msgp.ReadArrayHeaderBytes, with that check.
func ReadArrayHeader(data []byte) (uint32, []byte, error) {
	return backed(msgp.ReadArrayHeaderBytes(data))
}

// ReadMapHeader is msgp.ReadMapHeaderBytes, with that check.
func ReadMapHeader(data []byte) (uint32, []byte, error) {
	return backed(msgp.ReadMapHeaderBytes(data))
}

func backed(items uint32, rest []byte, err error) (uint32, []byte, error) {
	if err == nil && int64(items) > int64(len(rest)) {
		return 0, rest, msgp.ErrShortBytes
	}
	return items, rest, err
}
