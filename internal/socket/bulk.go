package socket

import (
	"io"
	"sync"
)

// TLS makes a system call for each record of 16 KiB. For a large stream that costs about as much as the cipher,
// so the functions here move many records in one call.
const (
	// BulkSize is the most that is worth giving to one WriteBulk.
	BulkSize = 256 << 10
	// minBulk spares a stream that has only a small buffer the large one here.
	minBulk = 64 << 10
)

type bulkBuffer [BulkSize + BulkSize/64]byte // with room for the records' headers

var bulkBuffers = sync.Pool{New: func() any { return new(bulkBuffer) }}

// WriteBulk writes to w, which leads through TLS to c.
func (c *Conn) WriteBulk(w io.Writer, data []byte) (int, error) {
	if len(data) < minBulk {
		return w.Write(data)
	}
	buffer := bulkBuffers.Get().(*bulkBuffer)
	defer bulkBuffers.Put(buffer)
	c.out.Lock()
	c.gathered = buffer[:0]
	c.out.Unlock()
	n, err := w.Write(data)

	c.out.Lock()
	defer c.out.Unlock()
	records := c.gathered
	c.gathered = nil
	if err == nil {
		_, err = c.out.run("write", c.raw.Write, records)
	}
	if err != nil {
		_ = c.Close() // TLS takes those records for sent, so nothing can follow them
		return 0, err
	}
	return n, nil
}

// ReadBulk reads from r, which leads through TLS to c.
func (c *Conn) ReadBulk(r io.Reader, into []byte) (int, error) {
	c.readingBulk.Store(len(into) >= minBulk)
	defer c.readingBulk.Store(false)
	return r.Read(into)
}

// readAhead gives what an earlier call has read beyond its need, or else reads as much as has come. It needs the lock.
func (c *Conn) readAhead(into []byte) (int, error) {
	if c.aheadIn == nil {
		buffer := bulkBuffers.Get().(*bulkBuffer)
		n, err := c.receive(buffer[:])
		if err != nil {
			bulkBuffers.Put(buffer)
			return 0, err
		}
		c.aheadIn, c.ahead = buffer, buffer[:n]
	}
	n := copy(into, c.ahead)
	if c.ahead = c.ahead[n:]; len(c.ahead) == 0 {
		bulkBuffers.Put(c.aheadIn)
		c.aheadIn, c.ahead = nil, nil
	}
	return n, nil
}
