package nest

import (
	"context"
	"fmt"
	"net"
	"os"
	"strings"
	"time"
)

// Variable tells a process how to reach its Parent.
const Variable = "HARRIER_PARENT"

// helloTimeout is long, since the process may be suspended between any two steps.
const helloTimeout = time.Minute

// Parent is the running task on whose behalf a client acts.
type Parent interface {
	// ChildDepth is the depth of the jobs that the task submits.
	ChildDepth() int
	// Wait says that the task waits for a job, until done is called, once. Waits may overlap.
	Wait() (done func())
}

// Key is that of the Parent among the values of a function's context.
type Key struct{}

// FromContext returns nil unless the context is a task's.
func FromContext(ctx context.Context) Parent {
	parent, _ := ctx.Value(Key{}).(Parent)
	return parent
}

// FromEnvironment returns nil unless a task started this process. If that task has ended, or its
// worker cannot be reached, the Parent does nothing and gives the depth 0.
func FromEnvironment(ctx context.Context) Parent {
	address, ticket, found := strings.Cut(os.Getenv(Variable), " ")
	if !found {
		return nil
	}
	return distant{ctx, address, ticket}
}

// distant is a task as one of its processes reaches it.
type distant struct {
	ctx             context.Context
	address, ticket string
}

func (d distant) ChildDepth() (depth int) {
	conn, err := d.say("\n")
	if err != nil {
		return 0
	}
	defer conn.Close()
	defer context.AfterFunc(d.ctx, func() { _ = conn.Close() })()
	_ = conn.SetDeadline(time.Now().Add(helloTimeout))
	_, _ = fmt.Fscanln(conn, &depth)
	return depth
}

func (d distant) Wait() (done func()) {
	conn, err := d.say("\nw")
	if err != nil {
		return func() {}
	}
	return func() { _ = conn.Close() }
}

func (d distant) say(afterTicket string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(d.ctx, networkOf(d.address), d.address)
	if err == nil {
		_, _ = conn.Write([]byte(d.ticket + afterTicket)) // it fails if the worker has gone, and then nobody need hear
	}
	return conn, err
}

func networkOf(address string) string {
	if strings.HasPrefix(address, "@") {
		return "unix"
	}
	return "tcp"
}
