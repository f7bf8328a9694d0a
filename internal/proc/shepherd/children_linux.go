package shepherd

import (
	"strconv"
	"syscall"
)

// Children lists a process's children. It cannot if /proc is missing, or is that of another
// namespace, where the same numbers are other processes.
func Children(pid int) (children []int, listed bool) {
	var link [16]byte
	self := strconv.Itoa(syscall.Getpid())
	if n, err := syscall.Readlink("/proc/self", link[:]); err != nil || string(link[:n]) != self {
		return nil, false
	}
	const exists = 0
	if syscall.Access("/proc/self/task/"+self+"/children", exists) != nil { // a kernel may be built without it
		return searchChildren(pid), true
	}
	threads := "/proc/" + strconv.Itoa(pid) + "/task/"
	for _, thread := range numbers(readNames(threads)) {
		children = append(children, numbers(split(readFile(threads+strconv.Itoa(thread)+"/children"), ' '))...)
	}
	return children, true
}

func searchChildren(parent int) (children []int) {
	for _, pid := range numbers(readNames("/proc")) {
		if stat, ok := ReadStat(pid); ok && stat.Parent == parent {
			children = append(children, pid)
		}
	}
	return children
}

// Stat is a part of /proc/PID/stat.
type Stat struct {
	Name                            string
	State                           byte
	Parent, Group, Session, Threads int
}

// ReadStat fails if the process is gone.
func ReadStat(pid int) (Stat, bool) {
	return parseStat(readFile("/proc/" + strconv.Itoa(pid) + "/stat"))
}

func parseStat(text string) (s Stat, ok bool) {
	// The name may hold anything, but ends at the last bracket.
	start, end := index(text, '('), len(text)-1
	for end > start && text[end] != ')' {
		end--
	}
	const state, parent, group, session, threads = 1, 2, 3, 4, 18
	fields := split(text[end+1:], ' ')
	if start < 0 || end <= start || len(fields) <= threads || fields[state] == "" {
		return s, false
	}
	values := numbers([]string{fields[parent], fields[group], fields[session], fields[threads]})
	if len(values) < 4 {
		return s, false
	}
	return Stat{Name: text[start+1 : end], State: fields[state][0], Parent: values[0], Group: values[1], Session: values[2], Threads: values[3]}, true
}

// numbers passes over the texts that are none.
func numbers(texts []string) (values []int) {
	for _, text := range texts {
		if n, err := strconv.Atoi(text); err == nil {
			values = append(values, n)
		}
	}
	return values
}

func readFile(path string) (text string) {
	readEach(path, syscall.Read, func(data []byte) { text += string(data) })
	return text
}

func readNames(folder string) (names []string) {
	readEach(folder, syscall.ReadDirent, func(data []byte) { _, _, names = syscall.ParseDirent(data, -1, names) })
	return names
}

func readEach(path string, read func(fd int, into []byte) (int, error), take func([]byte)) {
	fd, err := syscall.Open(path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer syscall.Close(fd)
	buffer := make([]byte, 4096)
	for n, _ := read(fd, buffer); n > 0; n, _ = read(fd, buffer) {
		take(buffer[:n])
	}
}
