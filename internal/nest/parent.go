package nest

import (
	"context"
	"encoding/json"
	"net"
	"os"
	"strings"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

// Variable tells a process how to reach its Parent.
const Variable = "HARRIER_PARENT"

// helloTimeout is long, since the process may be suspended between any two steps.
const helloTimeout = time.Minute

// Heritage is what a job takes from the task that submits it. Otherwise a task could leave its tenant's cap, or
// stop being opportunistic, by handing its work on.
type Heritage struct {
	Depth         int    `json:"depth"`
	Tenant        string `json:"tenant,omitempty"`
	Opportunistic bool   `json:"opportunistic,omitempty"`
	// These are set if the task has the rights of a tenant's token. Its clients use Token, and not one that they find in a file.
	Audit *job.Audit `json:"audit,omitempty"`
	Token string     `json:"token,omitempty"`
}

// Parent is the running task on whose behalf a client acts.
type Parent interface {
	Heritage() Heritage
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
// worker cannot be reached, the Parent does nothing and hands nothing down.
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

func (d distant) Heritage() (h Heritage) {
	conn, err := d.say("\n")
	if err != nil {
		return h
	}
	defer conn.Close()
	defer context.AfterFunc(d.ctx, func() { _ = conn.Close() })()
	_ = conn.SetDeadline(time.Now().Add(helloTimeout))
	_ = json.NewDecoder(conn).Decode(&h)
	return h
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
