package reply

import "strconv"

// BootID is written as text, since many readers of JSON would round such a number. Zero is empty.
type BootID uint64

// AppendTo adds the text to b.
func (id BootID) AppendTo(b []byte) []byte {
	if id == 0 {
		return b
	}
	return strconv.AppendUint(b, uint64(id), 16)
}

// MarshalText implements [encoding.TextMarshaler].
func (id BootID) MarshalText() ([]byte, error) { return id.AppendTo(nil), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (id *BootID) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint("0"+string(text), 16, 64)
	*id = BootID(n)
	return err
}
