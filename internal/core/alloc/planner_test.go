package alloc

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

// world is a launcher and a cluster, on fake time.
type world struct {
	*Planner
	t      *testing.T
	cfg    Config
	now    proto.Time
	sight  Sight
	away   bool
	list   []Allocation
	lastID int
	log    []Event
}

func newWorld(t *testing.T, most, queued int, sites ...Site) *world {
	cfg := Config{Sites: sites, IDLabel: "id", MaxWorkers: most, MaxQueued: queued}
	return &world{Planner: New(cfg), t: t, cfg: cfg, now: time.Hour}
}

func siteOf(name string, most, slots int) Site {
	return Site{Name: name, Most: most, Worker: proto.WorkerInfo{Slots: slots, Commands: true, Labels: map[string]string{"site": name}}}
}

func (w *world) wait(tasks int, need proto.Need) {
	w.sight.Waiting = []proto.Unserved{{Need: need, Tasks: tasks, Takes: time.Hour}}
	if tasks == 0 {
		w.sight.Waiting = nil
	}
}

// pass is one turn of the shell, after some time. It returns the sites of the starts.
func (w *world) pass(d time.Duration) []int {
	w.now += d
	if w.away {
		w.Seen(w.now, nil)
	} else {
		w.Seen(w.now, new(w.sight))
	}
	w.Listed(w.now, w.list)
	w.list = slices.DeleteFunc(w.list, func(a Allocation) bool { return a.State >= Ended })
	queued, stuck := w.Cancellations(w.now)
	for _, id := range slices.Concat(queued, stuck) {
		w.set(id, Ended, "cancelled")
	}
	starts := w.Starts(w.now)
	for _, site := range starts {
		w.lastID++
		w.list = append(w.list, Allocation{ID: strconv.Itoa(w.lastID), Site: site})
		w.Started(w.now, w.list[len(w.list)-1])
	}
	w.log = append(w.log, w.TakeEvents()...)
	return starts
}

func (w *world) expect(d time.Duration, starts int) {
	w.t.Helper()
	if got := w.pass(d); len(got) != starts {
		w.t.Fatalf("%d starts, want %d; the log: %+v", len(got), starts, w.log)
	}
}

func (w *world) set(id string, state State, detail string) *Allocation {
	a := &w.list[slices.IndexFunc(w.list, func(a Allocation) bool { return a.ID == id })]
	a.State, a.Detail = state, detail
	if state >= Ended {
		w.sight.Workers = slices.DeleteFunc(slices.Clone(w.sight.Workers), func(v job.Worker) bool { return v.Labels["id"] == id })
	}
	return a
}

func (w *world) join(id string, slots, running int) {
	labels := maps.Clone(w.cfg.Sites[w.set(id, Running, "").Site].Worker.Labels)
	labels["id"] = id
	w.sight.Workers = append(w.sight.Workers, job.Worker{Slots: slots, Running: running, Long: running, Commands: true, Labels: labels})
}

func (w *world) live() (ids []string) {
	for _, a := range w.list {
		if a.State < Ended {
			ids = append(ids, a.ID)
		}
	}
	return ids
}

func TestStartsWhatTheBacklogNeedsWithinTheLimits(t *testing.T) {
	w := newWorld(t, 4, 3, siteOf("slurm", 4, 4))
	w.expect(0, 0)
	w.wait(5, proto.Need{})
	w.expect(time.Second, 2)
	w.expect(time.Hour, 0) // those that are queued count
	w.wait(1000, proto.Need{})
	w.expect(time.Second, 1)
	w.join("1", 4, 4)
	w.join("2", 4, 4)
	w.expect(time.Second, 1)
	w.sight.Workers[0].Draining = true
	w.expect(time.Second, 0)
	w.set("1", Ended, "")
	w.expect(time.Second, 1)
}

func TestStartsOnlyForTasksThatItsWorkersCouldRun(t *testing.T) {
	limited := siteOf("slurm", 9, 2)
	limited.Limit = time.Hour
	for name, c := range map[string]struct {
		need   proto.Need
		starts int
	}{
		"plain":      {proto.Need{}, 2},
		"wide":       {proto.Need{Size: job.Resources{{Name: job.Slots, Count: 2}}}, 4},
		"too wide":   {proto.Need{Size: job.Resources{{Name: job.Slots, Count: 3}}}, 0},
		"a gpu":      {proto.Need{Size: job.Resources{{Name: "gpu", Count: 1}}}, 0},
		"a function": {proto.Need{Func: "f"}, 0},
		"its label":  {proto.Need{Require: job.Equal(map[string]string{"site": "slurm"})}, 2},
		"a label":    {proto.Need{Require: job.Equal(map[string]string{"site": "other"})}, 0},
		"in time":    {proto.Need{Lasts: 58 * time.Minute}, 2},
		"too long":   {proto.Need{Lasts: time.Hour}, 0},
	} {
		w := newWorld(t, 9, 9, limited)
		if w.wait(4, c.need); len(w.pass(0)) != c.starts {
			t.Errorf("%s: got %+v, want %d", name, w.list, c.starts)
		}
	}
}

