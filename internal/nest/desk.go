package nest

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

// acceptPause follows a failure to accept, as for want of descriptors.
const acceptPause = 20 * time.Millisecond

// Desk is where processes reach their tasks. A nil Desk issues no tickets.
type Desk struct {
	listener net.Listener
	prefix   string // of a ticket's entry in an environment
	life     context.Context
	end      context.CancelFunc
	serving  sync.WaitGroup

	mu      sync.Mutex
	tickets map[string]*Ticket
}

// Open makes no file, which a killed worker would leave behind.
func Open() (*Desk, error) {
	if runtime.GOOS == "linux" {
		return openAt("@harrier-" + rand.Text())
	}
	return openAt("127.0.0.1:0")
}

func openAt(address string) (*Desk, error) {
	listener, err := net.Listen(networkOf(address), address)
	if err != nil {
		return nil, fmt.Errorf("cannot open the socket on which tasks say that they wait for a job: %w", err)
	}
	d := &Desk{listener: listener, prefix: Variable + "=" + listener.Addr().String() + " ", tickets: map[string]*Ticket{}}
	d.life, d.end = context.WithCancel(context.Background())
	d.serving.Go(d.accept)
	return d, nil
}

// Close ends every wait.
func (d *Desk) Close() {
	if d != nil {
		d.end()
		_ = d.listener.Close()
		d.serving.Wait()
	}
}

// Ticket lets a process and its descendants speak for the task that they serve. It cannot be guessed,
// since any user of the machine can connect. A nil Ticket does nothing.
type Ticket struct {
	desk *Desk
	name string
	task atomic.Pointer[context.Context]
}

// Issue makes a ticket that stands for no task yet.
func (d *Desk) Issue() *Ticket {
	if d == nil {
		return nil
	}
	t := &Ticket{desk: d, name: rand.Text()}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.tickets[t.name] = t
	return t
}

// AddTo returns an environment with the ticket in it, and leaves env as it is.
func (t *Ticket) AddTo(env []string) []string {
	if t == nil {
		return env
	}
	return append(env[:len(env):len(env)], t.desk.prefix+t.name)
}

// Bind makes the ticket stand for the task of a context, until that ends or Bind is called again.
func (t *Ticket) Bind(task context.Context) {
	if t != nil {
		t.task.Store(&task)
	}
}

// Unbind makes the ticket stand for no task, and lets go of the last.
func (t *Ticket) Unbind() {
	if t != nil {
		t.task.Store(nil)
	}
}

// Revoke forgets the ticket.
func (t *Ticket) Revoke() {
	if t != nil {
		t.desk.mu.Lock()
		defer t.desk.mu.Unlock()
		delete(t.desk.tickets, t.name)
	}
}

func (d *Desk) accept() {
	for {
		switch conn, err := d.listener.Accept(); {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(acceptPause)
		default:
			d.serving.Go(func() { d.serve(conn) })
		}
	}
}

func (d *Desk) serve(conn net.Conn) {
	hangUp := func() { _ = conn.Close() }
	defer hangUp()
	defer context.AfterFunc(d.life, hangUp)()
	_ = conn.SetDeadline(time.Now().Add(helloTimeout))
	said := bufio.NewReaderSize(conn, 64)
	name, err := said.ReadSlice('\n')
	if err != nil {
		return
	}
	task := d.taskOf(string(name[:len(name)-1]))
	parent := FromContext(task)
	if parent == nil || task.Err() != nil {
		return
	}
	defer context.AfterFunc(task, hangUp)()
	_ = conn.SetDeadline(time.Time{})
	_ = json.NewEncoder(conn).Encode(parent.Heritage())
	if _, err := said.ReadByte(); err == nil {
		done := parent.Wait()
		defer done()
		_, _ = io.Copy(io.Discard, said)
	}
}

// taskOf gives a context with no Parent for a ticket that is unknown or not bound.
func (d *Desk) taskOf(name string) context.Context {
	d.mu.Lock()
	defer d.mu.Unlock()
	if t := d.tickets[name]; t != nil {
		if task := t.task.Load(); task != nil {
			return *task
		}
	}
	return context.Background()
}
