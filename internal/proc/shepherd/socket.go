package shepherd

import (
	"errors"
	"syscall"
	"unsafe"
)

const (
	worker   = 0 // the socket's descriptor
	maxFiles = 16
)

// inbox holds most requests whole, so that they cost one call and leave no garbage.
var inbox [32 << 10]byte

// receive waits for a request, which is good until the next. It fails when the worker has hung up.
func receive() (r Request, files []uintptr, ok bool) {
	control := make([]byte, syscall.CmsgSpace(4*maxFiles))
	n, controlSize, err := receiveWithFiles(inbox[:], control)
	if err != nil || n < headerSize && !readFull(inbox[n:headerSize]) {
		return r, nil, false
	}
	messages, _ := syscall.ParseSocketControlMessage(control[:controlSize])
	for i := range messages {
		fds, _ := syscall.ParseUnixRights(&messages[i])
		for _, fd := range fds {
			syscall.CloseOnExec(fd)
			files = append(files, uintptr(fd))
		}
	}
	var h header
	copy(bytesOf(&h), inbox[:])
	body := inbox[headerSize:max(n, headerSize)]
	if arrived := len(body); arrived < int(h.size) {
		body = append(body, make([]byte, int(h.size)-arrived)...)
		if !readFull(body[arrived:]) {
			return r, nil, false
		}
	}
	r, ok = decode(h, unsafe.String(unsafe.SliceData(body), len(body)))
	return r, files, ok && len(files) >= 3
}

func receiveWithFiles(data, control []byte) (n, controlSize int, err error) {
	for {
		if n, controlSize, _, _, err = syscall.Recvmsg(worker, data, control, 0); !errors.Is(err, syscall.EINTR) {
			return n, controlSize, err
		}
	}
}

func readFull(data []byte) bool {
	for len(data) > 0 {
		n, err := syscall.Read(worker, data)
		if n <= 0 && !errors.Is(err, syscall.EINTR) {
			return false
		}
		data = data[max(n, 0):]
	}
	return true
}

// tell ignores a failure: that the worker has gone is noticed by reading.
func tell(event Event, value uint32) {
	_, _ = syscall.Write(worker, (&Report{event, value}).Bytes())
}
