package stats

import (
	"math"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/tinylib/msgp/msgp"
	"pgregory.net/rapid"

	"github.com/harrier-sched/harrier/hybrid"
	"github.com/harrier-sched/harrier/internal/job"
)

func histogramOf(durations ...time.Duration) (h Histogram) {
	for _, d := range durations {
		h.Observe(d)
	}
	return h
}

func spreadOf(durations ...time.Duration) (s Spread) {
	h := histogramOf(durations...)
	s.add(h.counts[:])
	return s
}

func TestADurationFallsInTheFirstBucketThatHoldsIt(t *testing.T) {
	durations := []time.Duration{math.MinInt64, -1, 0, 1, math.MaxInt64}
	for _, bound := range bounds[:buckets-1] {
		durations = append(durations, bound-1, bound, bound+1)
	}
	for shift := range 63 {
		durations = append(durations, 1<<shift-1, 1<<shift)
	}
	for _, d := range durations {
		want, _ := slices.BinarySearch(bounds[:], d)
		if h := histogramOf(d); h.counts[want] != 1 {
			t.Errorf("%v is in bucket %d, want %d", d, slices.Index(h.counts[:], 1), want)
		}
	}
}

func TestCumulativeIsWhatPrometheusTakes(t *testing.T) {
	h := histogramOf(time.Millisecond, 1500*time.Microsecond, 3*time.Second, 100*time.Hour)
	count, sum, upTo := h.Cumulative()
	if count != 4 || sum != 360_003.0025 || len(upTo) != 31 {
		t.Errorf("got a count of %d, a sum of %v and %d bounds", count, sum, len(upTo))
	}
	for bound, want := range map[float64]uint64{0.00001: 0, 0.0005: 0, 0.001: 1, 0.002: 2, 2: 2, 5: 3, 100_000: 3} {
		if got, has := upTo[bound]; !has || got != want {
			t.Errorf("up to %v s: got %d (%v), want %d", bound, got, has, want)
		}
	}
}

func TestAQuantileIsInTheBucketOfTheTrueOne(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		durations := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) time.Duration {
			return time.Duration(math.Pow(10, rapid.Float64Range(4.1, 14).Draw(t, "power")))
		}), 1, 300).Draw(t, "durations")
		slices.Sort(durations)
		for _, fraction := range []float64{0.5, 0.99} {
			exact := durations[int(math.Ceil(fraction*float64(len(durations))))-1]
			bucket, _ := slices.BinarySearch(bounds[:], exact)
			if got := spreadOf(durations...).Quantile(fraction); got < bounds[bucket-1] || got > bounds[bucket] {
				t.Fatalf("quantile %v: got %v for %v", fraction, got, exact)
			}
		}
	})
}

func TestQuantilesWithinAndBeyondTheBuckets(t *testing.T) {
	if got := spreadOf(4*time.Millisecond, 4*time.Millisecond).Quantile(0.25); got != 3500*time.Microsecond {
		t.Errorf("a quarter of the way from 3 to 5 ms: got %v", got)
	}
	if got := spreadOf(1000 * time.Hour).Quantile(0.5); got != 100_000*time.Second {
		t.Errorf("beyond the last bound: got %v", got)
	}
}

// epoch is a quarter of a second before the Unix second 1001.
var epoch = time.Unix(1000, 750e6)

func (r *Recorder) end(now time.Duration, state job.State) { r.At(now)[hybrid.Short].Tasks[state]++ }

func (r *Recorder) lastTenMinutes(now time.Duration) []Sample {
	return r.Since(now, epoch.Add(now), Kept)
}

func expectSamples(t *testing.T, got []Sample, want ...Sample) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestSamplesAreTheCompleteSecondsOfTheWallClock(t *testing.T) {
	r := Recorder{Epoch: epoch}
	r.end(0, job.Succeeded)
	r.end(249*time.Millisecond, job.Succeeded)
	for state := job.Failed; state <= job.Skipped; state++ {
		r.end(250*time.Millisecond, state)
	}
	r.end(5*time.Second, job.Succeeded)
	expectSamples(t, r.lastTenMinutes(5*time.Second), Sample{Second: 1000, Succeeded: 2}, Sample{Second: 1001, Failed: 3})
	if got := r.Totals()[hybrid.Short].Tasks[job.Succeeded]; got != 3 {
		t.Errorf("the totals, which have the open second too, count %d", got)
	}
	expectSamples(t, r.Since(6*time.Second, epoch.Add(6*time.Second), 2*time.Second), Sample{Second: 1005, Succeeded: 1})
}

