package nest

import (
	"context"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// task tells of each wait's beginning and end.
type task struct {
	depth int
	waits chan bool
}

func (t task) Heritage() Heritage { return Heritage{Depth: t.depth} }

func (t task) Wait() func() {
	t.waits <- true
	return func() { t.waits <- false }
}

func (t task) expect(test *testing.T, events ...bool) {
	test.Helper()
	for _, want := range events {
		if got := <-t.waits; got != want {
			test.Fatalf("waiting became %v", got)
		}
	}
}

func bind(t *testing.T, ticket *Ticket, depth int) (task, context.CancelFunc) {
	bound := task{depth, make(chan bool, 8)}
	ctx, end := context.WithCancel(context.WithValue(t.Context(), Key{}, bound))
	ticket.Bind(ctx)
	return bound, end
}

// onEachSocket runs a test as a process that has a ticket.
func onEachSocket(t *testing.T, test func(*testing.T, *Desk, *Ticket, Parent)) {
	for name, open := range map[string]func() (*Desk, error){"usual": Open, "TCP": func() (*Desk, error) { return openAt("127.0.0.1:0") }} {
		t.Run(name, func(t *testing.T) {
			desk, err := open()
			if err != nil {
				t.Fatal(err)
			}
			defer desk.Close()
			ticket := desk.Issue()
			t.Setenv(Variable, strings.TrimPrefix(ticket.AddTo(nil)[0], Variable+"="))
			test(t, desk, ticket, FromEnvironment(t.Context()))
		})
	}
}

func TestWaitEndsWithItsConnectionItsTaskOrTheDesk(t *testing.T) {
	onEachSocket(t, func(t *testing.T, desk *Desk, ticket *Ticket, parent Parent) {
		first, end := bind(t, ticket, 3)
		if depth := parent.Heritage().Depth; depth != 3 {
			t.Errorf("the depth is %d", depth)
		}
		one, other := parent.Wait(), parent.Wait()
		defer other()
		first.expect(t, true, true)
		one()
		first.expect(t, false)
		end()
		first.expect(t, false)

		second, _ := bind(t, ticket, 1)
		defer parent.Wait()()
		second.expect(t, true)
		desk.Close()
		second.expect(t, false)
		if len(first.waits)+len(second.waits) > 0 {
			t.Error("there were more waits than were begun")
		}
	})
}

func TestStaleTicketDoesNothing(t *testing.T) {
	onEachSocket(t, func(t *testing.T, desk *Desk, ticket *Ticket, parent Parent) {
		expectNothing := func(when string) {
			t.Helper()
			parent.Wait()()
			if depth := parent.Heritage().Depth; depth != 0 {
				t.Errorf("%s, the depth is %d", when, depth)
			}
		}
		expectNothing("before its first task")
		_, end := bind(t, ticket, 1)
		end()
		expectNothing("after its task")
		ticket.Revoke()
		revoked, _ := bind(t, ticket, 1)
		expectNothing("once it is revoked")
		desk.Close()
		if len(revoked.waits) > 0 {
			t.Error("a revoked ticket began a wait")
		}
	})
}

func TestGarbledVariableDoesNothing(t *testing.T) {
	for _, value := range []string{"", "word", " ", "no-port ticket"} {
		t.Setenv(Variable, value)
		if parent := FromEnvironment(t.Context()); parent != nil {
			if parent.Wait()(); parent.Heritage().Depth != 0 {
				t.Errorf("%q gives a depth", value)
			}
		}
	}
}
