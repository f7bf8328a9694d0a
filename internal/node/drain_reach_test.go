package node

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

func TestDrainIsRefusedWhileANamesakeHasNoLink(t *testing.T) {
	s := startScheduler(t, SchedulerConfig{})
	twin := WorkerConfig{Config: Config{Name: "twin"}, Slots: 1}
	startWorker(t, s, twin)
	away := startWorker(t, s, twin)
	c := dial(t, s)

	// Taking the link from the scheduler's sight holds the moment before it is opened anew.
	s.step(func(proto.Time) { s.peers.Close(away.id, s.peers.To(away.id), false) })
	if drained, err := c.Drain(t.Context(), "twin"); !errors.Is(err, job.Unavailable) || !strings.Contains(err.Error(), away.addr) {
		t.Fatalf("got %v and %v", drained, err)
	}
	if linked := must(c.Workers(t.Context()))(t); len(linked) != 1 || linked[0].Draining {
		t.Errorf("the linked workers are %+v", linked)
	}
}

func TestDrainPassesOverANamesakeThatHasStopped(t *testing.T) {
	s := startScheduler(t, SchedulerConfig{})
	w := startWorker(t, s, WorkerConfig{Config: Config{Name: "twin"}, Slots: 1})
	// Gossip goes on listing a worker that was killed, and here its successor has its address.
	killed := gossip.Member{ID: uint64(w.id) ^ 2, Name: "twin", Role: gossip.Worker, Addr: w.addr}
	s.step(func(proto.Time) { s.setMembers(append(slices.Collect(maps.Values(s.members)), killed)) })
	<-s.when(func() bool { state := s.dialling[proto.NodeID(killed.ID)]; return state == nil || state.failed })
	must(dial(t, s).Drain(t.Context(), "twin"))(t)
	<-w.Left()
}

func TestDrainWaitsLongerThanAListForASlowWorker(t *testing.T) {
	s := startScheduler(t, SchedulerConfig{})
	w := startWorker(t, s, WorkerConfig{Config: Config{Name: "slow"}, Slots: 1})
	c, drained := dial(t, s), make(chan error, 1)
	w.step(func(proto.Time) { // it can answer nothing meanwhile
		asked := s.when(func() bool { return len(s.census) > 0 })
		go func() {
			_, err := c.Drain(t.Context(), "slow")
			drained <- err
		}()
		<-asked
		_, _ = c.Workers(t.Context()) // which gives up on it
	})
	if err := <-drained; err != nil {
		t.Error(err)
	}
}
