package harrier_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/harrier-sched/harrier"
)

// diary is an actor that notes what it is told. Some words make it do more.
type diary struct {
	*diaries
	words []string
}

type diaries struct {
	kind            *harrier.ActorType[*diary, string]
	note            *harrier.Method[*diary, string, []string]
	blocked, closed chan struct{}
}

func newDiaries() *diaries {
	d := &diaries{blocked: make(chan struct{}, 10), closed: make(chan struct{}, 10)}
	d.kind = harrier.DefineActor("diary", func(_ context.Context, first string) (*diary, error) {
		if first == "" {
			return nil, errors.New("no first word")
		}
		return &diary{d, []string{first}}, nil
	})
	d.note = harrier.DefineMethod(d.kind, "note", (*diary).add)
	return d
}

func (d *diary) add(ctx context.Context, word string) ([]string, error) {
	d.words = append(d.words, word)
	switch word {
	case "fail":
		return nil, errors.New("as told")
	case "panic":
		panic("as told")
	case "block":
		d.blocked <- struct{}{}
		<-ctx.Done()
	}
	return d.words, nil
}

func (d *diary) Close() error {
	d.closed <- struct{}{}
	return nil
}

func (d *diaries) start(t *testing.T, c *harrier.Client) *harrier.Actor[*diary] {
	a := must(d.kind.Start(bounded(t), c, "first", harrier.JobSpec{WaitForWorkers: true}))
	t.Cleanup(func() { check(t, a.Close()) })
	return a
}

func TestActorKeepsItsStateAndItsOrder(t *testing.T) {
	d, ctx := newDiaries(), bounded(t)
	c := startLocal(t, 1, 2, d.kind)
	a, other := d.start(t, c), d.start(t, c)
	want := []string{"first", "a", "fail", "b", "panic", "c"}
	var waits []func(context.Context) ([]string, error)
	for _, word := range want[1:] {
		waits = append(waits, must(d.note.Send(ctx, a, word)))
	}
	if got := must(waits[4](ctx)); !slices.Equal(got, want) {
		t.Errorf("got %q; want %q", got, want)
	}
	for _, wait := range []func(context.Context) ([]string, error){waits[1], waits[3]} {
		if _, err := wait(ctx); !errors.As(err, new(*harrier.TaskError)) || !strings.Contains(err.Error(), "as told") {
			t.Errorf("got %v; want the method's own failure", err)
		}
	}

	var callers sync.WaitGroup
	for range 50 {
		callers.Go(func() { must(d.note.Call(ctx, other, "x")) })
	}
	callers.Wait()
	if got := must(d.note.Call(ctx, other, "x")); len(got) != 52 {
		t.Errorf("the other actor has %d words; want 52", len(got))
	}
}

func TestActorOutlivesACancelledCall(t *testing.T) {
	d := newDiaries()
	a := d.start(t, startLocal(t, 1, 1, d.kind))
	ctx, cancel := context.WithCancel(bounded(t))
	go func() {
		<-d.blocked
		cancel()
	}()
	_, err := d.note.Call(ctx, a, "block")
	expectError(t, err, context.Canceled, "")
	_, err = d.note.Call(bounded(t), a, strings.Repeat("x", 17<<20))
	expectError(t, err, harrier.ErrTooLarge, "")
	if got, want := must(d.note.Call(bounded(t), a, "next")), []string{"first", "block", "next"}; !slices.Equal(got, want) {
		t.Errorf("got %q; want %q", got, want)
	}
}

func TestActorsDeathFailsEveryCall(t *testing.T) {
	for _, words := range []string{"doomed", "cancel", "closed", "scheduler"} {
		t.Run(words, func(t *testing.T) {
			d, ctx, s := newDiaries(), bounded(t), startScheduler(t)
			w := startWorker(t, s, harrier.WorkerConfig{Name: "doomed", Slots: 1, Funcs: []harrier.Handler{d.kind}})
			c := must(harrier.Dial(ctx, harrier.ClientConfig{Addrs: []string{s.Addr()}, Token: testToken}))
			defer c.Close()
			a := d.start(t, c)
			startWorker(t, s, harrier.WorkerConfig{Slots: 1, Funcs: []harrier.Handler{d.kind}})
			running, waiting := must(d.note.Send(ctx, a, "block")), must(d.note.Send(ctx, a, "x"))
			<-d.blocked
			switch words {
			case "doomed":
				_ = w.Shutdown(ended())
			case "cancel":
				check(t, c.Job(a.ID()).Cancel(ctx))
			case "closed":
				check(t, a.Close())
			case "scheduler":
				_ = s.Shutdown(ended())
			}
			later := func(ctx context.Context) ([]string, error) { return d.note.Call(ctx, a, "x") }
			for _, wait := range []func(context.Context) ([]string, error){running, waiting, later} {
				_, err := wait(ctx)
				expectError(t, err, harrier.ErrActorDied, words)
			}
			if words != "scheduler" { // or the worker first waits for it to come back
				<-d.closed
			}
		})
	}
}

func TestActorThatIsCollectedGivesUpItsSlot(t *testing.T) {
	d := newDiaries()
	c := startLocal(t, 1, 1, d.kind)
	must(d.kind.Start(bounded(t), c, "first", harrier.JobSpec{}))
	eventually(t, "its state is closed", func() bool {
		runtime.GC()
		return len(d.closed) > 0
	})
	d.start(t, c)
}

func TestActorThatCannotStartSaysWhy(t *testing.T) {
	d, ctx := newDiaries(), bounded(t)
	c := startLocal(t, 1, 1, d.kind)
	if _, err := d.kind.Start(ctx, c, "", harrier.JobSpec{}); !errors.As(err, new(*harrier.TaskError)) || !strings.Contains(err.Error(), "no first word") {
		t.Errorf("got %v; want the constructor's failure", err)
	}
	_, err := d.kind.Start(ctx, c, "a", harrier.JobSpec{Retries: 1})
	expectError(t, err, harrier.ErrInvalid, "retries")
	_, err = harrier.DefineActor[int, int]("absent", nil).Start(ctx, c, 0, harrier.JobSpec{})
	expectError(t, err, harrier.ErrUnschedulable, "absent")

	a := d.start(t, c)
	_, err = harrier.DefineMethod[*diary, string, int, int](d.kind, "missing", nil).Call(ctx, a, 0)
	expectError(t, err, harrier.ErrPermanent, `no method "missing"`)
	eventually(t, "a second one says that it has no slot", func() bool {
		brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		defer cancel()
		_, err = d.kind.Start(brief, c, "a", harrier.JobSpec{})
		return errors.Is(err, context.DeadlineExceeded) && strings.Contains(err.Error(), "waited for a slot")
	})
	check(t, a.Close())
	expectError(t, runJob(t, c, calls("diary", 1))[0].Err(), harrier.ErrPermanent, "is an actor")
}
