package shepherd

import (
	"errors"
	"syscall"
	"unsafe"
)

const maxFiles = 17

// inbox holds most requests whole, so that they cost one call and leave no garbage.
var inbox [32 << 10]byte

var (
	control  = make([]byte, syscall.CmsgSpace(4*maxFiles))
	received [maxFiles + 1]uintptr // with room to append the socket
)

// receive waits for a request, which is good until the next. It fails when the worker has hung up.
func receive() (r Request, files []uintptr, ok bool) {
	n, controlSize, err := receiveWithFiles(inbox[:], control)
	if err != nil || n < headerSize && !readFull(inbox[n:headerSize]) {
		return r, nil, false
	}
	files = filesIn(control[:controlSize])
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
	least := 3 + r.Watched
	if r.InCgroup {
		least++
	}
	return r, files, ok && r.Watched <= 2 && len(files) >= least
}

// filesIn takes the one control message of a request, which ends in its descriptors.
func filesIn(message []byte) []uintptr {
	var h syscall.Cmsghdr
	copy(bytesOf(&h), message)
	files := received[:0]
	for at := syscall.CmsgLen(0); at < min(int(h.Len), len(message)); at += 4 {
		var fd int32
		copy(bytesOf(&fd), message[at:])
		if receiveCloseOnExec == 0 {
			syscall.CloseOnExec(int(fd))
		}
		files = append(files, uintptr(fd))
	}
	return files
}

func receiveWithFiles(data, control []byte) (n, controlSize int, err error) {
	for {
		if n, controlSize, _, _, err = syscall.Recvmsg(worker, data, control, receiveCloseOnExec); !errors.Is(err, syscall.EINTR) {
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
func tell(told ...Report) {
	var all Reports
	_, _ = syscall.Write(reports, all.Bytes()[:copy(all[:], told)*ReportSize])
}

func closeAll(files []uintptr) {
	for _, fd := range files {
		_ = syscall.Close(int(fd))
	}
}
