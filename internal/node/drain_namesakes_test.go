package node

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/gossip"
	"github.com/harrier-sched/harrier/internal/core"
)

func TestDrainWaitsForANamesakeWithNoLink(t *testing.T) {
	s := startScheduler(t, SchedulerConfig{})
	twin := WorkerConfig{Config: Config{Name: "twin"}, Slots: 1}
	startWorker(t, s, twin)
	away := startWorker(t, s, twin)
	c := dial(t, s)

	// Taking the link from the scheduler's sight holds the moment before it is opened anew.
	s.step(func(core.Time) { delete(s.peers, away.id) })
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if drained, err := c.Drain(ctx, "twin"); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("it did not wait, and gave %v and %v", drained, err)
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
	s.step(func(core.Time) { s.setMembers(append(slices.Collect(maps.Values(s.members)), killed)) })
	if _, err := dial(t, s).Drain(t.Context(), "twin"); err != nil && !strings.Contains(err.Error(), "it will drain") { // it may be slow to answer
		t.Fatal(err)
	}
	<-w.Left()
}
