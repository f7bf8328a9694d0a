package bridge

import (
	"context"
	"io"
	"net"
	"os"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/store"
)

// A question is a taskKey and the number of a value, or zeros to ask for the count of slots. Its answer is a failure's frame,
// or an output's with no body whose number is that count, or the size of the value. The value's bytes follow.
const questionSize = needSize

// errands answers each question on a socket of its own, so that a large value holds up no result.
type errands struct {
	cluster *cluster
	book    *book
}

func (e *errands) serve(ctx context.Context, questions *net.UnixConn) {
	var answering sync.WaitGroup
	defer answering.Wait()
	for {
		question, rights := make([]byte, questionSize), make([]byte, unix.CmsgSpace(4))
		_, n, _, _, err := questions.ReadMsgUnix(question, rights)
		if err != nil {
			return
		}
		if to := socketIn(rights[:n]); to != nil {
			answering.Go(func() { e.answer(ctx, taskKey(order.Uint64(question)), order.Uint32(question[8:]), to) })
		}
	}
}

// socketIn is nil if none has come, as when this process is out of descriptors. The asker then finds its own end closed.
func socketIn(rights []byte) net.Conn {
	messages, _ := unix.ParseSocketControlMessage(rights)
	if len(messages) == 0 {
		return nil
	}
	descriptors, _ := unix.ParseUnixRights(&messages[0])
	if len(descriptors) == 0 {
		return nil
	}
	conn, _ := Inherit(descriptors[0])
	return conn
}

// Inherit takes over the socket at a descriptor.
func Inherit(descriptor int) (net.Conn, error) {
	file := os.NewFile(uintptr(descriptor), "socket")
	defer file.Close()
	return net.FileConn(file)
}

// answer hangs up early if a value breaks off. Asking again then gives the reason, or the value as it was made again.
func (e *errands) answer(ctx context.Context, key taskKey, name uint32, to net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = to.Close() })
	go func() {
		_, _ = io.Copy(io.Discard, to) // until the asker gives up
		cancel()
	}()
	number, value, err := e.look(ctx, key, name)
	if err != nil {
		_, _ = to.Write(appendError(nil, 0, err))
		return
	}
	_, err = to.Write(appendHeader(nil, kindOutput, uint64(number), 0))
	if value != nil {
		defer value.Close()
	}
	if value != nil && err == nil {
		_, _ = store.Pump(to, value, number)
	}
}

func (e *errands) look(ctx context.Context, key taskKey, name uint32) (number int64, value io.ReadCloser, err error) {
	if key == 0 {
		slots, err := e.cluster.slots(ctx)
		return int64(slots), nil, err
	}
	r := e.book.find(key.serial())
	if r == nil {
		return 0, nil, job.Errorf(job.JobLost, "its job was cancelled, or lost with its scheduler; make the call again")
	}
	value, number, err = r.open.OpenValue(ctx, key.value(name))
	return number, value, err
}
