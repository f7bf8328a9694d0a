package harrier

import (
	"context"
	"iter"

	"github.com/harrier-sched/harrier/internal/job"
)

// Workers lists the cluster's workers.
func (c *Client) Workers(ctx context.Context) ([]WorkerStatus, error) {
	workers, err := c.link.Workers(ctx)
	if err != nil {
		return nil, err
	}
	statuses := make([]WorkerStatus, len(workers))
	for i := range workers {
		statuses[i] = workerStatus(&workers[i])
	}
	return statuses, nil
}

func workerStatus(w *job.Worker) WorkerStatus {
	return WorkerStatus{
		Name: w.Name, BootID: w.Boot, Addr: w.Addr, Slots: w.Slots, Running: w.Running, Long: w.Long, Reserved: w.Reserved,
		Labels: w.Labels, Funcs: w.Funcs, Commands: w.Commands, Draining: w.Draining, Speed: w.Speed, Cost: w.Cost,
		Resources: w.Resources.Values(), Held: w.Held.Values(), Lends: w.Lends, Lent: w.Lent, TimeLeft: w.TimeLeft,
	}
}

// WorkerEvent says that a worker has joined the cluster, or left it.
type WorkerEvent struct {
	Left bool
	// Worker is as it was when it joined.
	Worker WorkerStatus
}

// WatchWorkers yields each present worker as joining, and then every change, until ctx ends or no
// scheduler can be reached. An error is the last thing yielded.
//
// A worker has left once it is dead, or has been silent for as long as it takes for its tasks to run
// elsewhere. Whatever finished tasks kept on it, which [Result.BootID] tells, is then out of reach.
// One that was only silent may join again with the same BootID; one that is restarted has another.
func (c *Client) WatchWorkers(ctx context.Context) iter.Seq2[WorkerEvent, error] {
	return func(yield func(WorkerEvent, error) bool) {
		err := c.link.WatchWorkers(ctx, func(change job.WorkerChange) bool {
			return yield(WorkerEvent{Left: change.Left, Worker: workerStatus(&change.Worker)}, nil)
		})
		if err != nil {
			yield(WorkerEvent{}, err)
		}
	}
}

// Capacity is what the cluster's workers add up to, apart from those that are draining.
type Capacity struct {
	Workers int
	Slots   int
	// Running is the slots in use, Lent those of them that two tasks share, and Reserved those kept from long tasks.
	Running   int
	Lent      int
	Reserved  int
	Resources map[string]float64
}

// Capacity asks every worker.
func (c *Client) Capacity(ctx context.Context) (Capacity, error) {
	workers, err := c.link.Workers(ctx)
	sum, count := job.Total(workers)
	total := workerStatus(&sum)
	return Capacity{Workers: count, Slots: total.Slots, Running: total.Running, Lent: total.Lent, Reserved: total.Reserved, Resources: total.Resources}, err
}
