package node

import (
	"context"
	"testing"
)

// gate is a function whose tasks say that they have started, and then wait to be let through.
type gate struct {
	started chan Task
	open    chan struct{}
}

func newGate() *gate { return &gate{started: make(chan Task, 1000), open: make(chan struct{})} }

func (g *gate) funcs() map[string]Func {
	return map[string]Func{"gate": func(ctx context.Context, _ []byte) ([]byte, error) {
		task, _ := TaskOf(ctx)
		g.started <- task
		select {
		case <-g.open:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}}
}

func (g *gate) await(tasks int) {
	for range tasks {
		<-g.started
	}
}

// awaitReserve waits until the workers have agreed on a reserve, and the scheduler knows of it.
func awaitReserve(t *testing.T, s *Scheduler, workers []*Worker) {
	t.Helper()
	for _, w := range workers {
		<-w.when(func() bool {
			others := 0
			for _, other := range workers {
				if w.member(other.id) != nil {
					others++
				}
			}
			return others == len(workers)
		})
	}
	must(s.Client().Workers(t.Context()))(t) // the replies follow each worker's last status
}
