package proc

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/harrier-sched/harrier/internal/proc/shepherd"
)

// A shepherd that has been idle for this long, or at most twice as long, is dismissed.
const idleLimit = 10 * time.Second

// shepherdEnv keeps a shepherd's threads and memory few.
var shepherdEnv = []string{
	shepherd.Variable + "=" + shepherd.Version, "GOMAXPROCS=1", "GOGC=25",
	"GODEBUG=asyncpreemptoff=1,containermaxprocs=0,updatemaxprocs=0", "GORACE=atexit_sleep_ms=0",
}

// handle is our end of one shepherd.
type handle struct {
	pid      int
	socket   *os.File // is kept out of Go's poller
	conn     syscall.RawConn
	reports  *reports
	heritage heritage
	stale    bool // it was idle at the last sweep too
}

// heritage is what a shepherd took from this process and passes on, and what a program that
// embeds a worker may well change later.
type heritage struct {
	device, folder uint64
	user           int
}

func currentHeritage() heritage {
	device, folder := workingFolder()
	return heritage{device, folder, os.Geteuid()}
}

func statWorkingFolder() (device, inode uint64) {
	var here unix.Stat_t
	_ = unix.Stat(".", &here)
	return uint64(here.Dev), here.Ino //nolint:unconvert // the type differs by system
}

// inPlugin must be found out while this package is initialised.
var inPlugin = bytes.Contains(debug.Stack(), []byte("\nplugin.Open("))

// ownProgram is the file to start shepherds from. One that only loads this code would run its own main.
var ownProgram = sync.OnceValues(func() (string, error) {
	if build, ok := debug.ReadBuildInfo(); inPlugin || ok && slices.ContainsFunc(build.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "-buildmode" && (s.Value == "c-shared" || s.Value == "c-archive")
	}) {
		return "", errors.New("a worker inside a C library or a plugin cannot start processes; link it into a Go program")
	}
	if _, err := os.Stat("/proc/self/exe"); err == nil {
		return "/proc/self/exe", nil // which is good even after the file has been replaced
	}
	if path, err := os.Executable(); err == nil {
		return path, nil
	}
	return exec.LookPath(os.Args[0])
})

// startShepherd returns once the shepherd is ready. Admit may refuse its descriptors.
func startShepherd(null *os.File, admit func(fd int) error) (*handle, error) {
	path, err := ownProgram()
	if err != nil {
		return nil, err
	}
	ours, theirs, err := rawSocketPair()
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	reading, writing, err := rawPipe()
	if err != nil {
		_, _ = syscall.Close(ours), syscall.Close(theirs)
		return nil, os.NewSyscallError("pipe", err)
	}
	h := &handle{socket: os.NewFile(uintptr(ours), "shepherd"), reports: newReports(reading), heritage: currentHeritage()}
	h.conn, _ = h.socket.SyscallConn()
	if err = admit(max(ours, theirs, reading, writing)); err == nil {
		h.pid, err = shepherd.ForkExec(path, &syscall.ProcAttr{
			Env: append(loaderEnv(), shepherdEnv...), Files: []uintptr{uintptr(theirs), uintptr(writing), null.Fd(), uintptr(reading)},
			Sys: &syscall.SysProcAttr{Setpgid: true}, // so that it survives a signal to our group
		})
	}
	_, _ = syscall.Close(theirs), syscall.Close(writing)
	if err != nil {
		h.close()
		return nil, err
	}
	if _, err := h.reports.next(); err != nil {
		const goFatal = 2 // Go could not get a thread, or memory
		status := h.dismiss()
		if status.Signaled() || status.ExitStatus() == goFatal {
			return nil, syscall.EAGAIN
		}
		return nil, fmt.Errorf("the worker's own program, started again to watch over the task, exited with status %d; restart the worker", status.ExitStatus())
	}
	return h, nil
}

// loaderEnv is what a program that uses cgo may need to find its libraries.
func loaderEnv() (env []string) {
	for _, key := range []string{"LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH"} {
		if value, set := os.LookupEnv(key); set {
			env = append(env, key+"="+value)
		}
	}
	return env
}

