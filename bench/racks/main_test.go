package main

import (
	"math"
	"testing"
	"time"
)

func TestForecastAndReplicasWhileRacksFail(t *testing.T) {
	const seed = 1
	var got [len(placements)]outcome
	for column, vary := range placements {
		o, err := setting{5 * time.Minute, 1, tight}.run(t.Context(), vary, 1500, seed)
		if err != nil || !(math.Abs(o.forecast-o.met) <= 5) {
			t.Errorf("seed %d, placement %d: %+v, %v", seed, column, o, err)
		}
		got[column] = o
	}
	if got[inRack].met > 90 || 3*(100-got[apart].met) > 100-got[inRack].met {
		t.Errorf("seed %d: replicas apart gain too little: %+v", seed, got)
	}
}
