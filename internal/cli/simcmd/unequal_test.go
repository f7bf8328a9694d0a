package simcmd

import (
	"strings"
	"testing"
)

func TestTableComparesPlanners(t *testing.T) {
	const flags = "--jobs 1 --tasks 2 --duration 8s --workers 2 --reserve 0 --speeds 1,4 --costs 1,20 --delay 1us "
	for more, wants := range map[string][]string{
		"--planner mct,none --policy harrier,sparrow": {"harrier/mct 4.002", "harrier/none 8.000", "sparrow 8.000", "ideal 2.000", "median error", "harrier/none 0 48.00"},
		"--qos cost=1": {"harrier 16.00"},
	} {
		out, err := run(t, flags+more)
		for _, want := range wants {
			if !strings.Contains(strings.Join(strings.Fields(out), " "), want) {
				t.Errorf("%s: %q is missing from %v\n%s", more, want, err, out)
			}
		}
	}
	for more, want := range map[string]string{"--qos speed=1": "is not time, cost", "--planner race,best": "or none", "--speeds 0,1": "speed"} {
		if _, err := run(t, "--jobs 1 --workers 2 "+more); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", more, err, want)
		}
	}
}
