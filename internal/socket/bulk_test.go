package socket

import (
	"bytes"
	"io"
	"math/rand/v2"
	"testing"
)

// records reads and writes in small pieces, as TLS does.
type records struct{ conn *Conn }

func (r records) Read(p []byte) (int, error) { return r.conn.Read(p[:min(len(p), 1000)]) }

func (r records) Write(p []byte) (int, error) {
	n, err := io.CopyBuffer(struct{ io.Writer }{r.conn}, struct{ io.Reader }{bytes.NewReader(p)}, make([]byte, 1000))
	return int(n), err
}

func TestBulkAndOrdinaryCallsKeepTheirOrder(t *testing.T) {
	near, far := pair(t)
	data := make([]byte, 4*BulkSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	go func() {
		rest := data
		for _, size := range []int{10, BulkSize, 10, 2 * BulkSize, BulkSize - 20} {
			if _, err := near.WriteBulk(records{near}, rest[:size]); err != nil {
				t.Error(err)
			}
			rest = rest[size:]
		}
		_ = near.CloseWrite()
	}()
	var got []byte
	buffer := make([]byte, BulkSize)
	for turn, err := 0, error(nil); err == nil; turn++ {
		var n int
		n, err = far.ReadBulk(records{far}, buffer[:[]int{BulkSize, 7}[turn%2]])
		got = append(got, buffer[:n]...)
	}
	if !bytes.Equal(got, data) {
		t.Errorf("got %d other bytes", len(got))
	}
}
