//go:build !amd64

package shepherd

func spawn(r *Request, files []uintptr) (pid int, err error) { return forkExec(r, files) }
