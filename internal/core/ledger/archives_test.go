package ledger

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

func TestJobSetIsASet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var set JobSet
		want := map[proto.JobID]bool{}
		for _, change := range rapid.SliceOf(rapid.IntRange(-12, 12)).Draw(t, "changes") {
			id := proto.JobID(max(change, -change))
			if change > 0 {
				set, want[id] = set.With(id), true
			} else {
				set = set.Without(id)
				delete(want, id)
			}
			ids := slices.Sorted(maps.Keys(want))
			if !slices.Equal(slices.Collect(set.All()), ids) || !slices.Equal(set, SetOf(ids)) || set.Count() != len(ids) || set.Has(id) != want[id] {
				t.Fatalf("%v is not %v", set, ids)
			}
		}
	})
}

// A peer may be anywhere in the log, and drops from its store what its ledger has forgotten.
func TestNothingIsForgottenAheadOfItsEntry(t *testing.T) {
	archive := Archive{Number: 2, Holder: "second", Jobs: SetOf([]proto.JobID{1})}
	var l Ledger
	apply := func(e Entry) {
		t.Helper()
		if err := l.Apply(&Batch{Entries: []Entry{e}}); err != nil {
			t.Fatal(err)
		}
	}
	for _, e := range []Entry{
		{Kind: Begun, Job: 1, Spec: &job.Spec{}}, {Kind: Sealed, Job: 1}, {Kind: JobEnded, Job: 1, Number: int(job.Succeeded)}, archive.Entry(),
		{Kind: Begun, Job: 2, Spec: &job.Spec{}},
	} {
		if l.HasForgotten(1) || l.HasForgottenArchive(2, "second") {
			t.Fatalf("something is forgotten before %+v", e)
		}
		apply(e)
	}
	if len(l.Jobs()) != 1 || !l.HasForgottenArchive(2, "a deposed leader's") || l.HasForgottenArchive(3, "the next") {
		t.Errorf("the ledger is %+v", l)
	}
	apply(Entry{Kind: ArchiveExpired, Number: 2})
	if !l.HasForgotten(1) || l.HasForgotten(2) || !l.HasForgottenArchive(2, "second") {
		t.Errorf("after the archive's expiry the ledger is %+v", l)
	}
}
