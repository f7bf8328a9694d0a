package hybrid

import (
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestEstimateCorrectsItself(t *testing.T) {
	e := Guess(time.Minute)
	if e.Class(time.Minute) != Long || !e.Known() || e.Measured() {
		t.Errorf("a guess at the cutoff gives %+v, want long and unmeasured", e)
	}
	e.Finished(0)
	e.Finished(0)
	e.Lasted(time.Hour) // a straggler does not outweigh measurements
	if e.Mean() != 20*time.Second || e.Class(time.Minute) != Short {
		t.Errorf("mean %v and class %v, want 20s and short", e.Mean(), e.Class(time.Minute))
	}
	if none := Guess(0); none.Known() || none.Class(time.Second) != Unproven {
		t.Errorf("no guess gives %+v, want unproven", none)
	}
}

func TestDue(t *testing.T) {
	for _, c := range []struct {
		name      string
		got, want time.Duration
	}{
		{"a short job has a hundredth of the slots", Due(time.Second, Short, 200, time.Second, 10_000), 3 * time.Second},
		{"a long job has their root", Due(0, Long, 40, time.Minute, 400), 2 * time.Minute},
		{"any job has at least one", Due(0, Short, 3, time.Second, 0), 3 * time.Second},
		{"huge work does not overflow", Due(0, Long, math.MaxInt32, math.MaxInt64, 1), 100 * 365 * 24 * time.Hour},
	} {
		if c.got != c.want {
			t.Errorf("%s: due at %v, want %v", c.name, c.got, c.want)
		}
	}
}

func TestSpreadKeepsItsRules(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		slots := rapid.SliceOfN(rapid.IntRange(1, 64), 1, 12).Draw(t, "slots")
		fraction := rapid.Float64Range(0, 1).Draw(t, "fraction")
		var all Share
		var workers []Worker
		total, firstID := 0, rapid.Uint64().Draw(t, "id")
		for i, n := range slots {
			workers, total = append(workers, Worker{ID: firstID + uint64(i), Slots: n}), total+n
		}
		for i, s := range Spread(workers, fraction) {
			if min(s.Pilots, s.Guaranteed) < 0 || s.Pilots > s.Reserved || s.Reserved+s.Guaranteed > slots[i] {
				t.Fatalf("%d slots are divided as %+v", slots[i], s)
			}
			if exact := fraction * float64(slots[i]); math.Abs(float64(s.Reserved)-exact) > 1+float64(len(slots)*slots[i])/float64(total) {
				t.Fatalf("a worker reserves %d, far from its part of %.1f", s.Reserved, exact)
			}
			all = Share{Reserved: all.Reserved + s.Reserved, Pilots: all.Pilots + s.Pilots, Guaranteed: all.Guaranteed + s.Guaranteed}
		}
		if all.Reserved >= total || all.Reserved == 0 && fraction > 0 && total >= 4 ||
			math.Abs(float64(all.Reserved)-fraction*float64(total)) > 1 || all.Pilots != (all.Reserved+1)/2 || all.Guaranteed == 0 {
			t.Fatalf("%d slots are divided as %+v", total, all)
		}
	})
}

func TestReserveStaysPutWhenAWorkerJoins(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var workers []Worker
		for _, id := range rapid.SliceOfNDistinct(rapid.Uint64(), 20, 200, rapid.ID).Draw(t, "ids") {
			workers = append(workers, Worker{ID: id, Slots: 4})
		}
		before, after, moved := Spread(workers[1:], 0.1), Spread(workers, 0.1)[1:], 0
		for i := range before {
			moved += max(before[i].Reserved-after[i].Reserved, after[i].Reserved-before[i].Reserved)
		}
		if moved > 1 {
			t.Fatalf("%d reserved slots moved among %d workers", moved, len(before))
		}
	})
}

