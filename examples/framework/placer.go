package main

import (
	"context"
	"errors"
	"io"
	"iter"
	"log"
	"slices"

	"github.com/harrier-sched/harrier"
)

// placer gives the oldest command to the first idle slot.
type placer struct {
	lease   *harrier.Lease
	slots   []harrier.Slot
	waiting []string
	running map[int]placed // by the index of the task
	gone    map[int]bool   // slots, which the last word from the scheduler may not show yet
}

type placed struct {
	command string
	slot    int
}

// place runs all the commands, and writes what they print.
func place(ctx context.Context, lease *harrier.Lease, out io.Writer, input iter.Seq2[string, error]) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	commands, changes, results := pump(ctx, fail, input), pump(ctx, fail, lease.Watch(ctx)), pump(ctx, fail, lease.Results(ctx))

	p := placer{lease: lease, running: map[int]placed{}, gone: map[int]bool{}}
	for commands != nil || len(p.waiting)+len(p.running) > 0 {
		select {
		case command, more := <-commands:
			if more {
				p.waiting = append(p.waiting, command)
			} else {
				commands = nil
			}
		case p.slots = <-changes:
		case r, more := <-results:
			if !more {
				return errors.Join(errors.New("the lease has ended"), context.Cause(ctx))
			}
			if _, err := out.Write(p.finish(r)); err != nil {
				return err
			}
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := p.fill(ctx); err != nil {
			return err
		}
	}
	return nil
}

// finish returns the task's output.
func (p *placer) finish(r harrier.Result) []byte {
	task := p.running[r.Index]
	delete(p.running, r.Index)
	if r.State == harrier.Lost {
		p.waiting = slices.Insert(p.waiting, 0, task.command)
		p.gone[task.slot] = true
		return nil
	}
	if r.Error != "" {
		log.Printf("%s: %v", task.command, r.Error)
	}
	return r.Stdout
}

// fill gives each idle slot a command, or gives it back.
func (p *placer) fill(ctx context.Context) error {
	busy := map[int]bool{}
	for _, task := range p.running {
		busy[task.slot] = true
	}
	for i, slot := range p.slots {
		switch {
		case busy[i], p.gone[i]:
		case slot.State == harrier.SlotRecalled:
			log.Printf("giving back slot %d, since %s", i, slot.Reason)
			if err := p.lease.GiveBack(ctx, i); err != nil {
				return err
			}
			p.gone[i] = true
		case slot.State == harrier.SlotHeld && len(p.waiting) > 0:
			index, err := p.lease.Run(ctx, i, harrier.TaskSpec{Command: []string{"sh", "-c", p.waiting[0]}})
			if err != nil {
				return err
			}
			p.running[index], p.waiting, busy[i] = placed{p.waiting[0], i}, p.waiting[1:], true
		}
	}
	if len(p.slots) > 0 && len(p.waiting) > 0 && len(p.running) == 0 {
		return errors.New("every slot is gone")
	}
	return nil
}

// pump sends what a sequence yields to a channel, and its error to fail.
func pump[T any](ctx context.Context, fail func(error), from iter.Seq2[T, error]) <-chan T {
	to := make(chan T)
	go func() {
		defer close(to)
		for value, err := range from {
			if err != nil {
				fail(err)
				return
			}
			select {
			case to <- value:
			case <-ctx.Done():
				return
			}
		}
	}()
	return to
}
