package bench

import (
	"cmp"
	"context"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/harrier-sched/harrier/internal/job"
)

const (
	// An open loop stops sending at so many unfinished jobs, which then shows as lag.
	// Over HTTP each has a connection.
	maxInFlight, maxInFlightHTTP = 200_000, maxCallers
	// cancelTimeout is how long the cluster gets to confirm that jobs are cancelled.
	cancelTimeout = 5 * time.Second
	// lostAfter is how long a cluster may be out of reach before the run ends, so that a restart shows as errors.
	lostAfter = 10 * time.Second
	// refusalPause keeps a caller in a closed loop from spinning on a cluster that refuses it.
	refusalPause = 10 * time.Millisecond
	// arrivalStream keeps these draws apart from a workload's, which have the same seed.
	arrivalStream = 100
)

// generator is one run.
type generator struct {
	*loadTest
	track *track
	pace  pace
	limit int           // of jobs
	until time.Duration // for which it sends
	sum   *recorder
	alarm *alarm

	sent, sentInSecond, inFlight atomic.Int64
	fitted                       sync.Map      // the names of jobs that some worker could run
	reached                      time.Duration // when the cluster last answered a sample

	ctx   context.Context
	grace context.Context // ends a little after ctx
	abort context.CancelCauseFunc
}

func (t *loadTest) generate(ctx context.Context) (*Report, error) {
	first, cancel := context.WithTimeout(ctx, dialTimeout)
	_, slots, err := t.cluster.use(first)
	if cancel(); err != nil {
		return nil, unanswered(ctx, err)
	}
	g := t.newGenerator(slots)
	g.ctx, g.abort = context.WithCancelCause(ctx)
	defer g.abort(nil)
	g.grace, cancel = context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(g.ctx, func() { time.AfterFunc(cancelTimeout, cancel) })()

	g.track.Start = time.Now()
	g.records.write(recordLine{Version: recordsVersion, Heading: &g.track.heading})
	if err := g.records.flush(); err != nil {
		return nil, err
	}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		if g.ClosedLoop > 0 {
			g.closedLoop()
		} else {
			g.openLoop()
		}
		if g.paced() && g.length() > 0 && g.sent.Load() < int64(g.limit) { // a quiet end is a part of the run
			pause(g.ctx, g.until-g.now())
		}
	}()
	g.sampleUntil(sent)
	return g.conclude(cmp.Or(ctx.Err(), context.Cause(g.ctx)))
}

func (t *loadTest) newGenerator(slots int) *generator {
	g := &generator{loadTest: t, limit: cmp.Or(t.Jobs, math.MaxInt), until: cmp.Or(t.length(), math.MaxInt64)}
	if t.Jobs == 0 && t.length() == 0 {
		g.limit = len(t.source.jobs)
	}
	g.track = &track{heading: heading{
		ID: cryptorand.Text(), Policy: cmp.Or(t.Policy, "cluster"), Slots: slots, Seed: t.Seed,
		Rate: t.Rate, Fixed: t.Fixed, ClosedLoop: t.ClosedLoop, Stages: t.Stages, Names: t.names(), Assert: t.Assert, Warmup: t.Warmup,
		Cutoff: t.source.cutoff, CutoffAuto: t.source.cutoff != t.Cutoff, Speedup: t.Speedup, Skipped: t.source.skipped,
	}}
	g.pace, g.sum = g.track.pace(), newRecorder(g.track)
	if t.StopEarly {
		g.alarm = newAlarm(t.assertions, g.track)
	}
	return g
}

// conclude is told what ended the run early, if anything.
func (g *generator) conclude(cause error) (*Report, error) {
	r := g.sum.report()
	if errors.Is(cause, context.Canceled) {
		r.Live.Stopped = "it was interrupted"
	} else if cause != nil {
		r.Live.Stopped = cause.Error()
	}
	judge(r, g.assertions)
	if _, verdict := errors.AsType[earlyStop](cause); verdict {
		return r, nil
	}
	return r, cause
}

func (g *generator) now() time.Duration { return time.Since(g.track.Start) }

func (g *generator) goesOn(n int, at time.Duration) bool {
	return n < g.limit && at < g.until && g.ctx.Err() == nil
}

// arrivals yields each job's number, and when it is due. Nothing that the cluster does changes them.
func (g *generator) arrivals() iter.Seq2[int, time.Duration] {
	return func(yield func(int, time.Duration) bool) {
		if !g.paced() {
			for n := range g.source.jobs {
				if !yield(n, g.source.jobs[n].Due) {
					break
				}
			}
			return
		}
		rng := rand.New(rand.NewPCG(g.Seed, arrivalStream))
		for n, gaps := 0, 0.0; ; n++ {
			if due, ever := g.pace.due(gaps); !ever || !yield(n, due) {
				return
			}
			if g.Fixed {
				gaps++
			} else {
				gaps += rng.ExpFloat64()
			}
		}
	}
}

