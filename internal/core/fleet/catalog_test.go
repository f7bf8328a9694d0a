package fleet

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

type catalogItem struct {
	entry Entry[*catalogItem]
	order int
	own   Bounds
}

func (c *catalogItem) Before(other *catalogItem) bool { return c.order < other.order }
func (c *catalogItem) Bounds() Bounds                 { return c.own }

func TestCatalogAgreesWithAList(t *testing.T) {
	forSeeds(t, 50, func(t *testing.T, rng *rand.Rand) {
		var c Catalog[*catalogItem]
		var items []*catalogItem
		for _, order := range rng.Perm(200) {
			item := &catalogItem{order: order, own: Bounds{Size: (&proto.Need{Size: randomSize(rng)}).Kind()}}
			item.own.workers.add(rng.IntN(100))
			c.Add(&item.entry, item)
			items = append(items, item)
			if rng.IntN(3) == 0 {
				i := rng.IntN(len(items))
				c.Remove(&items[i].entry)
				items = slices.Delete(items, i, i+1)
			}
			worker, free := rng.IntN(100), randomSize(rng)
			fits := func(b Bounds) bool {
				return (worker < 50 || b.workers.has(worker)) && b.Size.Fits(int(free.Of(job.Slots)), free) > 0
			}
			want := slices.DeleteFunc(slices.Clone(items), func(item *catalogItem) bool { return !fits(item.own) })
			slices.SortFunc(want, func(a, b *catalogItem) int { return a.order - b.order })
			if !slices.Equal(slices.Collect(c.Matching(New(0), fits)), want) {
				t.Fatalf("the catalog differs after %d items", len(items))
			}
		}
	})
}

func TestCatalogPassesOverWhatCannotFit(t *testing.T) {
	const count = 100_000
	var c Catalog[*catalogItem]
	for i := range count {
		item := &catalogItem{order: i, own: Bounds{Size: proto.Kind{Slots: count - i}}}
		c.Add(&item.entry, item)
	}
	tests := 0
	found := slices.Collect(c.Matching(New(0), func(b Bounds) bool {
		tests++
		return b.Size.Width() == 1
	}))
	if len(found) != 1 || tests > 100 {
		t.Errorf("it found %d after %d tests", len(found), tests)
	}
}
