package main

import (
	"math"
	"strings"
	"testing"
	"time"
)

func TestTableHasMediansAndTheirRatio(t *testing.T) {
	chosen, err := choose("no-ops")
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	err = printTable(&out, chosen, map[series][]float64{
		{"no-ops/s", "harrier"}: {900, 100, 300},
		{"no-ops/s", "nats"}:    {500, 300},
	})
	const want = "no-ops/s 300 (100-900) nats 400 (300-500) 0.75"
	if err != nil || !strings.HasSuffix(strings.Join(strings.Fields(out.String()), " "), want) {
		t.Errorf("got %v and\n%s\nwant %s", err, &out, want)
	}
}

func TestShareErrorIsOfTheWorstWindowAndTheSmallerShare(t *testing.T) {
	whole := span{0, 10 * time.Second}
	few := &tenant{spans: []span{whole, whole, whole}}
	many := &tenant{spans: []span{{0, 4500 * time.Millisecond}, {5500 * time.Millisecond, whole.to}}}
	// In the windows that hold its pause, many has 1 of 7 slot-seconds where a quarter is due.
	if got := worstError(few, many, 3, 0, whole.to); math.Abs(got-3.0/7) > 1e-9 {
		t.Errorf("got %v", got)
	}
}
