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
	Version = "3"
)

// These are a shepherd's descriptors.
const (
	worker     = 0 // the socket
	reports    = 1
	reportsEnd = 3 // the reading end of reports, which it shares with the worker; see [NotedLeader]
)

// Event is what a Report tells of.
type Event uint32

// A shepherd begins with Ready. It answers each request with Refused, or with Started and then one of the last two.
const (
	Ready       Event = iota + 1
	Refused           // the value is an error number
	Started           // the value is the process id
	Ended             // the value is the wait status; nothing is left, and the shepherd takes another request
	EndedInPart       // the same, but descendants are left, and the shepherd reports again and exits after the last of them
)

// Report is a message to the worker.
type Report struct {
	Event Event
	Value uint32
	Used  Usage // with an ending
}

// Usage is what the kernel has counted for the processes that have ended.
type Usage struct {
	// Resident is the largest size that one of them has had, in bytes. The first counts the shepherd's own, from before its exec.
	Resident int64
	CPUNanos int64
}

// Reports has room for all those of one request.
type Reports [2]Report

// ReportSize is in bytes. A pipe never splits so few.
const ReportSize = int(unsafe.Sizeof(Report{}))

// Bytes is the reports' own memory, to send or to read into. Both ends are on one machine.
func (r *Reports) Bytes() []byte { return bytesOf(r) }

func bytesOf[T any](value *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(value)), unsafe.Sizeof(*value))
}

// Request is a command in the terms of execve. Its descriptors travel beside it.
type Request struct {
	Path, Dir string
	Args, Env []string
	// Watched is how many of the descriptors, the last ones, are not for the command, but the reading ends
	// of its output. With any, Started may be held back for some milliseconds while there is nothing to read.
	// A quick command then wakes the worker only once, with both of its reports.
	Watched int
	// InCgroup says that one more descriptor follows those: the folder of the cgroup in which to start the command.
	InCgroup bool
}

// header comes before a request's strings, each of which ends in a NUL.
type header struct {
	size, args, watched uint32
	inCgroup            bool
}

const headerSize = int(unsafe.Sizeof(header{}))

// Encode uses the room that it is given, if that is enough. It refuses a string that holds a NUL, as execve does.
func (r *Request) Encode(room []byte) ([]byte, error) {
	h, lists := header{args: uint32(len(r.Args)), watched: uint32(r.Watched), inCgroup: r.InCgroup}, [][]string{{r.Path, r.Dir}, r.Args, r.Env}
	for _, list := range lists {
		for _, text := range list {
			if index(text, 0) >= 0 {
				return nil, syscall.EINVAL
			}
			h.size += uint32(len(text)) + 1
		}
	}
	encoded := room[:0]
	encoded = append(encoded, bytesOf(&h)...)
	for _, list := range lists {
		for _, text := range list {
			encoded = append(append(encoded, text...), 0)
		}
	}
	return encoded, nil
}

// lastTexts is used again for each request, which so leaves no garbage.
var lastTexts []string

func decode(h header, body string) (r Request, ok bool) {
	lastTexts = appendPieces(lastTexts[:0], body, 0)
	texts := lastTexts
	if uint64(len(texts)) < 2+uint64(h.args) {
		return r, false
	}
	return Request{Path: texts[0], Dir: texts[1], Args: texts[2 : 2+h.args], Env: texts[2+h.args:], Watched: int(h.watched), InCgroup: h.inCgroup}, true
}

// split returns the pieces that end in the given byte, which still follows each in memory. Package strings may come after os.
func split(text string, end byte) []string { return appendPieces(make([]string, 0, 64), text, end) }

func appendPieces(pieces []string, text string, end byte) []string {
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