func TestCutoffLeavesAtMostTheShareUnderIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		means := rapid.SliceOfN(rapid.Int64Range(1, 1e7), 0, 10).Draw(t, "milliseconds")
		share := rapid.Float64Range(0, 0.9).Draw(t, "share")
		var all Profile
		for _, mean := range means {
			var one Profile
			one.Record(1, time.Duration(mean)*time.Millisecond)
			all.Add(&one)
		}
		cutoff := all.Cutoff(share)
		var under, total float64
		for _, mean := range means {
			if total += float64(mean); time.Duration(mean)*time.Millisecond < cutoff {
				under += float64(mean)
			}
		}
		if cutoff < MinCutoff || cutoff > MinCutoff && under > 1.001*share*total {
			t.Fatalf("a cutoff of %v has %v of %v under it", cutoff, under, total)
		}
	})
}

func TestCutoffFollowsRecentWork(t *testing.T) {
	var p Profile
	p.Record(10, 10*time.Second)
	p.Record(10, time.Hour)
	if got := p.Cutoff(0.1); got < 50*time.Minute || got > time.Hour {
		t.Errorf("cutoff %v, want just under an hour", got)
	}
	for range 10 * profileJobs {
		p.Record(1, 10*time.Second)
	}
	if got := p.Cutoff(0.1); got < 8*time.Second || got > 10*time.Second {
		t.Errorf("cutoff %v once the long job has faded, want just under 10s", got)
	}
}

func TestLeastRemaining(t *testing.T) {
	big, small, long := Waiting{Tasks: 100, Mean: 10}, Waiting{Tasks: 1, Mean: 10}, Waiting{Long: true, Tasks: 1, Mean: 5000}
	for _, c := range []struct {
		name  string
		queue []Waiting
		want  int
	}{
		{"nothing can be served", []Waiting{{Mean: 1}}, -1},
		{"least work goes first", []Waiting{big, small, small}, 1},
		{"up to the bound", []Waiting{{Tasks: 100, Mean: 10, Overtaken: 40}, small}, 1},
		{"not past the bound", []Waiting{{Tasks: 100, Mean: 10, Overtaken: 41}, small}, 0},
		{"a long one at the head is not overtaken", []Waiting{long, small}, 0},
		{"one further back is", []Waiting{big, long, small}, 2},
	} {
		if got := LeastRemaining(c.queue); got != c.want {
			t.Errorf("%s: picked %d, want %d", c.name, got, c.want)
		}
	}
}

func TestStealable(t *testing.T) {
	for _, c := range []struct {
		queue       string
		runningLong bool
		want        string
	}{
		{"", true, ""},
		{"ab", false, ""},
		{"abLc", true, "ab"},
		{"aLLbcLd", false, "bc"},
		{"aL", false, ""},
	} {
		var queue []Waiting
		for _, letter := range c.queue {
			queue = append(queue, Waiting{Long: letter == 'L'})
		}
		if from, to := Stealable(queue, c.runningLong); c.queue[from:to] != c.want {
			t.Errorf("Stealable(%q, %v) = %q, want %q", c.queue, c.runningLong, c.queue[from:to], c.want)
		}
	}
}

func TestLeastLoadedEvensOutTheWaits(t *testing.T) {
	loads := []Load{{Slots: 1, Wait: 2 * time.Minute}, {Slots: 0}, {Slots: 2}}
	if got, want := LeastLoaded(loads, 7, time.Minute), []int{1, 0, 6}; !slices.Equal(got, want) {
		t.Errorf("placed %v, want %v", got, want)
	}
	if loads[0].Wait != 3*time.Minute || loads[2].Wait != 3*time.Minute {
		t.Errorf("loads are %v, want three minutes each", loads)
	}
	if got := LeastLoaded([]Load{{}}, 1, time.Minute); got[0] != 0 {
		t.Errorf("placed %v on a worker with no slot for long tasks", got)
	}
}

func TestSpreadSharesOutLendingAmongThoseThatLend(t *testing.T) {
	shares := Spread([]Worker{{ID: 1, Slots: 30, Lends: true}, {ID: 2, Slots: 30}}, 0)
	if lender, keeper := shares[0], shares[1]; lender.Stated != 27 || lender.Pilots != 5 || keeper.Stated+keeper.Pilots != 0 {
		t.Errorf("got %+v", shares)
	}
}
