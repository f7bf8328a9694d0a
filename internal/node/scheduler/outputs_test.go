package scheduler

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/client"
	"github.com/harrier-sched/harrier/internal/job"
	"github.com/harrier-sched/harrier/internal/node/daemon"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
	"github.com/harrier-sched/harrier/internal/node/worker"
	"github.com/harrier-sched/harrier/internal/store"
)

func TestOutputFollowsADurableJobToItsNextLeader(t *testing.T) {
	k := startKeeping(t)
	centrals := map[string]*Scheduler{}
	for range 3 {
		s := k.central(Config{DataDir: t.TempDir(), CentralPeers: 3})
		centrals[s.Name()] = s
	}
	const script = `head -c 100000 /dev/zero; until [ -e "$0" ]; do sleep 0.01; done; head -c 100000 /dev/zero`
	released := filepath.Join(t.TempDir(), "released")
	j := Submit(t, k.client, durably, Repeat(1, job.Task{Command: &job.Command{Args: []string{"sh", "-c", script, released}}}))
	name := store.OutputOf(j.ID(), 0, 1, job.Stdout)

	first := Must(k.client.Status(t.Context(), j.ID()))(t).Scheduler
	awaitByte(t, centrals[first], name, 99999)
	centrals[first].Close()
	delete(centrals, first)
	if err := os.WriteFile(released, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if r := Succeed(t, j, 1)[0]; r.Attempt != 1 {
		t.Errorf("it took %d attempts", r.Attempt)
	}
	for _, s := range centrals {
		if got := Must(s.Member.Store.Stat(name))(t); got != store.InfoOf(make([]byte, 200000)) {
			t.Errorf("%s has %+v", s.Name(), got)
		}
	}
}

func TestOutputOfADeadWorkerReadsAsCut(t *testing.T) {
	p := startPair(t)
	w := startWorker(t, p.first, worker.Config{Config: daemon.Config{Name: "doomed"}, Slots: 1, Labels: map[string]string{"doomed": "yes"}})
	spec := job.Spec{AtMostOnce: true, Require: []job.Constraint{{Label: "doomed", Values: []string{"yes"}}}}
	id := leave(t, p.client, spec, Repeat(1, job.Task{Command: &job.Command{Args: []string{"sh", "-c", "echo half; sleep 1000"}}}))
	name := store.OutputOf(id, 0, 1, job.Stdout)
	awaitByte(t, p.first, name, 4)
	w.Close()
	Collect(t, follow(t, p.client, id))
	for range quietSweeps + 1 {
		p.first.outputs.sweep()
	}
	for info := (store.Info{}); !info.Finished(); {
		_, info, _ = p.first.Member.Store.Read(t.Context(), name, store.PastAnyEnd, time.Second)
	}
	stopPolitely(t, p.first)
	for stream, want := range map[job.Stream]string{job.Stdout: "half\n", job.Stderr: ""} {
		output := Must(p.second.Client().Output(t.Context(), id, client.OutputQuery{Stream: stream, Follow: true}))(t)
		if got, err := io.ReadAll(output); string(got) != want || !errors.Is(err, client.ErrCut) {
			t.Errorf("%v gives %q and %v", stream, got, err)
		}
	}
}

func awaitByte(t *testing.T, s *Scheduler, name store.Name, offset int64) {
	t.Helper()
	for {
		data, _, err := s.Member.Store.Read(t.Context(), name, offset, time.Second)
		if len(data) > 0 {
			return
		} else if err != nil && !errors.Is(err, job.NotFound) {
			t.Fatal(err)
		}
	}
}
