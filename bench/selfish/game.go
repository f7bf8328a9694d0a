package main

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/harrier-sched/harrier/bench/internal/sim"
	"github.com/harrier-sched/harrier/internal/core/proto"
)

const (
	slotsPerWorker = 4
	schedulers     = 6
	// tolerance is the gain for which a tenant changes its strategy.
	tolerance = 0.05
)

// game is one scene on one cluster. Every strategy meets the same work, once for each seed.
type game struct {
	scene   scene
	workers int
	work    [][]piece // by seed
	seed    uint64    // the first
	played  map[string]outcome
}

func newGame(s scene, o options) *game {
	g := &game{scene: s, workers: o.workers, seed: o.seed, played: map[string]outcome{}}
	for i := range uint64(o.seeds) {
		g.work = append(g.work, s.draw(o.jobs, o.load*float64(o.workers*slotsPerWorker), o.seed+i))
	}
	return g
}

// outcome is the mean response time of each tenant's pieces, in seconds, by tenant and seed.
type outcome [][]float64

// play runs the tenants' strategies. With other dice, only the daemons' random choices differ.
func (g *game) play(ctx context.Context, strategies []strategy, dice uint64) (outcome, error) {
	key := fmt.Sprint(strategies, dice)
	if known := g.played[key]; known != nil {
		return known, nil
	}
	means := make(outcome, len(strategies))
	for tenant := range means {
		means[tenant] = make([]float64, len(g.work))
	}
	runs, ctx := errgroup.WithContext(ctx)
	runs.SetLimit(runtime.GOMAXPROCS(0))
	for i, pieces := range g.work {
		runs.Go(func() error {
			responses, err := g.run(ctx, pieces, strategies, g.seed+uint64(i)+dice<<32)
			counts := make([]float64, len(strategies))
			for at, response := range responses {
				means[pieces[at].tenant][i] += response.Seconds()
				counts[pieces[at].tenant]++
			}
			for tenant, count := range counts {
				means[tenant][i] /= count
			}
			return err
		})
	}
	if err := runs.Wait(); err != nil {
		return nil, err
	}
	g.played[key] = means
	return means, nil
}

// run gives the time from when each piece was due until the last of its own tasks had a result.
func (g *game) run(ctx context.Context, pieces []piece, strategies []strategy, seed uint64) ([]time.Duration, error) {
	cluster := sim.Cluster{
		Workers: g.workers, Slots: slotsPerWorker, Lend: true, Schedulers: schedulers, Delay: 500 * time.Microsecond, Gossip: 400 * time.Millisecond, Seed: seed,
	}
	sent := send(pieces, strategies)
	result, err := sim.Run(ctx, cluster, proto.Settings{Policy: proto.Policies[0], Reserve: proto.DefaultReserve}, sent.jobs, sent.estimates)
	if err != nil {
		return nil, err
	}
	responses := make([]time.Duration, len(pieces))
	for number, ends := range result.Ends {
		for index, end := range ends {
			at := sent.pieces[number][index]
			responses[at] = max(responses[at], end-pieces[at].due)
		}
	}
	return responses, nil
}

// change is a fraction of a response time, as the mean over the seeds, with the standard error of that.
type change struct{ mean, noise float64 }

// rise is by how much a tenant's response time is longer than it was before.
func (o outcome) rise(before outcome, tenant int) (c change) {
	seeds := float64(len(o[tenant]))
	var squares float64
	for i, after := range o[tenant] {
		rise := after/before[tenant][i] - 1
		c.mean, squares = c.mean+rise/seeds, squares+rise*rise
	}
	c.noise = math.Sqrt(max(0, squares/seeds-c.mean*c.mean) / max(1, seeds-1))
	return c
}

// trial is what came of one tenant's move, while the others kept to their strategies.
type trial struct {
	move     string
	strategy strategy
	outcome  outcome
	gain     change // of that tenant
	cost     change // to the loser
	loser    int    // the other tenant that lost most
}

func (t *trial) judge(before outcome, mover int) {
	t.gain = t.outcome.rise(before, mover)
	t.gain.mean, t.cost.mean = -t.gain.mean, math.Inf(-1)
	for tenant := range before {
		if rise := t.outcome.rise(before, tenant); tenant != mover && rise.mean > t.cost.mean {
			t.cost, t.loser = rise, tenant
		}
	}
}

// try has one tenant make each of some moves.
func (g *game) try(ctx context.Context, strategies []strategy, before outcome, mover int, moves []move) ([]trial, error) {
	var trials []trial
	for _, m := range moves {
		changed := slices.Clone(strategies)
		m.apply(&changed[mover])
		after, err := g.play(ctx, changed, 0)
		if err != nil {
			return nil, err
		}
		t := trial{move: m.name, strategy: changed[mover], outcome: after}
		t.judge(before, mover)
		trials = append(trials, t)
	}
	return trials, nil
}
