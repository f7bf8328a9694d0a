package job

import "testing"

func TestFilterMatches(t *testing.T) {
	s := Status{Name: "Nightly ΟΔΟΣ", Command: "gzip -9 {}", State: Cancelled, Counts: Counts{Total: 2, TimedOut: 1, Cancelled: 1}}
	for _, c := range []struct {
		filter Filter
		want   bool
	}{
		{Filter{}, true},
		{Filter{Name: "nIGHT"}, true},
		{Filter{Name: "οδος"}, true},
		{Filter{Name: "ZIP -9"}, true},
		{Filter{Name: "daily"}, false},
		{Filter{Tenant: DefaultTenant}, true},
		{Filter{Tenant: "def"}, false},
		{Filter{Failures: true}, true},
		{Filter{Failures: true, States: []State{Failed}}, false},
		{Filter{Name: "night", Tenant: "ads"}, false},
	} {
		if got := c.filter.Matches(&s); got != c.want {
			t.Errorf("%+v: got %v", c.filter, got)
		}
	}
	if f := (Filter{Failures: true}); f.Matches(&Status{State: Cancelled, Counts: Counts{Total: 1, Cancelled: 1}}) {
		t.Error("a cancelled task counts as a failure")
	}
}
