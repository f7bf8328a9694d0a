package main

import (
	"slices"
	"strings"
	"testing"

	"github.com/harrier-sched/harrier"
)

func TestEveryCommandRunsOnce(t *testing.T) {
	local, err := harrier.StartLocal(t.Context(), harrier.LocalConfig{Workers: 2, Slots: 2})
	if err != nil {
		t.Fatal(err)
	}
	defer local.Close()
	lease, err := local.Client().Lease(t.Context(), harrier.LeaseSpec{Slots: 3})
	if err != nil {
		t.Fatal(err)
	}
	defer lease.Close()

	words, out := strings.Fields("a b c d e f g"), &strings.Builder{}
	err = place(t.Context(), lease, out, func(yield func(string, error) bool) {
		for i := 0; i < len(words) && yield("echo "+words[i], nil); i++ {
			continue
		}
	})
	if got := slices.Sorted(strings.FieldsSeq(out.String())); err != nil || !slices.Equal(got, words) {
		t.Errorf("got %q and %v; want %q", got, err, words)
	}
}