func TestLongJobsHaveSamplesOfTheirOwn(t *testing.T) {
	r := Recorder{Epoch: epoch}
	for class, n := range map[hybrid.Class]uint64{hybrid.Unproven: 1, hybrid.Short: 2, hybrid.Long: 4} {
		r.At(0)[class].Tasks[job.Succeeded] = n
	}
	for long, want := range map[bool]uint64{false: 3, true: 4} {
		report := Report{Samples: r.lastTenMinutes(time.Second)}
		report.Keep(long)
		expectSamples(t, report.Series(time.Unix(1001, 0), 1, 1), Sample{Second: 1000, Succeeded: want})
	}
}

func TestOldSamplesGoAndTheTotalsStay(t *testing.T) {
	r := Recorder{Epoch: epoch}
	for second := range time.Duration(3600) {
		r.end(second*time.Second, job.Succeeded)
	}
	reported, total := len(r.lastTenMinutes(time.Hour)), r.Totals()[hybrid.Short].Tasks[job.Succeeded]
	if reported != 600 || len(r.samples) > 700 || total != 3600 {
		t.Errorf("%d samples are reported and %d kept, of %d", reported, len(r.samples), total)
	}
}

func TestSamplesFollowAWallClockThatIsSet(t *testing.T) {
	r := Recorder{Epoch: epoch}
	r.end(0, job.Succeeded)
	expectSamples(t, r.Since(time.Second, epoch.Add(time.Second+time.Hour), Kept), Sample{Second: 4600, Succeeded: 1})
}

func TestAbsorbKeepsTheOpenSecondToo(t *testing.T) {
	r, deposed := Recorder{Epoch: epoch}, Recorder{Epoch: epoch.Add(time.Second)}
	r.end(0, job.Succeeded)
	deposed.end(0, job.Succeeded)
	r.At(2 * time.Second)
	r.Absorb(&deposed)
	expectSamples(t, r.lastTenMinutes(2*time.Second), Sample{Second: 1000, Succeeded: 1}, Sample{Second: 1001, Succeeded: 1})
	if got := r.Totals()[hybrid.Short].Tasks[job.Succeeded]; got != 2 {
		t.Errorf("the totals count %d", got)
	}
}

func TestCountingATaskAllocatesNothing(t *testing.T) {
	r := Recorder{Epoch: epoch}
	if n := testing.AllocsPerRun(100, func() { r.At(0)[hybrid.Short].Queued.Observe(time.Millisecond) }); n > 0 {
		t.Errorf("got %v allocations", n)
	}
}

func TestSeriesSumsSchedulersOverWholeSteps(t *testing.T) {
	sum := Report{Schedulers: 1, Jobs: 1, Pending: 2, Running: 3, Samples: []Sample{
		{Second: 989, Succeeded: 100}, {Second: 990, Succeeded: 1, Queued: spreadOf(time.Second)}, {Second: 1005, Succeeded: 100},
	}}
	sum.Add(&Report{Schedulers: 1, Jobs: 10, Pending: 20, Running: 30, Samples: []Sample{
		{Second: 994, Failed: 2, Queued: spreadOf(time.Millisecond)}, {Second: 1004, Elapsed: spreadOf(time.Hour)},
	}})
	if sum.Schedulers != 2 || sum.Jobs != 11 || sum.Pending != 22 || sum.Running != 33 {
		t.Errorf("got %+v", sum)
	}
	expectSamples(t, sum.Series(time.Unix(1007, 0), 3, 5),
		Sample{Second: 990, Succeeded: 1, Failed: 2, Queued: spreadOf(time.Millisecond, time.Second)},
		Sample{Second: 995},
		Sample{Second: 1000, Elapsed: spreadOf(time.Hour)})
}

func TestAPeersReportIsNotBelieved(t *testing.T) {
	wild := Report{Samples: []Sample{
		{Second: math.MinInt64, Succeeded: 1}, {Second: math.MaxInt64, Succeeded: 1}, {Second: 1, Queued: slices.Repeat(Spread{1}, 1000)},
	}}
	if got := wild.Series(time.Unix(2, 0), 1, 1)[0]; got.Succeeded != 0 || got.Queued.Count() != buckets {
		t.Errorf("got %+v", got)
	}
	claim := msgp.AppendArrayHeader(nil, 5)
	claim = msgp.AppendArrayHeader(append(claim, 0, 0, 0, 0), 1<<20)
	var r Report
	if _, err := r.UnmarshalMsg(claim); err == nil || cap(r.Samples) > 0 {
		t.Errorf("a million samples in no bytes: got %v, and room for %d", err, cap(r.Samples))
	}
}
