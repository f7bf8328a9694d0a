package bench

import (
	"context"
	"errors"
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
	// refusalPause keeps a caller in a closed loop from spinning on a cluster that refuses it.
	refusalPause = 10 * time.Millisecond
	// arrivalStream keeps these draws apart from a workload's, which have the same seed.
	arrivalStream = 100
)

// generator is one run at one rate.
type generator struct {
	RunConfig
	cluster target
	source  *source
	record  *recorder
	start   time.Time
	limit   int // of jobs

	ctx   context.Context
	grace context.Context // ends a little after ctx
	abort context.CancelCauseFunc
}

func generate(ctx context.Context, cluster target, jobs *source, cfg RunConfig) (*Report, error) {
	first, cancel := context.WithTimeout(ctx, dialTimeout)
	_, slots, err := cluster.use(first)
	if cancel(); err != nil {
		return nil, unanswered(ctx, err)
	}
	g := &generator{RunConfig: cfg, cluster: cluster, source: jobs, record: newRecorder(jobs, cfg, slots), limit: cfg.Jobs}
	switch {
	case g.limit == 0 && g.For == 0:
		g.limit = len(jobs.jobs)
	case g.limit == 0:
		g.limit = math.MaxInt
	}
	g.ctx, g.abort = context.WithCancelCause(ctx)
	defer g.abort(nil)
	g.grace, cancel = context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(g.ctx, func() { time.AfterFunc(cancelTimeout, cancel) })()

	g.start = time.Now()
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		if g.ClosedLoop > 0 {
			g.closedLoop()
		} else {
			g.openLoop()
		}
	}()
	g.sampleUntil(sent)
	if err = ctx.Err(); err == nil {
		err = context.Cause(g.ctx)
	}
	return g.record.report(), err
}

func (g *generator) now() time.Duration { return time.Since(g.start) }

func (g *generator) goesOn(n int, at time.Duration) bool {
	return n < g.limit && (g.For == 0 || at < g.For) && g.ctx.Err() == nil
}

// arrivals yields each job's number, and when it is due.
func (g *generator) arrivals() iter.Seq2[int, time.Duration] {
	return func(yield func(int, time.Duration) bool) {
		if g.Rate == 0 {
			for n := range g.source.jobs {
				if !yield(n, g.source.jobs[n].Due) {
					break
				}
			}
			return
		}
		rng := rand.New(rand.NewPCG(g.Seed, arrivalStream))
		for n, gaps := 0, 0.0; yield(n, time.Duration(gaps*1e9/g.Rate)); n++ {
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
		if g.pause(due - g.now()); g.ctx.Err() != nil {
			return
		}
		room <- struct{}{}
		flying.Go(func() {
			g.send(n, r, due)
			<-room
		})
	}
}

func (g *generator) closedLoop() {
	var callers sync.WaitGroup
	var taken atomic.Int64
	next := func() int { return int(taken.Add(1) - 1) }
	for range g.ClosedLoop {
		callers.Go(func() {
			for n := next(); g.goesOn(n, g.now()); n = next() {
				if r := g.source.request(n); !g.send(n, r, g.now()) {
					g.pause(refusalPause)
				}
			}
		})
	}
	callers.Wait()
}

func (g *generator) pause(d time.Duration) {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-g.ctx.Done():
		}
	}
}

// send sees one job to its end, and reports whether the cluster did too.
func (g *generator) send(n int, r *request, due time.Duration) bool {
	g.record.sending()
	o := outcome{request: r, due: due, sent: g.now()}
	err := g.cluster.run(g.ctx, g.grace, n, r, o.add)
	o.ended = g.now()
	switch code, _ := errors.AsType[job.Code](err); code {
	case job.Invalid, job.Unauthorized, job.TooLarge, job.Unschedulable, job.NotFound:
		g.abort(err) // every other job would meet the same
	}
	g.record.ended(&o, err, err != nil && g.ctx.Err() != nil)
	return err == nil
}

func (g *generator) sampleUntil(done <-chan struct{}) {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for last := false; !last; {
		select {
		case <-tick.C:
		case <-done:
			last = true
		}
		sample := g.record.cut(g.now())
		ctx, cancel := context.WithTimeout(g.ctx, time.Second/2)
		busy, slots, err := g.cluster.use(ctx)
		if err == nil {
			sample.Busy, sample.Slots = busy, slots
		} else if errors.Is(err, job.Unavailable) && ctx.Err() == nil {
			g.abort(err)
		}
		cancel()
		g.record.live.Samples = append(g.record.live.Samples, sample)
		if g.Progress != nil && !last {
			g.Progress(sample)
		}
	}
}
