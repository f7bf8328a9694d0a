package sim

import (
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/bench/internal/workload"
	"github.com/harrier-sched/harrier/internal/core/owner"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/job"
)

// TestChecksCatchMisbehaviour meddles with a run in which one of two tasks has just started.
type begun struct {
	node    *node
	attempt *worker.Attempt
}

func TestChecksCatchMisbehaviour(t *testing.T) {
	owned := &owner.Job{Tag: 0}
	for want, meddle := range map[string]func(*perfect, begun){
		"overbooked": func(s *perfect, r begun) { s.start(r.node, r.attempt) },
		"started twice": func(s *perfect, r begun) {
			s.clients.started(0, r.attempt.ID.Index)
		},
		"second result": func(s *perfect, r begun) {
			result := owner.Delivery{Job: owned, Result: job.Result{Index: r.attempt.ID.Index, State: job.Succeeded, Ran: time.Second, Boot: uint64(r.node.id)}}
			s.out.Results = append(s.out.Results, result, result)
			s.clients.collect(&s.out, s.nodes)
		},
		"without a result": func(s *perfect, _ begun) {
			s.out.Ended = append(s.out.Ended, owned)
			s.clients.collect(&s.out, s.nodes)
		},
		"tasks hold":        func(s *perfect, r begun) { s.monitor.meter.start(&r.node.machine, 0, 0) },
		"requires":          func(s *perfect, _ begun) { s.monitor.meter.start(&machine{Node: &workload.Node{}}, 0, 0) },
		"before its parent": func(s *perfect, r begun) { s.monitor.meter.start(&machine{Node: r.node.machine.Node}, 0, 1) },
		"wait for ever":     func(s *perfect, _ begun) { s.workers.ends.pop(); s.workers.running-- },
	} {
		policy, err := proto.PolicyNamed("harrier")
		if err != nil {
			t.Fatal(err)
		}
		host := workload.Node{Slots: 1, Labels: map[string]string{"zone": "a"}, Resources: sized(1, 1)}
		j := workload.Job{Tasks: []time.Duration{time.Second, time.Second}, Require: job.Equal(host.Labels), Resources: host.Resources, After: [][]int{nil, {0}}}
		s := newPerfect(newWorld(Cluster{Workers: 1, Nodes: []workload.Node{host}, Schedulers: 1, Delay: time.Millisecond, Gossip: time.Second},
			proto.Settings{Policy: policy}, []workload.Job{j}, []time.Duration{0}))
		for s.workers.running == 0 && s.err == nil {
			s.step()
		}
		n := s.workers.ends.items[0].item.node
		meddle(s, begun{n, n.runs[0].attempt})
		if _, err := s.run(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