func TestOneWorkerShowsWhatTheOthersHave(t *testing.T) {
	w := newWorld(t, 9, 9, siteOf("a", 1, 0), siteOf("b", 1, 0), siteOf("c", 1, 0), siteOf("d", 1, 0))
	w.wait(10, proto.Need{})
	w.expect(0, 1)
	w.expect(time.Second, 0)
	w.join("1", 4, 4)
	w.wait(6, proto.Need{})
	w.expect(time.Second, 2)

	w = newWorld(t, 9, 9, siteOf("slurm", 9, 0))
	w.wait(3, proto.Need{Size: job.Resources{{Name: job.Memory, Count: 1 << 40}}})
	w.expect(0, 1)
	w.join("1", 4, 0)
	w.expect(time.Second, 0)
	w.set("1", Ended, "")
	w.expect(time.Hour, 0)
}

func TestPresentWorkersCount(t *testing.T) {
	for name, c := range map[string]struct {
		worker job.Worker
		tasks  int
		takes  time.Duration
		starts int
	}{
		"free":              {job.Worker{}, 2, time.Hour, 0},
		"busy":              {job.Worker{Running: 2, Long: 2}, 2, time.Hour, 1},
		"draining":          {job.Worker{Draining: true}, 2, time.Hour, 1},
		"about to leave":    {job.Worker{TimeLeft: time.Microsecond}, 2, time.Hour, 1},
		"soon through":      {job.Worker{Running: 2}, 10_000, time.Millisecond, 0},
		"not so soon":       {job.Worker{Running: 2}, 30_000, time.Millisecond, 2},
		"behind long tasks": {job.Worker{Running: 2, Long: 2}, 10, time.Millisecond, 1},
	} {
		w := newWorld(t, 9, 9, siteOf("slurm", 9, 2))
		c.worker.Slots, c.worker.Commands = 2, true
		w.sight = Sight{Workers: []job.Worker{c.worker}, Waiting: []proto.Unserved{{Need: proto.Need{Lasts: c.takes}, Tasks: c.tasks, Takes: c.takes}}}
		if got := w.pass(0); len(got) != c.starts {
			t.Errorf("%s: %d starts, want %d", name, len(got), c.starts)
		}
	}
}

func TestBacksOffAndSaysWhy(t *testing.T) {
	w := newWorld(t, 9, 3, siteOf("slurm", 9, 1))
	w.wait(9, proto.Need{})
	w.expect(0, 3)
	for _, seconds := range []time.Duration{5, 10, 20, 40, 80, 160, 320, 600, 600} {
		for _, id := range w.live() {
			w.set(id, Failed, "no such program")
		}
		w.expect(time.Second, 0)
		w.expect(seconds*time.Second-1, 0)
		w.expect(1, 1)
		w.expect(time.Second, 0) // one at a time
	}
	if note := w.Provider().Note; !strings.Contains(note, "no such program") {
		t.Errorf("the note is %q", note)
	}
	w.join(w.live()[0], 1, 1)
	w.expect(time.Second, 3)
	if note := w.Provider().Note; note != "" {
		t.Errorf("after a worker has joined, the note is %q", note)
	}
	w.pass(provenAfter)
	w.Refused(w.now, 0, "the queue is full")
	if e := w.TakeEvents()[0]; e.Pause != pauses.First || e.Detail != "the queue is full" {
		t.Errorf("got %+v", e)
	}
}

func TestEveryKindOfFailurePauses(t *testing.T) {
	for name, fail := range map[string]func(*world){
		"ends well, unseen": func(w *world) { w.set("1", Ended, "") },
		"never joins":       func(w *world) { w.set("1", Running, ""); w.pass(0); w.pass(joinTimeout) },
		"crashes":           func(w *world) { w.join("1", 1, 1); w.pass(0); w.set("1", Failed, "") },
		"takes nothing":     func(w *world) { w.join("1", 1, 0); w.pass(0); w.set("1", Ended, "") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 1, 1, siteOf("slurm", 9, 1))
			w.wait(1, proto.Need{})
			w.expect(0, 1)
			fail(w)
			w.expect(0, 0)
			w.expect(pauses.First, 1)
		})
	}
}

