package timing

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/tinylib/msgp/msgp"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

const mib = 1 << 20

type school struct {
	*Classifier
	jobs int
}

func newSchool() *school {
	s := &school{Classifier: NewClassifier()}
	s.Configure(proto.Settings{Cutoff: time.Minute})
	return s
}

// submit gives each job an argument of its own, so that none are alike.
func (s *school) submit(spec job.Spec, command string, tasks int) *Times {
	s.jobs++
	all := make([]job.Task, tasks)
	all[0].Command = &job.Command{Args: append(strings.Fields(command), strconv.Itoa(s.jobs))}
	times := s.Begin(0, &spec, all)
	times.Identify(&all[0])
	return &times
}

func (t *Times) run(took time.Duration, peak int64) {
	t.Used(&job.Usage{PeakMemory: peak, CPU: took / 2})
	t.Finished(&job.Task{}, took, 1)
	t.End(t.Class())
}

func TestTraitsChooseAmongTheClassesOfAName(t *testing.T) {
	s, spec := newSchool(), job.Spec{Name: "nightly"}
	for i := range time.Duration(5) {
		s.submit(spec, "render", 8).run(time.Hour+i*time.Minute, 900*mib)
		s.submit(spec, "thumb", 8).run(time.Second, 40*mib)
	}
	if times := s.submit(spec, "/opt/bin/render", 8); times.Class() != hybrid.Long || times.Mean() != 63*time.Minute || times.Learned().Jobs != 5 {
		t.Errorf("render is %v at %v, by %+v", times.Class(), times.Mean(), times.Learned())
	}
	want := job.Learned{From: job.FromName, Jobs: 5, Sure: true, Took: time.Second, CPU: time.Second / 2, Memory: 40 * mib}
	if times := s.submit(spec, "thumb", 8); times.Class() != hybrid.Short || times.Learned() != want {
		t.Errorf("thumb is %v, by %+v", times.Class(), times.Learned())
	}
	if got := s.submit(spec, "other", 8).Learned(); got.Sure || got.Memory != 900*mib {
		t.Errorf("of a new program it does not assume the worst: %+v", got)
	}
	if times := s.submit(job.Spec{Name: "nightly", Estimate: time.Millisecond}, "render", 8); times.Mean() != time.Millisecond {
		t.Errorf("the user's estimate gave way to %v", times.Mean())
	}
}

func TestAClassFollowsAChangeButNotOneOutlier(t *testing.T) {
	s, spec := newSchool(), job.Spec{Name: "n"}
	for range 2 * maxSamples {
		s.submit(spec, "p", 1).run(time.Second, 0)
	}
	for later := range 10 {
		times := s.submit(spec, "p", 1)
		if later == 1 && times.Mean() != time.Second || later == 9 && times.Mean() != time.Hour {
			t.Errorf("after %d long jobs it expects %v", later, times.Mean())
		}
		times.run(time.Hour, 0)
	}
}

func TestAProgramRanksAJobButDoesNotProveIt(t *testing.T) {
	s := newSchool()
	for range sureJobs {
		s.submit(job.Spec{}, "python3 -u fit.py", 1).run(20*time.Second, 500*mib)
		s.submit(job.Spec{}, "python3 tidy.py", 1).run(time.Second, 50*mib)
	}
	times := s.submit(job.Spec{}, "python3 fit.py", 1)
	if times.Class() != hybrid.Unproven || times.RankedMean(hybrid.Unproven) != 20*time.Second || times.Learned().Memory != 500*mib {
		t.Errorf("it is %v, and ranked at %v by %+v", times.Class(), times.RankedMean(hybrid.Unproven), times.Learned())
	}
}

func TestATenantLearnsNothingOfAnother(t *testing.T) {
	for _, name := range []string{"", "shared"} {
		s := newSchool()
		s.submit(job.Spec{Tenant: "a", Name: name}, "p", 1).run(time.Hour, 500*mib)
		s.jobs = 0
		if times := s.submit(job.Spec{Tenant: "b", Name: name}, "p", 1); times.Known() || times.Learned() != (job.Learned{}) {
			t.Errorf("name %q: it knows %+v", name, times.Learned())
		}
	}
}

func TestHistoryIsBounded(t *testing.T) {
	s := newSchool()
	for i := range 3 * maxRemembered {
		s.submit(job.Spec{Name: strconv.Itoa(i)}, "p", 1).run(time.Second, 0)
		s.submit(job.Spec{Name: "often"}, "p", 1).run(time.Second, 0)
	}
	families := 0
	for _, samples := range s.history.families.all {
		if families++; len(samples) > maxSamples {
			t.Fatalf("a family has %d samples", len(samples))
		}
	}
	if families > 2*maxRemembered {
		t.Errorf("it has %d families", families)
	}
}