// ask sends a request and reads the answer. After an error, taken says that the command may have started.
func (h *handle) ask(request []byte, files []int) (report shepherd.Report, taken bool, err error) {
	if err := h.send(request, files); err != nil {
		return report, false, err
	}
	report, err = h.reports.nextWithNudges(h.resume)
	if err == nil {
		return report, true, nil
	}
	_, socketErr := h.socket.Read(make([]byte, 1))
	return report, !errors.Is(socketErr, syscall.ECONNRESET), err // which says that it died with the request unread
}

func (h *handle) send(request []byte, files []int) error {
	var sent int
	var sendErr error
	err := h.conn.Control(func(fd uintptr) { sent, sendErr = sendFirstPart(fd, request, unix.UnixRights(files...)) })
	if err = errors.Join(err, sendErr); err == nil && sent < len(request) {
		_, err = h.socket.Write(request[sent:])
	}
	return err
}

// resume is for a shepherd that has not been reaped.
func (h *handle) resume() { _ = unix.Kill(h.pid, unix.SIGCONT) }

// hangUp makes the shepherd kill all that it has, report, and exit. It is harmless after dismiss.
func (h *handle) hangUp() {
	_ = h.conn.Control(func(fd uintptr) {
		_ = unix.Shutdown(int(fd), unix.SHUT_WR)
		h.resume() // its task may have stopped it
	})
}

// awaitExit returns when the shepherd has exited, and leaves it unreaped.
func (h *handle) awaitExit() { h.reports.awaitEnd() }

func (h *handle) close() { _, _ = h.socket.Close(), h.reports.file.Close() }

// dismiss returns when the shepherd and all that it had are gone.
func (h *handle) dismiss() (status syscall.WaitStatus) {
	h.hangUp()
	h.awaitExit()
	h.close()
	for {
		if _, err := syscall.Wait4(h.pid, &status, 0, nil); !errors.Is(err, syscall.EINTR) {
			return status
		}
	}
}

// idlers keeps the shepherds that have no command.
type idlers struct {
	mu       sync.Mutex
	handles  []*handle // the warmest last
	sweeper  *time.Timer
	sweeping sync.Mutex // held until those that were taken out are gone
}

// take returns nil if there is none that fits.
func (i *idlers) take() *handle {
	for now := currentHeritage(); ; {
		h := i.pop()
		if h == nil || h.heritage == now {
			return h
		}
		h.dismiss()
	}
}

func (i *idlers) pop() (h *handle) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if last := len(i.handles) - 1; last >= 0 {
		h, i.handles = i.handles[last], i.handles[:last]
	}
	return h
}

func (i *idlers) put(h *handle) {
	i.mu.Lock()
	defer i.mu.Unlock()
	h.stale = false
	i.handles = append(i.handles, h)
	if i.sweeper == nil {
		i.sweeper = time.AfterFunc(idleLimit, i.sweep)
	}
}

// sweep dismisses those that no command has used since the last sweep.
func (i *idlers) sweep() { i.dismiss(func(h *handle) bool { return h.stale }) }

func (i *idlers) dismissAll() { i.dismiss(func(*handle) bool { return true }) }

func (i *idlers) dismiss(chosen func(*handle) bool) {
	i.sweeping.Lock()
	defer i.sweeping.Unlock()
	leaving := i.remove(chosen)
	for _, h := range leaving {
		h.hangUp() // so that they exit side by side
	}
	for _, h := range leaving {
		h.dismiss()
	}
}

func (i *idlers) remove(chosen func(*handle) bool) (removed []*handle) {
	i.mu.Lock()
	defer i.mu.Unlock()
	var kept []*handle
	for _, h := range i.handles {
		if chosen(h) {
			removed = append(removed, h)
		} else {
			h.stale, kept = true, append(kept, h)
		}
	}
	i.handles = kept
	if len(kept) > 0 {
		i.sweeper.Reset(idleLimit)
	} else if i.sweeper != nil {
		i.sweeper.Stop()
		i.sweeper = nil
	}
	return removed
}
