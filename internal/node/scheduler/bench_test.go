package scheduler

import (
	"errors"
	"io"
	"testing"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/worker"
)

// BenchmarkJob sends jobs of no-ops over loopback, through a scheduler to four workers.
func BenchmarkJob(b *testing.B) {
	for name, size := range map[string]int{"one task": 1, "100 tasks": 100} {
		b.Run(name, func(b *testing.B) {
			s := startScheduler(b, Config{})
			for range 4 {
				startWorker(b, s, worker.Config{Slots: 4})
			}
			c := Dial(b, s)
			tasks := Repeat(size, job.Task{Func: "noop"})
			b.ReportAllocs()
			for b.Loop() {
				j, err := c.Submit(b.Context(), job.Spec{}, tasks, client.Options{})
				for err == nil {
					_, err = j.Next(b.Context())
				}
				if !errors.Is(err, io.EOF) || j.State() != job.Succeeded {
					b.Fatal(j, err)
				}
			}
		})
	}
}
