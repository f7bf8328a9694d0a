package socket

import "net"

// local is a Unix stream that reads and writes as a Conn does.
type local struct {
	net.Conn
	quick Conn // only its Read and Write are of use
}

// WrapLocal is Wrap for a Unix stream.
func WrapLocal(conn net.Conn) net.Conn {
	unix, ok := conn.(*net.UnixConn)
	if !ok {
		return conn
	}
	l := &local{Conn: conn}
	l.quick.raw, _ = unix.SyscallConn() // fails only on a zero UnixConn
	l.quick.in.step, l.quick.out.step = l.quick.readStep, l.quick.writeStep
	return l
}

func (l *local) Read(into []byte) (int, error) { return l.quick.Read(into) }

func (l *local) Write(data []byte) (int, error) { return l.quick.Write(data) }
