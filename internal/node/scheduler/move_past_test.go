package scheduler

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/results"
	"github.com/harrier-sched/harrier/internal/node/worker"
	"github.com/harrier-sched/harrier/internal/wire"
)

func oneOf[T any](rng *rand.Rand, values ...T) T { return values[rng.IntN(len(values))] }

// randomMove need not be one that a client could make: a task may have ended before its parent.
func randomMove(rng *rand.Rand) submission {
	number := func() int { return oneOf(rng, 0, 0, 1, 2, 3, -1, math.MaxInt32, math.MaxInt) }
	spec := &job.Spec{
		Retries: rng.IntN(2), HaltAfter: rng.IntN(4), HaltNow: rng.IntN(2) == 0, MaxRunning: rng.IntN(3), Speculate: rng.IntN(4) == 0,
		Deadline: oneOf(rng, 0, 0, time.Hour), Estimate: oneOf(rng, 0, time.Hour), QoS: oneOf(rng, nil, nil, &job.QoS{Budget: 10}),
		Together: job.Affinity{Label: oneOf(rng, "", job.WorkerLabel)},
	}
	past := &job.Past{States: make([]byte, rng.IntN(8)), Age: oneOf(rng, 0, 0, 2*time.Hour, math.MinInt64/2), FailuresDropped: rng.IntN(8) == 0}
	past.Memo.Spent, past.Memo.Site = oneOf(rng, 0, 0, 0, 5, 20, -1, math.NaN(), math.Inf(1)), new("only")
	r := submission{call: call{client: &clientLink{}}, Submit: &wire.Submit{Spec: *spec, Unread: true}, past: past}
	for index := range past.States {
		state := oneOf(rng, job.Pending, job.Pending, job.Pending, job.Succeeded, job.Failed, job.Cancelled, job.Skipped)
		past.States[index] = byte(state)
		task := named(strconv.Itoa(index), oneOf(rng, job.Task{Func: "noop"}, job.Task{Func: "noop"}, failing))
		for range min(index, rng.IntN(3)) {
			task.Order = job.After(append(task.After(), strconv.Itoa(rng.IntN(index)))...)
		}
		if past.Brings(index) {
			r.Tasks = append(r.Tasks, task)
		}
		if state == job.Pending && rng.IntN(4) == 0 {
			past.Memo.CancelledTasks = append(past.Memo.CancelledTasks, index)
		}
		if state == job.Pending && rng.IntN(4) == 0 {
			past.Memo.Tries = append(past.Memo.Tries, job.Try{
				Index: index, Attempts: number(), Failures: number(), Blamed: number(),
				LostOn: make([]string, rng.IntN(3)), Seclusion: oneOf[time.Duration](rng, 0, 1, -1),
			})
		}
	}
	return r
}

func TestAnyMoveIsRefusedOrGivesEachTaskOneResult(t *testing.T) {
	s, taken := startScheduler(t, Config{}), 0
	startWorker(t, s, worker.Config{Config: daemon.Config{Name: "only"}, Slots: 4})
	for seed := range uint64(1000) {
		r := randomMove(rand.New(rand.NewPCG(seed, 0)))
		var rec *results.Record
		s.Node.Step(func(now proto.Time) {
			if accepted, ok := s.own.intake.take(now, r).(*wire.Accepted); ok {
				rec, _ = s.own.find(accepted.Job)
			}
		})
		if rec == nil {
			continue
		}
		<-s.Node.When(func() bool { return rec.Job().State.Ended() })
		taken++
		log := s.own.historyOf(rec).Log
		if counts, tasks := rec.Job().Counts, len(r.past.States); log.Count != tasks || counts.Pending != 0 || counts.Running != 0 {
			t.Errorf("seed %d: %d tasks had %d results, and count as %+v", seed, tasks, log.Count, counts)
		}
	}
	if taken == 0 {
		t.Error("every move was refused")
	}
}

func TestMovedJobLeavesASiteThatHasGoneIfNothingEndedThere(t *testing.T) {
	s := startScheduler(t, Config{})
	startWorker(t, s, worker.Config{Slots: 1})
	spec, past := togetherOnAWorker, &job.Past{States: make([]byte, 1), Memo: job.Memo{Site: new("gone")}}
	r := &wire.Submit{Spec: spec, Tasks: Repeat(1, job.Task{Func: "noop"}), Unread: true}
	s.Node.Step(func(now proto.Time) {
		s.own.intake.take(now, submission{call: call{client: &clientLink{}}, Submit: r, past: past})
	})
	<-s.Node.When(func() bool { return s.own.store.Get(1).Job().State == job.Succeeded })
}
