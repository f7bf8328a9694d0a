package owner

import (
	"slices"
	"testing"

	"github.com/harrier-sched/harrier/internal/core/proto"
	"github.com/harrier-sched/harrier/internal/job"
)

type catalogItem struct {
	entry[*catalogItem]
	order int
	own   bounds
}

func (c *catalogItem) Before(other *catalogItem) bool { return c.order < other.order }
func (c *catalogItem) bounds() bounds                 { return c.own }

func TestCatalogAgreesWithAList(t *testing.T) {
	forSeeds(t, 50, func(w *world) {
		var c catalog[*catalogItem]
		var items []*catalogItem
		for _, order := range w.rng.Perm(200) {
			item := &catalogItem{order: order, own: bounds{size: (&proto.Need{Size: w.randomSize()}).Kind()}}
			item.own.workers.add(w.rng.IntN(100))
			c.add(&item.entry, item)
			if items = append(items, item); w.oneIn(3) {
				i := w.rng.IntN(len(items))
				c.remove(&items[i].entry)
				items = slices.Delete(items, i, i+1)
			}
			worker, free := w.rng.IntN(100), w.randomSize()
			fits := func(b bounds) bool {
				return (worker < 50 || b.workers.has(worker)) && b.size.Fits(int(free.Of(job.Slots)), free) > 0
			}
			want := slices.DeleteFunc(slices.Clone(items), func(item *catalogItem) bool { return !fits(item.own) })
			slices.SortFunc(want, func(a, b *catalogItem) int { return a.order - b.order })
			must(slices.Equal(slices.Collect(c.matching(1, fits)), want), "the catalog differs after %d items", len(items))
		}
	})
}

func TestCatalogPassesOverWhatCannotFit(t *testing.T) {
	const count = 100_000
	var c catalog[*catalogItem]
	for i := range count {
		item := &catalogItem{order: i, own: bounds{size: proto.Kind{Slots: count - i}}}
		c.add(&item.entry, item)
	}
	tests := 0
	found := slices.Collect(c.matching(1, func(b bounds) bool {
		tests++
		return b.size.Width() == 1
	}))
	if len(found) != 1 || tests > 100 {
		t.Errorf("it found %d after %d tests", len(found), tests)
	}
}