func TestAHostThatFailsGivesWayToOthers(t *testing.T) {
	w := newWorld(t, 9, 9, siteOf("bad", 1, 1), siteOf("good", 1, 1))
	w.wait(1, proto.Need{})
	w.expect(0, 1)
	w.set("1", Failed, "")
	if got := w.pass(time.Second); !slices.Equal(got, []int{1}) {
		t.Fatalf("got %v", got)
	}
	w.join("2", 1, 1)
	w.wait(0, proto.Need{})
	w.pass(time.Second)
	w.set("2", Ended, "")
	w.wait(1, proto.Need{})
	if got := w.pass(time.Hour); !slices.Equal(got, []int{1}) {
		t.Errorf("got %v", got)
	}
}

func TestCancelsWhatIsQueuedForNothing(t *testing.T) {
	w := newWorld(t, 9, 9, siteOf("slurm", 9, 1))
	w.wait(4, proto.Need{})
	w.expect(0, 4)
	w.set("4", Running, "")
	w.wait(2, proto.Need{})
	if w.pass(spareTimeout - 1); len(w.live()) != 4 {
		t.Fatalf("too soon, only %v are left", w.live())
	}
	if w.pass(1); !slices.Equal(w.live(), []string{"1", "4"}) {
		t.Fatalf("%v are left, and not the oldest and the one that runs", w.live())
	}
	if ids := w.Withdraw(); !slices.Equal(ids, []string{"1"}) {
		t.Errorf("an allocator that stops cancels %v", ids)
	}
	if w.pass(0); slices.ContainsFunc(w.log, func(e Event) bool { return e.Failure }) {
		t.Errorf("a cancel counts as a failure: %+v", w.log)
	}
}

func TestKeepsItsPlacesWhileTheClusterIsAway(t *testing.T) {
	for _, partial := range []bool{false, true} {
		w := newWorld(t, 9, 9, siteOf("slurm", 9, 1))
		w.wait(2, proto.Need{})
		w.expect(0, 2)
		w.wait(0, proto.Need{})
		w.away, w.sight.Partial = !partial, partial
		if w.expect(blindTimeout-1, 0); len(w.live()) != 2 {
			t.Fatalf("only %v are left", w.live())
		}
		if w.expect(spareTimeout, 0); len(w.live()) != 0 {
			t.Errorf("%v are queued for ever", w.live())
		}
	}
}

func TestAWorkerThatOutlastsItsSessionKeepsItsHost(t *testing.T) {
	w := newWorld(t, 9, 9, siteOf("a", 1, 1))
	w.wait(5, proto.Need{})
	w.expect(0, 1)
	w.join("1", 1, 1)
	w.pass(0)
	w.list[0].State = Failed
	w.pass(0)
	w.expect(time.Hour, 0)
	w.sight.Workers = nil
	w.expect(0, 1)
}

func TestRandomHistoriesKeepTheLimitsAndLeaveNothing(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			rng := rand.New(rand.NewPCG(seed, 0))
			w := newWorld(t, 1+rng.IntN(6), 1+rng.IntN(3), siteOf("a", 1+rng.IntN(4), rng.IntN(3)), siteOf("b", 1, rng.IntN(3)))
			for range 200 {
				w.disturb(rng)
				w.pass(time.Duration(rng.IntN(8000)) * time.Millisecond)
				atSite := map[int]int{}
				for _, a := range w.list {
					atSite[a.Site]++
				}
				if len(w.list) > w.cfg.MaxWorkers || len(w.live())-len(w.sight.Workers) > w.cfg.MaxQueued || atSite[0] > w.cfg.Sites[0].Most || atSite[1] > 1 {
					t.Fatalf("%+v breaks the limits of %+v", w.list, w.cfg)
				}
			}
			w.away = false
			w.wait(0, proto.Need{})
			w.expect(0, 0)
			if w.expect(time.Hour, 0); len(w.live()) != len(w.sight.Workers) {
				t.Errorf("%+v are left, for %d workers", w.list, len(w.sight.Workers))
			}
		})
	}
}

func (w *world) disturb(rng *rand.Rand) {
	switch live, choice := w.live(), rng.IntN(12); {
	case choice == 0:
		w.Planner = New(w.cfg) // it was killed
	case choice == 1:
		w.away = rng.IntN(3) == 0
	case choice < 5:
		w.wait(rng.IntN(12), proto.Need{})
	case len(live) == 0:
	case choice < 9:
		if id := live[rng.IntN(len(live))]; !slices.ContainsFunc(w.sight.Workers, func(v job.Worker) bool { return v.Labels["id"] == id }) && !w.away {
			w.join(id, 2, rng.IntN(3))
		}
	default:
		w.set(live[rng.IntN(len(live))], Ended+State(rng.IntN(2)), "")
	}
}
