package shepherd

import (
	"syscall"
	"unsafe"
)

const (
	// Name is the shepherd's in a list of processes. It lacks the worker's, so that whoever kills
	// workers by name leaves their shepherds to clean up.
	Name = "task-shepherd"
	// Variable turns a program into a shepherd. Its value must be Version.
	Variable = "TASK_SHEPHERD_PROTOCOL"
	// Version is that of this protocol.
	Version = "1"
)

// Event is what a Report tells of.
type Event uint32

// A shepherd begins with Ready. It answers each request with Refused, or with Started and then one of the last two.
const (
	Ready       Event = iota + 1
	Refused           // the value is an error number
	Started           // the value is the process id
	Ended             // the value is the wait status; nothing is left, and the shepherd takes another request
	EndedInPart       // the same, but descendants are left, and the shepherd exits after the last of them
)

// Report is a message to the worker.
type Report struct {
	Event Event
	Value uint32
}

// Bytes is the report's own memory, to send or to read into. Both ends are on one machine.
func (r *Report) Bytes() []byte { return bytesOf(r) }

func bytesOf[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}

// Request is a command in the terms of execve. Its descriptors travel beside it.
type Request struct {
	Path, Dir string
	Args, Env []string
}

// header comes before a request's strings, each of which ends in a NUL.
type header struct{ size, args uint32 }

const headerSize = int(unsafe.Sizeof(header{}))

// Encode refuses a string that holds a NUL, as execve does.
func (r *Request) Encode() ([]byte, error) {
	h, lists := header{args: uint32(len(r.Args))}, [][]string{{r.Path, r.Dir}, r.Args, r.Env}
	for _, list := range lists {
		for _, text := range list {
			if index(text, 0) >= 0 {
				return nil, syscall.EINVAL
			}
			h.size += uint32(len(text)) + 1
		}
	}
	encoded := append(make([]byte, 0, headerSize+int(h.size)), bytesOf(&h)...)
	for _, list := range lists {
		for _, text := range list {
			encoded = append(append(encoded, text...), 0)
		}
	}
	return encoded, nil
}

func decode(h header, body string) (r Request, ok bool) {
	texts := split(body, 0)
	if uint64(len(texts)) < 2+uint64(h.args) {
		return r, false
	}
	return Request{Path: texts[0], Dir: texts[1], Args: texts[2 : 2+h.args], Env: texts[2+h.args:]}, true
}

// split returns the pieces that end in the given byte. Package strings may come after os.
func split(text string, end byte) []string {
	pieces := make([]string, 0, 64)
	for i := index(text, end); i >= 0; i = index(text, end) {
		pieces, text = append(pieces, text[:i]), text[i+1:]
	}
	return pieces
}

func index(text string, b byte) int {
	for i := range len(text) {
		if text[i] == b {
			return i
		}
	}
	return -1
}
