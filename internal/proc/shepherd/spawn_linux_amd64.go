package shepherd

import (
	"syscall"
	"unsafe"
)

// Go's ForkExec resets sixty signals one by one, copies every string, and hears of a failure through
// a pipe. From Linux 5.5 on, clone3 resets the signals itself, and a child that shares our memory can
// use the request where it lies and leave its error there.

// cloneArgs is the kernel's clone_args.
type cloneArgs struct{ flags, _, _, _, exitSignal, _, _, _ uint64 }

const cloneClearSighand = 1 << 32

// step is a system call of the child, and the result that lets it go on.
type step struct {
	number uintptr
	args   [4]uintptr
	want   uintptr
}

// cloneAndRun returns the child's id, or a negated error number. The child takes the steps from the
// first on, with no stack. At one that fails it stores the result, and exits.
//
//go:noescape
func cloneAndRun(args *cloneArgs, first *step, failure *int) (pid int)

// launch has all that the steps point to, but for the request. It is global, since a stack may move.
var launch struct {
	steps         []step
	vectors       []*byte
	defaultAction [4]uintptr
	empty         byte

	self        int
	unavailable bool // the kernel, or a filter of system calls, has refused clone3
}

// spawn does what forkExec does, for a request whose strings are each followed by a NUL.
func spawn(r *Request, files []uintptr) (pid int, err error) {
	if launch.unavailable {
		return forkExec(r, files)
	}
	if launch.self == 0 {
		launch.self = syscall.Getpid()
		restoreFileLimit()
	}
	plan(r, files)
	const noFailure = 1 << 62
	failure := noFailure
	args := cloneArgs{flags: syscall.CLONE_VM | syscall.CLONE_VFORK | cloneClearSighand, exitSignal: uint64(syscall.SIGCHLD)}
	if pid = cloneAndRun(&args, &launch.steps[0], &failure); pid < 0 {
		errno := syscall.Errno(-pid)
		launch.unavailable = errno != syscall.EAGAIN && errno != syscall.ENOMEM
		return forkExec(r, files)
	}
	if failure != noFailure {
		for _, err = syscall.Wait4(pid, nil, 0, nil); err == syscall.EINTR; { //nolint:errorlint // it is a bare number
			_, err = syscall.Wait4(pid, nil, 0, nil)
		}
		return 0, syscall.Errno(-failure)
	}
	return pid, nil
}

// restoreFileLimit undoes Go's raising of the limit on descriptors, which commands must not inherit.
// Only package syscall knows the former one, and Exec puts it back before it fails.
func restoreFileLimit() { _ = syscall.Exec("", nil, nil) }

func plan(r *Request, files []uintptr) {
	launch.steps, launch.vectors = launch.steps[:0], launch.vectors[:0]
	add := func(want, number, a, b, c, d uintptr) {
		launch.steps = append(launch.steps, step{number, [4]uintptr{a, b, c, d}, want})
	}
	add(0, syscall.SYS_SETPGID, 0, 0, 0, 0)
	add(0, syscall.SYS_PRCTL, syscall.PR_SET_PDEATHSIG, uintptr(syscall.SIGKILL), 0, 0)
	add(uintptr(launch.self), syscall.SYS_GETPPID, 0, 0, 0, 0) // or it was too late for that
	for _, signal := range shielded {
		const maskSize = 8
		add(0, syscall.SYS_RT_SIGACTION, uintptr(signal), addressOf(&launch.defaultAction), 0, maskSize)
	}
	if r.Dir != "" {
		add(0, syscall.SYS_CHDIR, addressOf(inPlace(r.Dir)), 0, 0, 0)
	}
	// The files came in rising order and above our own, so none is overwritten before its turn.
	for place, fd := range files {
		add(uintptr(place), syscall.SYS_DUP3, fd, uintptr(place), 0, 0)
	}
	for _, list := range [][]string{r.Args, r.Env} {
		for _, text := range list {
			launch.vectors = append(launch.vectors, inPlace(text))
		}
		launch.vectors = append(launch.vectors, nil)
	}
	add(0, syscall.SYS_EXECVE, addressOf(inPlace(r.Path)), addressOf(&launch.vectors[0]), addressOf(&launch.vectors[len(r.Args)+1]), 0)
}

func inPlace(text string) *byte {
	if text == "" {
		return &launch.empty
	}
	return unsafe.StringData(text)
}

func addressOf[T any](value *T) uintptr { return uintptr(unsafe.Pointer(value)) }