func TestANoOpJobAllocatesNothing(t *testing.T) {
	for _, name := range []string{"", "named"} {
		c, spec, tasks := newSchool(), &job.Spec{Name: name}, []job.Task{{Func: "noop"}}
		allocations := testing.AllocsPerRun(100, func() {
			times := c.Begin(0, spec, tasks)
			times.Identify(&tasks[0])
			times.Finished(&tasks[0], time.Microsecond, 1)
			times.End(hybrid.Short)
		})
		if allocations > 0 {
			t.Errorf("name %q: %v allocations", name, allocations)
		}
	}
}

func TestFootprintRisesAtOnceAndFallsSlowly(t *testing.T) {
	var f Footprint
	expect := func(when string, want int64) {
		t.Helper()
		if f.Amount() != want*mib {
			t.Errorf("%s: %d MiB, not %d", when, f.Amount()/mib, want)
		}
	}
	f.Presume(1024 * mib)
	for range window {
		expect("by earlier jobs", 1152)
		f.Ended(100*mib, 100)
	}
	f.Presume(1024 * mib)
	expect("by its own tasks", 120)
	f.Outgrew(128 * mib)
	expect("after one was stopped", 288)
	for range 2 * window {
		f.Ended(mib, 100)
	}
	expect("after many small ones", 0)
}

func TestHistoryOfFormat1(t *testing.T) {
	stored, err := os.ReadFile("testdata/learned-1")
	if err != nil {
		t.Fatal(err)
	}
	spec := job.Spec{Tenant: "lab", Name: "nightly", Timeout: 2 * time.Hour, Resources: job.Resources{}.With(job.CPU, 2000)}
	for range 2 { // and again as this program stores it
		s := newSchool()
		if err := s.history.Decode(stored); err != nil {
			t.Fatal(err)
		}
		want := job.Learned{From: job.FromLike, Jobs: 1, Sure: true, Took: time.Hour, CPU: time.Hour / 2, Memory: 900 * mib}
		if got := s.submit(spec, "render", 8).Learned(); got != want {
			t.Errorf("a job that is sent again: %+v", got)
		}
		s.jobs, want.From, want.Jobs = 100, job.FromName, 3
		if got := s.submit(spec, "render", 8).Learned(); got != want {
			t.Errorf("a job of the same name: %+v", got)
		}
		if got := s.submit(job.Spec{}, "python3 fit.py", 1).Learned(); got.From != job.FromProgram || got.Memory != 500*mib {
			t.Errorf("a job of the same program: %+v", got)
		}
		stored = s.history.Encode()
	}
	for at := range stored {
		if new(History).Decode(stored[:at]) == nil {
			t.Errorf("it reads the first %d bytes of %d", at, len(stored))
		}
	}
	if err := new(History).Decode([]byte{2}); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Errorf("a later format: %v", err)
	}
}

func FuzzDecode(f *testing.F) {
	s := newSchool()
	s.submit(job.Spec{Name: "n"}, "p", 1).run(time.Second, 50*mib)
	f.Add(s.history.Encode()[10:])
	f.Fuzz(func(t *testing.T, body []byte) {
		var h History
		_ = h.Decode(append(msgp.AppendUint64([]byte{storedFormat}, xxhash.Sum64(body)), body...)) // it keeps the records before a bad one
		for key := range h.families.all {
			if class := h.classify(key, traits{timeout: time.Hour}); class.took <= 0 {
				t.Errorf("it expects %+v", class)
			}
		}
		if err := new(History).Decode(h.Encode()); err != nil {
			t.Error(err)
		}
	})
}

func TestAnotherTimeoutMovesTheEstimateOnlySoFar(t *testing.T) {
	s := newSchool()
	for range 3 {
		s.submit(job.Spec{Name: "nap", Timeout: time.Minute}, "sleep", 1).run(time.Second, 0)
	}
	for timeout, want := range map[time.Duration]time.Duration{
		90 * time.Second: 1500 * time.Millisecond, 24 * time.Hour: 2 * time.Second, 2 * time.Second: time.Second / 2,
	} {
		if got := s.submit(job.Spec{Name: "nap", Timeout: timeout}, "sleep", 1).Learned().Took; got != want {
			t.Errorf("with a timeout of %v it expects %v, not %v", timeout, got, want)
		}
	}
}
