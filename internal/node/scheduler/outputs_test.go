package scheduler

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
	. "github.com/harrier-sched/harrier/internal/node/nodetest"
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
