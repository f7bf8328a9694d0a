package bridge

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// A frame is a kind, a number of 8 bytes, the length of its body in 4, and that body. Numbers are little-endian.
// python/harrier/_bridge.py has the other end.
const (
	kindSettings = iota // the body is settings as JSON. It comes first.
	kindCall            // the number is a new call's. The body counts its blobs and its needs, lists them, and ends with its input.
	kindCancel          // the number is a call's
	kindRelease         // the number is a taskKey, whose values have no more use
	kindDrop            // the number is that of a file in the spool, which is to be removed

	// Each call gets one of these.
	kindOutput // the body is a taskKey or zero if it has no values, the worker's name after its length in a byte, and the output
	kindFailed // the body is a code and a message, as JSON
	kindStale  // it has not run, since it needs a value of a job that takes no more tasks

	kindPrinted // the number is that of a call that has yet to get one of those. The body is a job.Stream, and some of its bytes.
	kindWaiting // likewise, but the body says why neither that call nor any other has a slot
)

const (
	headerSize = 1 + 8 + 4
	blobSize   = 8 + len(job.Ref{}) + 8 // its number in the spool, its hash and its size
	needSize   = 8 + 4                  // a taskKey, and the number that names the value
	maxBody    = job.MaxTaskSize
)

var order = binary.LittleEndian

// taskKey names a task by the serial number of its job, and its index.
type taskKey uint64

func keyOf(serial uint32, index int) taskKey { return taskKey(serial)<<32 | taskKey(index) }

func (k taskKey) serial() uint32 { return uint32(k >> 32) }

func (k taskKey) index() int { return int(uint32(k)) }

func (k taskKey) value(name uint32) job.ValueID {
	return job.ValueID{Index: k.index(), Name: strconv.FormatUint(uint64(name), 10)}
}

type frame struct {
	kind   byte
	number uint64
	body   []byte // good until the next is read
}

func (f *frame) read(r *bufio.Reader) error {
	header, err := r.Peek(headerSize)
	if err != nil {
		return err
	}
	size := int(order.Uint32(header[9:]))
	if size > maxBody {
		return fmt.Errorf("a frame has %d bytes", size)
	}
	f.kind, f.number = header[0], order.Uint64(header[1:])
	_, _ = r.Discard(headerSize) // they are buffered
	if cap(f.body) < size {
		f.body = make([]byte, size)
	}
	f.body = f.body[:size]
	_, err = io.ReadFull(r, f.body)
	return err
}

var errGarbledCall = errors.New("a call's frame is shorter than it says")

// decodeCall puts a prefix before the input.
func decodeCall(f *frame, function string, prefix []byte) (*call, error) {
	if len(f.body) < 8 {
		return nil, errGarbledCall
	}
	blobs, needs, rest := int(order.Uint32(f.body)), int(order.Uint32(f.body[4:])), f.body[8:]
	if len(rest) < blobs*blobSize+needs*needSize {
		return nil, errGarbledCall
	}
	c := &call{id: f.number, task: job.Task{Func: function}}
	for ; blobs > 0; blobs, rest = blobs-1, rest[blobSize:] {
		c.blobs = append(c.blobs, spooled{order.Uint64(rest), job.Blob{Ref: job.Ref(rest[8:]), Size: int64(order.Uint64(rest[blobSize-8:]))}})
	}
	if needs > 0 {
		c.task.Overrides, c.valuesOf = &job.Overrides{}, taskKey(order.Uint64(rest)).serial()
	}
	for ; needs > 0; needs, rest = needs-1, rest[needSize:] {
		key := taskKey(order.Uint64(rest))
		c.valuesOf = min(c.valuesOf, key.serial())
		c.task.Overrides.Needs = append(c.task.Overrides.Needs, key.value(order.Uint32(rest[8:])))
	}
	c.task.Input = append(append(make([]byte, 0, len(prefix)+len(rest)), prefix...), rest...)
	return c, nil
}

func appendHeader(b []byte, kind byte, number uint64, size int) []byte {
	return order.AppendUint32(order.AppendUint64(append(b, kind), number), uint32(size))
}

func appendFailure(b []byte, number uint64, code, message string) []byte {
	body, _ := json.Marshal([]string{message, code}) // strings cannot fail
	return append(appendHeader(b, kindFailed, number, len(body)), body...)
}

func appendError(b []byte, number uint64, err error) []byte {
	code, _ := errors.AsType[job.Code](err)
	return appendFailure(b, number, cmp.Or(string(code), job.FaultError), err.Error())
}

func appendResult(b []byte, number uint64, key taskKey, r *job.Result) []byte {
	if r.State != job.Succeeded {
		where, fault := "", cmp.Or(r.Fault, &job.Fault{Code: job.FaultError})
		if r.Worker != "" {
			where = " on worker " + r.Worker
		}
		return appendFailure(b, number, fault.Code, fmt.Sprintf("the call's task ended %v%s: %s", r.State, where, fault.Message))
	}
	b = order.AppendUint64(appendHeader(b, kindOutput, number, 8+1+len(r.Worker)+len(r.Output)), uint64(key))
	return append(append(append(b, byte(len(r.Worker))), r.Worker...), r.Output...)
}

// outbox never holds its callers up, so a Python process that is busy, or waits for a value, stops nothing here.
type outbox struct {
	mu      sync.Mutex
	pending []byte
	filled  signal
	// crowded says that many calls are unanswered. Their answers then gather for a moment, since waking Python costs more than one does.
	crowded atomic.Bool
}

// put takes a function that appends frames.
func (o *outbox) put(add func([]byte) []byte) {
	o.mu.Lock()
	o.pending = add(o.pending)
	o.mu.Unlock()
	o.filled.raise()
}

func (o *outbox) writeTo(w io.Writer, done <-chan struct{}) {
	const keptBuffer, gathering = 1 << 20, 2 * time.Millisecond
	var taken []byte
	for {
		select {
		case <-done:
			return
		case <-o.filled:
		}
		if o.crowded.Load() {
			time.Sleep(gathering)
		}
		o.mu.Lock()
		taken, o.pending = o.pending, taken[:0]
		o.mu.Unlock()
		if _, err := w.Write(taken); err != nil {
			return // the reader finds the same end
		}
		if cap(taken) > keptBuffer {
			taken = nil
		}
	}
}

// signal wakes one goroutine.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
