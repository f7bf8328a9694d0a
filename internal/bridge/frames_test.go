package bridge

import (
	"bufio"
	"bytes"
	"testing"
)

func FuzzCall(f *testing.F) {
	body := append([]byte{1, 0, 0, 0, 2, 0, 0, 0}, make([]byte, blobSize+2*needSize+3)...)
	f.Add(append(appendHeader(nil, kindCall, 7, len(body)), body...))
	f.Add(append(appendHeader(nil, kindCall, 7, 8), bytes.Repeat([]byte{0xff}, 8)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		var read frame
		if read.read(bufio.NewReader(bytes.NewReader(data))) != nil {
			return
		}
		c, err := decodeCall(&read, "f", []byte("x"))
		if err == nil && 8+len(c.blobs)*blobSize+len(c.task.Needs())*needSize+len(c.task.Input)-1 != len(read.body) {
			t.Errorf("a body of %d bytes gave %+v", len(read.body), c)
		}
	})
}
