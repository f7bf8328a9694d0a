package proc

import (
	"runtime"
	"sync"
	"syscall"
)

const maxSpawnThreads = 8

// spawner starts processes from a few threads of its own.
//
// A process runs for a moment before its id is known and given to the guard.
// On Linux a parent-death signal covers that moment. The signal is sent when
// the starting thread ends, and Go may end any thread that is not held, so
// these are held until no process is left.
type spawner struct {
	guard    *guard
	requests chan *spawnRequest
	threads  sync.WaitGroup
}

type spawnRequest struct {
	prog  program
	files []uintptr
	done  sync.WaitGroup
	group *group
	err   error
}

func startSpawner(guard *guard) *spawner {
	s := &spawner{guard: guard, requests: make(chan *spawnRequest, 64)}
	// A thread keeps its share of GOMAXPROCS while it forks, so half is left for other work.
	// A single thread would leave a second core idle while it waits for each exec.
	for range min(max(2, runtime.GOMAXPROCS(0)/2), maxSpawnThreads) {
		s.threads.Go(func() {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			attr := groupAttr()
			for req := range s.requests {
				req.group, req.err = s.start(req, attr)
				req.done.Done()
			}
		})
	}
	return s
}

// spawn starts prog as the leader of a new group, with files as its descriptors.
func (s *spawner) spawn(prog program, files []uintptr) (*group, error) {
	req := &spawnRequest{prog: prog, files: files}
	req.done.Add(1)
	s.requests <- req
	req.done.Wait()
	return req.group, req.err
}

func (s *spawner) start(req *spawnRequest, attr *syscall.SysProcAttr) (*group, error) {
	line, err := s.guard.reserve()
	if err != nil {
		return nil, err
	}
	p := &req.prog
	pid, err := syscall.ForkExec(p.path, p.args, &syscall.ProcAttr{Dir: p.dir, Env: p.env, Files: req.files, Sys: attr})
	if err != nil {
		line.release()
		return nil, err
	}
	line.set(pid)
	return &group{id: pid, line: line}, nil
}

func (s *spawner) close() {
	close(s.requests)
	s.threads.Wait()
}
