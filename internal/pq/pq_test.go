package pq

import (
	"testing"

	"pgregory.net/rapid"
)

type item struct {
	key   int
	place Place
}

func (i *item) Before(other *item) bool { return i.key < other.key }

func (i *item) Place() *Place { return &i.place }

func TestQueueAgreesWithASet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var queue Queue[*item]
		items, queued := make([]item, 20), map[*item]bool{}
		for range 200 {
			it := &items[rapid.IntRange(0, len(items)-1).Draw(t, "item")]
			switch rapid.IntRange(0, 4).Draw(t, "action") {
			case 0:
				queue.Remove(it)
				delete(queued, it)
			case 1:
				if first := queue.First(); first != nil {
					queue.Remove(first)
					delete(queued, first)
				}
			default:
				it.key = rapid.IntRange(0, 50).Draw(t, "key")
				queue.Set(it)
				queued[it] = true
			}
			first := queue.First()
			if queue.Len() != len(queued) || it.place.Queued() != queued[it] || queued[first] != (len(queued) > 0) {
				t.Fatalf("the queue has %d items and %v first; want %d", queue.Len(), first, len(queued))
			}
			for other := range queued {
				if other.Before(first) {
					t.Fatalf("%d is first, ahead of %d", first.key, other.key)
				}
			}
		}
	})
}
