package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
)

// survey prints what each move brings a tenant while the others are honest, at worst over the tenants that differ.
// Its first row is the noise: honesty again, with other dice.
func (g *game) survey(ctx context.Context, w io.Writer, honest outcome, moves []move) error {
	strategies := make([]strategy, len(honest))
	again, err := g.play(ctx, strategies, 1)
	if err != nil {
		return err
	}
	rows := make([][]trial, 1+len(moves))
	for mover, h := range g.scene.tenants {
		if mover > 0 && slices.Equal(h.programs, g.scene.tenants[mover-1].programs) {
			continue
		}
		control := trial{move: "honest, with other dice", outcome: again}
		control.judge(honest, mover)
		trials, err := g.try(ctx, strategies, honest, mover, moves)
		if err != nil {
			return err
		}
		for i, t := range append([]trial{control}, trials...) {
			rows[i] = append(rows[i], t)
		}
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprint(table, "strategy")
	for mover := range rows[0] {
		fmt.Fprintf(table, "\t%s gains\tanother loses", tenantName(mover))
	}
	for _, row := range rows {
		fmt.Fprint(table, "\n", row[0].move)
		for _, t := range row {
			fmt.Fprintf(table, "\t%v\t%s %v", t.gain, tenantName(t.loser), t.cost)
		}
	}
	fmt.Fprintln(table)
	return table.Flush()
}

func (c change) String() string { return fmt.Sprintf("%+6.1f%% ±%.1f", 100*c.mean, 100*c.noise) }

// adapt has the tenants take turns, in each of which one keeps its best move if that is worth it. It ends once all have passed.
func (g *game) adapt(ctx context.Context, w io.Writer, start []strategy, moves []move, rounds int) ([]strategy, error) {
	first, err := g.play(ctx, start, 0)
	if err != nil {
		return nil, err
	}
	strategies, present, passed := slices.Clone(start), first, 0
	for turn := 0; turn < rounds*len(strategies) && passed < len(strategies); turn++ {
		mover := turn % len(strategies)
		trials, err := g.try(ctx, strategies, present, mover, moves)
		if err != nil {
			return nil, err
		}
		best, verdict := slices.MaxFunc(trials, func(a, b trial) int { return cmp.Compare(a.gain.mean, b.gain.mean) }), "passes up"
		passed++
		if best.gain.mean > tolerance {
			strategies[mover], present, passed, verdict = best.strategy, best.outcome, 0, "adopts"
		}
		fmt.Fprintf(w, "round %d: %s %s %q, which gains it %v\n", 1+turn/len(strategies), tenantName(mover), verdict, best.move, best.gain)
	}
	for tenant := range strategies {
		fmt.Fprintf(w, "%s's response time ends at %v against the start\n", tenantName(tenant), present.rise(first, tenant))
	}
	return strategies, nil
}
