package job

import (
	"hash/maphash"
	"math/bits"
	"slices"
)

// idSeed keeps a user from choosing ids that collide. As with a map, it decides only where in a table an id lies.
var idSeed = maphash.MakeSeed()

// idIndex finds tasks by their ids. It is a hash table of their places, which for a million tasks takes
// 8 MB. A map takes six times that, and then spends most of its time waiting for memory.
type idIndex struct {
	tasks []Task
	// A slot that is taken has a task's place plus one in the bits of placeMask, and a part of its id's hash in the others.
	slots     []uint32
	placeMask uint32
}

// indexIDs also reports the first id that comes twice. Either task may then be found by it.
func indexIDs(tasks []Task) (x idIndex, repeated *Error) {
	if !slices.ContainsFunc(tasks, func(t Task) bool { return t.ID != "" }) {
		return x, nil
	}
	width := bits.Len(uint(len(tasks)))
	x = idIndex{tasks: tasks, slots: make([]uint32, 2<<width), placeMask: 1<<width - 1}
	clear(x.slots) // a fresh page that is read before it is written faults twice
	for i := range tasks {
		id := tasks[i].ID
		if id == "" {
			continue
		}
		slot, tag := x.slotOf(id)
		if *slot != 0 && repeated == nil {
			repeated = Errorf(Invalid, "job: tasks[%d].id: %.100q is also the id of tasks[%d]; give each task its own", i, id, x.placeIn(*slot))
		}
		*slot = tag | uint32(i+1)
	}
	return x, repeated
}

// find is -1 if no task has the id.
func (x *idIndex) find(id string) int32 {
	if x.slots == nil {
		return -1
	}
	slot, _ := x.slotOf(id)
	return x.placeIn(*slot)
}

// findAfter is find, for an id that often belongs to the task after a given one, as when a list was written by a loop.
func (x *idIndex) findAfter(place int32, id string) int32 {
	if next := place + 1; int(next) < len(x.tasks) && x.tasks[next].ID == id && id != "" {
		return next
	}
	return x.find(id)
}

func (x *idIndex) placeIn(slot uint32) int32 { return int32(slot&x.placeMask) - 1 }

// slotOf is the slot that has an id, or else the free one where it belongs. At least half of them are free.
func (x *idIndex) slotOf(id string) (slot *uint32, tag uint32) {
	hash := maphash.String(idSeed, id)
	tag = uint32(hash>>32) &^ x.placeMask
	for ; ; hash++ {
		slot = &x.slots[hash&uint64(len(x.slots)-1)]
		if *slot == 0 || *slot&^x.placeMask == tag && x.tasks[x.placeIn(*slot)].ID == id {
			return slot, tag
		}
	}
}
