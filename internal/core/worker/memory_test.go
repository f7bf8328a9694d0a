package worker

import (
	"testing"
	"time"

	"github.com/harrier-sched/harrier/internal/core/proto"
)

func TestVictimOfAShortage(t *testing.T) {
	const old, none = time.Hour, -1
	for name, c := range map[string]struct {
		all  []Consumer
		want int
	}{
		"the newest":                 {[]Consumer{{Holds: 600, Age: old}, {Holds: 300}}, 1},
		"not one that frees nothing": {[]Consumer{{Holds: 900, Age: old}, {Holds: 20}}, 0},
		"the lower priority":         {[]Consumer{{Holds: 300, Age: old}, {Holds: 600, Priority: 1, Yield: proto.RestartYield}}, 0},
		"but only within a tenant":   {[]Consumer{{Holds: 300, Age: old}, {Holds: 600, Priority: 1, Tenant: "b"}}, 1},
		"the more yielding":          {[]Consumer{{Holds: 300, Age: old, Yield: proto.RestartYield}, {Holds: 600}}, 0},
		"never is last":              {[]Consumer{{Holds: 300, Age: old}, {Holds: 600, Yield: proto.NoYield}}, 0},
		"not one that has declared":  {[]Consumer{{Holds: 60, Age: old}, {Holds: 890, Declared: 900}}, 0},
		"unless no other helps":      {[]Consumer{{Holds: 10}, {Holds: 890, Declared: 900, Age: old}}, 1},
		"many small ones":            {[]Consumer{{Holds: 20, Age: old}, {Holds: 20}, {Holds: 20, Age: old}}, 1},
		"another's shortage":         {[]Consumer{{Holds: 20}, {Holds: 20}}, none},
		"no tasks":                   {nil, none},
	} {
		if got, found := ChooseVictim(c.all, 50); found != (c.want != none) || found && got != c.want {
			t.Errorf("%s: got %d, %v", name, got, found)
		}
	}
}

func TestWhoExhaustsAMachine(t *testing.T) {
	for _, c := range []struct {
		holds, others int64
		attempt       int
		want          bool
	}{
		{900, 20, 1, true},
		{600, 300, 1, false}, {600, 300, doubtfulAttempts, true},
		{300, 0, 1, false}, {300, 0, doubtfulAttempts, true},
		{300, 600, 50, false},
	} {
		if got := (Consumer{Holds: c.holds, Attempt: c.attempt}).Exhausts(950, c.others); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
