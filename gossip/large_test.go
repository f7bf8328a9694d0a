package gossip

import (
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// large is more workers than any one of them lists.
const large = 3 * maxPeers

func TestWorkersListTheSchedulersAndAFewPeers(t *testing.T) {
	c := newCluster(t)
	first := c.start(Scheduler)
	workers := c.crowd(large, first)
	first.lists(workers...)

	later := c.join(Scheduler, workers[0])
	if got := len(later.Members()); got != large+2 {
		t.Errorf("a scheduler that has joined through a worker lists %d members, want %d", got, large+2)
	}
	largest := strings.Repeat("x", maxValueBytes)
	later.publish("flag", largest)
	for _, w := range workers {
		w.lists(first, later)
		w.hears(later, "flag", largest)
		if got := len(w.Members()); got > 3+maxPeers {
			t.Errorf("worker %d lists %d members", w.id, got)
		}
		w.publish("load", "3")
	}
	for _, w := range workers {
		first.hears(w, "load", "3")
		later.hears(w, "load", "3")
	}
}

func TestFirstSchedulerFindsEveryWorkerThroughAnyOne(t *testing.T) {
	c := newCluster(t)
	c.adjust = quickly
	workers := []*member{c.start(Worker)}
	for i := range large {
		workers = append(workers, c.join(Worker, workers[i/2]))
	}
	c.join(Scheduler, workers[large]).lists(workers...)
}

func TestSchedulerAtANewAddressFindsTheWorkersOfOneThatCrashed(t *testing.T) {
	c := newCluster(t)
	c.adjust = quickly
	old := c.start(Scheduler)
	workers := c.crowd(large, old)
	c.crash(old)
	c.join(Scheduler, workers[0]).lists(workers...)
}

func TestCrashedWorkersAreDroppedAndPeersReplaced(t *testing.T) {
	c := newCluster(t)
	c.adjust = quickly
	s := c.start(Scheduler)
	workers := c.crowd(maxPeers+4, s)
	s.lists(workers...)
	for _, w := range workers[:maxPeers] {
		c.cut.Store(w.Addr(), true)
	}
	converge(slices.Concat([]*member{s}, workers[maxPeers:])...)
}

func TestVouchKeepsASilentMember(t *testing.T) {
	c := newCluster(t)
	c.adjust = quickly
	var vouched atomic.Uint64
	s := c.start(Scheduler, func(c *Config) { c.Vouch = func(id uint64) bool { return id == vouched.Load() } })
	kept, dropped := c.join(Worker, s), c.join(Worker, s)
	converge(s, kept, dropped)
	vouched.Store(kept.id)
	c.cut.Store(kept.Addr(), true)
	converge(kept) // by then the scheduler has called it for as long
	c.cut.Store(dropped.Addr(), true)
	s.until("only the worker that it vouches for", func() bool { return slices.Equal(s.listed, []uint64{s.id, kept.id}) })
}

func TestLostValuesAreSentAgain(t *testing.T) {
	c := newCluster(t)
	c.adjust = noRepair
	s := c.start(Scheduler)
	w := c.join(Worker, s)
	converge(s, w)
	for _, pair := range [][2]*member{{s, w}, {w, s}} {
		writer, reader := pair[0], pair[1]
		writer.view.mu.Lock()
		writer.view.version++
		writer.view.self.store(record{ref{writer.id, "k"}, writer.view.version, false, []byte("v")})
		writer.view.peers[reader.id].told = writer.view.version
		writer.view.mu.Unlock()
		reader.hears(writer, "k", "v")
	}
}

func TestValuesForSchedulersReachNoWorker(t *testing.T) {
	c := newCluster(t)
	s := c.start(Scheduler)
	w := c.join(Worker, s)
	if err := s.PublishToSchedulers("usage", []byte("7")); err != nil {
		t.Fatal(err)
	}
	s.publish("flag", "up")
	c.join(Scheduler, w).hears(s, "usage", "7")
	for _, w := range []*member{w, c.join(Worker, s)} {
		if w.hears(s, "flag", "up"); w.Value(s.id, "usage") != nil {
			t.Errorf("worker %d has the value", w.id)
		}
	}
}

func TestWorkerIsHeardThoughNoDatagramArrives(t *testing.T) {
	c := newCluster(t)
	c.adjust = quickly
	c.noDatagrams.Store(true)
	s := c.start(Scheduler)
	w := c.join(Worker, s)
	for _, value := range []string{"1", "2"} {
		w.publish("k", value)
		s.hears(w, "k", value)
	}
}

func TestPartitionBetweenSchedulersHeals(t *testing.T) {
	c := newCluster(t)
	c.adjust = quickly
	near := c.start(Scheduler)
	far := c.join(Scheduler, near)
	workers := c.crowd(large, near)
	far.lists(workers...)
	c.cut.Store(far.Addr(), true)
	converge(far)
	near.until("the loss of the other", func() bool { return !slices.Contains(near.listed, far.id) })
	newcomer := c.join(Worker, near)
	c.cut.Clear()
	far.lists(append(workers, near, newcomer)...)
	near.lists(far)
	newcomer.lists(far)
}
