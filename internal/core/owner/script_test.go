package owner

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/core/worker"
	"github.com/harrier-sched/harrier/internal/job"
)

var update = flag.Bool("update", false, "rewrite the scripts' expect lines from what happens")

// TestScripts runs testdata/*.txt, whose language testdata/README.md describes.
func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) { runScript(t, path) })
	}
}

func runScript(t *testing.T, path string) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var (
		s         script
		number    int
		rewritten strings.Builder
	)
	defer func() {
		if cause := recover(); cause != nil {
			t.Errorf("%s:%d: %v", path, number, cause)
		}
	}()
	for line := range strings.Lines(string(text)) {
		number++
		line = strings.TrimSpace(line)
		if want, ok := strings.CutPrefix(line, "expect "); ok {
			if !*update {
				must(len(s.effects) > 0 && s.effects[0] == want, "expected %q, got %q", want, s.effects)
				s.effects = s.effects[1:]
			}
			continue
		}
		must(len(s.effects) == 0, "unexpected %q", s.effects)
		fmt.Fprintln(&rewritten, line)
		if fields := strings.Fields(line); len(fields) > 0 && fields[0] != "#" {
			s.run(fields[0], fields[1:])
		}
		for ; *update && len(s.effects) > 0; s.effects = s.effects[1:] {
			fmt.Fprintln(&rewritten, "expect", s.effects[0])
		}
	}
	must(len(s.effects) == 0, "unexpected %q", s.effects)
	if *update {
		if err := os.WriteFile(path, []byte(rewritten.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// script is a shell in which nothing moves unless a line says so.
type script struct {
	now      proto.Time
	nodes    []*node
	jobs     map[jobKey]*Job
	running  map[string]*worker.Attempt // by the names of the worker and of the attempt
	inFlight []letter
	effects  []string
}

type letter struct {
	from, to *node
	message  proto.Message
}

// arguments are a command's words. Those of the form key=value are its options.
type arguments []string

func (a arguments) text(key string) string {
	for _, word := range a {
		if value, ok := strings.CutPrefix(word, key+"="); ok {
			return value
		}
	}
	return ""
}

func parsed[T any](value T, err error) T {
	must(err == nil, "%v", err)
	return value
}

func (a arguments) number(key string) int { return parsed(strconv.Atoi(cmp.Or(a.text(key), "0"))) }

func (a arguments) duration(key string) time.Duration {
	return parsed(time.ParseDuration(cmp.Or(a.text(key), "0")))
}

func (a arguments) resources() job.Resources {
	return job.Resources{}.With(job.GPU, int64(parsed(strconv.ParseFloat(cmp.Or(a.text("gpu"), "0"), 64))*job.Whole)).With(job.CPU, 1000*int64(a.number("cpu")))
}

func (a arguments) tasks() (tasks []job.Task) {
	for i := range max(1, a.number("tasks")) {
		task := job.Task{ID: strconv.Itoa(i), Func: "f"}
		if after := a.text("after" + task.ID); after != "" {
			task.Order = job.After(strings.Split(after, ",")...)
		}
		tasks = append(tasks, task)
	}
	return tasks
}

func (s *script) node(name string) *node {
	i := slices.IndexFunc(s.nodes, func(n *node) bool { return nodeName(n.id) == name })
	must(i >= 0, "no node is named %q", name)
	return s.nodes[i]
}

func (s *script) run(command string, args arguments) {
	switch command {
	case "cluster":
		s.cluster(args)
	case "deliver":
		for _, name := range args {
			s.deliver(name)
		}
	case "settle":
		s.settle()
	case "wait":
		s.wait(parsed(time.ParseDuration(args[0])))
	default:
		n := s.node(args[0])
		s.step(n, func(out *effects) { s.runAt(n, command, args[1:], out) })
	}
}

func (s *script) runAt(n *node, command string, args arguments, out *effects) {
	switch command {
	case "submit":
		spec := job.Spec{AtMostOnce: slices.Contains(args, "once"), Estimate: args.duration("estimate"), Timeout: args.duration("timeout"), Retries: args.number("retries"), MaxRunning: args.number("max")}
		spec.Tenant, spec.Resources = args.text("tenant"), args.resources().With(job.Slots, int64(args.number("slots")))
		spec.Speculate, spec.Replicas = slices.Contains(args, "speculate"), args.number("replicas")
		spec.Yield, spec.Opportunistic = args.text("yield"), slices.Contains(args, "opportunistic")
		spec.Priority, spec.Depth = args.number("priority"), args.number("depth")
		spec.SetTimes(job.Timing{RetryDelay: new(time.Duration)})
		tasks := args.tasks()
		tasks[0].Input = []byte(cmp.Or(args.text("like"), fmt.Sprint(len(s.jobs))))
		j, err := n.scheduler.Submit(s.now, Submission{Spec: spec, Tasks: tasks}, &out.Outbox)
		must(err == nil, "%v", err)
		s.jobs[jobKey{n.id, j.ID}] = j
	case "cancel":
		id, index, one := strings.Cut(args[0][1:], "/")
		if j := s.jobs[jobKey{n.id, proto.JobID(parsed(strconv.Atoi(id)))}]; one {
			must(n.scheduler.CancelTask(s.now, j, parsed(strconv.Atoi(index)), &out.Outbox) == nil, "there is no task %s", args[0])
		} else {
			n.scheduler.Cancel(s.now, j, &out.Outbox)
		}
	case "finish", "fail", "crowd":
		a := s.running[nodeName(n.id)+args[0]]
		must(a != nil, "%s is not running", args[0])
		delete(s.running, nodeName(n.id)+args[0])
		state := map[string]job.State{"finish": job.Succeeded, "fail": job.Failed, "crowd": job.Failed}[command]
		n.worker.Finished(s.now, a, proto.Outcome{State: state, Crowded: command == "crowd", Used: &job.Usage{PeakMemory: int64(args.number("peak"))}}, &out.worker)
	case "await", "return":
		n.worker.SetWaiting(s.now, s.running[nodeName(n.id)+args[0]], command == "await", &out.worker)
	case "share":
		n.worker.SetShare(s.now, hybrid.Share{Reserved: args.number("reserved"), Pilots: args.number("pilots"), Guaranteed: args.number("guaranteed"), Stated: args.number("stated")}, &out.worker)
	case "drain":
		n.worker.Drain(s.now, &out.worker)
	case "gossip":
		if from := s.node(args[0]); from.worker != nil {
			n.scheduler.SetOccupancy(s.now, from.id, from.worker.Occupancy())
		} else {
			post(s.now, n, from.id, from.scheduler.Flag(), out)
		}
	case "lose":
		lost := s.node(args[0])
		s.inFlight = slices.DeleteFunc(s.inFlight, func(l letter) bool { return l.from == n && l.to == lost || l.from == lost && l.to == n })
		if n.worker != nil {
			n.worker.SchedulerDown(s.now, lost.id, &out.worker)
		} else {
			n.scheduler.WorkerDown(s.now, lost.id, &out.Outbox)
		}
	default:
		must(false, "%q is not a command", command)
	}
}

func runningName(a *worker.Attempt) string { return nodeName(a.Owner) + "/" + attemptName(a.ID) }

func (s *script) cluster(args arguments) {
	*s = script{jobs: map[jobKey]*Job{}, running: map[string]*worker.Attempt{}}
	settings := proto.Settings{Policy: parsed(proto.PolicyNamed(cmp.Or(args.text("policy"), "harrier"))), Cutoff: time.Second}
	if percent := args.number("cap"); percent > 0 {
		settings.Tenants = map[string]proto.TenantSettings{job.DefaultTenant: {Cap: float64(percent) / 100}}
	}
	rng, board := rand.New(rand.NewPCG(1, 2)), &worker.Board{}
	central := proto.NodeID(args.number("central"))
	for i := range max(1, args.number("schedulers")) {
		n := &node{id: proto.NodeID(i + 1)}
		n.scheduler = NewScheduler(SchedulerConfig{ID: n.id, Settings: settings, Rand: rng, RoundTrip: time.Millisecond})
		s.step(n, func(out *effects) { n.scheduler.SetCentral(s.now, central, &out.Outbox) })
		s.nodes = append(s.nodes, n)
	}
	schedulers := s.nodes
	for i := range max(1, args.number("workers")) {
		n := &node{id: firstWorker + proto.NodeID(i), board: board}
		n.info = proto.WorkerInfo{ID: n.id, Name: nodeName(n.id), Slots: max(1, args.number("slots")), Funcs: []string{"f"}, Resources: args.resources(), Lends: args.number("lend") > 0}
		n.worker = worker.New(worker.Config{ID: n.id, Name: n.info.Name, Labels: n.info.Labels, Slots: n.info.Slots, Lends: n.info.Lends, Resources: n.info.Resources, Policy: settings.Policy, Board: board, Rand: rng})
		board.General = append(board.General, n.id)
		s.nodes = append(s.nodes, n)
		for _, owner := range schedulers {
			s.step(n, func(out *effects) { n.worker.SchedulerUp(owner.id, &out.worker) })
			s.step(owner, func(out *effects) { owner.scheduler.WorkerUp(s.now, &n.info, n.worker.Status(), nil, &out.Outbox) })
		}
		s.step(n, func(out *effects) { n.worker.SetCentral(s.now, central, &out.worker) })
	}
	s.settle()
}

// deliver hands over what is on its way to a node, as in "w1", or on one link, as in "s1->w1".
func (s *script) deliver(name string) {
	var due []letter
	s.inFlight = slices.DeleteFunc(s.inFlight, func(l letter) bool {
		to := nodeName(l.to.id)
		match := name == to || name == nodeName(l.from.id)+"->"+to
		if match {
			due = append(due, l)
		}
		return match
	})
	must(len(due) > 0, "nothing is on its way for %s", name)
	for _, l := range due {
		s.receive(l)
	}
}

// settle delivers until nothing is on its way, and keeps only the effects that are not messages.
func (s *script) settle() {
	for delivered := 0; len(s.inFlight) > 0; delivered++ {
		must(delivered < 1000, "messages go round for ever")
		l := s.inFlight[0]
		s.inFlight = s.inFlight[1:]
		s.receive(l)
	}
	s.effects = slices.DeleteFunc(s.effects, func(effect string) bool { return strings.Contains(effect, "->") })
}

func (s *script) receive(l letter) {
	s.step(l.to, func(out *effects) {
		if l.to.worker != nil {
			l.to.worker.Receive(s.now, l.from.id, l.message, &out.worker)
		} else {
			l.to.scheduler.Receive(s.now, l.from.id, l.message, &out.Outbox)
		}
	})
}

func (s *script) wait(d time.Duration) {
	for until := s.now + d; ; {
		n := slices.MinFunc(s.nodes, func(a, b *node) int { return cmp.Compare(a.nextWake(), b.nextWake()) })
		if n.nextWake() > until {
			s.now = until
			return
		}
		s.now = max(s.now, n.nextWake())
		s.step(n, func(out *effects) { n.tick(s.now, out) })
	}
}

func (s *script) step(n *node, call func(*effects)) {
	var out effects
	call(&out)
	name, effects := nodeName(n.id), (*words)(&s.effects)
	for _, a := range out.worker.Suspends {
		effects.add(true, "%s suspends %s", name, runningName(a))
	}
	for _, a := range out.worker.Resumes {
		effects.add(true, "%s resumes %s", name, runningName(a))
	}
	for _, a := range out.worker.Starts {
		s.running[name+runningName(a)] = a
		effects.add(true, "%s starts %s", name, runningName(a))
	}
	for _, a := range out.worker.Kills {
		effects.add(true, "%s kills %s", name, runningName(a))
	}
	for _, a := range out.worker.Lowers {
		effects.add(true, "%s lowers %s", name, runningName(a))
	}
	for _, d := range out.Results {
		effects.add(true, "%s delivers j%d/%d %v", name, d.Job.ID, d.Result.Index, d.Result.State)
	}
	for _, j := range out.Ended {
		effects.add(true, "%s ends j%d %v", name, j.ID, j.State)
	}
	if out.FlagChanged {
		flag := words{name, "flags"}
		for _, r := range n.scheduler.Flag().Backlogs {
			flag.reservation(r)
		}
		flag.add(len(flag) == 2, "nothing")
		effects.add(true, "%s", strings.Join(flag, " "))
	}
	for _, e := range out.sends() {
		effects.add(true, "%s->%s %s", name, nodeName(e.To), describe(e.Message))
		s.inFlight = append(s.inFlight, letter{n, s.node(nodeName(e.To)), overTheWire(e.Message)})
	}
}