// openLoop never waits for an answer, so a slow cluster gets the same jobs as a fast one.
func (g *generator) openLoop() {
	room := make(chan struct{}, maxInFlight)
	if g.HTTP {
		room = make(chan struct{}, maxInFlightHTTP)
	}
	var flying sync.WaitGroup
	defer flying.Wait()
	for n, due := range g.arrivals() {
		if !g.goesOn(n, due) {
			return
		}
		r := g.source.request(n)
		if pause(g.ctx, due-g.now()); g.ctx.Err() != nil {
			return
		}
		room <- struct{}{}
		flying.Go(func() {
			g.send(n, r, due)
			<-room
		})
	}
}

// closedLoop has a goroutine for each caller at the peak, which rests while the pace is too low for it.
func (g *generator) closedLoop() {
	resting, wake := context.WithCancel(g.ctx)
	defer wake()
	var callers sync.WaitGroup
	var taken atomic.Int64
	for caller := range int(g.pace.peak()) {
		callers.Go(func() {
			for {
				turn, ever := g.pace.nextAbove(float64(caller), g.now())
				if !ever || turn >= g.until {
					return
				}
				pause(resting, turn-g.now())
				n := int(taken.Add(1) - 1)
				if !g.goesOn(n, g.now()) {
					wake()
					return
				}
				if r := g.source.request(n); !g.send(n, r, g.now()) {
					pause(g.ctx, refusalPause)
				}
			}
		})
	}
	callers.Wait()
}

func pause(ctx context.Context, d time.Duration) {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
}

// send sees one job to its end, and reports whether the cluster did too.
func (g *generator) send(n int, r *request, due time.Duration) bool {
	g.sent.Add(1)
	g.sentInSecond.Add(1)
	g.inFlight.Add(1)
	g.alarm.sending(r.name)
	o := outcome{record: record{Due: due, Sent: g.now()}}
	err := g.await(n, r, &o)
	g.inFlight.Add(-1)
	if g.dooms(r.name, err) {
		if len(g.Mix) > 1 {
			err = fmt.Errorf("%s: %w", r.name, err)
		}
		g.abort(err)
	}
	ended := o.settle(r, err, err != nil && g.ctx.Err() != nil)
	g.sum.ended(g.track, ended)
	g.alarm.ended(ended)
	g.records.write(recordLine{Job: ended})
	return err == nil
}

// dooms takes the outcome of a job, and reports whether every other of its name would meet the same error.
func (g *generator) dooms(name string, err error) bool {
	_, fitted := g.fitted.Load(name)
	if err == nil && !fitted {
		g.fitted.Store(name, true)
	}
	switch code, _ := errors.AsType[job.Code](err); code {
	case job.Invalid, job.Unauthorized, job.Forbidden, job.TooLarge, job.NotFound:
		return true
	case job.Unschedulable:
		return !fitted // or else the cluster has lost its workers, which is for the errors to show
	}
	return false
}

func (g *generator) await(n int, r *request, o *outcome) error {
	ctx, grace := g.ctx, g.grace
	if g.Timeout > 0 {
		var cancel, cancelGrace context.CancelFunc
		deadline := g.track.Start.Add(o.Due + g.Timeout)
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
		grace, cancelGrace = context.WithDeadline(grace, deadline.Add(cancelTimeout))
		defer cancelGrace()
	}
	err := g.cluster.run(ctx, grace, n, r, o.add)
	if o.Ended = g.now(); g.Timeout > 0 && o.response() >= g.Timeout {
		return job.Errorf(timedOut, "the job had not ended %v after it was due", g.Timeout)
	}
	return err
}

func (g *generator) sampleUntil(done <-chan struct{}) {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		select {
		case <-done:
			g.track.sampled(new(g.sample(0)))
			return
		case <-tick.C:
		}
		sample := g.sample(lostAfter)
		if err := cmp.Or(g.records.flush(), g.alarm.check()); err != nil {
			g.abort(err)
		}
		if g.Progress != nil {
			g.Progress(sample)
		}
	}
}

// sample ends the run if the cluster has been out of reach for longer than the patience.
func (g *generator) sample(patience time.Duration) Sample {
	var s Sample
	ctx, cancel := context.WithTimeout(g.ctx, time.Second/2)
	defer cancel()
	if busy, slots, err := g.cluster.use(ctx); err == nil {
		s.Busy, s.Slots, g.reached = busy, slots, g.now()
	} else if errors.Is(err, job.Unavailable) && ctx.Err() == nil && g.now()-g.reached >= patience {
		g.abort(err)
	}
	now := g.now()
	if s.Sent, s.InFlight = int(g.sentInSecond.Swap(0)), int(g.inFlight.Load()); g.ClosedLoop == 0 {
		s.Rate = g.pace.levelAt(now)
	}
	s = g.sum.cut(now, s)
	g.records.write(recordLine{Second: &s})
	return s
}
