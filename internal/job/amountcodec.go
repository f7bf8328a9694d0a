package job

import "github.com/tinylib/msgp/msgp"

// An amount is encoded by hand, since stored jobs count GPUs whole. It is a tuple of its name and its count.
// For GPUs that count is rounded up to whole ones, and the thousandths follow if there is a fraction.

// Msgsize is at least the size of the encoding.
func (a Amount) Msgsize() int { return 1 + msgp.StringPrefixSize + len(a.Name) + 2*msgp.Int64Size }

// MarshalMsg appends the amount.
func (a Amount) MarshalMsg(b []byte) ([]byte, error) {
	begin := func(fields uint32, count int64) []byte {
		return msgp.AppendInt64(msgp.AppendString(msgp.AppendArrayHeader(b, fields), a.Name), count)
	}
	switch {
	case a.Name != GPU:
		return begin(2, a.Count), nil
	case a.Count%Whole == 0:
		return begin(2, a.Count/Whole), nil
	}
	return msgp.AppendInt64(begin(3, a.Count/Whole+1), a.Count), nil
}

// UnmarshalMsg passes over the fields that it does not know.
func (a *Amount) UnmarshalMsg(data []byte) ([]byte, error) {
	fields, data, err := ReadArrayHeader(data)
	for i := uint32(0); i < fields && err == nil; i++ {
		switch {
		case i == 0:
			a.Name, data, err = msgp.ReadStringBytes(data)
		case i == 1 && a.Name == GPU:
			a.Count, data, err = msgp.ReadInt64Bytes(data)
			a.Count = min(max(a.Count, -maxAmount), maxAmount) * Whole
		case i == 1, i == 2 && a.Name == GPU:
			a.Count, data, err = msgp.ReadInt64Bytes(data)
		default:
			data, err = msgp.Skip(data)
		}
	}
	return data, err
}
