package harrier_test

import (
	"context"
	"errors"
	"testing"

	"github.com/harrier-sched/harrier"
)

// replica is an attempt that ends as the test says.
type replica struct {
	worker  string
	end     chan error
	stopped <-chan struct{}
}

// startRacks starts a worker for each name, whose first letter is its rack.
func startRacks(t *testing.T, names ...string) (*harrier.Client, chan replica) {
	s, started := startScheduler(t), make(chan replica, 16)
	wait := harrier.DefineBytes("wait", func(ctx context.Context, _ []byte) ([]byte, error) {
		r := replica{harrier.TaskInfo(ctx).Worker, make(chan error), ctx.Done()}
		started <- r
		select {
		case err := <-r.end:
			return []byte(r.worker), err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	})
	for _, name := range names {
		startWorker(t, s, harrier.WorkerConfig{Name: name, Slots: 2, Labels: map[string]string{"rack": name[:1]}, Funcs: []harrier.Handler{wait}})
	}
	eventually(t, "all have joined", func() bool { return len(must(s.Client().Workers(bounded(t)))) == len(names) })
	return s.Client(), started
}

func TestReplicasRunApartAndTheFirstSuccessCounts(t *testing.T) {
	c, started := startRacks(t, "a1", "a2", "a3", "b1", "b2", "c1")
	spec := calls("wait", 1)
	spec.Replicas = 3
	job := submit(t, c, spec)
	fails, wins, loses := <-started, <-started, <-started
	if racks := map[byte]bool{fails.worker[0]: true, wins.worker[0]: true, loses.worker[0]: true}; len(racks) != 3 {
		t.Errorf("they run on %s, %s and %s", fails.worker, wins.worker, loses.worker)
	}
	fails.end <- errors.New("no")
	wins.end <- nil
	results := must(job.Wait(bounded(t)))
	expectStates(t, results, harrier.Succeeded)
	if r := results[0]; string(r.Output) != wins.worker || r.Worker != wins.worker {
		t.Errorf("got %+v, and not that of %s", r, wins.worker)
	}
	<-loses.stopped
}

func TestTooFewWorkersGiveFewerReplicasThatFailAsOne(t *testing.T) {
	c, started := startRacks(t, "a1", "a2")
	spec := calls("wait", 1)
	spec.Replicas, spec.Retries = 5, 1
	job := submit(t, c, spec)
	for range 1 + spec.Retries {
		one, other := <-started, <-started
		if one.worker == other.worker {
			t.Errorf("both run on %s", one.worker)
		}
		one.end <- errors.New("no")
		other.end <- errors.New("no")
	}
	results, _ := job.Wait(bounded(t))
	expectStates(t, results, harrier.Failed)
}

func TestWhatCannotHaveReplicas(t *testing.T) {
	c := startLocal(t, 1, 1)
	for words, spec := range map[string]harrier.JobSpec{
		"on_lost: fail":        {Replicas: 2, OnLost: harrier.FailLost},
		"cannot have replicas": {Replicas: 2, Gang: true},
		"speculate":            {Replicas: 2, Speculate: true},
		"from 1 to 16":         {Replicas: 17},
	} {
		spec.Tasks = calls("noop", 1).Tasks
		_, err := c.Submit(bounded(t), spec)
		expectError(t, err, harrier.ErrInvalid, words)
	}
}
